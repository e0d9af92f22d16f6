package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

const selectRecoveries = `SELECT id, apply_id, lock_id, actor, reason, instances, created_at FROM kld.recoveries`

// A later save of the same writer holds everything that its earlier ones did.
const supersedeRecoveries = `UPDATE kld.recoveries SET settled_at = now()
	WHERE state_id = $1 AND settled_at IS NULL AND (apply_id = $2 OR lock_id = nullif($3, '')) AND serial < $4`

// keep stores a refused save, once, and returns the refusal with a word on where it went.
func keep(ctx context.Context, tx pgx.Tx, state model.Snapshot, file *statefile.File, about model.Recovery, reason error) (refusal, err error) {
	about.Reason = reason.Error()
	id, err := insertRecovery(ctx, tx, state, file, about)
	if err != nil {
		return nil, err
	}
	tallyOf(tx).kept++
	known, _ := errors.AsType[*model.Error](reason)
	told := *known
	told.Message += "; the file was kept, and `kl recover " + id.String() + "` previews merging it"
	return &told, nil
}

func insertRecovery(ctx context.Context, q querier, state model.Snapshot, file *statefile.File, about model.Recovery) (uuid.UUID, error) {
	hash := sha256.New()
	if err := file.Write(hash); err != nil {
		return uuid.Nil, err
	}
	fresh := uuid.New()
	var id uuid.UUID
	err := q.QueryRow(ctx, `INSERT INTO kld.recoveries (id, state_id, apply_id, lock_id, actor, reason, digest, instances, serial)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (state_id, digest) DO UPDATE SET digest = excluded.digest RETURNING id`,
		fresh, state.StateID, about.Apply, about.LockID, about.Actor, about.Reason, hash.Sum(nil), file.Size().Instances, file.Header.Serial).Scan(&id)
	if err != nil || id != fresh {
		return id, err
	}
	if err := writeBlob(ctx, q, id, file); err != nil {
		return id, err
	}
	if _, err := q.Exec(ctx, supersedeRecoveries, state.StateID, about.Apply, about.LockID, file.Header.Serial); err != nil {
		return id, err
	}
	return id, audit(ctx, q, about.Actor, "recovery.keep", state.StateName, "recovery "+id.String())
}

// Keep stores a file, such as an errored.tfstate, for recovery.
func (s *Store) Keep(ctx context.Context, name model.StateName, file *statefile.File, actor string) (id uuid.UUID, err error) {
	about := model.Recovery{Actor: actor, Reason: "uploaded"}
	err = s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if apply, isSlice := slice.ParseLineage(file.Header.Lineage); isSlice {
			if _, err := findApply(ctx, tx, state, apply); err != nil {
				return err
			}
			about.Apply = &apply
		} else if err := state.RequireLineage(file.Header.Lineage); err != nil {
			return err
		}
		id, err = insertRecovery(ctx, tx, state, file, about)
		return err
	})
	return id, err
}

// Kept is a recovery with what is needed to merge it.
type Kept struct {
	model.Recovery
	File *statefile.File
	// Base is the last version that its writer is known to have seen, or 0.
	Base int64
	// Writes and Reads are the reservations of its apply, if it is a slice.
	Writes, Reads slice.Selection
}

func noRecovery(state model.Snapshot, id uuid.UUID) error {
	return model.Errorf(model.NotFound, "recovery_not_found", "%s has no kept save %s; `kl recover` lists them", state.StateName, id)
}

// Kept returns a recovery.
func (s *Store) Kept(ctx context.Context, name model.StateName, id uuid.UUID) (kept Kept, err error) {
	err = s.bulkSnapshot(ctx, func(ctx context.Context, tx pgx.Tx) error {
		state := model.Snapshot{StateName: name}
		if state.StateID, err = stateID(ctx, tx, name); err != nil {
			return err
		}
		found, err := collect(ctx, tx, pgx.RowToStructByPos[model.Recovery], selectRecoveries+` WHERE id = $1 AND state_id = $2`, id, state.StateID)
		if err != nil {
			return err
		} else if len(found) == 0 {
			return noRecovery(state, id)
		}
		kept.Recovery = found[0]
		if kept.File, err = parsed(func(out io.Writer) error { return readBlob(ctx, tx, id, out) }); err != nil {
			return err
		}
		if kept.Apply == nil {
			return tx.QueryRow(ctx, `SELECT coalesce(
				(SELECT max(version) FROM kld.versions WHERE state_id = $1 AND lock_id = $2),
				(SELECT max(base_version) FROM kld.locks WHERE state_id = $1 AND id = $2 AND released_at IS NOT NULL), 0)`,
				state.StateID, kept.LockID).Scan(&kept.Base)
		}
		apply, err := findApply(ctx, tx, state, *kept.Apply)
		if err != nil {
			return err
		}
		kept.Base = lastVersion(apply)
		kept.Writes, kept.Reads, err = reserved(ctx, tx, apply.ID)
		return err
	})
	return kept, err
}

func settleRecovery(ctx context.Context, q querier, state model.Snapshot, id uuid.UUID) error {
	tag, err := q.Exec(ctx, `UPDATE kld.recoveries SET settled_at = coalesce(settled_at, now()) WHERE id = $1 AND state_id = $2`, id, state.StateID)
	if err == nil && tag.RowsAffected() == 0 {
		err = noRecovery(state, id)
	}
	return err
}

// Dismiss takes a recovery off the list. Its file stays until the state is pruned.
func (s *Store) Dismiss(ctx context.Context, name model.StateName, id uuid.UUID, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if err := settleRecovery(ctx, tx, state, id); err != nil {
			return err
		}
		return audit(ctx, tx, actor, "recovery.dismiss", name, "recovery "+id.String())
	})
}
