package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// Writer says who sends a whole state.
type Writer struct {
	Actor string
	// LockID is the lock that the writer believes it holds, if any.
	LockID string
	// Apply links the version to a full apply by kl.
	Apply *uuid.UUID
}

// Write stores a whole state and returns its head. Sending the head again adds no version.
// A writer that has lost its lock is refused, but its file is kept for recovery.
func (s *Store) Write(ctx context.Context, name model.StateName, file *statefile.File, writer Writer) (written model.Snapshot, err error) {
	if _, isSlice := slice.ParseLineage(file.Header.Lineage); isSlice {
		return model.Snapshot{}, model.Errorf(model.Conflict, "slice_lineage",
			"this file is a slice, and storing it would erase the rest of %s; `kl recover FILE` merges a slice's errored.tfstate", name)
	}

	// The transaction that keeps a refused file must commit, so the refusal cannot be its error.
	var refusal error
	err = s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, parent model.Snapshot) error {
		err := requireTurn(ctx, tx, parent, writer.LockID)
		if isRefusal(err) && writer.LockID != "" {
			about := model.Recovery{LockID: writer.LockID, Actor: writer.Actor}
			refusal, err = keepRefused(ctx, tx, parent, file, about, err)
			return err
		}
		if err != nil {
			return err
		}

		written, err = commitFile(ctx, tx, parent, file, writer)
		return err
	})
	if err := ignoreRollBack(err); err != nil {
		return model.Snapshot{}, err
	}
	return written, refusal
}

// commitFile makes file the next version. If it is the same as parent, it returns parent and errRollBack.
func commitFile(ctx context.Context, tx pgx.Tx, parent model.Snapshot, file *statefile.File, writer Writer) (model.Snapshot, error) {
	c := newCommit(tx, parent, model.KindWrite, writer.Actor)
	c.lockID = writer.LockID
	c.apply = writer.Apply
	if err := c.replaceAll(ctx, file); err != nil {
		return model.Snapshot{}, err
	}

	repeated, err := c.repeatsParent(ctx)
	if err != nil {
		return model.Snapshot{}, err
	}
	if repeated {
		return parent, errRollBack
	}

	// Without a lock, only the serial shows that the writer has seen the head.
	sameLineage := parent.Exists() && file.Header.Lineage == parent.Lineage
	if writer.LockID == "" && sameLineage && file.Header.Serial <= parent.Serial {
		return model.Snapshot{}, model.Errorf(model.Conflict, model.CodeStaleSerial,
			"the file differs from the stored state, but its serial %d is not above %d; pull the state again, or write under the lock",
			file.Header.Serial, parent.Serial)
	}

	return c.finish(ctx)
}

// Delete hides a state. Its history stays, and the next write continues it.
// Deleting a state that does not exist succeeds.
func (s *Store) Delete(ctx context.Context, name model.StateName, writer Writer) error {
	err := s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if err := requireTurn(ctx, tx, state, writer.LockID); err != nil {
			return err
		}
		if !state.Exists() {
			return errRollBack // which also takes back the row that change may have made
		}

		if _, err := tx.Exec(ctx, `UPDATE kld.states SET deleted = true WHERE id = $1`, state.StateID); err != nil {
			return err
		}
		if err := dropRecord(ctx, tx, state.StateID); err != nil {
			return err
		}
		if err := dropDrift(ctx, tx, state.StateID); err != nil {
			return err
		}
		return audit(ctx, tx, writer.Actor, "state.delete", name, "")
	})
	return ignoreRollBack(err)
}
