package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

// noLock is the lock id of a caller that holds no lock.
const noLock = ""

// lockDocument is what the binaries send with LOCK, and show when they are refused.
type lockDocument struct {
	ID        string
	Operation string
	Info      string
	Who       string
	Created   time.Time `json:",omitzero"`
}

// Lock takes the lock on a whole state. Asking again with the same id succeeds.
// document is the client's description of itself, which those who are refused get to see.
func (s *Store) Lock(ctx context.Context, name model.StateName, id string, document []byte, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		lock, err := heldLock(ctx, tx, state.StateID)
		switch {
		case err != nil:
			return err
		case lock != nil && lock.ID == id:
			return nil
		case lock != nil:
			return lockedBy(state, lock)
		}
		if err := requireNoLeases(ctx, tx, state); err != nil {
			return err
		}

		_, err = tx.Exec(ctx, `INSERT INTO kld.locks (state_id, id, document, actor, base_version) VALUES ($1, $2, $3, $4, $5)`,
			state.StateID, id, document, actor, state.Number)
		return err
	})
}

// Unlock releases the lock with the given id, or any lock if id is empty, which is how Terraform
// forces it. It never ends a scoped apply. Forcing a lock, or releasing another's, is audited.
func (s *Store) Unlock(ctx context.Context, name model.StateName, id string, forced bool, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		lock, err := heldLock(ctx, tx, state.StateID)
		if err != nil {
			return err
		}
		isHeld := lock != nil && (id == "" || id == lock.ID)
		if !isHeld {
			return unlockNotHeld(ctx, tx, state, id, forced, lock)
		}

		_, err = tx.Exec(ctx, `UPDATE kld.locks SET released_at = clock_timestamp() WHERE state_id = $1 AND released_at IS NULL`,
			state.StateID)
		if err != nil {
			return err
		}

		if !forced && actor == lock.Actor {
			return nil
		}
		return audit(ctx, tx, actor, "lock.break", name, fmt.Sprintf("lock %.100q of %s", lock.ID, lock.Actor))
	})
}

// unlockNotHeld answers a request to release a lock that is not held. other is the one that is, if any.
func unlockNotHeld(ctx context.Context, q querier, state model.Snapshot, id string, forced bool, other *model.Lock) error {
	var wasReleased bool
	err := q.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.locks WHERE state_id = $1 AND id = $2 AND released_at IS NOT NULL)`,
		state.StateID, id).Scan(&wasReleased)

	switch {
	case err != nil:
		return err
	case wasReleased && !forced:
		return nil // a retry succeeds, whoever has taken the state since
	case other != nil:
		return lockedBy(state, other)
	default:
		// A scoped apply looks like a lock to the binary. Say how it is ended instead.
		return requireNoLeases(ctx, q, state)
	}
}

// LastLock returns the newest lock on a state with the given id, held or released, or nil if there is none.
func (s *Store) LastLock(ctx context.Context, name model.StateName, id string) (lock *model.Lock, err error) {
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		// Held and released locks have an index each.
		lock, err = scanLock(query(ctx, conn, `
			SELECT l.id, l.actor, l.created_at AS since, l.document
			FROM kld.states s,
			LATERAL (
				SELECT * FROM kld.locks WHERE state_id = s.id AND id = $3 AND released_at IS NULL
				UNION ALL
				SELECT * FROM kld.locks WHERE state_id = s.id AND id = $3 AND released_at IS NOT NULL) l
			WHERE s.environment = $1 AND s.name = $2
			ORDER BY l.created_at DESC LIMIT 1`,
			name.Environment, name.Name, id))
		return err
	})
	return lock, err
}

// heldLock returns the lock on a state, or nil if there is none.
func heldLock(ctx context.Context, q querier, stateID int64) (*model.Lock, error) {
	return scanLock(query(ctx, q, `
		SELECT id, actor, created_at AS since, document FROM kld.locks
		WHERE state_id = $1 AND released_at IS NULL`,
		stateID))
}

func scanLock(rows pgx.Rows) (*model.Lock, error) {
	lock, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByNameLax[model.Lock])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	// These two are a courtesy of the client, so a document without them is no error.
	var document struct{ Who, Operation string }
	_ = json.Unmarshal(lock.Document, &document)
	lock.Who = document.Who
	lock.Operation = document.Operation
	return lock, nil
}

func lockedBy(state model.Snapshot, lock *model.Lock) error {
	refusal := model.Errorf(model.Locked, model.CodeLocked, "%s is locked by %s (%.100q, lock %.100q) since %s",
		state.StateName, lock.Actor, lock.Who, lock.ID, lock.Since.UTC().Format(time.RFC3339))
	refusal.Holder = lock.Document
	return refusal
}

// requireTurn checks that a caller who holds the given lock, or noLock, may change the whole state.
func requireTurn(ctx context.Context, q querier, state model.Snapshot, lockID string) error {
	lock, err := heldLock(ctx, q, state.StateID)
	switch {
	case err != nil:
		return err
	case lock != nil && lock.ID == lockID:
		return nil
	case lock != nil:
		return lockedBy(state, lock)
	case lockID != noLock:
		return model.Errorf(model.Conflict, "lock_lost", "the lock %.100q on %s is no longer held", lockID, state.StateName)
	}
	return requireNoLeases(ctx, q, state)
}

// requireNoLeases makes a state with a running scoped apply look locked, so that the binaries
// wait for it or report it as they would a lock.
func requireNoLeases(ctx context.Context, q querier, state model.Snapshot) error {
	running, err := runningApplies(ctx, q, state.StateID)
	if err != nil {
		return err
	}

	// A full apply reserves nothing; its binary takes the lock.
	scoped := slices.DeleteFunc(running, func(apply model.Apply) bool { return apply.Mode == model.Full })
	if len(scoped) == 0 {
		return nil
	}
	oldest := scoped[0]

	refusal := model.Errorf(model.Locked, model.CodeReserved,
		"%s is reserved by the scoped apply %s of %s since %s; wait for it, or end it with `kl applies abort %[2]s`",
		state.StateName, oldest.ID, oldest.Actor, oldest.StartedAt.UTC().Format(time.RFC3339))
	refusal.Holder, err = json.Marshal(lockDocument{
		ID:        oldest.ID.String(),
		Operation: "kl apply",
		Info:      refusal.Message,
		Who:       oldest.Who,
		Created:   oldest.StartedAt,
	})
	if err != nil {
		return err
	}
	return refusal
}
