package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// lockDocument is what the binaries send with LOCK, and show when they are refused.
type lockDocument struct {
	ID, Operation, Info, Who string
	Created                  time.Time `json:",omitzero"`
}

func heldLock(ctx context.Context, q querier, stateID int64) (*model.Lock, error) {
	var lock model.Lock
	err := q.QueryRow(ctx, `SELECT id, actor, created_at, document FROM kld.locks WHERE state_id = $1 AND released_at IS NULL`, stateID).
		Scan(&lock.ID, &lock.Actor, &lock.Since, &lock.Document)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	var document struct{ Who, Operation string }
	_ = json.Unmarshal(lock.Document, &document) // these two are a courtesy of the client
	lock.Who, lock.Operation = document.Who, document.Operation
	return &lock, err
}

func lockedBy(state model.Snapshot, lock *model.Lock) error {
	err := model.Errorf(model.Locked, model.CodeLocked, "%s is locked by %s (%.100q, lock %.100q) since %s",
		state.StateName, lock.Actor, lock.Who, lock.ID, lock.Since.UTC().Format(time.RFC3339))
	err.Holder = lock.Document
	return err
}

// requireTurn checks that a caller who holds the given lock, or none, may change the whole state.
func requireTurn(ctx context.Context, q querier, state model.Snapshot, lockID string) error {
	switch lock, err := heldLock(ctx, q, state.StateID); {
	case err != nil:
		return err
	case lock != nil && lock.ID == lockID:
		return nil
	case lock != nil:
		return lockedBy(state, lock)
	case lockID != "":
		return model.Errorf(model.Conflict, "lock_lost", "the lock %.100q on %s is no longer held", lockID, state.StateName)
	}
	return requireNoLeases(ctx, q, state)
}

// requireNoLeases makes a state with reservations look locked.
func requireNoLeases(ctx context.Context, q querier, state model.Snapshot) error {
	running, err := runningApplies(ctx, q, state.StateID)
	// A full apply reserves nothing; its binary takes the lock.
	running = slices.DeleteFunc(running, func(apply model.Apply) bool { return apply.Mode == model.Full })
	if err != nil || len(running) == 0 {
		return err
	}
	first := running[0]
	refusal := model.Errorf(model.Locked, model.CodeReserved, "%s is reserved by the scoped apply %s of %s since %s; wait for it, or end it with `kl applies abort %[2]s`",
		state.StateName, first.ID, first.Actor, first.StartedAt.UTC().Format(time.RFC3339))
	refusal.Holder, err = json.Marshal(lockDocument{first.ID.String(), "kl apply", refusal.Message, first.Who, first.StartedAt})
	if err != nil {
		return err
	}
	return refusal
}

// Lock takes the lock on a whole state. Asking again with the same id succeeds.
func (s *Store) Lock(ctx context.Context, name model.StateName, id string, document []byte, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		switch lock, err := heldLock(ctx, tx, state.StateID); {
		case err != nil, lock != nil && lock.ID == id:
			return err
		case lock != nil:
			return lockedBy(state, lock)
		}
		if err := requireNoLeases(ctx, tx, state); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO kld.locks (state_id, id, document, actor, base_version) VALUES ($1, $2, $3, $4, $5)`,
			state.StateID, id, document, actor, state.Number)
		return err
	})
}

// Unlock releases the lock with the given id, or any lock if id is empty,
// which is how Terraform forces it. It never ends a scoped apply.
func (s *Store) Unlock(ctx context.Context, name model.StateName, id string, forced bool, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		var retried bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.locks WHERE state_id = $1 AND id = $2 AND released_at IS NOT NULL)`,
			state.StateID, id).Scan(&retried)
		if err != nil {
			return err
		}
		lock, err := heldLock(ctx, tx, state.StateID)
		switch mine := lock != nil && (id == "" || id == lock.ID); {
		case err != nil, !mine && retried && !forced:
			return err
		case lock == nil:
			return requireNoLeases(ctx, tx, state)
		case !mine:
			return lockedBy(state, lock)
		}
		if _, err := tx.Exec(ctx, `UPDATE kld.locks SET released_at = clock_timestamp() WHERE state_id = $1 AND released_at IS NULL`, state.StateID); err != nil {
			return err
		}
		if !forced && actor == lock.Actor {
			return nil
		}
		return audit(ctx, tx, actor, "lock.break", name, fmt.Sprintf("lock %.100q of %s", lock.ID, lock.Actor))
	})
}

// Status is who is at work on a state, and what waits for a person.
type Status struct {
	Lock       *model.Lock
	Applies    []model.Apply
	Recoveries []model.Recovery
}

// Status returns the lock, the running applies and the unsettled recoveries of a state.
func (s *Store) Status(ctx context.Context, name model.StateName) (status Status, err error) {
	err = s.snapshot(ctx, func(ctx context.Context, tx pgx.Tx) error {
		id, err := stateID(ctx, tx, name)
		if err != nil {
			return err
		}
		if status.Lock, err = heldLock(ctx, tx, id); err != nil {
			return err
		}
		if status.Applies, err = runningApplies(ctx, tx, id); err != nil {
			return err
		}
		status.Recoveries, err = collect(ctx, tx, pgx.RowToStructByPos[model.Recovery],
			selectRecoveries+` WHERE state_id = $1 AND settled_at IS NULL ORDER BY created_at DESC LIMIT 1000`, id)
		return err
	})
	return status, err
}

// stateID also finds a state that has been locked but never written. It returns 0 for none.
func stateID(ctx context.Context, q querier, name model.StateName) (id int64, err error) {
	err = q.QueryRow(ctx, `SELECT coalesce((SELECT id FROM kld.states WHERE environment = $1 AND name = $2), 0)`, name.Environment, name.Name).Scan(&id)
	return id, err
}
