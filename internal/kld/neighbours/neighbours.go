// Package neighbours reduces the closure of an address to a graph that is small enough to draw.
//
// The graph has two sides: what the address depends on, and what depends on it. A side with too many
// blocks is folded, so that one node stands for all reached blocks of a module. If that still leaves
// too many, one last node stands for the rest.
package neighbours

import (
	"cmp"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/closure"
)

// MaxSide is the most nodes on one side, without the one for the rest.
const MaxSide = 12

// Query names the centre of a graph, and may look closer at one of its sides.
type Query struct {
	Address addr.Target

	// Side is api.Dependency or api.Dependent. The fields below apply to it alone.
	Side api.Why
	// Within leaves out the blocks outside a module, and unfolds that.
	Within addr.Module
	// Skip leaves out so many of the first nodes.
	Skip int
}

// node is an api.Node with the blocks that it stands for. That of the rest lists none.
type node struct {
	api.Node
	members []addr.Block
}

// Of returns the neighbours of an address. found is false if the graph holds nothing there.
// It takes as long as the closure is large.
func Of(graph *closure.Graph, query Query) (result api.Neighbours, found bool) {
	centre := node{Node: api.Node{Address: query.Address.Keyless(), Why: api.Requested}}

	reached := graph.Closure(closure.Query{From: []addr.Target{centre.Address}, Direction: closure.Both})
	if len(reached.Missing) > 0 {
		return result, false
	}

	var dependencies, dependents []addr.Block
	for _, member := range reached.Members {
		switch {
		case member.Via < 0:
			centre.members = append(centre.members, member.Block)
		case member.Dependent:
			dependents = append(dependents, member.Block)
		default:
			dependencies = append(dependencies, member.Block)
		}
	}
	centre.Blocks = len(centre.members)
	result.Dependencies = len(dependencies)
	result.Dependents = len(dependents)

	nodes := slices.Concat([]node{centre}, query.side(api.Dependency, dependencies), query.side(api.Dependent, dependents))
	for _, n := range nodes {
		result.Nodes = append(result.Nodes, n.Node)
	}
	result.Edges = edgesAmong(graph, nodes)
	return result, true
}

// side returns the nodes for the blocks of one side, which come nearest first. It may overwrite blocks.
func (q Query) side(why api.Why, blocks []addr.Block) []node {
	open := q.Address.Module()
	skip := 0

	if why == q.Side {
		skip = q.Skip
		if !q.Within.IsRoot() {
			open = q.Within
			blocks = slices.DeleteFunc(blocks, func(block addr.Block) bool { return !open.Contains(block.Module()) })
		}
	}

	groups := fold(blocks, open)
	groups = groups[min(skip, len(groups)):]

	var nodes []node
	for _, group := range groups[:min(MaxSide, len(groups))] {
		members := make([]addr.Block, len(group.members))
		for i, member := range group.members {
			members[i] = blocks[member]
		}

		address := group.module.Target()
		if len(members) == 1 {
			address = members[0].Target()
		}
		nodes = append(nodes, node{Node: api.Node{Address: address, Why: why, Blocks: len(members)}, members: members})
	}

	if len(groups) > MaxSide {
		rest := api.Node{Why: why, Skip: skip + MaxSide}
		for _, group := range groups[MaxSide:] {
			rest.Blocks += len(group.members)
		}
		nodes = append(nodes, node{Node: rest})
	}
	return nodes
}

// group is one block, or several of one module.
type group struct {
	module addr.Module
	// members are indexes of the side's blocks.
	members []int32
}

// fold groups blocks by module, if there are too many to show each. Those of the open module
// and of the modules around it stay apart, and those of the open module come first.
func fold(blocks []addr.Block, open addr.Module) []group {
	var near, far []group
	places := map[addr.Module]int{}

	for i, block := range blocks {
		module := block.Module()

		switch {
		case len(blocks) <= MaxSide, module == open:
			near = append(near, group{members: []int32{int32(i)}})
		case module.Contains(open):
			far = append(far, group{members: []int32{int32(i)}})
		default:
			module = outermostApart(module, open)

			place, seen := places[module]
			if !seen {
				place = len(far)
				places[module] = place
				far = append(far, group{module: module})
			}
			far[place].members = append(far[place].members, int32(i))
		}
	}

	// What has most at stake should not end up among the rest.
	slices.SortStableFunc(far, func(a, b group) int { return cmp.Compare(len(b.members), len(a.members)) })
	return append(near, far...)
}

// outermostApart returns the largest module around one that does not also hold the open module.
func outermostApart(module, open addr.Module) addr.Module {
	for {
		parent, _ := module.Parent()
		if parent.Contains(open) {
			return module
		}
		module = parent
	}
}
