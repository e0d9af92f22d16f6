package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// reservationColumns lays out reservations as three parallel arrays, for unnest.
func reservationColumns(writes, reads slice.Selection) (output []bool, names []string, exclusive []bool) {
	type key struct {
		output bool
		name   string
	}
	seen := map[key]bool{}
	add := func(items []string, isOutput, isExclusive bool) {
		for _, name := range items {
			if k := (key{isOutput, name}); !seen[k] {
				seen[k] = true
				output, names, exclusive = append(output, isOutput), append(names, name), append(exclusive, isExclusive)
			}
		}
	}
	add(texts(writes.Blocks), false, true)
	add(writes.Outputs, true, true)
	add(texts(reads.Blocks), false, false)
	add(reads.Outputs, true, false)
	return output, names, exclusive
}

func reserved(ctx context.Context, q querier, apply uuid.UUID) (writes, reads slice.Selection, err error) {
	var (
		output, exclusive bool
		name              string
	)
	rows, _ := q.Query(ctx, `SELECT output, name, exclusive FROM kld.reservations WHERE apply_id = $1`, apply)
	err = each(rows, func() error {
		into := &reads
		if exclusive {
			into = &writes
		}
		if output {
			into.Outputs = append(into.Outputs, name)
			return nil
		}
		block, err := addr.ParseBlock(name)
		into.Blocks = append(into.Blocks, block)
		return err
	}, &output, &name, &exclusive)
	return writes, reads, err
}

// requireFree checks that no lock, and no live reservation of an apply other than self, is in the way.
func requireFree(ctx context.Context, q querier, state model.Snapshot, self uuid.UUID, writes, reads slice.Selection) error {
	if lock, err := heldLock(ctx, q, state.StateID); err != nil {
		return err
	} else if lock != nil {
		return lockedBy(state, lock)
	}
	var (
		holder            uuid.UUID
		actor, who, name  string
		since             time.Time
		holderIsExclusive bool
	)
	output, names, exclusive := reservationColumns(writes, reads)
	err := q.QueryRow(ctx, `
		SELECT a.id, a.actor, a.who, a.created_at, CASE WHEN k.output THEN 'output.' ELSE '' END || k.name, r.exclusive
		FROM (SELECT apply_id FROM kld.leases WHERE state_id = $1 AND apply_id <> $2 AND expires_at > clock_timestamp() OFFSET 0) l
		CROSS JOIN LATERAL (SELECT * FROM kld.applies WHERE id = l.apply_id OFFSET 0) a
		CROSS JOIN unnest($3::bool[], $4::text[], $5::bool[]) k (output, name, exclusive)
		CROSS JOIN LATERAL (SELECT exclusive FROM kld.reservations
			WHERE apply_id = l.apply_id AND output = k.output AND name = k.name OFFSET 0) r
		WHERE r.exclusive OR k.exclusive LIMIT 1`, state.StateID, self, output, names, exclusive).
		Scan(&holder, &actor, &who, &since, &name, &holderIsExclusive)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	use := "read"
	if holderIsExclusive {
		use = "changed"
	}
	return model.Errorf(model.Locked, model.CodeReserved, "%s is being %s by the apply %s of %s (%s) since %s",
		name, use, holder, actor, who, since.UTC().Format(time.RFC3339))
}

// firstDifference names a selected resource or output that differs between two versions, or returns "".
func firstDifference(ctx context.Context, q querier, stateID, a, b int64, selection slice.Selection) (name string, err error) {
	if a == b {
		return "", nil
	}
	blocks, outputs := texts(selection.Blocks), slices.Clone(orEmpty(selection.Outputs))
	slices.Sort(blocks)
	slices.Sort(outputs)
	err = q.QueryRow(ctx, `SELECT coalesce((SELECT name FROM (
			SELECT r.* FROM unnest($4::text[]) k (block), LATERAL (
				SELECT address AS name, digest FROM kld.resources_at($1, $2) WHERE block = k.block
				UNION ALL
				SELECT address, digest FROM kld.resources_at($1, $3) WHERE block = k.block OFFSET 0) r
			UNION ALL
			SELECT e.* FROM unnest($5::text[]) k (name), LATERAL (
				SELECT 'output.' || name, digest FROM kld.entries_at($1, $2) WHERE kind = 'output' AND name = k.name
				UNION ALL
				SELECT 'output.' || name, digest FROM kld.entries_at($1, $3) WHERE kind = 'output' AND name = k.name OFFSET 0) e
		) seen GROUP BY name, digest HAVING count(*) = 1 ORDER BY name LIMIT 1), '')`,
		stateID, a, b, slices.Compact(blocks), slices.Compact(outputs)).Scan(&name)
	return name, err
}

// gainedDependent names a changed block that something has come to depend on since a version, and that dependent.
// Outputs record no dependencies, so one counts if an apply that read the block has written it.
func gainedDependent(ctx context.Context, q querier, state model.Snapshot, since int64, claim model.Claim) (block, dependent string, err error) {
	err = q.QueryRow(ctx, `
		SELECT d.block, r.address
		FROM (SELECT * FROM kld.resources WHERE state_id = $1 AND from_version > 1 AND from_version > $2 OFFSET 0) r
		CROSS JOIN unnest(r.dependencies) d (block)
		WHERE r.to_version IS NULL AND d.block IN (SELECT unnest($3::text[])) AND NOT EXISTS (
			SELECT FROM kld.resources_at($1, $2) old
			WHERE old.block = r.block AND old.module_key = r.module_key AND d.block = ANY (old.dependencies) OFFSET 0)
		UNION ALL
		SELECT read.name, 'output.' || written.name
		FROM (SELECT DISTINCT apply_id FROM kld.versions WHERE state_id = $1 AND version > $2) v
		CROSS JOIN LATERAL (SELECT name FROM kld.reservations
			WHERE apply_id = v.apply_id AND output AND exclusive AND name <> ALL ($4::text[]) LIMIT 1) written
		CROSS JOIN LATERAL (SELECT name FROM kld.reservations
			WHERE apply_id = v.apply_id AND NOT output AND name = ANY ($3) LIMIT 1) read
		LIMIT 1`, state.StateID, since, texts(claim.Writes.Blocks), orEmpty(claim.Writes.Plus(claim.Reads).Outputs)).Scan(&block, &dependent)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return block, dependent, err
}

// requireFresh checks that a plan still describes the state.
func requireFresh(ctx context.Context, q querier, state model.Snapshot, claim model.Claim) error {
	stale := func(format string, args ...any) error {
		return model.Errorf(model.Conflict, model.CodeStalePlan, "the plan is stale: "+format+"; plan again", args...)
	}
	if claim.Version > 0 {
		planned, err := oneSnapshot(ctx, q, state.StateName, `v.version = $3`, claim.Version)
		switch {
		case err != nil:
			return err
		case planned.Number == 0 || planned.Commit != claim.Commit:
			return stale("%s does not have the version that it was made on", state.StateName)
		case state.Deleted || planned.Lineage != state.Lineage || planned.Format != state.Format:
			return stale("%s has been deleted or replaced", state.StateName)
		}
	}
	if claim.Mode == model.Full || state.Commit == claim.Commit || !state.Exists() {
		return nil // the binary judges a full plan by its serial, under the lock
	}
	switch name, err := firstDifference(ctx, q, state.StateID, claim.Version, state.Number, claim.Writes.Plus(claim.Reads)); {
	case err != nil:
		return err
	case name != "":
		return stale("%s has changed since version %d", name, claim.Version)
	}
	block, dependent, err := gainedDependent(ctx, q, state, claim.Version, claim)
	if err == nil && block != "" {
		err = stale("%s has gained the dependent %s since version %d", block, dependent, claim.Version)
	}
	return err
}
