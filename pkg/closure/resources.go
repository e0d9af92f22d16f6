package closure

import (
	"iter"

	"kld/pkg/addr"
)

// Resources yields, in no particular order, the resources of the block that target names,
// or those at or below its module. It ignores the keys of target.
func (g *Graph) Resources(target addr.Target) iter.Seq[addr.Resource] {
	return func(yield func(addr.Resource) bool) {
		name, _ := vertexFor(target)
		if v, found := g.lookup(name); found {
			g.yieldResources(v, yield)
		}
	}
}

// yieldResources reports whether yield wants more.
func (g *Graph) yieldResources(v id, yield func(addr.Resource) bool) bool {
	vertex := g.vertex(v)

	if vertex.isModule() {
		for _, inner := range g.neighbours(v, false) {
			if !g.yieldResources(inner, yield) {
				return false
			}
		}
		return true
	}

	for _, resource := range vertex.resources {
		if !yield(resource) {
			return false
		}
	}
	return true
}
