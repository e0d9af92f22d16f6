package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// requireFresh checks, when an apply begins, that its plan still describes the state.
// Other commits since the plan do no harm unless they touch what it writes or reads.
func requireFresh(ctx context.Context, q querier, state model.Snapshot, claim model.Claim) error {
	if claim.Version > 0 {
		planned, err := findSnapshot(ctx, q, state.StateName, `v.version = $3`, claim.Version)
		if err != nil {
			return err
		}
		if planned.Number == 0 || planned.Commit != claim.Commit {
			return stalePlan("%s does not have the version that it was made on", state.StateName)
		}
		if state.Deleted || planned.Lineage != state.Lineage || planned.Format != state.Format {
			return stalePlan("%s has been deleted or replaced", state.StateName)
		}
	}

	if claim.Mode == model.Full {
		return nil // the binary judges a full plan by its serial, under the lock
	}
	if state.Commit == claim.Commit || !state.Exists() {
		return nil // nothing has happened since the plan
	}

	changed, err := firstHeldDifference(ctx, q, state.StateID, claim.Version, state.Number, reservationsOf(claim).all(), claim.Keys)
	if err != nil {
		return err
	}
	if changed != "" {
		return stalePlan("%s has changed since version %d", changed, claim.Version)
	}
	return requireNoNewDependent(ctx, q, state, claim)
}

func stalePlan(format string, args ...any) error {
	return model.Errorf(model.Conflict, model.CodeStalePlan, "the plan is stale: "+format+"; plan again", args...)
}

// requireUntouched checks, while an apply runs, that nobody else holds or has changed what it
// relies on. This, and not the lease, is what keeps a late save from undoing another's work.
func requireUntouched(ctx context.Context, q querier, state model.Snapshot, apply model.Apply, relied reservations) error {
	if apply.Outcome.Final() {
		return leaseLost("the apply has ended as %s", apply.Outcome)
	}
	if apply.Mode == model.Full {
		return nil // the lock protects it
	}

	// An apply with a live lease is checked too: a clock that steps back can revive a lease.
	if err := requireFree(ctx, q, state, apply.ID, relied); err != nil {
		return err
	}

	last, err := at(ctx, q, state.StateName, lastVersion(apply))
	if err != nil {
		return err
	}
	if state.Deleted || state.Lineage != last.Lineage || state.Format != statefile.V4 {
		return leaseLost("%s has been deleted or replaced", state.StateName)
	}

	// What it writes must be as it last left it, and what it reads as it first found it.
	changed, err := firstHeldDifference(ctx, q, state.StateID, last.Number, state.Number, relied.writes, relied.keys)
	if err != nil {
		return err
	}
	if changed == "" {
		changed, err = firstHeldDifference(ctx, q, state.StateID, apply.Base, state.Number, relied.reads, relied.keys)
		if err != nil {
			return err
		}
	}
	if changed != "" {
		return leaseLost("someone else has changed %s", changed)
	}
	return nil
}

func leaseLost(format string, args ...any) error {
	return model.Errorf(model.Conflict, model.CodeLeaseLost, format, args...)
}

// selectFirstDifference lists the blocks $4 and outputs $5 in both of the versions $2 and $3, with one
// fenced lookup for each. What is the same in both is listed twice, so a difference is listed once.
const selectFirstDifference = `
	SELECT name FROM (
		SELECT r.* FROM unnest($4::text[]) k (block),
		LATERAL (
			SELECT address AS name, digest FROM kld.resources_at($1, $2) WHERE block = k.block
			UNION ALL
			SELECT address, digest FROM kld.resources_at($1, $3) WHERE block = k.block
			OFFSET 0) r

		UNION ALL

		SELECT e.* FROM unnest($5::text[]) k (name),
		LATERAL (
			SELECT 'output.' || name, digest FROM kld.entries_at($1, $2) WHERE kind = 'output' AND name = k.name
			UNION ALL
			SELECT 'output.' || name, digest FROM kld.entries_at($1, $3) WHERE kind = 'output' AND name = k.name
			OFFSET 0) e
	) listed
	GROUP BY name, digest HAVING count(*) = 1
	ORDER BY name LIMIT 1`

// firstDifference names a selected resource or output that differs between two versions, or returns "".
// It compares content, so what was changed and changed back does not differ.
func firstDifference(ctx context.Context, q querier, stateID, a, b int64, selection slice.Selection) (string, error) {
	if a == b {
		return "", nil
	}

	// A name that was selected twice would be listed twice, and so look unchanged.
	blocks := distinct(texts(selection.Blocks))
	outputs := distinct(selection.Outputs)

	var name string
	err := q.QueryRow(ctx, selectFirstDifference, stateID, a, b, blocks, outputs).Scan(&name)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	return name, err
}
