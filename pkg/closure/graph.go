// Package closure holds the dependency graph of one version of a state.
//
// Vertices are blocks, because recorded dependencies name blocks; the
// resources of a block hang off its vertex. Each module is a vertex too, with
// an edge to what it directly contains. That one device serves module
// prefixes in queries and the module dependencies of Terraform 0.12.
//
// A Graph is immutable and safe for concurrent use. Its edges lie in flat
// arrays that later versions share, under a small overlay of changed vertices.
package closure

import (
	"iter"
	"slices"

	"kld/pkg/addr"
)

// Block is everything that a state records about one block.
type Block struct {
	Addr addr.Block
	// Resources is empty for a block that has left the state.
	Resources []addr.Resource
	// Provider is the provider configuration as the state spells it.
	Provider string
	// Dependencies name blocks or modules, without keys. They may dangle.
	Dependencies []addr.Target
}

// id is the index of a vertex. The ids of added vertices continue after those of the base.
type id = int32

// vertex is a block, a module, or the target of a dangling edge.
type vertex struct {
	block     addr.Block // zero for a module
	resources []addr.Resource
	provider  string
	// module is set for a module only.
	module addr.Module
}

func (v *vertex) isModule() bool { return v.block == addr.Block{} }

// edges is a compressed sparse row matrix: the neighbours of v are ids[starts[v]:starts[v+1]].
type edges struct {
	starts []int32
	ids    []id
}

func (e edges) of(v id) []id { return e.ids[e.starts[v]:e.starts[v+1]] }

// base is the part of a graph that versions share.
type base struct {
	ids              map[string]id
	vertices         []vertex
	forward, reverse edges
	bytes            int64
}

// patch replaces one vertex of the base, or adds one.
type patch struct {
	vertex
	forward, reverse []id
}

// Graph is the dependency graph of one version of a state.
type Graph struct {
	*base

	// These are the overlay, which is never changed once the graph is visible.
	addedIDs   map[string]id
	patches    map[id]*patch
	patchBytes int64
}

func (g *Graph) size() int { return len(g.vertices) + len(g.addedIDs) }

func (g *Graph) lookup(name string) (id, bool) {
	if v, ok := g.ids[name]; ok {
		return v, true
	}
	v, ok := g.addedIDs[name]
	return v, ok
}

func (g *Graph) vertex(v id) *vertex {
	if p := g.patches[v]; p != nil {
		return &p.vertex
	}
	return &g.vertices[v]
}

func (g *Graph) neighbours(v id, reverse bool) []id {
	p := g.patches[v]
	switch {
	case p != nil && reverse:
		return p.reverse
	case p != nil:
		return p.forward
	case reverse:
		return g.reverse.of(v)
	}
	return g.forward.of(v)
}

// Bytes estimates the memory that g holds, shared parts included.
func (g *Graph) Bytes() int64 { return g.bytes + g.patchBytes }

// Addresses yields every block that has resources, in no particular order.
func (g *Graph) Addresses() iter.Seq[addr.Block] {
	return func(yield func(addr.Block) bool) {
		for v := range id(g.size()) {
			vertex := g.vertex(v)
			if len(vertex.resources) > 0 && !yield(vertex.block) {
				return
			}
		}
	}
}

// Block returns what g records about a block. The caller must not modify its Resources.
func (g *Graph) Block(address addr.Block) (Block, bool) {
	v, ok := g.lookup(address.String())
	if !ok || len(g.vertex(v).resources) == 0 {
		return Block{}, false
	}

	vertex := g.vertex(v)
	block := Block{Addr: address, Resources: vertex.resources, Provider: vertex.provider}
	for _, to := range g.neighbours(v, false) {
		other := g.vertex(to)
		if other.isModule() {
			block.Dependencies = append(block.Dependencies, other.module.Target())
		} else {
			block.Dependencies = append(block.Dependencies, other.block.Target())
		}
	}
	slices.SortFunc(block.Dependencies, addr.Target.Compare)
	return block, true
}

// Shares reports whether two graphs use the same arrays, so that keeping both costs little more than one.
func (g *Graph) Shares(other *Graph) bool { return g.base == other.base }
