package store

import (
	"context"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/statefile"
)

const (
	outputEntry = "output"
	checkEntry  = "check"
)

// rowWriter brings live rows in line with wanted content, as a set difference
// of digests: it ends the rows that are not wanted and adds those that are missing.
type rowWriter struct {
	tx               pgx.Tx
	stateID, version int64
	// growth is the size of what was added, less that of what was ended.
	growth  statefile.Size
	changed bool
}

// liveRows maps digests to row locations, which hold still while the state is locked.
type liveRows map[digest]pgtype.TID

func (w *rowWriter) live(ctx context.Context, sql string, args ...any) (liveRows, error) {
	rows, _ := w.tx.Query(ctx, sql, append([]any{w.stateID}, args...)...)
	found := liveRows{}
	var (
		sum      pgtype.DriverBytes
		location pgtype.TID
	)
	return found, each(rows, func() error {
		found[digest(sum)] = location
		return nil
	}, &sum, &location)
}

// claim reports whether a row with this digest is live, and keeps it so.
func (l liveRows) claim(sum digest) bool {
	_, found := l[sum]
	delete(l, sum)
	return found
}

func (l liveRows) unclaimed() []pgtype.TID {
	locations := make([]pgtype.TID, 0, len(l))
	for _, location := range l {
		locations = append(locations, location)
	}
	return locations
}

// Which live resources a write may replace: all, or whole blocks.
const (
	allResources   = `SELECT digest, ctid FROM kld.resources WHERE state_id = $1 AND to_version IS NULL`
	blockResources = `SELECT r.* FROM unnest($2::text[]) k (block), LATERAL (` + allResources + ` AND block = k.block OFFSET 0) r`
)

// resourceRow is a resource's row in the making.
type resourceRow struct {
	statefile.Resource
	sum  digest
	size statefile.Size
	// dependencies is set when Objects are only some of the resource's.
	dependencies []string
}

func (w *rowWriter) syncResources(ctx context.Context, wanted []statefile.Resource, scope string, args ...any) error {
	digests := make(chan []digest, 1)
	go func() { digests <- resourceDigests(wanted) }()
	stored, err := w.live(ctx, scope, args...)
	sums := <-digests
	if err != nil {
		return err
	}
	var added []resourceRow
	for i, resource := range wanted {
		if !stored.claim(sums[i]) {
			size := resource.Size()
			added = append(added, resourceRow{Resource: resource, sum: sums[i], size: size})
			w.growth = w.growth.Plus(size)
		}
	}
	if len(added)+len(stored) == 0 {
		return nil
	}
	w.changed = true
	objects, err := w.endResources(ctx, stored)
	if err != nil {
		return err
	}
	if err := w.copy(ctx, "resources", resourceColumns, w.resourceRows(added)); err != nil {
		return err
	}
	return w.syncObjects(ctx, added, objects)
}

// endResources ends the given rows and returns their instances, which are still live.
func (w *rowWriter) endResources(ctx context.Context, stale liveRows) (liveRows, error) {
	if len(stale) == 0 {
		return liveRows{}, nil
	}
	var (
		blocks, moduleKeys []string
		size               statefile.Size
	)
	err := w.tx.QueryRow(ctx, `
		WITH ended AS (UPDATE kld.resources SET to_version = $1 WHERE ctid = ANY ($2) RETURNING block, module_key, instances, bytes)
		SELECT array_agg(block), array_agg(module_key), sum(instances)::bigint, sum(bytes)::bigint FROM ended`,
		w.version, stale.unclaimed()).Scan(&blocks, &moduleKeys, &size.Instances, &size.Bytes)
	if err != nil {
		return nil, err
	}
	w.growth = w.growth.Minus(size)
	return w.live(ctx, `SELECT i.* FROM unnest($2::text[], $3::text[]) k (block, module_key), LATERAL (
		SELECT digest, ctid FROM kld.instances
		WHERE state_id = $1 AND to_version IS NULL AND block = k.block AND module_key = k.module_key OFFSET 0) i`, blocks, moduleKeys)
}

var resourceColumns = []string{"state_id", "from_version", "instances", "bytes", "digest", "block", "module_key",
	"address", "module", "mode", "type", "provider", "dependencies", "header"}

func (w *rowWriter) resourceRows(resources []resourceRow) iter.Seq[[]any] {
	return func(yield func([]any) bool) {
		for _, r := range resources {
			block, size := r.Addr.Block(), r.size
			if r.dependencies == nil {
				r.dependencies = texts(r.Dependencies())
			}
			mode, resourceType, _ := block.Parts()
			if !yield([]any{w.stateID, w.version, size.Instances, size.Bytes, r.sum[:], block.String(), moduleKey(r.Addr),
				r.Addr.String(), block.Module().String(), string(mode), resourceType, storable(r.Provider()), r.dependencies, r.Header}) {
				return
			}
		}
	}
}

var instanceColumns = []string{"state_id", "from_version", "tainted", "create_before_destroy", "digest", "block", "module_key",
	"slot", "deposed", "index_key", "provider", "object_id", "body"}

func (w *rowWriter) syncObjects(ctx context.Context, resources []resourceRow, stored liveRows) error {
	// The old row of an address must end before its new one begins.
	kept := map[digest]bool{}
	if len(stored) > 0 {
		for _, resource := range resources {
			for _, object := range resource.Objects {
				if sum := objectDigest(resource.Addr, object); stored.claim(sum) {
					kept[sum] = true
				}
			}
		}
		if _, err := w.tx.Exec(ctx, `UPDATE kld.instances SET to_version = $1 WHERE ctid = ANY ($2)`, w.version, stored.unclaimed()); err != nil {
			return err
		}
	}
	return w.copy(ctx, "instances", instanceColumns, func(yield func([]any) bool) {
		for _, resource := range resources {
			block, key := resource.Addr.Block().String(), moduleKey(resource.Addr)
			for _, o := range resource.Objects {
				sum := objectDigest(resource.Addr, o)
				if kept[sum] {
					continue
				}
				facts := o.Facts()
				if !yield([]any{w.stateID, w.version, facts.Tainted, facts.CreateBeforeDestroy, sum[:], block, key,
					slot(o.Key), o.Deposed, o.Key.String(), storable(facts.Provider), objectID(facts.ID), o.Body}) {
					return
				}
			}
		}
	})
}

func objectID(id string) string { return clip(storable(id)) }

func entryDigest(kind string, entry statefile.Entry) digest {
	return digestOf(kind+" "+entry.Name, entry.Body)
}

const (
	allEntries   = `SELECT digest, ctid FROM kld.entries WHERE state_id = $1 AND to_version IS NULL AND kind = $2`
	namedEntries = `SELECT e.* FROM unnest($3::text[]) k (name), LATERAL (` + allEntries + ` AND name = k.name OFFSET 0) e`
	// The name of a module stands for the check results within it.
	checksWithin = namedEntries + ` UNION ALL SELECT e.* FROM unnest($3::text[]) k (name),
		LATERAL (` + allEntries + ` AND name > k.name || '.' AND name < k.name || '/' OFFSET 0) e`
)

func (w *rowWriter) syncNamedEntries(ctx context.Context, kind string, wanted []statefile.Entry, names []string) error {
	if len(names) == 0 {
		return nil
	}
	if kind == checkEntry {
		return w.syncEntries(ctx, kind, wanted, checksWithin, names)
	}
	return w.syncEntries(ctx, kind, wanted, namedEntries, names)
}

func (w *rowWriter) syncEntries(ctx context.Context, kind string, wanted []statefile.Entry, scope string, args ...any) error {
	stored, err := w.live(ctx, scope, append([]any{kind}, args...)...)
	if err != nil {
		return err
	}
	var added [][]any
	for _, entry := range wanted {
		if sum := entryDigest(kind, entry); !stored.claim(sum) {
			added = append(added, []any{w.stateID, w.version, sum[:], kind, entry.Name, entry.Body})
			w.growth = w.growth.Plus(entry.Size())
		}
	}
	if len(stored) > 0 {
		var bytes int64
		err := w.tx.QueryRow(ctx, `WITH ended AS (UPDATE kld.entries SET to_version = $1 WHERE ctid = ANY ($2) RETURNING name, body)
			SELECT sum(octet_length(name) + octet_length(body)) FROM ended`, w.version, stored.unclaimed()).Scan(&bytes)
		if err != nil {
			return err
		}
		w.growth.Bytes -= bytes
	}
	w.changed = w.changed || len(added)+len(stored) > 0
	return w.copy(ctx, "entries", []string{"state_id", "from_version", "digest", "kind", "name", "body"}, slices.Values(added))
}

func (w *rowWriter) copy(ctx context.Context, table string, columns []string, rows iter.Seq[[]any]) error {
	next, stop := iter.Pull(rows)
	defer stop()
	first, found := next()
	if !found {
		return nil
	}
	_, err := w.tx.CopyFrom(ctx, pgx.Identifier{"kld", table}, columns, pgx.CopyFromFunc(func() (row []any, _ error) {
		if row, first = first, nil; row == nil {
			row, _ = next()
		}
		return row, nil
	}))
	return err
}
