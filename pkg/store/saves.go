package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// ApplySlice returns the slice that a running apply was planned on. It has the lineage and serial
// that the plan embeds, since the binary refuses to apply a plan to any other.
func (s *Store) ApplySlice(ctx context.Context, name model.StateName, id uuid.UUID) (*statefile.File, error) {
	return s.ApplySliceWithin(ctx, name, id, func(int64) error { return nil })
}

// ApplySliceWithin is ApplySlice, but first tells makeRoom at most how many bytes it is about to read.
// No connection is in use meanwhile, so makeRoom may wait.
func (s *Store) ApplySliceWithin(ctx context.Context, name model.StateName, id uuid.UUID, makeRoom func(bytes int64) error) (*statefile.File, error) {
	var (
		base     model.Snapshot
		reserved reservations
		serial   uint64
	)
	err := s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		state, err := head(ctx, tx, name)
		if err != nil {
			return err
		}
		apply, err := findApply(ctx, tx, state, id)
		if err != nil {
			return err
		}
		if apply.Outcome != model.Running || apply.Mode == model.Full {
			return leaseLost("the apply %s has no slice to read: it is %s", id, apply.Outcome)
		}

		reserved, err = readReservations(ctx, tx, id)
		if err != nil {
			return err
		}
		base, err = at(ctx, tx, name, apply.Base)
		if err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT slice_serial FROM kld.applies WHERE id = $1`, id).Scan(&serial)
	})
	if err != nil {
		return nil, err
	}

	selection := reserved.all()
	held, err := s.FindHeld(ctx, base, selection.Blocks, reserved.keys)
	if err != nil {
		return nil, err
	}
	bytes, err := s.HeldBytes(ctx, held, selection.Outputs)
	if err != nil {
		return nil, err
	}
	if err := makeRoom(bytes); err != nil {
		return nil, err
	}

	file, err := s.ReadHeld(ctx, held, selection.Outputs)
	if err != nil {
		return nil, err
	}
	file.Header = file.Header.With(slice.Lineage(id), serial)
	return file, nil
}

// SaveSlice commits one save of an apply's slice as a delta on the trunk, and renews the lease.
// A save that cannot be merged is refused, and kept for recovery.
func (s *Store) SaveSlice(ctx context.Context, name model.StateName, id uuid.UUID, save *statefile.File, caller model.Caller, lease time.Duration) error {
	if save.Header.Lineage != slice.Lineage(id) || save.Header.Format != statefile.V4 {
		return model.Errorf(model.Conflict, "wrong_slice", "this file is not the slice of the apply %s", id)
	}

	// The transaction that keeps a refused save must commit, so the refusal cannot be its error.
	var refusal error
	err := s.changeApply(ctx, name, id, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply) error {
		terms, err := one[saveTerms](ctx, tx, `
			SELECT checks, EXISTS (SELECT FROM kld.apply_events WHERE apply_id = $1 AND slice_serial > $2) AS overtaken
			FROM kld.applies WHERE id = $1`,
			id, save.Header.Serial)
		if err != nil {
			return err
		}
		if terms.Overtaken {
			return nil // a late retry must not undo the save that came after it
		}

		delta, err := deltaOf(ctx, tx, state, apply, save, terms.Checks, caller)
		if isRefusal(err) {
			about := model.Recovery{Apply: &id, Actor: apply.Actor}
			refusal, err = keepRefused(ctx, tx, state, save, about, err)
			return err
		}
		if err != nil {
			return err
		}

		if err := commitDelta(ctx, tx, state, apply, delta); err != nil {
			return err
		}
		return acknowledgeSave(ctx, tx, state, apply, save.Header.Serial, lease)
	})
	if err != nil {
		return err
	}
	return refusal
}

// saveTerms is what a save needs to know of its apply, beyond a model.Apply.
type saveTerms struct {
	// Checks names the check results that the apply replaces.
	Checks []string
	// Overtaken is set if a save with a higher serial has been received.
	Overtaken bool
}

// trunkDelta is a delta, with what it does to the rows of the head's resources.
type trunkDelta struct {
	slice.Delta
	resources resourceChanges
}

// deltaOf returns what a save changes in the trunk, or the reason why it cannot be merged.
func deltaOf(ctx context.Context, q querier, state model.Snapshot, apply model.Apply, save *statefile.File, checks []string, caller model.Caller) (trunkDelta, error) {
	if caller.Revoked || apply.Mode == model.Full {
		return trunkDelta{}, model.Errorf(model.Forbidden, "forbidden", "%s may not save a slice of %s", apply.Actor, state.StateName)
	}

	reserved, err := readReservations(ctx, q, apply.ID)
	if err != nil {
		return trunkDelta{}, err
	}
	// What it read no longer matters: the resources exist, and their record must land.
	if err := requireUntouched(ctx, q, state, apply, reservations{writes: reserved.writes, keys: reserved.keys}); err != nil {
		return trunkDelta{}, err
	}

	delta, err := slice.NewKeyedDelta(save, reserved.writes, reserved.reads, checks, reserved.keys)
	if err != nil {
		return trunkDelta{}, model.Errorf(model.Conflict, "outside_reservation", "%v", err)
	}

	resources, err := changesOf(ctx, q, state, delta)
	return trunkDelta{Delta: delta, resources: resources}, err
}

// commitDelta makes a version of a delta, unless the delta changes nothing.
func commitDelta(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply, delta trunkDelta) error {
	c := newCommit(tx, state, model.KindApply, apply.Actor)
	c.apply = &apply.ID
	c.note = "by apply " + apply.ID.String()

	if err := c.changeResources(ctx, delta.resources); err != nil {
		return err
	}
	if err := c.syncNamedEntries(ctx, outputEntry, delta.Content.Outputs, delta.Outputs); err != nil {
		return err
	}
	if err := c.changeChecks(ctx, delta.Delta); err != nil {
		return err
	}
	if !c.changed {
		return nil
	}

	if err := c.inheritHeader(ctx); err != nil {
		return err
	}
	c.header = c.header.WrittenBy(delta.Content.Header)

	_, err := c.finish(ctx)
	return err
}

// acknowledgeSave records that a save was merged, whether or not it made a version.
func acknowledgeSave(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply, serial uint64, lease time.Duration) error {
	var batch pgx.Batch
	batch.Queue(`INSERT INTO kld.apply_events (apply_id, event, actor, slice_serial) VALUES ($1, 'received', $2, $3)`,
		apply.ID, apply.Actor, serial)
	batch.Queue(supersedeRecoveries, state.StateID, apply.ID, noLock, serial)

	// A lease that has expired stays so, because a save has not checked what the apply reads.
	if apply.Outcome == model.Running {
		batch.Queue(upsertLease, apply.ID, state.StateID, lease)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
