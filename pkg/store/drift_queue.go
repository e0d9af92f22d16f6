package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// DriftQueue lists the parts of a state that can drift. On the way it forgets what is known of parts that are gone.
func (s *Store) DriftQueue(ctx context.Context, stateID int64) (model.DriftQueue, error) {
	queue := model.DriftQueue{Parts: []model.QueuedPart{}}
	var gone []driftKey

	err := s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `SELECT now()`).Scan(&queue.At); err != nil {
			return err
		}

		// Without a module key, the block is the resource's address.
		rows := query(ctx, tx, `
			SELECT block, module_key, slot, instances, dense_rank() OVER (ORDER BY tried_at NULLS FIRST) - 1,
				CASE WHEN module_key = '' OR instances = 0 THEN block ELSE (
					SELECT address FROM kld.resources
					WHERE state_id = $1 AND to_version IS NULL AND block = p.block AND module_key = p.module_key)
				END || index_key
			FROM (`+selectParts+`) p`,
			stateID)

		var (
			key     driftKey
			part    model.QueuedPart
			address string
		)
		return each(rows, []any{&key.Block, &key.ModuleKey, &key.Slot, &part.Instances, &part.Turn, &address}, func() (err error) {
			if part.Instances == 0 {
				gone = append(gone, key)
				return nil
			}

			if err := allowanceOf(ctx).keep(len(address)); err != nil {
				return err
			}

			part.Address, err = addr.ParseInstance(address)
			queue.Parts = append(queue.Parts, part)
			return err
		})
	})
	if err != nil || len(gone) == 0 {
		return queue, err
	}

	return queue, s.changeDrift(ctx, stateID, func(ctx context.Context, tx pgx.Tx) error {
		if err := dropFindingsIn(ctx, tx, stateID, gone); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `DELETE FROM kld.drift_checks WHERE ctid = ANY (`+givenChecks+`)`, keyArguments(stateID, gone)...)
		return err
	})
}

// givenChecks is an array of the locations of the checks under givenKeys.
const givenChecks = `ARRAY (
	SELECT c.ctid FROM ` + givenKeys + `, LATERAL (
		SELECT ctid FROM kld.drift_checks WHERE state_id = $1 AND block = k.block AND module_key = k.module_key AND slot = k.slot
		OFFSET 0) c)`

// ClaimParts gives a run those of some parts that no other run holds and that nobody has tried since
// the run's queue was made. It returns them. A claim binds only other runs, and ends with its lease.
func (s *Store) ClaimParts(ctx context.Context, stateID int64, claim model.DriftClaim, lease time.Duration) ([]addr.Instance, error) {
	keys := partKeys(claim.Parts)
	var granted []driftKey

	err := s.changeDrift(ctx, stateID, func(ctx context.Context, tx pgx.Tx) (err error) {
		if claim.Release {
			_, err = tx.Exec(ctx, `
				UPDATE kld.drift_checks SET claimed_by = NULL, claimed_until = NULL WHERE ctid = ANY (`+givenChecks+`) AND claimed_by = $5`,
				keyArguments(stateID, keys, claim.Run)...)
			return err
		}

		granted, err = collect(ctx, tx, pgx.RowToStructByName[driftKey], `
			INSERT INTO kld.drift_checks AS c (state_id, block, module_key, slot, claimed_by, claimed_until)
			SELECT $1, k.block, k.module_key, k.slot, $5, now() + $6::interval FROM `+givenKeys+`
			ON CONFLICT (state_id, block, module_key, slot) DO UPDATE SET claimed_by = $5, claimed_until = excluded.claimed_until
			WHERE c.claimed_by = $5 OR coalesce(c.claimed_until <= now(), true) AND coalesce(c.tried_at <= $7, true)
			RETURNING block, module_key, slot`,
			keyArguments(stateID, keys, claim.Run, lease, claim.Since)...)
		return err
	})

	isGranted := keySet(granted)
	return slices.DeleteFunc(slices.Clone(claim.Parts), func(part addr.Instance) bool { return !isGranted[driftKeyOf(model.PartOf(part))] }), err
}

func keySet(keys []driftKey) map[driftKey]bool {
	set := make(map[driftKey]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
