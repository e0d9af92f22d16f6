package closure

import (
	"maps"
	"slices"

	"kld/pkg/addr"
)

// maxPatches bounds the overlay, which every update copies.
const maxPatches = 1024

// With returns a graph in which the given blocks replace their former selves.
// Its cost follows the change, not the graph, but for an occasional compaction.
func (g *Graph) With(changed []Block) *Graph {
	changed = slices.DeleteFunc(slices.Clone(changed), g.holds)
	if len(changed) == 0 {
		return g
	}
	if len(g.patches)+len(changed) > maxPatches {
		return g.rebuilt(changed)
	}

	next := &Graph{base: g.base, addedIDs: map[string]id{}, patches: map[id]*patch{}, patchBytes: g.patchBytes}
	maps.Copy(next.addedIDs, g.addedIDs)
	maps.Copy(next.patches, g.patches)

	e := editor{Graph: next, owned: map[id]bool{}}
	for _, block := range changed {
		e.replace(block)
	}

	for v := range e.owned {
		next.patchBytes += next.patches[v].bytes() - g.patches[v].bytes()
	}
	return next
}

func (p *patch) bytes() int64 {
	if p == nil {
		return 0
	}
	return p.vertex.bytes() + 64 + 4*int64(len(p.forward)+len(p.reverse))
}

// holds reports whether g already records exactly this. Most commits change no edge.
func (g *Graph) holds(block Block) bool {
	old, found := g.Block(block.Addr)
	if !found {
		return len(block.Resources) == 0
	}
	return old.Provider == block.Provider &&
		slices.Equal(old.Resources, block.Resources) &&
		slices.Equal(old.Dependencies, block.Dependencies)
}

// rebuilt returns g with the changes in a new base, and without an overlay.
func (g *Graph) rebuilt(changed []Block) *Graph {
	var builder Builder
	replaced := make(map[addr.Block]bool, len(changed))
	for _, block := range changed {
		replaced[block.Addr] = true
		builder.Add(block)
	}

	for address := range g.Addresses() {
		if !replaced[address] {
			block, _ := g.Block(address)
			builder.Add(block)
		}
	}
	return builder.Graph()
}

// editor changes a graph that nobody else can see yet.
type editor struct {
	*Graph
	// owned marks the patches that belong to this graph alone, and so may be changed.
	owned map[id]bool
}

func (e editor) replace(block Block) {
	v := e.intern(block.Addr.Target())
	p := e.own(v)

	// A module has an edge to a block only while the block has resources.
	existed := len(p.resources) > 0
	exists := len(block.Resources) > 0
	module := block.Addr.Module()
	if !module.IsRoot() && exists != existed {
		e.setEdge(e.intern(module.Target()), v, exists)
	}
	p.resources = block.Resources
	p.provider = block.Provider

	wanted := map[id]bool{}
	if exists {
		for _, dependency := range block.Dependencies {
			wanted[e.intern(dependency)] = true
		}
	}

	// Drop the edges that are not wanted. What then remains in wanted is new.
	for _, to := range slices.Clone(p.forward) {
		if !wanted[to] {
			e.setEdge(v, to, false)
		}
		delete(wanted, to)
	}
	for _, to := range slices.Sorted(maps.Keys(wanted)) {
		e.setEdge(v, to, true)
	}
}

func (e editor) setEdge(from, to id, present bool) {
	set := func(list []id, v id) []id {
		if present {
			return append(list, v)
		}
		return slices.DeleteFunc(list, func(other id) bool { return other == v })
	}

	source := e.own(from)
	source.forward = set(source.forward, to)
	sink := e.own(to)
	sink.reverse = set(sink.reverse, from)
}

// own returns a patch for v that no other graph shares.
func (e editor) own(v id) *patch {
	if !e.owned[v] {
		e.patches[v] = &patch{
			vertex:  *e.vertex(v),
			forward: slices.Clone(e.neighbours(v, false)),
			reverse: slices.Clone(e.neighbours(v, true)),
		}
		e.owned[v] = true
	}
	return e.patches[v]
}

// intern is Builder.intern for the overlay.
func (e editor) intern(target addr.Target) id {
	name, fresh := vertexFor(target)
	if v, ok := e.lookup(name); ok {
		return v
	}

	v := id(e.size())
	e.addedIDs[name] = v
	e.patches[v] = &patch{vertex: fresh}
	e.owned[v] = true

	if parent, _ := fresh.module.Parent(); !parent.IsRoot() {
		e.setEdge(e.intern(parent.Target()), v, true)
	}
	return v
}
