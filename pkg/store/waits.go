package store

// kld keeps no queue: a client that waits for a lock or a reservation just asks again. So who
// waits for whom is known only from the refusals.

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/slice"
)

// waitMemory is how long a refusal counts. The binaries pause for up to 16 seconds between two tries.
const waitMemory = 20 * time.Second

// Wait is a client that keeps asking for a lock or a reservation.
type Wait struct {
	// ID is that of the apply or the lock that it asks for, and Holder that of the one in its way.
	ID     string
	Holder string
	Actor  string
	Who    string
	// Reason is what the client was last told.
	Reason string
	Since  time.Time
}

// NoteRefusal remembers that a client was turned away, if refusal names a holder. Of waiter it reads ID, Actor and Who.
func (s *Store) NoteRefusal(ctx context.Context, name model.StateName, waiter Wait, refusal error) error {
	known, isKnown := errors.AsType[*model.Error](refusal)
	if !isKnown || known.Holder == nil {
		return nil
	}

	var holder struct{ ID string }
	if err := json.Unmarshal(known.Holder, &holder); err != nil {
		return err
	}

	const state = `(SELECT id FROM kld.states WHERE environment = $1 AND name = $2)`

	var batch pgx.Batch
	batch.Queue(`
		DELETE FROM kld.waits WHERE ctid = ANY (ARRAY (
			SELECT ctid FROM kld.waits WHERE state_id = `+state+` AND asked_at < now() - $3::interval FOR UPDATE SKIP LOCKED))`,
		name.Environment, name.Name, waitMemory)
	batch.Queue(`
		INSERT INTO kld.waits (state_id, id, actor, who, holder, reason, since, asked_at)
		VALUES (`+state+`, $3, $4, left($5, 500), $6, $7, now(), now())
		ON CONFLICT (state_id, id) DO UPDATE SET holder = excluded.holder, reason = excluded.reason, asked_at = now()`,
		name.Environment, name.Name, storable(waiter.ID), waiter.Actor, storable(waiter.Who), storable(holder.ID), storable(known.Message))

	return s.sendBatch(ctx, &batch)
}

// Waits lists those who have been refused more than once by a holder that is still at work, longest wait first.
func (s *Store) Waits(ctx context.Context, name model.StateName, limit int) ([]Wait, error) {
	return list(ctx, s, pgx.RowToStructByName[Wait], `
		SELECT w.id, w.holder, w.actor, w.who, w.reason, w.since
		FROM kld.waits w
		WHERE w.state_id = (SELECT id FROM kld.states WHERE environment = $1 AND name = $2)
			AND w.asked_at > greatest(w.since, now() - $3::interval)
			AND w.holder IN (
				SELECT id FROM kld.locks WHERE state_id = w.state_id AND released_at IS NULL
				UNION ALL
				SELECT apply_id::text FROM kld.leases WHERE state_id = w.state_id AND expires_at > now())
		ORDER BY w.since LIMIT $4`,
		name.Environment, name.Name, waitMemory, limit)
}

// Reserved returns an apply with what it writes and reads, whether or not it is still running.
func (s *Store) Reserved(ctx context.Context, name model.StateName, id uuid.UUID) (apply model.Apply, writes, reads slice.Selection, err error) {
	var reserved reservations

	err = s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		stateID, err := findStateID(ctx, tx, name)
		if err != nil {
			return err
		}

		apply, err = findApply(ctx, tx, model.Snapshot{StateID: stateID, StateName: name}, id)
		if err != nil {
			return err
		}

		reserved, err = readReservations(ctx, tx, id)
		return err
	})
	return apply, reserved.writes, reserved.reads, err
}
