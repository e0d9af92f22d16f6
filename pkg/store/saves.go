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

// ApplySlice returns the slice that an open apply was planned on.
func (s *Store) ApplySlice(ctx context.Context, name model.StateName, id uuid.UUID) (*statefile.File, error) {
	var (
		base          model.Snapshot
		writes, reads slice.Selection
		serial        uint64
	)
	err := s.snapshot(ctx, func(ctx context.Context, tx pgx.Tx) error {
		state, err := head(ctx, tx, name)
		if err != nil {
			return err
		}
		apply, err := findApply(ctx, tx, state, id)
		if err != nil {
			return err
		}
		if apply.Outcome != model.Running || apply.Mode == model.Full {
			return model.Errorf(model.Conflict, model.CodeLeaseLost, "the apply %s has no slice to read: it is %s", id, apply.Outcome)
		}
		if writes, reads, err = reserved(ctx, tx, id); err != nil {
			return err
		}
		if base, err = at(ctx, tx, name, apply.Base); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT slice_serial FROM kld.applies WHERE id = $1`, id).Scan(&serial)
	})
	if err != nil {
		return nil, err
	}
	file, err := s.ReadPart(ctx, base, writes.Plus(reads))
	if err == nil {
		file.Header = file.Header.With(slice.Lineage(id), serial)
	}
	return file, err
}

// requireUntouched is the fence: nobody else holds or has changed what the apply relies on.
func requireUntouched(ctx context.Context, q querier, state model.Snapshot, apply model.Apply, writes, reads slice.Selection) error {
	if apply.Outcome.Final() {
		return model.Errorf(model.Conflict, model.CodeLeaseLost, "the apply has ended as %s", apply.Outcome)
	}
	if apply.Mode == model.Full {
		return nil // the lock is its fence
	}
	// A live lease is checked too: a clock that steps back can revive one.
	if err := requireFree(ctx, q, state, apply.ID, writes, reads); err != nil {
		return err
	}
	last, err := at(ctx, q, state.StateName, lastVersion(apply))
	if err != nil {
		return err
	}
	if state.Deleted || state.Lineage != last.Lineage || state.Format != statefile.V4 {
		return model.Errorf(model.Conflict, model.CodeLeaseLost, "%s has been deleted or replaced", state.StateName)
	}
	changed, err := firstDifference(ctx, q, state.StateID, last.Number, state.Number, writes)
	if err == nil && changed == "" {
		changed, err = firstDifference(ctx, q, state.StateID, apply.Base, state.Number, reads)
	}
	if err == nil && changed != "" {
		err = model.Errorf(model.Conflict, model.CodeLeaseLost, "someone else has changed %s", changed)
	}
	return err
}

// SaveSlice commits one save of an apply's slice as a delta on the trunk.
// A save that cannot be merged is refused, and kept for recovery.
func (s *Store) SaveSlice(ctx context.Context, name model.StateName, id uuid.UUID, save *statefile.File, caller model.Caller, lease time.Duration) error {
	if save.Header.Lineage != slice.Lineage(id) || save.Header.Format != statefile.V4 {
		return model.Errorf(model.Conflict, "wrong_slice", "this file is not the slice of the apply %s", id)
	}
	var refusal error
	err := s.changeApply(ctx, name, id, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply) error {
		var (
			checks   []string
			received bool
		)
		err := tx.QueryRow(ctx, `SELECT checks, EXISTS (SELECT FROM kld.apply_events WHERE apply_id = $1 AND slice_serial > $2)
			FROM kld.applies WHERE id = $1`, id, save.Header.Serial).Scan(&checks, &received)
		if err != nil || received {
			return err // a retry that a later save has overtaken must not undo it
		}
		delta, err := deltaOf(ctx, tx, state, apply, save, checks, caller)
		if model.KindOf(err) != model.Internal {
			refusal, err = keep(ctx, tx, state, save, model.Recovery{Apply: &id, Actor: apply.Actor}, err)
			return err
		} else if err != nil {
			return err
		}
		if err := commitDelta(ctx, tx, state, apply, delta); err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(`INSERT INTO kld.apply_events (apply_id, event, actor, slice_serial) VALUES ($1, 'received', $2, $3)`, id, apply.Actor, save.Header.Serial)
		batch.Queue(supersedeRecoveries, state.StateID, id, "", save.Header.Serial)
		if apply.Outcome == model.Running {
			batch.Queue(upsertLease, id, state.StateID, lease)
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
	if err != nil {
		return err
	}
	return refusal
}

func deltaOf(ctx context.Context, q querier, state model.Snapshot, apply model.Apply, save *statefile.File, checks []string, caller model.Caller) (slice.Delta, error) {
	if caller.Revoked || apply.Mode == model.Full {
		return slice.Delta{}, model.Errorf(model.Forbidden, "forbidden", "%s may not save a slice of %s", apply.Actor, state.StateName)
	}
	writes, reads, err := reserved(ctx, q, apply.ID)
	if err != nil {
		return slice.Delta{}, err
	}
	// What it read no longer matters: the resources exist, and their record must land.
	if err := requireUntouched(ctx, q, state, apply, writes, slice.Selection{}); err != nil {
		return slice.Delta{}, err
	}
	delta, err := slice.NewDelta(save, writes, reads, checks)
	if err != nil {
		return delta, model.Errorf(model.Conflict, "outside_reservation", "%v", err)
	}
	return delta, nil
}

func commitDelta(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply, delta slice.Delta) error {
	c := newCommit(tx, state, model.KindApply, apply.Actor)
	c.apply, c.note = &apply.ID, "by apply "+apply.ID.String()
	if err := c.syncResources(ctx, delta.Content.Resources, blockResources, texts(delta.Blocks)); err != nil {
		return err
	}
	if err := c.syncNamedEntries(ctx, outputEntry, delta.Content.Outputs, delta.Outputs); err != nil {
		return err
	}
	if err := c.syncNamedEntries(ctx, checkEntry, delta.Content.Checks, delta.Checks); err != nil || !c.changed {
		return err
	}
	if err := c.inheritHeader(ctx); err != nil {
		return err
	}
	c.header = c.header.WrittenBy(delta.Content.Header)
	_, err := c.finish(ctx)
	return err
}
