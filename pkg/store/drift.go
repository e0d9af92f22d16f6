package store

// kld keeps when each part of a state was last checked for drift, and what was found. Neither belongs to a version,
// so no commit spends time on them: each read joins them with the live rows, and leaves out what those have outdated.
//
// This file reads them. drift_queue.go hands out parts to be checked, and drift_report.go takes the outcome.

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// selectParts gives each part of the state $1 that can drift, with the times of its checks. A part
// that is gone but still has a check comes with no instances. Grouping, unlike a join, has only one plan.
const selectParts = `
	SELECT block, module_key, slot, max(index_key) AS index_key, sum(instances) AS instances,
		max(checked_at) AS checked_at, max(tried_at) AS tried_at
	FROM (
		SELECT block, module_key,
			CASE WHEN slot >= '[' THEN slot ELSE '' END AS slot,
			CASE WHEN slot >= '[' THEN index_key ELSE '' END AS index_key,
			1 AS instances, NULL::timestamptz AS checked_at, NULL::timestamptz AS tried_at
		FROM kld.instances
		WHERE state_id = $1 AND to_version IS NULL AND deposed = '' AND split_part(block, '.', -2) <> 'terraform_data'
		UNION ALL
		SELECT block, module_key, slot, '', 0, checked_at, tried_at FROM kld.drift_checks WHERE state_id = $1
	) both_kinds
	GROUP BY block, module_key, slot`

// liveFindings are the findings of the state $1 whose instance has not been written since the check began.
const liveFindings = `
	kld.drift_findings f, LATERAL (
		SELECT FROM kld.instances
		WHERE state_id = $1 AND to_version IS NULL AND block = f.block AND module_key = f.module_key AND slot = f.slot
			AND deposed = '' AND from_version <= f.version
		OFFSET 0) i
	WHERE f.state_id = $1`

// Findings returns up to limit findings of a state, in the order of their addresses, that follow an instance.
// The zero Instance lies before the first.
func (s *Store) Findings(ctx context.Context, stateID int64, after addr.Instance, limit int) ([]model.Finding, error) {
	var start driftKey
	if after != (addr.Instance{}) {
		start = driftKeyOf(after)
	}

	scan := func(row pgx.CollectableRow) (finding model.Finding, err error) {
		var address string
		if err := row.Scan(&address, &finding.Change, &finding.Attributes); err != nil {
			return finding, err
		}
		finding.Address, err = addr.ParseInstance(address)
		return finding, err
	}

	return list(ctx, s, scan, `
		SELECT address, change, attributes FROM `+liveFindings+` AND (f.block, f.module_key, f.slot) > ($2, $3, $4)
		ORDER BY f.block, f.module_key, f.slot LIMIT $5`,
		stateID, start.Block, start.ModuleKey, start.Slot, limit)
}

// CountFindings returns how many instances of a state are known to have drifted.
func (s *Store) CountFindings(ctx context.Context, stateID int64) (count int64, err error) {
	err = s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, `SELECT count(*) FROM `+liveFindings, stateID).Scan(&count)
	})
	return count, err
}

// Coverage returns how well the checks for drift cover a state. It takes as long as the state is large.
func (s *Store) Coverage(ctx context.Context, stateID int64) (coverage model.Coverage, err error) {
	err = s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		coverage, err = one[model.Coverage](ctx, tx, `
			SELECT coalesce(sum(instances), 0)::bigint AS instances,
				coalesce(sum(instances) FILTER (WHERE checked_at IS NULL), 0)::bigint AS unchecked,
				min(checked_at) AS oldest_check,
				greatest(extract(epoch FROM now() - min(checked_at)), 0)::float8 AS oldest_check_age
			FROM (`+selectParts+`) p WHERE instances > 0`,
			stateID)
		return err
	})
	return coverage, err
}

// StateDrift is what is known of the drift of one state.
type StateDrift struct {
	Name model.StateName
	model.Coverage
	Findings int64
}

// DriftOfAll returns the drift of every state that exists. It takes as long as they are large together.
func (s *Store) DriftOfAll(ctx context.Context) ([]StateDrift, error) {
	type state struct {
		ID int64
		model.StateName
	}
	states, err := list(ctx, s, pgx.RowToStructByName[state], `SELECT id, environment, name FROM kld.states WHERE head > 0 AND NOT deleted`)
	if err != nil {
		return nil, err
	}

	all := make([]StateDrift, len(states))
	for i, state := range states {
		all[i].Name = state.StateName

		all[i].Coverage, err = s.Coverage(ctx, state.ID)
		if err != nil {
			return nil, err
		}
		all[i].Findings, err = s.CountFindings(ctx, state.ID)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// driftKey finds the check of a part, or the finding of an instance.
type driftKey struct {
	Block, ModuleKey, Slot string
}

func driftKeyOf(instance addr.Instance) driftKey {
	return driftKey{Block: instance.Resource.Block().String(), ModuleKey: moduleKey(instance.Resource), Slot: slot(instance.Key)}
}

// partKeys returns the keys of the parts that hold some instances, each once.
func partKeys(instances []addr.Instance) []driftKey {
	var keys []driftKey
	seen := map[addr.Instance]bool{}

	for _, instance := range instances {
		part := model.PartOf(instance)
		if !seen[part] && model.CanDrift(part.Resource.Block()) {
			seen[part] = true
			keys = append(keys, driftKeyOf(part))
		}
	}
	return keys
}

// givenKeys is a table of the keys that keyArguments has passed.
const givenKeys = `unnest($2::text[], $3::text[], $4::text[]) k (block, module_key, slot)`

// keyArguments returns the arguments of a statement that reads givenKeys. The further ones begin at $5.
func keyArguments(stateID int64, keys []driftKey, further ...any) []any {
	blocks := make([]string, len(keys))
	moduleKeys := make([]string, len(keys))
	slots := make([]string, len(keys))

	for i, key := range keys {
		blocks[i] = key.Block
		moduleKeys[i] = key.ModuleKey
		slots[i] = key.Slot
	}
	return append([]any{stateID, blocks, moduleKeys, slots}, further...)
}

// changeDrift runs do in a write transaction, while nobody else changes the checks and findings of a state.
// It leaves the state's own row unlocked, so that looking for drift never holds up a write.
func (s *Store) changeDrift(ctx context.Context, stateID int64, do txFunc) error {
	return s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := lockDrift(ctx, tx, stateID); err != nil {
			return err
		}
		return do(ctx, tx)
	})
}

func lockDrift(ctx context.Context, tx pgx.Tx, stateID int64) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('kld.drift', $1))`, stateID)
	return err
}

// dropDrift forgets all checks and findings of a state.
func dropDrift(ctx context.Context, tx pgx.Tx, stateID int64) error {
	if err := lockDrift(ctx, tx, stateID); err != nil {
		return err
	}

	_, err := tx.Exec(ctx, `WITH findings AS (DELETE FROM kld.drift_findings WHERE state_id = $1)
		DELETE FROM kld.drift_checks WHERE state_id = $1`, stateID)
	return err
}
