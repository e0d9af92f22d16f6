package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"kld/pkg/model"
)

const (
	// A daemon that is cut off in mid-write must not hold the state's row for ever,
	// and an acknowledged write must be on disk whatever the server's default.
	beginWrite = `
		BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = '30s';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

	beginRead = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
)

// errRollBack ends a transaction without committing it, though nothing has gone wrong.
var errRollBack = errors.New("rolled back on purpose")

// ignoreRollBack returns err, unless that is errRollBack.
func ignoreRollBack(err error) error {
	if errors.Is(err, errRollBack) {
		return nil
	}
	return err
}

// txFunc is the body of a transaction. It runs once, and the transaction commits if it returns nil.
type txFunc func(ctx context.Context, tx pgx.Tx) error

// change runs do in a write transaction, with the state's row locked and its head known.
// Every change to a state goes through here. The head's Number is 0 if the state has no version.
func (s *Store) change(ctx context.Context, name model.StateName, do func(context.Context, pgx.Tx, model.Snapshot) error) error {
	return s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		id, err := lockStateRow(ctx, tx, name)
		if err != nil {
			return err
		}

		// This is a statement of its own, so that it sees what was committed during the wait.
		state, err := head(ctx, tx, name)
		if err != nil {
			return err
		}
		state.StateID = id // head leaves it out for a state without a version

		return do(ctx, tx, state)
	})
}

// lockStateRow waits for its turn to change a state, and returns the state's id.
// It creates the state, without a version, if need be.
func lockStateRow(ctx context.Context, tx pgx.Tx, name model.StateName) (id int64, err error) {
	// Unlike FOR UPDATE, this lock does not hold up the checks of foreign keys.
	const lock = `SELECT id FROM kld.states WHERE environment = $1 AND name = $2 FOR NO KEY UPDATE`

	err = tx.QueryRow(ctx, lock, name.Environment, name.Name).Scan(&id)
	if !errors.Is(err, pgx.ErrNoRows) {
		return id, err
	}

	_, err = tx.Exec(ctx, `INSERT INTO kld.states (environment, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		name.Environment, name.Name)
	if violates(err, foreignKeyViolation) {
		return 0, noEnvironment(name.Environment)
	}
	if err != nil {
		return 0, err
	}

	// Another transaction may have won the race to insert, so the row may not be ours yet.
	err = tx.QueryRow(ctx, lock, name.Environment, name.Name).Scan(&id)
	return id, err
}

// write runs do in a transaction that changes something.
func (s *Store) write(ctx context.Context, do txFunc) error {
	return s.transact(ctx, s.writers, beginWrite, do)
}

// read runs do on one consistent view of the database.
func (s *Store) read(ctx context.Context, do txFunc) error {
	return s.transact(ctx, nil, beginRead, do)
}

// bulkRead is read for what takes as long as the state is large.
func (s *Store) bulkRead(ctx context.Context, do txFunc) error {
	return s.transact(ctx, s.bulkReaders, beginRead, do)
}

// transact runs do in a transaction. Unless turns is nil, it first waits for one of them.
func (s *Store) transact(ctx context.Context, turns *semaphore.Weighted, begin string, do txFunc) error {
	return s.patiently(ctx, func(ctx context.Context) error {
		if turns != nil {
			if err := turns.Acquire(ctx, 1); err != nil {
				return err
			}
			defer turns.Release(1)
		}

		tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
		if err != nil {
			return err
		}
		// The rollback outlives a request that was cancelled. After a commit it does nothing.
		defer func() { _ = within(context.WithoutCancel(ctx), time.Second, tx.Rollback) }()

		tallied := &talliedTx{Tx: tx}
		if err := do(ctx, tallied); err != nil {
			return err
		}
		if err := tx.Commit(ctx); err != nil {
			return err
		}

		s.totals.add(tallied.tally)
		return nil
	})
}
