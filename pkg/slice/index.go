package slice

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// MaxKeys is the most that Keys.Count may be in one request or claim.
const MaxKeys = 100_000

// Count returns the number of keys in all narrowings together. A narrowing without any counts as one.
func (k Keys) Count() (count int) {
	for _, narrowing := range k {
		count += max(len(narrowing.Keys), 1)
	}
	return count
}

// Validate returns an error unless each narrowing names a module call or a resource, without any key.
func (k Keys) Validate() error {
	for _, narrowing := range k {
		if narrowing.Of == (addr.Target{}) {
			return errors.New(`each element of "keys" must name a module call or a resource in "of"`)
		}
		if narrowing.Of.Keyed() {
			return fmt.Errorf(`"of" names a module call or a resource without any key, unlike %.200q`, narrowing.Of)
		}
	}
	return nil
}

// KeySet is the keys that stay at one step of an address. The nil set stands for every key, and for none at all.
type KeySet map[addr.Key]bool

// Holds reports whether a key stays.
func (s KeySet) Holds(key addr.Key) bool { return s == nil || s[key] }

// Index is Keys in a form whose answers cost the same however many keys there are.
// The zero Index narrows nothing. Its sets are shared, and must not be modified.
type Index struct {
	sets map[addr.Target]KeySet
}

// Index returns k in its indexed form.
func (k Keys) Index() Index {
	sets := make(map[addr.Target]KeySet, len(k))
	for _, narrowing := range k {
		// Where two narrowings name the same thing, a key must be in both.
		earlier := sets[narrowing.Of]

		set := make(KeySet, len(narrowing.Keys))
		for _, text := range narrowing.Keys {
			key := addr.StringKey(text)
			if earlier.Holds(key) {
				set[key] = true
			}
		}
		sets[narrowing.Of] = set
	}
	return Index{sets: sets}
}

// Holds reports whether an instance stays.
func (x Index) Holds(instance addr.Instance) bool {
	return x.Filter(instance.Resource.Block()).Holds(instance)
}

// Filter returns what x asks of the instances of one block.
func (x Index) Filter(block addr.Block) Filter {
	if len(x.sets) == 0 {
		return Filter{}
	}

	filter := Filter{Own: x.sets[block.Target()]}
	for _, call := range callsAround(block) {
		filter.Calls = append(filter.Calls, x.sets[call.Target()])
	}

	for len(filter.Calls) > 0 && filter.Calls[len(filter.Calls)-1] == nil {
		filter.Calls = filter.Calls[:len(filter.Calls)-1]
	}
	return filter
}

// Split tells the blocks that x leaves whole from those that it narrows.
func (x Index) Split(blocks []addr.Block) (whole, narrowed []addr.Block) {
	for _, block := range blocks {
		if x.Filter(block).Narrows() {
			narrowed = append(narrowed, block)
		} else {
			whole = append(whole, block)
		}
	}
	return whole, narrowed
}

// Narrow returns a file without the instances that x leaves out, and without the resources that have none left.
// It shares the file's memory.
func (x Index) Narrow(file *statefile.File) *statefile.File {
	narrowed := *file
	narrowed.Resources = nil

	for _, resource := range file.Resources {
		blockFilter := x.Filter(resource.Addr.Block())
		if !blockFilter.HoldsModule(resource.Addr.Module()) {
			continue
		}

		if blockFilter.Own != nil {
			resource.Objects = filter(resource.Objects, func(object statefile.Object) bool { return blockFilter.Own[object.Key] })
			if len(resource.Objects) == 0 {
				continue
			}
		}
		narrowed.Resources = append(narrowed.Resources, resource)
	}
	return &narrowed
}

// Filter is what Keys ask of the instances of one block.
type Filter struct {
	// Calls has a set for each call around the block, from the outermost down to the innermost that is narrowed.
	Calls []KeySet
	// Own is the set for the resource's own keys.
	Own KeySet
}

// Narrows reports whether any narrowing covers the block.
func (f Filter) Narrows() bool { return len(f.Calls) > 0 || f.Own != nil }

// Holds reports whether an instance of the block stays.
func (f Filter) Holds(instance addr.Instance) bool {
	return f.Own.Holds(instance.Key) && f.HoldsModule(instance.Resource.Module())
}

// HoldsModule reports whether an instance of the block's module stays.
func (f Filter) HoldsModule(module addr.ModuleInstance) bool {
	if len(f.Calls) == 0 {
		return true
	}

	keys := module.Target().Keys()
	for depth, set := range f.Calls {
		if !set.Holds(keys[depth]) {
			return false
		}
	}
	return true
}

// callsAround returns the module of a block and those above it, outermost first and without the root.
func callsAround(block addr.Block) (calls []addr.Module) {
	for module := block.Module(); !module.IsRoot(); module, _ = module.Parent() {
		calls = append(calls, module)
	}
	slices.Reverse(calls)
	return calls
}

// KeysOf returns the narrowest Keys that hold the given instances. A step without a for_each key stands for every key.
func KeysOf(instances []addr.Instance) Keys {
	found := map[addr.Target]map[string]bool{}
	whole := map[addr.Target]bool{}

	for _, instance := range instances {
		keys := instance.Target().Keys()
		for depth, step := range stepsTo(instance.Resource.Block()) {
			if keys[depth].Kind() != addr.StringKeyKind {
				whole[step] = true
				continue
			}

			if found[step] == nil {
				found[step] = map[string]bool{}
			}
			found[step][keys[depth].Text()] = true
		}
	}

	var narrowings Keys
	for _, step := range slices.SortedFunc(maps.Keys(found), addr.Target.Compare) {
		if !whole[step] {
			narrowings = append(narrowings, Narrowing{Of: step, Keys: slices.Sorted(maps.Keys(found[step]))})
		}
	}
	return narrowings
}

// stepsTo returns all that a narrowing of a block can name, in the order of addr.Target.Keys.
func stepsTo(block addr.Block) (steps []addr.Target) {
	for _, call := range callsAround(block) {
		steps = append(steps, call.Target())
	}
	return append(steps, block.Target())
}
