package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// ReadPart returns the selected blocks and outputs of a version, under its header.
func (s *Store) ReadPart(ctx context.Context, state model.Snapshot, selection slice.Selection) (*statefile.File, error) {
	const from = ` FROM (SELECT DISTINCT unnest($3::text[]) AS block) k, LATERAL (SELECT * FROM kld.%s_at($1, $2) WHERE block = k.block OFFSET 0) found`
	blocks := []any{texts(selection.Blocks)}
	return s.readPart(ctx, state, selection.Outputs, source{fmt.Sprintf(from, "resources"), blocks}, source{fmt.Sprintf(from, "instances"), blocks})
}

// ReadInstances returns some instances of a version. Each resource also brings one of its other objects,
// if it has any, which tells what kind of keys and which schema the rest have.
func (s *Store) ReadInstances(ctx context.Context, state model.Snapshot, instances []addr.Instance) (*statefile.File, error) {
	var blocks, moduleKeys, slots []string
	for _, instance := range instances {
		blocks, moduleKeys = append(blocks, instance.Resource.Block().String()), append(moduleKeys, moduleKey(instance.Resource))
		slots = append(slots, slot(instance.Key))
	}
	const (
		named = ` FROM (SELECT block, module_key, array_agg(DISTINCT slot) AS slots
			FROM unnest($3::text[], $4::text[], $5::text[]) n (block, module_key, slot) GROUP BY 1, 2) k, `
		same = `($1, $2) WHERE block = k.block AND module_key = k.module_key`
	)
	args := []any{blocks, moduleKeys, slots}
	return s.readPart(ctx, state, nil, source{named + `LATERAL (SELECT * FROM kld.resources_at` + same + ` OFFSET 0) found`, args},
		source{named + `LATERAL (
			SELECT i.* FROM unnest(k.slots) n (slot), LATERAL (SELECT * FROM kld.instances_at` + same + ` AND slot = n.slot OFFSET 0) i
			UNION ALL (SELECT * FROM kld.instances_at` + same + ` AND slot <> ALL (k.slots) LIMIT 1)) found`, args})
}

// source is a FROM clause that gives rows as "found", with its arguments from $3 on.
type source struct {
	from string
	args []any
}

func (s source) queue(batch *pgx.Batch, state model.Snapshot, columns string) *pgx.QueuedQuery {
	return batch.Queue(`SELECT found.block, found.module_key, `+columns+s.from, append([]any{state.StateID, state.Number}, s.args...)...)
}

// readPart takes one round trip. It needs no transaction, since the rows of a version never change.
func (s *Store) readPart(ctx context.Context, state model.Snapshot, outputs []string, resources, instances source) (*statefile.File, error) {
	type resourceKey struct{ block, module string }
	var (
		file      statefile.File
		key       resourceKey
		positions = map[resourceKey]int{}
		batch     pgx.Batch
	)
	resources.queue(&batch, state, `address, header`).Query(func(rows pgx.Rows) error {
		var (
			address string
			header  []byte
		)
		return each(rows, func() error {
			parsed, err := addr.ParseResource(address)
			positions[key] = len(file.Resources)
			file.Resources = append(file.Resources, statefile.Resource{Addr: parsed, Header: header})
			return err
		}, &key.block, &key.module, &address, &header)
	})
	instances.queue(&batch, state, `body`).Query(func(rows pgx.Rows) error {
		var body []byte
		return each(rows, func() error {
			position, found := positions[key]
			if !found {
				return damaged(state)
			}
			object, err := statefile.ParseObject(body)
			file.Resources[position].Objects = append(file.Resources[position].Objects, object)
			return err
		}, &key.block, &key.module, &body)
	})
	if len(outputs) > 0 {
		batch.Queue(`SELECT e.* FROM unnest($3::text[]) k (name), LATERAL (
			SELECT name, body FROM kld.entries_at($1, $2) WHERE kind = 'output' AND name = k.name OFFSET 0) e`,
			state.StateID, state.Number, slices.Compact(slices.Sorted(slices.Values(outputs)))).Query(func(rows pgx.Rows) (err error) {
			file.Outputs, err = pgx.CollectRows(rows, pgx.RowToStructByPos[statefile.Entry])
			return err
		})
	}
	// Last, so that it proves the version was there throughout.
	batch.Queue(selectHeader, state.StateID, state.Number, state.Commit).QueryRow(func(row pgx.Row) (err error) {
		file.Header, _, err = scanHeader(row, state)
		return err
	})
	if err := s.patiently(ctx, func(ctx context.Context) error { return s.pool.SendBatch(ctx, &batch).Close() }); err != nil {
		return nil, err
	}
	file.Sort()
	for _, resource := range file.Resources {
		slices.SortFunc(resource.Objects, statefile.Object.Compare)
	}
	return &file, nil
}

// OutputNames lists the root outputs of a version.
func (s *Store) OutputNames(ctx context.Context, state model.Snapshot) ([]string, error) {
	return list(ctx, s, pgx.RowTo[string], `SELECT name FROM kld.entries_at($1, $2) WHERE kind = 'output' ORDER BY name`, state.StateID, state.Number)
}

// PartBytes returns the size of some blocks of a version without reading them.
func (s *Store) PartBytes(ctx context.Context, state model.Snapshot, blocks []addr.Block) (bytes int64, err error) {
	err = s.patiently(ctx, func(ctx context.Context) error {
		return s.pool.QueryRow(ctx, `SELECT coalesce(sum(r.bytes), 0)::bigint FROM unnest($3::text[]) k (block),
			LATERAL (SELECT bytes FROM kld.resources_at($1, $2) WHERE block = k.block OFFSET 0) r`, state.StateID, state.Number, texts(blocks)).Scan(&bytes)
	})
	return bytes, err
}
