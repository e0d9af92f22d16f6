package survey

import (
	"slices"
	"strings"

	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/keyindex"
)

// Finder tells what a graph holds at an address with keys. It indexes each module and block when it
// is first asked about, so that many addresses cost little more than one. It serves one request.
type Finder struct {
	graph *closure.Graph
	// modules has the module instances that hold a resource, for those at or below each module.
	modules map[addr.Module]*keyindex.Index[addr.ModuleInstance]
	blocks  map[addr.Block]map[addr.ModuleInstance]addr.Resource
	// matches has the answers of Resources, so that the many keys of one resource share a list.
	matches map[addr.Resource][]addr.Resource
}

// NewFinder returns a Finder for a graph.
func NewFinder(graph *closure.Graph) *Finder {
	return &Finder{
		graph:   graph,
		modules: map[addr.Module]*keyindex.Index[addr.ModuleInstance]{},
		blocks:  map[addr.Block]map[addr.ModuleInstance]addr.Resource{},
		matches: map[addr.Resource][]addr.Resource{},
	}
}

// Holds reports whether a resource lies at or below target, in which a missing key stands for every key.
// A graph knows no instances, so the key at the end of an instance's address is ignored.
func (f *Finder) Holds(target addr.Target) bool {
	if !target.Keyed() {
		for range f.graph.Resources(target) {
			return true
		}
		return false
	}

	if _, isResource := target.Block(); isResource {
		return len(f.Resources(target)) > 0
	}
	return len(f.moduleInstances(target.Module()).Matching(target.Keys())) > 0
}

// HoldsExactly reports whether a resource lies at or below one module instance.
func (f *Finder) HoldsExactly(module addr.Target) bool {
	below := module.String() + "."
	isWithin := func(instance addr.ModuleInstance) bool {
		return instance.Target() == module || strings.HasPrefix(instance.String(), below)
	}
	return slices.ContainsFunc(f.moduleInstances(module.Module()).Matching(module.Keys()), isWithin)
}

// Resources returns the resources that the address of a resource or an instance matches.
// The caller must not modify the list.
func (f *Finder) Resources(target addr.Target) []addr.Resource {
	instance, _ := target.Instance()
	block := instance.Resource.Block()
	module := instance.Resource.Module().Target()

	if !module.Keyed() {
		stored, _ := f.graph.Block(block)
		return stored.Resources
	}

	found, known := f.matches[instance.Resource]
	if known {
		return found
	}

	resources := f.resourcesOf(block)
	for _, candidate := range f.moduleInstances(block.Module()).Matching(module.Keys()) {
		if resource, held := resources[candidate]; held {
			found = append(found, resource)
		}
	}

	f.matches[instance.Resource] = found
	return found
}

func (f *Finder) moduleInstances(module addr.Module) *keyindex.Index[addr.ModuleInstance] {
	if index, built := f.modules[module]; built {
		return index
	}

	index := &keyindex.Index[addr.ModuleInstance]{}
	seen := map[string]bool{}
	for resource := range f.graph.Resources(module.Target()) {
		instance := resource.Module()
		if !seen[instance.String()] {
			seen[instance.String()] = true
			index.Add(instance.Target().Keys(), instance)
		}
	}

	f.modules[module] = index
	return index
}

func (f *Finder) resourcesOf(block addr.Block) map[addr.ModuleInstance]addr.Resource {
	if resources, built := f.blocks[block]; built {
		return resources
	}

	stored, _ := f.graph.Block(block)
	resources := make(map[addr.ModuleInstance]addr.Resource, len(stored.Resources))
	for _, resource := range stored.Resources {
		resources[resource.Module()] = resource
	}

	f.blocks[block] = resources
	return resources
}
