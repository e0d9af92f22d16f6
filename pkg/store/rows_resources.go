package store

import (
	"context"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

const selectLiveResources = `SELECT digest, ctid FROM kld.resources WHERE state_id = $1 AND to_version IS NULL`

func allResources() rowScope {
	return rowScope{sql: selectLiveResources}
}

// resourcesOf is the scope of whole blocks, with one fenced lookup for each.
func resourcesOf(blocks []addr.Block) rowScope {
	return rowScope{
		sql: `
			SELECT r.* FROM unnest($2::text[]) k (block),
			LATERAL (` + selectLiveResources + ` AND block = k.block OFFSET 0) r`,
		args: []any{texts(blocks)},
	}
}

// resourceRow is a resource's row in the making.
type resourceRow struct {
	statefile.Resource
	digest digest
	size   statefile.Size
	// dependencies is set when Objects are only some of the resource's. Otherwise they follow from Objects.
	dependencies []string
}

// syncResources makes wanted the only resources within a scope. It reads the rows of instances
// only for the resources whose digest has changed.
func (w *rowWriter) syncResources(ctx context.Context, wanted []statefile.Resource, scope rowScope) error {
	// Hash the new content while the database lists the old.
	hashed := make(chan []digest, 1)
	go func() { hashed <- resourceDigests(wanted) }()
	stale, err := w.live(ctx, scope)
	digests := <-hashed
	if err != nil {
		return err
	}

	var added []resourceRow
	for i, resource := range wanted {
		if stale.spare(digests[i]) {
			continue
		}
		size := resource.Size()
		added = append(added, resourceRow{Resource: resource, digest: digests[i], size: size})
		w.growth = w.growth.Plus(size)
	}
	if len(added) == 0 && len(stale) == 0 {
		return nil
	}
	w.changed = true

	objects, err := w.endResources(ctx, stale)
	if err != nil {
		return err
	}
	if err := w.addResources(ctx, added); err != nil {
		return err
	}
	return w.syncObjects(ctx, added, objects)
}

// endResources ends the given rows, and returns the rows of their objects, which are still live.
func (w *rowWriter) endResources(ctx context.Context, stale liveRows) (liveRows, error) {
	if len(stale) == 0 {
		return liveRows{}, nil
	}

	type endedResources struct {
		Blocks     []string
		ModuleKeys []string
		statefile.Size
	}
	ended, err := one[endedResources](ctx, w.tx, `
		WITH ended AS (
			UPDATE kld.resources SET to_version = $1 WHERE ctid = ANY ($2)
			RETURNING block, module_key, instances, bytes)
		SELECT array_agg(block) AS blocks, array_agg(module_key) AS module_keys,
			sum(instances)::bigint AS instances, sum(bytes)::bigint AS bytes
		FROM ended`,
		w.version, stale.locations())
	if err != nil {
		return nil, err
	}
	w.growth = w.growth.Minus(ended.Size)

	// One fenced lookup for each resource.
	return w.live(ctx, rowScope{
		sql: `
			SELECT i.* FROM unnest($2::text[], $3::text[]) k (block, module_key),
			LATERAL (
				SELECT digest, ctid FROM kld.instances
				WHERE state_id = $1 AND to_version IS NULL AND block = k.block AND module_key = k.module_key
				OFFSET 0) i`,
		args: []any{ended.Blocks, ended.ModuleKeys},
	})
}

// resourceColumns is laid out like the values in addResources.
var resourceColumns = []string{
	"state_id", "from_version",
	"instances", "bytes", "digest",
	"block", "module_key", "address",
	"module", "mode", "type",
	"provider", "dependencies", "header",
}

// addResources adds the rows of resources, but not those of their objects.
func (w *rowWriter) addResources(ctx context.Context, resources []resourceRow) error {
	return w.copyRows(ctx, "resources", resourceColumns, func(yield func([]any) bool) {
		for _, r := range resources {
			block := r.Addr.Block()
			mode, resourceType, _ := block.Parts()
			if r.dependencies == nil {
				r.dependencies = texts(r.Dependencies())
			}

			values := []any{
				w.stateID, w.version,
				r.size.Instances, r.size.Bytes, r.digest[:],
				block.String(), moduleKey(r.Addr), r.Addr.String(),
				block.Module().String(), string(mode), resourceType,
				storable(r.Provider()), r.dependencies, r.Header,
			}
			if !yield(values) {
				return
			}
		}
	})
}

// syncObjects replaces the stale rows with the objects of resources. A row that is among both stays.
func (w *rowWriter) syncObjects(ctx context.Context, resources []resourceRow, stale liveRows) error {
	spared := map[digest]bool{}

	// An address has one live row, so its old row must end before its new one begins.
	if len(stale) > 0 {
		for _, resource := range resources {
			for _, object := range resource.Objects {
				sum := objectDigest(resource.Addr, object)
				if stale.spare(sum) {
					spared[sum] = true
				}
			}
		}

		_, err := w.tx.Exec(ctx, `UPDATE kld.instances SET to_version = $1 WHERE ctid = ANY ($2)`, w.version, stale.locations())
		if err != nil {
			return err
		}
	}

	return w.addObjects(ctx, resources, spared)
}

// instanceColumns is laid out like the values in addObjects.
var instanceColumns = []string{
	"state_id", "from_version",
	"tainted", "create_before_destroy", "digest",
	"block", "module_key", "slot", "deposed", "index_key",
	"provider", "object_id", "body",
}

// addObjects adds a row for each object of resources, except for those whose row was spared.
func (w *rowWriter) addObjects(ctx context.Context, resources []resourceRow, spared map[digest]bool) error {
	return w.copyRows(ctx, "instances", instanceColumns, func(yield func([]any) bool) {
		for _, resource := range resources {
			block := resource.Addr.Block().String()
			module := moduleKey(resource.Addr)

			for _, object := range resource.Objects {
				sum := objectDigest(resource.Addr, object)
				if spared[sum] {
					continue
				}

				facts := object.Facts()
				values := []any{
					w.stateID, w.version,
					facts.Tainted, facts.CreateBeforeDestroy, sum[:],
					block, module, slot(object.Key), object.Deposed, object.Key.String(),
					storable(facts.Provider), objectID(facts.ID), object.Body,
				}
				if !yield(values) {
					return
				}
			}
		}
	})
}
