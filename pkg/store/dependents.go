package store

// This file finds what has come to depend on a plan's changes since the plan was made.

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// gain is a block that a plan writes, and what has come to depend on it. The zero gain is none.
type gain struct{ block, dependent string }

// gainSearch looks at all that has been written to a state since the version of a claim.
type gainSearch struct {
	q       querier
	stateID int64
	claim   model.Claim
	index   slice.Index
}

// requireNoNewDependent checks that nothing has come to depend on what a plan changes.
// The plan could not have carried its change on to that dependent.
func requireNoNewDependent(ctx context.Context, q querier, state model.Snapshot, claim model.Claim) error {
	search := gainSearch{q: q, stateID: state.StateID, claim: claim, index: claim.Keys.Index()}

	for _, find := range []func(context.Context) (gain, error){search.newEdge, search.newKey, search.newOutput} {
		found, err := find(ctx)
		if err != nil {
			return err
		}
		if found != (gain{}) {
			return stalePlan("%s has gained the dependent %s since version %d", found.block, found.dependent, claim.Version)
		}
	}
	return nil
}

// fromWrittenEdges joins each resource that was written after version $2 with those of the blocks $3 that it depends on.
// It is fenced, and repeats "> 1", so as to use the index of recent writes.
const fromWrittenEdges = `
	FROM (SELECT * FROM kld.resources WHERE state_id = $1 AND from_version > 1 AND from_version > $2 OFFSET 0) r
	CROSS JOIN unnest(r.dependencies) d (block)
	WHERE r.to_version IS NULL AND d.block IN (SELECT unnest($3::text[]))`

// newEdge finds a resource that did not depend on a written block before, unless it lies in a sibling's module instance.
func (s gainSearch) newEdge(ctx context.Context) (gain, error) {
	rows := query(ctx, s.q, `SELECT d.block, r.address`+fromWrittenEdges+` AND NOT EXISTS (
			SELECT FROM kld.resources_at($1, $2) old
			WHERE old.block = r.block AND old.module_key = r.module_key AND d.block = ANY (old.dependencies) OFFSET 0)`,
		s.stateID, s.claim.Version, texts(s.claim.Writes.Blocks))

	return firstGain(rows, s.index.InSibling)
}

// newKey finds a new instance of a resource whose own keys are narrowed. The resource had its edges before,
// and its other keys are not compared, so nothing else would notice. A new key is taken to read its own part of
// a block that has keys which it could follow. Otherwise it reads what the plan changes.
func (s gainSearch) newKey(ctx context.Context) (gain, error) {
	var readers []addr.Block
	for _, narrowing := range s.claim.Keys {
		if block, isResource := narrowing.Of.Block(); isResource {
			readers = append(readers, block)
		}
	}

	written := slices.DeleteFunc(slices.Clone(s.claim.Writes.Blocks), func(block addr.Block) bool { return s.index.Filter(block).Own != nil })
	if len(readers) == 0 || len(written) == 0 {
		return gain{}, nil
	}

	rows := query(ctx, s.q, `
		SELECT edge.written, edge.address || added.index_key
		FROM (SELECT d.block AS written, r.address, r.block, r.module_key`+fromWrittenEdges+`
			AND r.block IN (SELECT unnest($4::text[])) OFFSET 0) edge
		CROSS JOIN LATERAL (
			SELECT index_key FROM kld.instances i
			WHERE state_id = $1 AND to_version IS NULL AND block = edge.block AND module_key = edge.module_key
				AND from_version > $2 AND NOT EXISTS (
					SELECT FROM kld.instances_at($1, $2) old
					WHERE old.block = i.block AND old.module_key = i.module_key AND old.slot = i.slot OFFSET 0)
			LIMIT 1) added`,
		s.stateID, s.claim.Version, texts(written), texts(readers))

	return firstGain(rows, func(reader addr.Resource, block addr.Block) bool {
		return s.index.InSibling(reader, block) || s.narrowedAbove(block, reader.Block())
	})
}

// narrowedAbove reports whether block lies in a narrowed call that reader is outside of.
func (s gainSearch) narrowedAbove(block, reader addr.Block) bool {
	// The list of calls ends with the innermost that is narrowed.
	narrowed := len(s.index.Filter(block).Calls)

	call := block.Module()
	for range len(call.Target().Keys()) - narrowed {
		call, _ = call.Parent()
	}
	return !call.Contains(reader.Module())
}

// firstGain reads rows of a block and a dependent, up to the first that is not harmless.
func firstGain(rows pgx.Rows, harmless func(dependent addr.Resource, block addr.Block) bool) (gain, error) {
	defer rows.Close()

	for rows.Next() {
		var found gain
		if err := rows.Scan(&found.block, &found.dependent); err != nil {
			return gain{}, err
		}

		block, err := addr.ParseBlock(found.block)
		if err != nil {
			return gain{}, err
		}
		dependent, err := addr.ParseInstance(found.dependent)
		if err != nil {
			return gain{}, err
		}

		if !harmless(dependent.Resource, block) {
			return found, nil
		}
	}
	return gain{}, rows.Err()
}

// newOutput finds an output that was written by an apply which had reserved what the plan writes.
// Outputs record no dependencies, so that is all that there is to go by.
func (s gainSearch) newOutput(ctx context.Context) (gain, error) {
	type outputWriter struct {
		Output string
		Blocks []string
		Keys   slice.Keys
	}

	known := orEmpty(reservationsOf(s.claim).all().Outputs)
	writers, err := collect(ctx, s.q, pgx.RowToStructByName[outputWriter], `
		SELECT written.name AS output, reserved.blocks, (SELECT keys FROM kld.applies WHERE id = v.apply_id) AS keys
		FROM (SELECT DISTINCT apply_id FROM kld.versions WHERE state_id = $1 AND version > $2) v
		CROSS JOIN LATERAL (SELECT name FROM kld.reservations
			WHERE apply_id = v.apply_id AND output AND exclusive AND name <> ALL ($4::text[]) LIMIT 1) written
		CROSS JOIN LATERAL (SELECT array_agg(name) AS blocks FROM kld.reservations
			WHERE apply_id = v.apply_id AND NOT output AND name = ANY ($3)) reserved
		WHERE reserved.blocks IS NOT NULL`,
		s.stateID, s.claim.Version, texts(s.claim.Writes.Blocks), known)
	if err != nil {
		return gain{}, err
	}

	for _, writer := range writers {
		blocks, err := parseAll(writer.Blocks, addr.ParseBlock)
		if err != nil {
			return gain{}, err
		}

		overlap := s.index.Overlap(writer.Keys.Index())
		for _, block := range blocks {
			if shared, collide := overlap.In(block); collide {
				return gain{block: shared.String(), dependent: "output." + writer.Output}, nil
			}
		}
	}
	return gain{}, nil
}
