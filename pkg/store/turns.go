package store

// Changes to one state happen one after another. Those that wait must cost other states nothing, so
// they hold no connection. They queue in this process, and only the first goes to the database. If
// another daemon has the state's row, that one waits there for a moment, gives its connection back,
// and comes again.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// rowWait is how long a change waits for a state's row before it gives its connection back.
const rowWait = `SET LOCAL lock_timeout = '50ms'`

// changeFunc is the body of a change. The head's Number is 0 if the state has no version.
type changeFunc func(ctx context.Context, tx pgx.Tx, head model.Snapshot) error

// change runs do in a write transaction, with the state's row locked and its head known.
// Every change to a state goes through here, or through changeBoth.
func (s *Store) change(ctx context.Context, name model.StateName, do changeFunc) error {
	return s.changeAll(ctx, []model.StateName{name}, func(ctx context.Context, tx pgx.Tx, heads map[model.StateName]model.Snapshot) error {
		return do(ctx, tx, heads[name])
	})
}

// AwaitChanges returns when the changes to a state that are running or waiting now, in any daemon, have ended.
// It reserves nothing. A change that needs much memory calls it before it takes that.
func (s *Store) AwaitChanges(ctx context.Context, name model.StateName) error {
	nothing := func(context.Context, pgx.Tx, model.Snapshot) error { return errRollBack }
	return ignoreRollBack(s.change(ctx, name, nothing))
}

// changeBoth is change for two different states, in one transaction.
func (s *Store) changeBoth(ctx context.Context, a, b model.StateName, do func(ctx context.Context, tx pgx.Tx, a, b model.Snapshot) error) error {
	return s.changeAll(ctx, []model.StateName{a, b}, func(ctx context.Context, tx pgx.Tx, heads map[model.StateName]model.Snapshot) error {
		return do(ctx, tx, heads[a], heads[b])
	})
}

// changeAll takes states in the order of their names, so that no two changes can wait for each other.
func (s *Store) changeAll(ctx context.Context, names []model.StateName, do func(context.Context, pgx.Tx, map[model.StateName]model.Snapshot) error) error {
	slices.SortFunc(names, func(a, b model.StateName) int { return cmp.Compare(a.String(), b.String()) })
	names = slices.Compact(names)

	// Only the waiting has a deadline. The change itself runs under the caller's context.
	var outcome error
	attempt := func() error {
		var lockErr error
		outcome = s.transact(ctx, s.writers, beginWrite+"; "+rowWait, func(ctx context.Context, tx pgx.Tx) error {
			var heads map[model.StateName]model.Snapshot
			heads, lockErr = lockHeads(ctx, tx, names)
			if lockErr != nil {
				return lockErr
			}
			return do(ctx, tx, heads)
		})

		if violates(lockErr, lockNotAvailable) {
			return lockErr
		}
		return nil
	}

	busy := model.Errorf(model.Throttled, model.CodeBusy, "other changes to the state are taking long; try again shortly")
	err := wait(ctx, busy, func(waiting context.Context) error {
		for _, name := range names {
			leave, err := s.turns.take(waiting, name)
			if err != nil {
				return err
			}
			defer leave()
		}
		return repeatWhile(waiting, lockNotAvailable, attempt)
	})
	return cmp.Or(translate(err), outcome)
}

// lockHeads locks the rows of states, under a lock_timeout of rowWait, and returns their heads.
func lockHeads(ctx context.Context, tx pgx.Tx, names []model.StateName) (map[model.StateName]model.Snapshot, error) {
	heads := make(map[model.StateName]model.Snapshot, len(names))

	for i, name := range names {
		if i > 0 {
			if _, err := tx.Exec(ctx, rowWait); err != nil {
				return nil, err
			}
		}

		id, err := lockStateRow(ctx, tx, name)
		if err != nil {
			return nil, err
		}

		// This is a statement of its own, so that it sees what was committed during the wait.
		state, err := head(ctx, tx, name)
		if err != nil {
			return nil, err
		}
		state.StateID = id // head leaves it out for a state without a version
		heads[name] = state
	}
	return heads, nil
}

// lockStateRow locks a state's row and returns its id. It creates the state, without a version, if need be.
// Once it has the lock, it sets lock_timeout back from rowWait to the usual.
func lockStateRow(ctx context.Context, tx pgx.Tx, name model.StateName) (id int64, err error) {
	// Unlike FOR UPDATE, this lock does not hold up the checks of foreign keys.
	const lock = `
		SELECT id, set_config('lock_timeout', '` + usualLockTimeout + `', true)
		FROM (SELECT id FROM kld.states WHERE environment = $1 AND name = $2 FOR NO KEY UPDATE) locked`

	err = tx.QueryRow(ctx, lock, name.Environment, name.Name).Scan(&id, nil)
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
	err = tx.QueryRow(ctx, lock, name.Environment, name.Name).Scan(&id, nil)
	return id, err
}

// turns holds a queue for each state that this process is changing.
type turns struct {
	mu     sync.Mutex
	queues map[model.StateName]*turnQueue
}

type turnQueue struct {
	// taken holds one value while it is someone's turn. Go serves blocked senders in the order of their arrival.
	taken chan struct{}
	// members counts the holder and those who wait.
	members int
}

// take waits for the turn to change a state. The caller must then call leave.
func (t *turns) take(ctx context.Context, name model.StateName) (leave func(), err error) {
	queue := t.join(name)

	select {
	case queue.taken <- struct{}{}:
		return func() {
			<-queue.taken
			t.quit(name, queue)
		}, nil

	case <-ctx.Done():
		t.quit(name, queue)
		return nil, ctx.Err()
	}
}

func (t *turns) join(name model.StateName) *turnQueue {
	t.mu.Lock()
	defer t.mu.Unlock()

	queue := t.queues[name]
	if queue == nil {
		queue = &turnQueue{taken: make(chan struct{}, 1)}
		t.queues[name] = queue
	}
	queue.members++
	return queue
}

func (t *turns) quit(name model.StateName, queue *turnQueue) {
	t.mu.Lock()
	defer t.mu.Unlock()

	queue.members--
	if queue.members == 0 {
		delete(t.queues, name)
	}
}
