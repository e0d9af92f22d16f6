package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// ReportDrift records the outcome of a check. For a part that a later check or apply has dealt with, it is too late and changes nothing.
func (s *Store) ReportDrift(ctx context.Context, stateID int64, report model.DriftReport) error {
	return s.changeDrift(ctx, stateID, func(ctx context.Context, tx pgx.Tx) error {
		if err := requireCheckedVersion(ctx, tx, stateID, report); err != nil {
			return err
		}

		var now time.Time
		if err := tx.QueryRow(ctx, `SELECT now()`).Scan(&now); err != nil {
			return err
		}
		began := now.Add(-time.Duration(report.Age * float64(time.Second)))

		// A run that has listed the queue meanwhile must see that the parts are done. A saved plan's check may be old, though.
		tried := now
		if report.Applied {
			tried = began
		}

		checked, err := checkedParts(ctx, tx, stateID, report.Refresh)
		if err != nil {
			return err
		}
		accepted, err := collect(ctx, tx, pgx.RowToStructByName[driftKey], `
			INSERT INTO kld.drift_checks AS c (state_id, block, module_key, slot, checked_at, tried_at)
			SELECT $1, k.block, k.module_key, k.slot, $5, $6 FROM `+givenKeys+`
			ON CONFLICT (state_id, block, module_key, slot) DO UPDATE SET checked_at = $5, tried_at = greatest(c.tried_at, $6)
			WHERE coalesce(greatest(c.checked_at, c.mended_at) <= $5, true)
			RETURNING block, module_key, slot`,
			keyArguments(stateID, checked, began, tried)...)
		if err != nil {
			return err
		}

		if err := dropFindingsIn(ctx, tx, stateID, accepted); err != nil {
			return err
		}
		if err := addFindings(ctx, tx, stateID, report, keySet(accepted), began); err != nil {
			return err
		}
		if err := markMended(ctx, tx, stateID, report.Mended); err != nil {
			return err
		}
		if err := markFailed(ctx, tx, stateID, report.Failed); err != nil {
			return err
		}

		_, err = tx.Exec(ctx, `SELECT pg_notify($2, environment || '/' || name) FROM kld.states WHERE id = $1`, stateID, activityChannel)
		return err
	})
}

// requireCheckedVersion refuses findings about a version that the database does not have, as after it was restored.
func requireCheckedVersion(ctx context.Context, tx pgx.Tx, stateID int64, report model.DriftReport) error {
	if len(report.Findings) == 0 {
		return nil
	}

	var known bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.versions WHERE state_id = $1 AND version = $2 AND commit_id = $3)`,
		stateID, report.Version, report.Commit).Scan(&known)
	if err != nil || known {
		return err
	}
	return model.Errorf(model.Conflict, model.CodeMoved, "the state has no version %d with the commit %s; check again", report.Version, report.Commit)
}

func checkedParts(ctx context.Context, tx pgx.Tx, stateID int64, refresh model.Refresh) ([]driftKey, error) {
	if !refresh.Whole {
		return partKeys(refresh.Checked), nil
	}
	return collect(ctx, tx, pgx.RowToStructByName[driftKey], `SELECT block, module_key, slot FROM (`+selectParts+`) p WHERE instances > 0`, stateID)
}

// dropFindingsIn removes the findings under some keys. An empty slot takes in the indexes of count, whose slots begin with '#'.
func dropFindingsIn(ctx context.Context, tx pgx.Tx, stateID int64, keys []driftKey) error {
	_, err := tx.Exec(ctx, `
		DELETE FROM kld.drift_findings WHERE ctid = ANY (ARRAY (
			SELECT f.ctid FROM `+givenKeys+`, LATERAL (
				SELECT ctid FROM kld.drift_findings
				WHERE state_id = $1 AND block = k.block AND module_key = k.module_key
					AND slot BETWEEN k.slot AND coalesce(nullif(k.slot, ''), '$')
				OFFSET 0) f))`,
		keyArguments(stateID, keys)...)
	return err
}

func addFindings(ctx context.Context, tx pgx.Tx, stateID int64, report model.DriftReport, accepted map[driftKey]bool, began time.Time) error {
	var batch pgx.Batch

	for _, finding := range report.Findings {
		if !accepted[driftKeyOf(model.PartOf(finding.Address))] {
			continue
		}

		paths := make([]string, len(finding.Attributes))
		for i, path := range finding.Attributes {
			paths[i] = storable(path)
		}

		key := driftKeyOf(finding.Address)
		batch.Queue(`
			INSERT INTO kld.drift_findings (state_id, block, module_key, slot, address, version, change, attributes, found_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
			stateID, key.Block, key.ModuleKey, key.Slot, finding.Address.String(), report.Version, finding.Change, paths, began)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// markMended drops the findings of what an apply has changed, and those that are still on their way.
// The rows cannot tell of that: undoing drift often leaves an instance exactly as the state had it.
func markMended(ctx context.Context, tx pgx.Tx, stateID int64, mended []addr.Instance) error {
	if len(mended) == 0 {
		return nil
	}

	keys := make([]driftKey, len(mended))
	for i, instance := range mended {
		keys[i] = driftKeyOf(instance)
	}
	if err := dropFindingsIn(ctx, tx, stateID, keys); err != nil {
		return err
	}

	_, err := tx.Exec(ctx, `
		INSERT INTO kld.drift_checks (state_id, block, module_key, slot, mended_at)
		SELECT $1, k.block, k.module_key, k.slot, now() FROM `+givenKeys+`
		ON CONFLICT (state_id, block, module_key, slot) DO UPDATE SET mended_at = now()`,
		keyArguments(stateID, partKeys(mended))...)
	return err
}

// markFailed sends parts to the end of the queue. Their last checks and their findings stay.
func markFailed(ctx context.Context, tx pgx.Tx, stateID int64, failed []addr.Instance) error {
	if len(failed) == 0 {
		return nil
	}

	_, err := tx.Exec(ctx, `
		INSERT INTO kld.drift_checks (state_id, block, module_key, slot, tried_at)
		SELECT $1, k.block, k.module_key, k.slot, now() FROM `+givenKeys+`
		ON CONFLICT (state_id, block, module_key, slot) DO UPDATE SET tried_at = now()`,
		keyArguments(stateID, partKeys(failed))...)
	return err
}
