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

// selectChangedBlocks lists the blocks of state $1 with a row that began or ended after version $2,
// up to version $3. "> 1" admits the two partial indexes that are made for this.
const selectChangedBlocks = `
	SELECT block FROM kld.resources WHERE state_id = $1 AND from_version > 1 AND from_version > $2 AND from_version <= $3
	UNION
	SELECT block FROM kld.resources WHERE state_id = $1 AND to_version > 1 AND to_version > $2 AND to_version <= $3`

// ChangedBlocks lists, sorted, the blocks after a cursor that were touched between two versions.
// The versions may come in either order. A block that was changed and changed back is listed too.
func (s *Store) ChangedBlocks(ctx context.Context, a, b model.Snapshot, after string, limit int) ([]addr.Block, error) {
	older := min(a.Number, b.Number)
	newer := max(a.Number, b.Number)

	names, err := list(ctx, s, pgx.RowTo[string], `
		SELECT block FROM (`+selectChangedBlocks+`) changed
		WHERE block > $4
		ORDER BY block LIMIT $5`,
		a.StateID, older, newer, after, limit)
	if err != nil {
		return nil, err
	}
	return parseAll(names, addr.ParseBlock)
}

// LoadGraph builds the graph of one version. It reads no instance.
func (s *Store) LoadGraph(ctx context.Context, state model.Snapshot) (*closure.Graph, error) {
	var builder closure.Builder
	err := s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := requireStored(ctx, tx, state); err != nil {
			return err
		}
		scan, err := beginScan(ctx, tx, state)
		if err != nil {
			return err
		}

		rows := query(ctx, tx, `
			SELECT address, provider, array_to_string(dependencies, ' ')
			FROM `+scan.rowsOf("resources")+` r
			ORDER BY block, module_key`,
			scan.args())
		return scanBlocks(rows, builder.Add)
	})
	if err != nil {
		return nil, err
	}
	return builder.Graph(), nil
}

// LoadChanges returns, as of to, the blocks that were touched since from. One that is gone has no resources.
// related is false if from is not in the past of to, as after a restore or a prune.
func (s *Store) LoadChanges(ctx context.Context, from, to model.Snapshot) (blocks []closure.Block, related bool, err error) {
	if from.StateID != to.StateID || from.Number > to.Number {
		return nil, false, nil
	}

	// One fenced lookup for each changed block. If it is gone, its own address stands in, with a NULL provider.
	var batch pgx.Batch
	changes := batch.Queue(`
		SELECT coalesce(r.address, changed.block), r.provider, coalesce(array_to_string(r.dependencies, ' '), '')
		FROM (`+selectChangedBlocks+`) changed
		LEFT JOIN LATERAL (SELECT * FROM kld.resources_at($1, $3) WHERE block = changed.block OFFSET 0) r ON true
		ORDER BY changed.block, r.module_key`,
		to.StateID, from.Number, to.Number)
	changes.Query(func(rows pgx.Rows) error {
		return scanBlocks(rows, func(block closure.Block) { blocks = append(blocks, block) })
	})

	// This comes last, so that it proves that both versions were there throughout.
	bothStored := batch.Queue(`
		SELECT (SELECT commit_id FROM kld.versions WHERE state_id = $1 AND version = $2) IS NOT DISTINCT FROM $3
			AND (SELECT commit_id FROM kld.versions WHERE state_id = $1 AND version = $4) IS NOT DISTINCT FROM $5`,
		to.StateID, from.Number, from.Commit, to.Number, to.Commit)
	bothStored.QueryRow(func(row pgx.Row) error { return row.Scan(&related) })

	err = s.sendBatch(ctx, &batch)
	return blocks, related, err
}

// scanBlocks groups resources into blocks. The rows come sorted by block, and hold an address, a
// provider and the dependencies. Those are one text with spaces in between, which is cheaper to
// decode and to compare than an array.
func scanBlocks(rows pgx.Rows, emit func(closure.Block)) error {
	var (
		address      string
		provider     pgtype.DriverBytes
		dependencies pgtype.DriverBytes
	)
	grouper := blockGrouper{emit: emit, targets: map[string]addr.Target{}}
	err := each(rows, []any{&address, &provider, &dependencies}, func() error {
		return grouper.add(address, provider, dependencies)
	})
	if err != nil {
		return err
	}

	grouper.flush()
	return nil
}

// blockGrouper collects the resources of one block, and emits it when those of the next begin.
type blockGrouper struct {
	emit func(closure.Block)

	block   closure.Block
	started bool
	// lastDependencies are those of the block's previous resource. The next usually has the same.
	lastDependencies []byte

	// targets remembers each dependency that has been parsed, since many blocks share a few.
	targets map[string]addr.Target
}

// add takes one row, and keeps none of its bytes. A nil provider marks a block that is gone.
func (g *blockGrouper) add(address string, provider, dependencies []byte) error {
	resource, err := addr.ParseResource(address)
	if err != nil {
		return err
	}

	if resource.Block() != g.block.Addr {
		g.flush()
		g.block = closure.Block{Addr: resource.Block(), Provider: string(provider)}
		g.started = true
		g.lastDependencies = g.lastDependencies[:0]
	}
	if provider != nil {
		g.block.Resources = append(g.block.Resources, resource)
	}

	if bytes.Equal(dependencies, g.lastDependencies) {
		return nil
	}
	g.lastDependencies = append(g.lastDependencies[:0], dependencies...)
	return g.addDependencies(dependencies)
}

func (g *blockGrouper) addDependencies(list []byte) error {
	g.block.Dependencies = slices.Grow(g.block.Dependencies, bytes.Count(list, []byte(" "))+1)

	for text := range bytes.FieldsSeq(list) {
		target, known := g.targets[string(text)]
		if !known {
			parsed, err := addr.ParseTarget(string(text))
			if err != nil {
				return err
			}
			target = parsed
			g.targets[target.String()] = target
		}
		g.block.Dependencies = append(g.block.Dependencies, target)
	}
	return nil
}

func (g *blockGrouper) flush() {
	if !g.started {
		return
	}

	slices.SortFunc(g.block.Dependencies, addr.Target.Compare)
	g.block.Dependencies = slices.Compact(g.block.Dependencies)
	g.emit(g.block)
}
