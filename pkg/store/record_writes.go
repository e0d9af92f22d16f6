package store

// This file works out from the rows what some versions have written, so that no way of writing can forget to tell.

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/addr"
	"kld/pkg/keyindex"
	"kld/pkg/model"
)

// item is an instance, with its deposed objects, or a root output.
type item struct {
	symbol addr.Symbol
	// address is zero for an output.
	address addr.Target
	keys    []addr.Key
}

func instanceItem(address string) (item, error) {
	instance, err := addr.ParseInstance(address)
	if err != nil {
		return item{}, err
	}

	target := instance.Target()
	return item{symbol: instance.Resource.Block().Symbol(), address: target, keys: target.Keys()}, nil
}

func outputSymbol(name string) addr.Symbol { return addr.Module{}.Symbol("output", name) }

// itemIndex finds the values that belong to the items which a unit or a read covers.
type itemIndex[T any] map[addr.Symbol]*keyindex.Index[T]

func (x itemIndex[T]) add(of item, value T) {
	if x[of.symbol] == nil {
		x[of.symbol] = &keyindex.Index[T]{}
	}
	x[of.symbol].Add(of.keys, value)
}

func (x itemIndex[T]) under(unit model.Unit) []T {
	index := x[unit.Symbol]
	if index == nil {
		return nil
	}
	return index.Matching(unit.Part.Keys())
}

func (x itemIndex[T]) readBy(read model.Input) []T {
	block, _ := read.From.Block()
	return x.under(model.Unit{Symbol: block.Symbol(), Part: read.From})
}

// write is an item that has been added, changed or removed.
type write struct {
	item
	// present is set if the write has left a row of the item.
	present bool

	// The other fields hold only for the writes of one version, the newest.

	// before and after are the rows of the instance's current object that the version ended and added, if any.
	before, after pgtype.TID
	// bytes is the size of those two.
	bytes      int64
	attributes attributeChange
}

func indexWrites(writes []*write) itemIndex[*write] {
	index := itemIndex[*write]{}
	for _, w := range writes {
		index.add(w.item, w)
	}
	return index
}

// writesIn returns what some versions, all above 1, have written of the outputs and of the blocks that matter.
func writesIn(ctx context.Context, tx pgx.Tx, stateID int64, versions []int64, matters func(addr.Block) bool) ([]*write, error) {
	resources, err := resourcesWrittenIn(ctx, tx, stateID, versions)
	if err != nil {
		return nil, err
	}
	resources = slices.DeleteFunc(resources, func(resource writtenResource) bool { return !matters(resource.address.Block()) })

	instances, err := instancesWrittenIn(ctx, tx, stateID, versions, resources)
	if err != nil {
		return nil, err
	}

	outputs, err := outputsWrittenIn(ctx, tx, stateID, versions)
	return append(instances, outputs...), err
}

type writtenResource struct {
	address addr.Resource
	// newProvider is set if the provider has changed, which concerns every instance and is in the row of none.
	newProvider bool
}

func resourcesWrittenIn(ctx context.Context, tx pgx.Tx, stateID int64, versions []int64) ([]writtenResource, error) {
	scan := func(row pgx.CollectableRow) (resource writtenResource, err error) {
		var address string
		if err := row.Scan(&address, &resource.newProvider); err != nil {
			return resource, err
		}

		resource.address, err = addr.ParseResource(address)
		return resource, err
	}

	return collect(ctx, tx, scan, `
		SELECT r.address, min(r.provider) <> max(r.provider) FROM unnest($2::bigint[]) k (version), LATERAL (
			SELECT address, provider FROM kld.resources WHERE state_id = $1 AND from_version > 1 AND from_version = k.version
			UNION ALL
			SELECT address, provider FROM kld.resources WHERE state_id = $1 AND to_version > 1 AND to_version = k.version OFFSET 0) r
		GROUP BY r.address`, stateID, versions)
}

// The comparison with the oldest version, $6, lets the index of past rows skip a long history.
const selectWrittenObjects = `
	SELECT k.number, i.index_key, i.deposed <> '', i.from_version = ANY ($2), i.to_version IS NOT NULL, i.ctid, i.bytes
	FROM unnest($3::text[], $4::text[], $5::bool[]) WITH ORDINALITY k (block, module_key, new_provider, number), LATERAL (
		SELECT index_key, deposed, from_version, to_version, ctid, octet_length(body) AS bytes FROM kld.instances
		WHERE state_id = $1 AND block = k.block AND module_key = k.module_key AND to_version IS NULL
			AND (from_version = ANY ($2) OR k.new_provider)
		UNION ALL
		SELECT index_key, deposed, from_version, to_version, ctid, octet_length(body) FROM kld.instances
		WHERE state_id = $1 AND block = k.block AND module_key = k.module_key AND to_version >= $6
			AND (from_version = ANY ($2) OR to_version = ANY ($2)) OFFSET 0) i`

func instancesWrittenIn(ctx context.Context, tx pgx.Tx, stateID int64, versions []int64, resources []writtenResource) ([]*write, error) {
	if len(resources) == 0 {
		return nil, nil
	}

	var (
		blocks, moduleKeys []string
		newProviders       []bool
	)
	for _, resource := range resources {
		blocks = append(blocks, resource.address.Block().String())
		moduleKeys = append(moduleKeys, moduleKey(resource.address))
		newProviders = append(newProviders, resource.newProvider)
	}

	var (
		writes    []*write
		byAddress = map[string]*write{}

		number, bytes         int64
		indexKey              string
		deposed, added, ended bool
		location              pgtype.TID
	)
	rows := query(ctx, tx, selectWrittenObjects, stateID, versions, blocks, moduleKeys, newProviders, slices.Min(versions))
	err := each(rows, []any{&number, &indexKey, &deposed, &added, &ended, &location, &bytes}, func() error {
		address := resources[number-1].address.String() + indexKey

		w := byAddress[address]
		if w == nil {
			instance, err := instanceItem(address)
			if err != nil {
				return err
			}

			w = &write{item: instance}
			byAddress[address] = w
			writes = append(writes, w)
		}

		w.present = w.present || !ended

		switch {
		case deposed:
			// No expression can read a deposed object.
		case ended:
			w.before = location
			w.bytes += bytes
		case added:
			w.after = location
			w.bytes += bytes
		}
		return nil
	})

	return writes, err
}

func outputsWrittenIn(ctx context.Context, tx pgx.Tx, stateID int64, versions []int64) ([]*write, error) {
	var (
		writes  []*write
		name    string
		present bool
	)
	rows := query(ctx, tx, `
		SELECT e.name, bool_or(e.to_version IS NULL) FROM unnest($2::bigint[]) k (version), LATERAL (
			SELECT name, to_version FROM kld.entries
			WHERE state_id = $1 AND kind = 'output' AND from_version > 1 AND from_version = k.version
			UNION ALL
			SELECT name, to_version FROM kld.entries
			WHERE state_id = $1 AND kind = 'output' AND to_version > 1 AND to_version = k.version OFFSET 0) e
		GROUP BY e.name`, stateID, versions)
	err := each(rows, []any{&name, &present}, func() error {
		// A pushed state may give an output a name that no configuration can declare. Such an output has no unit.
		symbol, problem := addr.ParseSymbol(outputSymbol(name).String())
		if problem == nil {
			writes = append(writes, &write{item: item{symbol: symbol}, present: present})
		}
		return nil
	})

	return writes, err
}

// listInstances runs a query for the addresses of instances.
func listInstances(ctx context.Context, tx pgx.Tx, sql string, args ...any) ([]item, error) {
	addresses, err := collect(ctx, tx, pgx.RowTo[string], sql, args...)
	if err != nil {
		return nil, err
	}
	return parseAll(addresses, instanceItem)
}
