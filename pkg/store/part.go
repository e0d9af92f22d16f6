package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/internal/model"
	"kld/pkg/addr"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// ReadPart returns the selected blocks and outputs of a version, under its header.
func (s *Store) ReadPart(ctx context.Context, state model.Snapshot, selection slice.Selection) (*statefile.File, error) {
	blocks := texts(selection.Blocks)
	slices.Sort(blocks)
	return s.readPart(ctx, state, selection.Outputs, `unnest($3::text[]) k (block)`, `block = k.block`, slices.Compact(blocks))
}

// ReadResources is ReadPart for single resources, without the other module instances of their blocks.
func (s *Store) ReadResources(ctx context.Context, state model.Snapshot, resources []addr.Resource) (*statefile.File, error) {
	blocks, moduleKeys := resourceKeys(slices.Compact(slices.SortedFunc(slices.Values(resources), addr.Resource.Compare)))
	return s.readPart(ctx, state, nil, `unnest($3::text[], $4::text[]) k (block, module_key)`,
		`block = k.block AND module_key = k.module_key`, blocks, moduleKeys)
}

// readPart takes one round trip. It needs no transaction, since the rows of a version never change.
func (s *Store) readPart(ctx context.Context, state model.Snapshot, outputs []string, keys, match string, keyArgs ...any) (*statefile.File, error) {
	type resourceKey struct{ block, module string }
	var (
		file      statefile.File
		key       resourceKey
		positions = map[resourceKey]int{}
		args      = append([]any{state.StateID, state.Number}, keyArgs...)
		batch     pgx.Batch
	)
	batch.Queue(`SELECT r.* FROM `+keys+`, LATERAL (
		SELECT block, module_key, address, header FROM kld.resources_at($1, $2) WHERE `+match+` OFFSET 0) r`, args...).Query(func(rows pgx.Rows) error {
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
	batch.Queue(`SELECT i.* FROM `+keys+`, LATERAL (
		SELECT block, module_key, body FROM kld.instances_at($1, $2) WHERE `+match+` OFFSET 0) i`, args...).Query(func(rows pgx.Rows) error {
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
