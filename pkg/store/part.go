package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// partQueries select a part of version $2 of state $1. Their args begin at $3.
// All of them make one fenced lookup for each key, so a part costs what it holds.
type partQueries struct {
	// resources selects block, module_key, address and header.
	resources string
	// objects selects block, module_key and body.
	objects string
	args    []any
}

// ReadPart returns the selected blocks and outputs of a version, under its header.
// What the version does not hold is left out.
func (s *Store) ReadPart(ctx context.Context, state model.Snapshot, selection slice.Selection) (*statefile.File, error) {
	const wanted = `(SELECT DISTINCT unnest($3::text[]) AS block) k`

	return s.readPart(ctx, state, selection.Outputs, partQueries{
		resources: `
			SELECT r.block, r.module_key, r.address, r.header
			FROM ` + wanted + `,
			LATERAL (SELECT * FROM kld.resources_at($1, $2) WHERE block = k.block OFFSET 0) r`,
		objects: `
			SELECT i.block, i.module_key, i.body
			FROM ` + wanted + `,
			LATERAL (SELECT * FROM kld.instances_at($1, $2) WHERE block = k.block OFFSET 0) i`,
		args: []any{texts(selection.Blocks)},
	})
}

// ReadResources returns some resources of a version, each with all its objects. None may be listed twice.
func (s *Store) ReadResources(ctx context.Context, state model.Snapshot, resources []addr.Resource) (*statefile.File, error) {
	return s.readPart(ctx, state, nil, partQueries{
		resources: `SELECT r.block, r.module_key, r.address, r.header FROM ` + wantedResources,
		objects: `
			SELECT i.block, i.module_key, i.body
			FROM unnest($3::text[], $4::text[]) k (block, module_key),
			LATERAL (SELECT * FROM kld.instances_at($1, $2) WHERE block = k.block AND module_key = k.module_key OFFSET 0) i`,
		args: resourceArgs(resources),
	})
}

// wantedResources gives the rows "r" of the resources in resourceArgs, with one fenced lookup for each.
const wantedResources = `
	unnest($3::text[], $4::text[]) k (block, module_key),
	LATERAL (SELECT * FROM kld.resources_at($1, $2) WHERE block = k.block AND module_key = k.module_key OFFSET 0) r`

func resourceArgs(resources []addr.Resource) []any {
	blocks := make([]string, len(resources))
	moduleKeys := make([]string, len(resources))
	for i, resource := range resources {
		blocks[i] = resource.Block().String()
		moduleKeys[i] = moduleKey(resource)
	}
	return []any{blocks, moduleKeys}
}

// ReadInstances returns some instances of a version. Each resource also brings one of its other objects,
// if it has any, which tells what kind of keys and which schema the rest have.
func (s *Store) ReadInstances(ctx context.Context, state model.Snapshot, instances []addr.Instance) (*statefile.File, error) {
	return s.readPart(ctx, state, nil, instanceQueries(instances))
}

// instanceQueries uses NOT IN because PostgreSQL hashes that list. With <> ALL it would search the list for each row.
func instanceQueries(instances []addr.Instance) partQueries {
	const (
		wanted = `(
			SELECT block, module_key, array_agg(DISTINCT slot) AS slots
			FROM unnest($3::text[], $4::text[], $5::text[]) n (block, module_key, slot)
			GROUP BY block, module_key) k`
		inResource = `block = k.block AND module_key = k.module_key`
	)

	var blocks, moduleKeys, slots []string
	for _, instance := range instances {
		blocks = append(blocks, instance.Resource.Block().String())
		moduleKeys = append(moduleKeys, moduleKey(instance.Resource))
		slots = append(slots, slot(instance.Key))
	}

	return partQueries{
		resources: `
			SELECT r.block, r.module_key, r.address, r.header
			FROM ` + wanted + `,
			LATERAL (SELECT * FROM kld.resources_at($1, $2) WHERE ` + inResource + ` OFFSET 0) r`,
		objects: `
			SELECT found.block, found.module_key, found.body
			FROM ` + wanted + `,
			LATERAL (
				SELECT i.* FROM unnest(k.slots) n (slot),
				LATERAL (SELECT * FROM kld.instances_at($1, $2) WHERE ` + inResource + ` AND slot = n.slot OFFSET 0) i
				UNION ALL
				(SELECT * FROM kld.instances_at($1, $2) WHERE ` + inResource + ` AND slot NOT IN (SELECT unnest(k.slots)) LIMIT 1)) found`,
		args: []any{blocks, moduleKeys, slots},
	}
}

// selectOutputs makes one fenced lookup for each name.
const selectOutputs = `
	SELECT e.* FROM unnest($3::text[]) k (name),
	LATERAL (SELECT name, body FROM kld.entries_at($1, $2) WHERE kind = 'output' AND name = k.name OFFSET 0) e`

// readPart takes one round trip. It needs no transaction, since the rows of a version never change.
func (s *Store) readPart(ctx context.Context, state model.Snapshot, outputs []string, queries partQueries) (*statefile.File, error) {
	part := partReader{state: state, file: &statefile.File{}, positions: map[resourceKey]int{}}
	args := append([]any{state.StateID, state.Number}, queries.args...)

	var batch pgx.Batch
	batch.Queue(queries.resources, args...).Query(part.readResources)
	batch.Queue(queries.objects, args...).Query(part.readObjects)
	if len(outputs) > 0 {
		batch.Queue(selectOutputs, state.StateID, state.Number, distinct(outputs)).Query(part.readOutputs)
	}
	// The header comes last, so that it proves that the version was there throughout.
	batch.Queue(selectHeader, state.StateID, state.Number, state.Commit).QueryRow(part.readHeader)
	if err := s.sendBatch(ctx, &batch); err != nil {
		return nil, err
	}

	part.file.Sort()
	for _, resource := range part.file.Resources {
		slices.SortFunc(resource.Objects, statefile.Object.Compare)
	}
	return part.file, nil
}

// partReader puts a file together from the results of readPart's batch.
type partReader struct {
	state model.Snapshot
	file  *statefile.File
	// positions tells where each resource is in file.Resources.
	positions map[resourceKey]int
}

type resourceKey struct {
	block     string
	moduleKey string
}

func (p partReader) readResources(rows pgx.Rows) error {
	var (
		key     resourceKey
		address string
		header  []byte
	)
	return each(rows, []any{&key.block, &key.moduleKey, &address, &header}, func() error {
		resource, err := addr.ParseResource(address)
		if err != nil {
			return err
		}

		p.positions[key] = len(p.file.Resources)
		p.file.Resources = append(p.file.Resources, statefile.Resource{Addr: resource, Header: header})
		return nil
	})
}

func (p partReader) readObjects(rows pgx.Rows) error {
	var (
		key  resourceKey
		body []byte
	)
	return each(rows, []any{&key.block, &key.moduleKey, &body}, func() error {
		position, found := p.positions[key]
		if !found {
			return damaged(p.state)
		}
		object, err := statefile.ParseObject(body)
		if err != nil {
			return err
		}

		resource := &p.file.Resources[position]
		resource.Objects = append(resource.Objects, object)
		return nil
	})
}

func (p partReader) readOutputs(rows pgx.Rows) (err error) {
	p.file.Outputs, err = pgx.CollectRows(rows, scanEntry)
	return err
}

func (p partReader) readHeader(row pgx.Row) (err error) {
	p.file.Header, _, err = scanHeader(row, p.state)
	return err
}

// OutputNames lists the root outputs of a version, sorted.
func (s *Store) OutputNames(ctx context.Context, state model.Snapshot) ([]string, error) {
	return list(ctx, s, pgx.RowTo[string],
		`SELECT name FROM kld.entries_at($1, $2) WHERE kind = 'output' ORDER BY name`,
		state.StateID, state.Number)
}

// PartBytes returns the size of some blocks of a version without reading them.
func (s *Store) PartBytes(ctx context.Context, state model.Snapshot, blocks []addr.Block) (bytes int64, err error) {
	err = s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		// One fenced lookup for each block.
		return conn.QueryRow(ctx, `
			SELECT coalesce(sum(r.bytes), 0)::bigint
			FROM unnest($3::text[]) k (block),
			LATERAL (SELECT bytes FROM kld.resources_at($1, $2) WHERE block = k.block OFFSET 0) r`,
			state.StateID, state.Number, texts(blocks)).Scan(&bytes)
	})
	return bytes, err
}
