package store

// This file finds and reads the instances that the keys of a slice hold, at a cost that follows those instances.

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// Held is what some keys hold of some blocks, in one version.
type Held struct {
	// Whole are the blocks that the keys do not narrow. Resources and Bytes leave them out.
	Whole []addr.Block

	state     model.Snapshot
	resources []heldResource
}

// heldResource is a row of kld.resources in a module instance that the keys hold.
type heldResource struct {
	address addr.Resource
	header  []byte
	// sum and size are those of the whole row.
	sum  digest
	size statefile.Size
	// keys is set if the resource's own keys are narrowed. Then objects are those that stay, if any.
	keys    slice.KeySet
	objects []heldObject
}

type heldObject struct {
	key   addr.Key
	sum   digest
	bytes int64
}

// inSlice is false for a resource that has none of its instances left.
func (r heldResource) inSlice() bool { return r.keys == nil || len(r.objects) > 0 }

// FindHeld looks up what keys hold of some blocks, without reading it. With no keys it asks the database nothing.
func (s *Store) FindHeld(ctx context.Context, state model.Snapshot, blocks []addr.Block, keys slice.Keys) (Held, error) {
	index := keys.Index()
	whole, narrowed := index.Split(blocks)

	held := Held{Whole: whole, state: state}
	if len(narrowed) == 0 {
		return held, nil
	}

	err := s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) (err error) {
		held.resources, err = findHeld(ctx, conn, state.StateID, state.Number, narrowed, index)
		return err
	})
	held.resources = slices.DeleteFunc(held.resources, func(resource heldResource) bool { return !resource.inSlice() })
	return held, err
}

// Resources lists the resources of the narrowed blocks that stay.
func (h Held) Resources() []addr.Resource {
	addresses := make([]addr.Resource, len(h.resources))
	for i, resource := range h.resources {
		addresses[i] = resource.address
	}
	return addresses
}

// Bytes returns the size of what stays of the narrowed blocks.
func (h Held) Bytes() (bytes int64) {
	for _, resource := range h.resources {
		if resource.keys == nil {
			bytes += resource.size.Bytes
			continue
		}

		bytes += int64(len(resource.header) + len(resource.objects))
		for _, object := range resource.objects {
			bytes += object.bytes
		}
	}
	return bytes
}

// HeldBytes returns at most how many bytes ReadHeld would read.
func (s *Store) HeldBytes(ctx context.Context, held Held, outputs []string) (int64, error) {
	// Measuring costs a query, which a small state is not worth.
	const smallState = 512 << 10
	if held.state.Bytes <= smallState {
		return held.state.Bytes, nil
	}

	blocks, err := s.PartBytes(ctx, held.state, held.Whole)
	if err != nil || len(outputs) == 0 {
		return blocks + held.Bytes(), err
	}

	named, err := s.NamedOutputBytes(ctx, held.state, outputs)
	return blocks + held.Bytes() + named, err
}

// ReadHeld returns all that the keys hold, whole blocks included, and some outputs, under the version's header.
func (s *Store) ReadHeld(ctx context.Context, held Held, outputs []string) (*statefile.File, error) {
	file, err := s.ReadPart(ctx, held.state, slice.Selection{Blocks: held.Whole, Outputs: outputs})
	if err != nil || len(held.resources) == 0 {
		return file, err
	}

	var ranges slotRanges
	for _, resource := range held.resources {
		ranges.addHeld(resource)
	}

	narrowed, err := s.readPart(ctx, held.state, nil, partQueries{
		resources: selectResourcesOfRanges,
		objects:   `SELECT found.block, found.module_key, found.body` + fromSlotRanges,
		args:      ranges.args(),
	})
	if err != nil {
		return nil, err
	}

	file.Resources = append(file.Resources, narrowed.Resources...)
	file.Sort()
	return file, nil
}

// ReadPartByKeys is ReadPart for only the instances that keys hold.
func (s *Store) ReadPartByKeys(ctx context.Context, state model.Snapshot, selection slice.Selection, keys slice.Keys) (*statefile.File, error) {
	held, err := s.FindHeld(ctx, state, selection.Blocks, keys)
	if err != nil {
		return nil, err
	}
	return s.ReadHeld(ctx, held, selection.Outputs)
}

// slotRanges names instances, as the arguments of fromSlotRanges.
type slotRanges struct {
	blocks, moduleKeys, firsts, lasts []string
}

// fromSlotRanges gives the objects in version $2, with one fenced lookup for each range.
const fromSlotRanges = `
	FROM unnest($3::text[], $4::text[], $5::text[], $6::text[]) WITH ORDINALITY k (block, module_key, first, last, number), LATERAL (
		SELECT * FROM kld.instances_at($1, $2)
		WHERE block = k.block AND module_key = k.module_key AND slot BETWEEN k.first AND k.last OFFSET 0) found`

// selectResourcesOfRanges takes the same arguments, and gives the resources that those objects belong to.
const selectResourcesOfRanges = `
	SELECT r.block, r.module_key, r.address, r.header
	FROM (SELECT DISTINCT block, module_key FROM unnest($3::text[], $4::text[], $5::text[], $6::text[]) n (block, module_key)) k,
	LATERAL (SELECT * FROM kld.resources_at($1, $2) WHERE block = k.block AND module_key = k.module_key OFFSET 0) r`

func (r *slotRanges) args() []any { return []any{r.blocks, r.moduleKeys, r.firsts, r.lasts} }

func (r *slotRanges) add(resource addr.Resource, first, last string) {
	r.blocks = append(r.blocks, resource.Block().String())
	r.moduleKeys = append(r.moduleKeys, moduleKey(resource))
	r.firsts = append(r.firsts, first)
	r.lasts = append(r.lasts, last)
}

func (r *slotRanges) addAll(resource addr.Resource) { r.add(resource, "", afterPrefix) }

func (r *slotRanges) addHeld(resource heldResource) {
	if resource.keys == nil {
		r.addAll(resource.address)
		return
	}

	// A slot holds the deposed objects of its instance too, and must be read once.
	seen := map[addr.Key]bool{}
	for _, object := range resource.objects {
		if !seen[object.key] {
			seen[object.key] = true
			r.add(resource.address, slot(object.key), slot(object.key))
		}
	}
}

// selectResourcesWithin makes one fenced lookup for each block and module instance.
const selectResourcesWithin = `
	SELECT r.* FROM unnest($3::text[], $4::text[]) k (block, prefix), LATERAL (
		SELECT address, header, digest, instances, bytes FROM kld.resources_at($1, $2)
		WHERE block = k.block AND module_key >= k.prefix AND module_key < k.prefix || $5 OFFSET 0) r`

// findHeld returns, sorted, the resources of narrowed blocks that lie in module instances which the keys hold.
func findHeld(ctx context.Context, q querier, stateID, version int64, narrowed []addr.Block, index slice.Index) ([]heldResource, error) {
	searches, err := searchModules(ctx, q, stateID, narrowed, index)
	if err != nil {
		return nil, err
	}

	var blocks, prefixes []string
	for block, search := range searches {
		for _, module := range search.within {
			blocks = append(blocks, block.String())
			prefixes = append(prefixes, module.String())
		}
	}

	var (
		found       []heldResource
		address     string
		header, sum []byte
		size        statefile.Size
	)
	rows := query(ctx, q, selectResourcesWithin, stateID, version, blocks, prefixes, afterPrefix)
	err = each(rows, []any{&address, &header, &sum, &size.Instances, &size.Bytes}, func() error {
		resource, err := addr.ParseResource(address)
		if err != nil {
			return err
		}

		filter := searches[resource.Block()].filter
		if filter.HoldsModule(resource.Module()) {
			found = append(found, heldResource{address: resource, header: header, sum: digest(sum), size: size, keys: filter.Own})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	// The range of a call's instance without a key takes in those with one, so a row can come twice.
	slices.SortFunc(found, func(a, b heldResource) int { return a.address.Compare(b.address) })
	found = slices.CompactFunc(found, func(a, b heldResource) bool { return a.address == b.address })

	return found, findHeldObjects(ctx, q, stateID, version, found)
}

// findHeldObjects fills in the objects of the resources whose own keys are narrowed.
func findHeldObjects(ctx context.Context, q querier, stateID, version int64, resources []heldResource) error {
	var (
		ranges slotRanges
		owners []*heldResource // of each range
	)
	keyInSlot := map[addr.Block]map[string]addr.Key{}

	for i := range resources {
		resource := &resources[i]
		if resource.keys == nil {
			continue
		}

		block := resource.address.Block()
		if keyInSlot[block] == nil {
			keyInSlot[block] = slotsOf(resource.keys)
		}

		// Look up each key or list each instance, whichever are fewer.
		if int64(len(resource.keys)) < resource.size.Instances {
			for wanted := range keyInSlot[block] {
				ranges.add(resource.address, wanted, wanted)
				owners = append(owners, resource)
			}
		} else {
			ranges.addAll(resource.address)
			owners = append(owners, resource)
		}
	}
	if len(owners) == 0 {
		return nil
	}

	var (
		number, bytes int64
		foundSlot     string
		sum           []byte
	)
	rows := query(ctx, q, `SELECT k.number, found.slot, found.digest, octet_length(found.body)`+fromSlotRanges,
		append([]any{stateID, version}, ranges.args()...)...)
	return each(rows, []any{&number, &foundSlot, &sum, &bytes}, func() error {
		owner := owners[number-1]
		key, held := keyInSlot[owner.address.Block()][foundSlot]
		if held {
			owner.objects = append(owner.objects, heldObject{key: key, sum: digest(sum), bytes: bytes})
		}
		return nil
	})
}

func slotsOf(keys slice.KeySet) map[string]addr.Key {
	slots := make(map[string]addr.Key, len(keys))
	for key := range keys {
		slots[slot(key)] = key
	}
	return slots
}
