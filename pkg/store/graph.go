package store

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
)

// changedBlocks lists the blocks of state $1 that were written or replaced after version $2.
const changedBlocks = `
	SELECT block FROM kld.resources WHERE state_id = $1 AND from_version > 1 AND from_version > $2 AND from_version <= $3
	UNION
	SELECT block FROM kld.resources WHERE state_id = $1 AND to_version > 1 AND to_version > $2 AND to_version <= $3`

// ChangedBlocks lists, sorted, the blocks after a cursor that were touched between two versions.
func (s *Store) ChangedBlocks(ctx context.Context, a, b model.Snapshot, after string, limit int) ([]addr.Block, error) {
	names, err := list(ctx, s, pgx.RowTo[string], `SELECT block FROM (`+changedBlocks+`) c WHERE block > $4 ORDER BY block LIMIT $5`,
		a.StateID, min(a.Number, b.Number), max(a.Number, b.Number), after, limit)
	if err != nil {
		return nil, err
	}
	return parseAll(names, addr.ParseBlock)
}

// LoadGraph builds the graph of one version.
func (s *Store) LoadGraph(ctx context.Context, state model.Snapshot) (*closure.Graph, error) {
	var builder closure.Builder
	err := s.snapshot(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if _, _, err := readHeader(ctx, tx, state); err != nil {
			return err
		}
		atHead, err := isHead(ctx, tx, state)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT address, provider, array_to_string(dependencies, ' ') FROM `+rowsOf("resources", atHead)+` r
			ORDER BY block, module_key`, state.StateID, state.Number)
		return scanBlocks(rows, builder.Add)
	})
	if err != nil {
		return nil, err
	}
	return builder.Graph(), nil
}

// LoadChanges returns, as of to, the blocks that were touched since from.
// related is false if from is not in the past of to, as after a restore or a prune.
func (s *Store) LoadChanges(ctx context.Context, from, to model.Snapshot) (blocks []closure.Block, related bool, err error) {
	if from.StateID != to.StateID || from.Number > to.Number {
		return nil, false, nil
	}
	var batch pgx.Batch
	// A block that is gone has no resource; its own address stands in, without a provider.
	batch.Queue(`SELECT coalesce(r.address, c.block), r.provider, coalesce(array_to_string(r.dependencies, ' '), '')
		FROM (`+changedBlocks+`) c LEFT JOIN LATERAL (
			SELECT * FROM kld.resources_at($1, $3) WHERE block = c.block OFFSET 0) r ON true
		ORDER BY c.block, r.module_key`, to.StateID, from.Number, to.Number).Query(func(rows pgx.Rows) error {
		return scanBlocks(rows, func(block closure.Block) { blocks = append(blocks, block) })
	})
	batch.Queue(`SELECT (SELECT commit_id FROM kld.versions WHERE state_id = $1 AND version = $2) IS NOT DISTINCT FROM $3
		AND (SELECT commit_id FROM kld.versions WHERE state_id = $1 AND version = $4) IS NOT DISTINCT FROM $5`,
		to.StateID, from.Number, from.Commit, to.Number, to.Commit).QueryRow(func(row pgx.Row) error { return row.Scan(&related) })
	err = s.patiently(ctx, func(ctx context.Context) error { return s.pool.SendBatch(ctx, &batch).Close() })
	return blocks, related, err
}

// scanBlocks groups resource rows, which come sorted by block.
func scanBlocks(rows pgx.Rows, emit func(closure.Block)) error {
	var (
		address          string
		provider, edges  pgtype.DriverBytes
		block            closure.Block
		started          bool
		lastEdges        []byte
		parsedDependency = map[string]addr.Target{}
	)
	flush := func() {
		if started {
			slices.SortFunc(block.Dependencies, addr.Target.Compare)
			block.Dependencies = slices.Compact(block.Dependencies)
			emit(block)
		}
	}
	err := each(rows, func() error {
		resource, err := addr.ParseResource(address)
		if err != nil {
			return err
		}
		if resource.Block() != block.Addr {
			flush()
			block, started, lastEdges = closure.Block{Addr: resource.Block(), Provider: string(provider)}, true, lastEdges[:0]
		}
		if provider != nil {
			block.Resources = append(block.Resources, resource)
		}
		if bytes.Equal(edges, lastEdges) {
			return nil
		}
		lastEdges = append(lastEdges[:0], edges...)
		block.Dependencies = slices.Grow(block.Dependencies, bytes.Count(edges, []byte(" "))+1)
		for text := range bytes.FieldsSeq(edges) {
			target, known := parsedDependency[string(text)]
			if !known {
				if target, err = addr.ParseTarget(string(text)); err != nil {
					return err
				}
				parsedDependency[target.String()] = target
			}
			block.Dependencies = append(block.Dependencies, target)
		}
		return nil
	}, &address, &provider, &edges)
	if err == nil {
		flush()
	}
	return err
}
