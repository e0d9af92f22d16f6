package store

import (
	"context"
	"errors"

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

// errUnchanged rolls back a transaction that turned out to have nothing to record.
var errUnchanged = errors.New("unchanged")

// Write stores a whole state and returns its head. Sending the head again adds no version.
// A writer that has lost its lock is refused, but its file is kept for recovery.
func (s *Store) Write(ctx context.Context, name model.StateName, file *statefile.File, writer Writer) (written model.Snapshot, err error) {
	if _, isSlice := slice.ParseLineage(file.Header.Lineage); isSlice {
		return written, model.Errorf(model.Conflict, "slice_lineage",
			"this file is a slice, and storing it would erase the rest of %s; `kl recover FILE` merges a slice's errored.tfstate", name)
	}
	var refusal error
	err = s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, parent model.Snapshot) error {
		if refusal = requireTurn(ctx, tx, parent, writer.LockID); refusal != nil {
			if writer.LockID == "" || model.KindOf(refusal) == model.Internal {
				return refusal
			}
			refusal, err = keep(ctx, tx, parent, file, model.Recovery{LockID: writer.LockID, Actor: writer.Actor}, refusal)
			return err
		}
		c := newCommit(tx, parent, model.KindWrite, writer.Actor)
		c.lockID, c.apply = writer.LockID, writer.Apply
		if err := c.replaceAll(ctx, file); err != nil {
			return err
		}
		switch same, err := c.repeatsParent(ctx); {
		case err != nil:
			return err
		case same:
			written = parent
			return errUnchanged
		case writer.LockID == "" && parent.Exists() && file.Header.Lineage == parent.Lineage && file.Header.Serial <= parent.Serial:
			return model.Errorf(model.Conflict, model.CodeStaleSerial,
				"the file differs from the stored state, but its serial %d is not above %d; pull the state again, or write under the lock",
				file.Header.Serial, parent.Serial)
		}
		written, err = c.finish(ctx)
		return err
	})
	if err == nil || errors.Is(err, errUnchanged) {
		err = refusal
	}
	return written, err
}

// Delete hides a state. Its history stays, and the next write continues it.
func (s *Store) Delete(ctx context.Context, name model.StateName, writer Writer) error {
	err := s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, current model.Snapshot) error {
		if err := requireTurn(ctx, tx, current, writer.LockID); err != nil {
			return err
		}
		if !current.Exists() {
			return errUnchanged
		}
		if _, err := tx.Exec(ctx, `UPDATE kld.states SET deleted = true WHERE id = $1`, current.StateID); err != nil {
			return err
		}
		return audit(ctx, tx, writer.Actor, "state.delete", name, "")
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}
