package store

import (
	"context"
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
	// Newest is how many of the newest versions stay.
	Newest int64
	// Within keeps the versions that are younger than this.
	Within time.Duration
}

// selectOldestNeeded finds the first version that must stay. least ignores the rules that keep none.
const selectOldestNeeded = `
	SELECT least(
		@oldest_by_count::bigint,

		(SELECT min(version) FROM kld.versions
		WHERE state_id = @state_id AND created_at > clock_timestamp() - @within::interval),

		-- The base of a lock that is held, or whose holder has left a recovery.
		(SELECT min(base_version) FROM kld.locks
		WHERE state_id = @state_id AND (
			released_at IS NULL
			OR id IN (SELECT lock_id FROM kld.recoveries WHERE state_id = @state_id AND settled_at IS NULL))),

		-- The base of an apply that has left a recovery, or that has not ended and may still save.
		(SELECT min(base_version) FROM kld.applies a
		WHERE state_id = @state_id AND (
			id IN (SELECT apply_id FROM kld.recoveries WHERE state_id = @state_id AND settled_at IS NULL)
			OR created_at > now() - @token_life::interval
				AND NOT EXISTS (SELECT FROM kld.apply_events WHERE apply_id = a.id AND event NOT IN ('saved', 'received')))))`

// Prune removes old versions of a state, or only counts them unless apply is set.
// Versions that a lock, an unfinished apply or a kept save relies on stay.
// Saves that were merged or dismissed go too, unless that was within the retention's time.
// The record stays, unless it is stale.
func (s *Store) Prune(ctx context.Context, name model.StateName, keep Retention, apply bool, actor string) (Removal, error) {
	return s.remove(ctx, name, apply, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, removal *Removal) error {
		if err := dropStaleRecord(ctx, tx, state); err != nil {
			return err
		}

		var oldest int64
		err := tx.QueryRow(ctx, selectOldestNeeded, pgx.StrictNamedArgs{
			"state_id":        state.StateID,
			"oldest_by_count": state.Number + 1 - max(keep.Newest, 1),
			"within":          keep.Within,
			"token_life":      applyTokenLife,
		}).Scan(&oldest)
		if err != nil {
			return err
		}

		if err := removal.deleteVersionsBelow(ctx, tx, state.StateID, oldest, `to_version <= $2`); err != nil {
			return err
		}
		err = removal.deleteRecoveries(ctx, tx, `state_id = $1 AND settled_at < clock_timestamp() - $2::interval`, state.StateID, keep.Within)
		if err != nil {
			return err
		}
		if removal.Versions == 0 && removal.Recoveries == 0 {
			return nil
		}

		// A released lock is kept only to name its base.
		_, err = tx.Exec(ctx, `DELETE FROM kld.locks WHERE state_id = $1 AND released_at IS NOT NULL AND base_version < $2`,
			state.StateID, oldest)
		if err != nil {
			return err
		}

		detail := fmt.Sprintf("%d versions before %d, %d kept saves", removal.Versions, oldest, removal.Recoveries)
		return audit(ctx, tx, actor, "state.prune", name, detail)
	})
}

// purgeStatements delete what is left of state $1 without its versions and recoveries,
// in an order that the foreign keys allow.
var purgeStatements = []string{
	`DELETE FROM kld.reservations WHERE apply_id IN (SELECT id FROM kld.applies WHERE state_id = $1)`,
	`DELETE FROM kld.apply_events WHERE apply_id IN (SELECT id FROM kld.applies WHERE state_id = $1)`,
	`DELETE FROM kld.moves WHERE apply_id IN (SELECT id FROM kld.applies WHERE state_id = $1)`,
	`DELETE FROM kld.marks WHERE state_id = $1`,
	`DELETE FROM kld.leases WHERE state_id = $1`,
	`DELETE FROM kld.applies WHERE state_id = $1`,
	`DELETE FROM kld.locks WHERE state_id = $1`,
	`DELETE FROM kld.origins WHERE state_id = $1`,
	`DELETE FROM kld.fingerprints WHERE state_id = $1`,
	`DELETE FROM kld.drift_checks WHERE state_id = $1`,
	`DELETE FROM kld.drift_findings WHERE state_id = $1`,
	`DELETE FROM kld.records WHERE state_id = $1`,
	`DELETE FROM kld.states WHERE id = $1`,
}

// Purge removes a state and all its history for good, or only counts them unless apply is set.
// Its audit trail stays.
func (s *Store) Purge(ctx context.Context, name model.StateName, apply bool, actor string) (Removal, error) {
	return s.remove(ctx, name, apply, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, removal *Removal) error {
		if err := requireTurn(ctx, tx, state, noLock); err != nil {
			return err
		}

		if err := removal.deleteVersionsBelow(ctx, tx, state.StateID, state.Number+1, `from_version < $2`); err != nil {
			return err
		}
		if err := removal.deleteRemains(ctx, tx, state.StateID); err != nil {
			return err
		}

		return audit(ctx, tx, actor, "state.purge", name, fmt.Sprintf("%d versions", removal.Versions))
	})
}

// deleteRemains deletes a state that has no version, with all else that belongs to it.
func (r *Removal) deleteRemains(ctx context.Context, tx pgx.Tx, stateID int64) error {
	if err := r.deleteRecoveries(ctx, tx, `state_id = $1`, stateID); err != nil {
		return err
	}

	for _, statement := range purgeStatements {
		if _, err := tx.Exec(ctx, statement, stateID); err != nil {
			return err
		}
	}
	return nil
}

// remove is change, for deleting history. It makes a dry run exact by doing the work and rolling it back.
func (s *Store) remove(ctx context.Context, name model.StateName, apply bool, do func(context.Context, pgx.Tx, model.Snapshot, *Removal) error) (Removal, error) {
	removal := Removal{State: name}
	err := s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		// A state that was deleted still has a history to remove.
		if state.Number == 0 {
			return state.RequireExists()
		}

		// kld.maintenance gets past the triggers that keep history append-only.
		if _, err := tx.Exec(ctx, `SET LOCAL kld.maintenance = on; `+plannerDefaults); err != nil {
			return err
		}
		if err := do(ctx, tx, state, &removal); err != nil {
			return err
		}

		if !apply {
			return errRollBack
		}
		return nil
	})
	return removal, ignoreRollBack(err)
}

// deleteVersionsBelow deletes and counts the versions below one, with their blobs, and the rows
// that meet a condition. In that condition $2 is the version.
func (r *Removal) deleteVersionsBelow(ctx context.Context, tx pgx.Tx, stateID, version int64, rowCondition string) error {
	for _, table := range []string{"resources", "instances", "entries"} {
		tag, err := tx.Exec(ctx, `DELETE FROM kld.`+table+` WHERE state_id = $1 AND `+rowCondition, stateID, version)
		if err != nil {
			return err
		}
		r.Rows += tag.RowsAffected()
	}

	return tx.QueryRow(ctx, `
		WITH gone AS (DELETE FROM kld.versions WHERE state_id = $1 AND version < $2 RETURNING commit_id),
			files AS (DELETE FROM kld.blobs WHERE id IN (SELECT commit_id FROM gone))
		SELECT count(*) FROM gone`,
		stateID, version).Scan(&r.Versions)
}

// deleteRecoveries deletes and counts the recoveries that meet a condition, with their blobs.
func (r *Removal) deleteRecoveries(ctx context.Context, tx pgx.Tx, condition string, args ...any) error {
	return tx.QueryRow(ctx, `
		WITH gone AS (DELETE FROM kld.recoveries WHERE `+condition+` RETURNING id),
			files AS (DELETE FROM kld.blobs WHERE id IN (SELECT id FROM gone))
		SELECT count(*) FROM gone`,
		args...).Scan(&r.Recoveries)
}
