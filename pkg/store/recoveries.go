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

// selectRecoveries gives the columns of a model.Recovery.
const selectRecoveries = `SELECT id, apply_id AS apply, lock_id, actor, reason, instances, created_at FROM kld.recoveries`

// supersedeRecoveries settles the recoveries of the apply $2 or the lock $3 that are older than
// the serial $4. A later save of the same writer holds everything that its earlier ones did.
const supersedeRecoveries = `
	UPDATE kld.recoveries SET settled_at = now()
	WHERE state_id = $1 AND settled_at IS NULL AND (apply_id = $2 OR lock_id = nullif($3, '')) AND serial < $4`

// keepRefused stores a refused file as a recovery. reason must be a refusal (see isRefusal), and
// comes back with a word on where the file went. The caller must let the transaction commit.
func keepRefused(ctx context.Context, tx pgx.Tx, state model.Snapshot, file *statefile.File, about model.Recovery, reason error) (refusal, err error) {
	about.Reason = reason.Error()
	id, err := insertRecovery(ctx, tx, state, file, about)
	if err != nil {
		return nil, err
	}
	tallyOf(tx).kept++

	original, _ := errors.AsType[*model.Error](reason)
	extended := *original
	extended.Message += "; the file was kept, and `kl recover " + id.String() + "` previews merging it"
	return &extended, nil
}

// upsertRecovery puts a file on the list, also if it was once merged, dismissed or superseded. It gives the
// id, and whether the file was on the list before: the subquery does not see what the statement writes.
//
// An upload names no lock, and must not make the row forget the one that tells where its writer started.
const upsertRecovery = `
	INSERT INTO kld.recoveries AS r (id, state_id, apply_id, lock_id, actor, reason, digest, instances, serial)
	VALUES (@id, @state_id, @apply_id, @lock_id, @actor, @reason, @digest, @instances, @serial)
	ON CONFLICT (state_id, digest) DO UPDATE SET
		settled_at = NULL,
		created_at = excluded.created_at,
		lock_id = coalesce(nullif(excluded.lock_id, ''), r.lock_id),
		actor = CASE WHEN r.settled_at IS NULL AND excluded.lock_id = '' THEN r.actor ELSE excluded.actor END,
		reason = CASE WHEN r.settled_at IS NULL AND excluded.lock_id = '' THEN r.reason ELSE excluded.reason END
	RETURNING id, EXISTS (SELECT FROM kld.recoveries WHERE state_id = @state_id AND digest = @digest AND settled_at IS NULL)`

// insertRecovery lists a file as kept, and returns its id. The binaries retry a refused save, so a file
// that is there already is not stored again.
func insertRecovery(ctx context.Context, q querier, state model.Snapshot, file *statefile.File, about model.Recovery) (uuid.UUID, error) {
	hash := sha256.New()
	if err := file.Write(hash); err != nil {
		return uuid.Nil, err
	}

	var (
		id        uuid.UUID
		wasListed bool
	)
	newID := uuid.New()
	err := q.QueryRow(ctx, upsertRecovery, pgx.StrictNamedArgs{
		"id":        newID,
		"state_id":  state.StateID,
		"apply_id":  about.Apply,
		"lock_id":   about.LockID,
		"actor":     about.Actor,
		"reason":    about.Reason,
		"digest":    hash.Sum(nil),
		"instances": file.Size().Instances,
		"serial":    file.Header.Serial,
	}).Scan(&id, &wasListed)
	if err != nil || wasListed {
		return id, err
	}

	if id == newID {
		if err := writeBlob(ctx, q, id, file); err != nil {
			return uuid.Nil, err
		}
	}
	if _, err := q.Exec(ctx, supersedeRecoveries, state.StateID, about.Apply, about.LockID, file.Header.Serial); err != nil {
		return uuid.Nil, err
	}
	return id, audit(ctx, q, about.Actor, "recovery.keep", state.StateName, "recovery "+id.String())
}

// Keep stores a file, such as an errored.tfstate, for recovery. The file must be the slice of one
// of the state's applies, or have the state's lineage.
func (s *Store) Keep(ctx context.Context, name model.StateName, file *statefile.File, actor string) (id uuid.UUID, err error) {
	err = s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		about := model.Recovery{Actor: actor, Reason: "uploaded"}

		applyID, isSlice := slice.ParseLineage(file.Header.Lineage)
		if isSlice {
			about.Apply = &applyID
			_, err = findApply(ctx, tx, state, applyID)
		} else {
			err = state.RequireLineage(file.Header.Lineage)
		}
		if err != nil {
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
	// Base is the last version that its writer is known to have seen. It is 0 if there is none, or that one was pruned.
	Base int64
	// Writes and Reads are the reservations of its apply, if it is a slice.
	Writes, Reads slice.Selection
	// Keys narrow the blocks of both.
	Keys slice.Keys
}

// Kept returns a recovery, settled or not.
func (s *Store) Kept(ctx context.Context, name model.StateName, id uuid.UUID) (kept Kept, err error) {
	err = s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		kept, err = readKept(ctx, tx, name, id)
		return err
	})
	return kept, err
}

func readKept(ctx context.Context, q querier, name model.StateName, id uuid.UUID) (Kept, error) {
	stateID, err := findStateID(ctx, q, name)
	if err != nil {
		return Kept{}, err
	}
	state := model.Snapshot{StateID: stateID, StateName: name}

	recovery, err := one[model.Recovery](ctx, q, selectRecoveries+` WHERE id = $1 AND state_id = $2`, id, stateID)
	if errors.Is(err, pgx.ErrNoRows) {
		return Kept{}, noRecovery(state, id)
	}
	if err != nil {
		return Kept{}, err
	}
	file, err := parseStream(func(out io.Writer) error { return readBlob(ctx, q, id, out) })
	if err != nil {
		return Kept{}, err
	}
	kept := Kept{Recovery: recovery, File: file}

	if recovery.Apply == nil {
		kept.Base, err = lastVersionUnderLock(ctx, q, stateID, recovery.LockID)
		return kept, err
	}

	apply, err := findApply(ctx, q, state, *recovery.Apply)
	if err != nil {
		return Kept{}, err
	}
	reserved, err := readReservations(ctx, q, apply.ID)
	if err != nil {
		return Kept{}, err
	}
	kept.Writes = reserved.writes
	kept.Reads = reserved.reads
	kept.Keys = reserved.keys

	// Only a save that is on the list keeps its base from being pruned, and this one may have come later.
	base, err := findSnapshot(ctx, q, name, `v.version = $3`, lastVersion(apply))
	kept.Base = base.Number
	return kept, err
}

// lastVersionUnderLock is the newest version that the former holder of a lock has written or
// started from. It is 0 if the lock is not known.
func lastVersionUnderLock(ctx context.Context, q querier, stateID int64, lockID string) (version int64, err error) {
	err = q.QueryRow(ctx, `
		SELECT coalesce(
			(SELECT max(version) FROM kld.versions WHERE state_id = $1 AND lock_id = $2),
			(SELECT max(base_version) FROM kld.locks WHERE state_id = $1 AND id = $2 AND released_at IS NOT NULL),
			0)`,
		stateID, lockID).Scan(&version)
	return version, err
}

// Dismiss takes a recovery off the list, until its file is sent again. The file stays until the state is pruned.
func (s *Store) Dismiss(ctx context.Context, name model.StateName, id uuid.UUID, actor string) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if err := settleRecovery(ctx, tx, state, id); err != nil {
			return err
		}
		return audit(ctx, tx, actor, "recovery.dismiss", name, "recovery "+id.String())
	})
}

// settleRecovery notes that a recovery no longer waits for a person. Doing so again changes nothing.
func settleRecovery(ctx context.Context, q querier, state model.Snapshot, id uuid.UUID) error {
	tag, err := q.Exec(ctx, `UPDATE kld.recoveries SET settled_at = coalesce(settled_at, now()) WHERE id = $1 AND state_id = $2`,
		id, state.StateID)
	if err != nil {
		return err
	}
	if tag.RowsAffected() == 0 {
		return noRecovery(state, id)
	}
	return nil
}

func noRecovery(state model.Snapshot, id uuid.UUID) error {
	return model.Errorf(model.NotFound, "recovery_not_found", "%s has no kept save %s; `kl recover` lists them", state.StateName, id)
}
