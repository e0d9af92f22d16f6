package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"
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

// write runs do in a transaction that changes something.
func (s *Store) write(ctx context.Context, do txFunc) error {
	return s.transact(ctx, s.writers, beginWrite, do)
}

// read runs do on one consistent view of the database.
func (s *Store) read(ctx context.Context, do txFunc) error {
	return s.transact(ctx, nil, beginRead, do)
}

// transact runs do in a transaction. Unless turns is nil, it first waits for one of them.
func (s *Store) transact(ctx context.Context, turns *semaphore.Weighted, begin string, do txFunc) error {
	if turns != nil {
		err := wait(ctx, errDatabaseBusy, func(ctx context.Context) error { return turns.Acquire(ctx, 1) })
		if err != nil {
			return translate(err)
		}
		defer turns.Release(1)
	}

	return s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		tx, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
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
