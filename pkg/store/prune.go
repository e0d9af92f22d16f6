package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// Removal counts what a prune or purge removes, or would.
type Removal struct {
	State    model.StateName `json:"state"`
	Versions int64           `json:"versions"`
	Rows     int64           `json:"rows"`
	// Recoveries are the files of kept saves.
	Recoveries int64 `json:"recoveries"`
}

// Retention says which versions stay. A version stays if either rule keeps it; the head always does.
type Retention struct {
	Newest int64
	Within time.Duration
}

// Prune removes old versions of a state, or only counts them unless apply is set.
// Versions that a lock, an unfinished apply or a kept save relies on stay.
// Saves that were merged or dismissed go too, unless that was within the retention's time.
func (s *Store) Prune(ctx context.Context, name model.StateName, keep Retention, apply bool, actor string) (Removal, error) {
	return s.remove(ctx, name, apply, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, removal *Removal) error {
		var oldest int64
		err := tx.QueryRow(ctx, `SELECT least($2::bigint,
			(SELECT min(version) FROM kld.versions WHERE state_id = $1 AND created_at > clock_timestamp() - $3::interval),
			(SELECT min(base_version) FROM kld.locks l WHERE state_id = $1 AND (released_at IS NULL
				OR id IN (SELECT lock_id FROM kld.recoveries WHERE state_id = $1 AND settled_at IS NULL))),
			(SELECT min(base_version) FROM kld.applies a WHERE state_id = $1 AND (
				id IN (SELECT apply_id FROM kld.recoveries WHERE state_id = $1 AND settled_at IS NULL)
				OR created_at > now() - $4::interval
					AND NOT EXISTS (SELECT FROM kld.apply_events WHERE apply_id = a.id AND event NOT IN ('saved', 'received')))))`,
			state.StateID, state.Number+1-max(keep.Newest, 1), keep.Within, applyTokenLife).Scan(&oldest)
		if err != nil {
			return err
		}
		if err := removal.versionsBelow(ctx, tx, state.StateID, oldest, `to_version <= $2`); err != nil {
			return err
		}
		err = removal.recoveries(ctx, tx, `state_id = $1 AND settled_at < clock_timestamp() - $2::interval`, state.StateID, keep.Within)
		if err != nil || removal.Versions+removal.Recoveries == 0 {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM kld.locks WHERE state_id = $1 AND released_at IS NOT NULL AND base_version < $2`, state.StateID, oldest); err != nil {
			return err
		}
		return audit(ctx, tx, actor, "state.prune", name, fmt.Sprintf("%d versions before %d, %d kept saves", removal.Versions, oldest, removal.Recoveries))
	})
}

// Purge removes a state and all its history for good, or only counts them unless apply is set. Its audit trail stays.
func (s *Store) Purge(ctx context.Context, name model.StateName, apply bool, actor string) (Removal, error) {
	return s.remove(ctx, name, apply, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, removal *Removal) error {
		if err := requireTurn(ctx, tx, state, ""); err != nil {
			return err
		}
		if err := removal.versionsBelow(ctx, tx, state.StateID, state.Number+1, `from_version < $2`); err != nil {
			return err
		}
		if err := removal.recoveries(ctx, tx, `state_id = $1`, state.StateID); err != nil {
			return err
		}
		const ofApplies = ` WHERE apply_id IN (SELECT id FROM kld.applies WHERE state_id = $1)`
		for _, statement := range []string{
			`DELETE FROM kld.reservations` + ofApplies,
			`DELETE FROM kld.apply_events` + ofApplies,
			`DELETE FROM kld.leases WHERE state_id = $1`,
			`DELETE FROM kld.applies WHERE state_id = $1`,
			`DELETE FROM kld.locks WHERE state_id = $1`,
			`DELETE FROM kld.origins WHERE state_id = $1`,
			`DELETE FROM kld.states WHERE id = $1`,
		} {
			if _, err := tx.Exec(ctx, statement, state.StateID); err != nil {
				return err
			}
		}
		return audit(ctx, tx, actor, "state.purge", name, fmt.Sprintf("%d versions", removal.Versions))
	})
}

// remove makes a dry run exact by doing the work and rolling it back.
func (s *Store) remove(ctx context.Context, name model.StateName, apply bool, do func(context.Context, pgx.Tx, model.Snapshot, *Removal) error) (Removal, error) {
	removal := Removal{State: name}
	err := s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if state.Number == 0 {
			return state.RequireExists()
		}
		if _, err := tx.Exec(ctx, `SET LOCAL kld.maintenance = on; `+plannerDefaults); err != nil {
			return err
		}
		if err := do(ctx, tx, state, &removal); err != nil || apply {
			return err
		}
		return errUnchanged
	})
	if errors.Is(err, errUnchanged) {
		err = nil
	}
	return removal, err
}

func (r *Removal) versionsBelow(ctx context.Context, tx pgx.Tx, stateID, version int64, rowIsGone string) error {
	for _, table := range []string{"resources", "instances", "entries"} {
		tag, err := tx.Exec(ctx, `DELETE FROM kld.`+table+` WHERE state_id = $1 AND `+rowIsGone, stateID, version)
		if err != nil {
			return err
		}
		r.Rows += tag.RowsAffected()
	}
	return tx.QueryRow(ctx, `WITH gone AS (DELETE FROM kld.versions WHERE state_id = $1 AND version < $2 RETURNING commit_id),
			files AS (DELETE FROM kld.blobs WHERE id IN (SELECT commit_id FROM gone))
		SELECT count(*) FROM gone`, stateID, version).Scan(&r.Versions)
}

func (r *Removal) recoveries(ctx context.Context, tx pgx.Tx, isGone string, args ...any) error {
	return tx.QueryRow(ctx, `WITH gone AS (DELETE FROM kld.recoveries WHERE `+isGone+` RETURNING id),
			files AS (DELETE FROM kld.blobs WHERE id IN (SELECT id FROM gone))
		SELECT count(*) FROM gone`, args...).Scan(&r.Recoveries)
}
