// Package neighbours reduces the closure of an address to a graph that is small enough to draw.
//
// The graph has two sides: what the address depends on, and what depends on it. A side with too many
// blocks is folded, so that one node stands for all reached blocks of a module. If that still leaves
// too many, one last node stands for the rest.
package neighbours

import (
	"cmp"
	"slices"
	"sort"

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

	// The members come in three runs: the centre's blocks, the dependencies, and the dependents.
	members := reached.Members
	firstReached := sort.Search(len(members), func(i int) bool { return members[i].Via >= 0 })
	firstDependent := sort.Search(len(members), func(i int) bool { return members[i].Dependent })

	dependencies := members[firstReached:firstDependent]
	dependents := members[firstDependent:]

	for _, member := range members[:firstReached] {
		centre.members = append(centre.members, member.Block)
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

// side returns the nodes for the members of one side, which come nearest first. It may overwrite members.
func (q Query) side(why api.Why, members []closure.Member) []node {
	open := q.Address.Module()
	skip := 0

	if why == q.Side {
		skip = q.Skip
		if !q.Within.IsRoot() {
			open = q.Within
			members = slices.DeleteFunc(members, func(member closure.Member) bool { return !open.Contains(member.Block.Module()) })
		}
	}

	groups, groupOf := fold(members, open)
	order := byImportance(groups)
	order = order[min(skip, len(order)):]

	// nodeOf is nil for a group that is not shown.
	nodes := make([]node, min(MaxSide, len(order)))
	nodeOf := make([]*node, len(groups))
	for i := range nodes {
		group := groups[order[i]]
		nodes[i].Node = api.Node{Address: group.module.Target(), Why: why, Blocks: group.size}
		nodeOf[order[i]] = &nodes[i]
	}

	for i, member := range members {
		shown := nodeOf[groupOf[i]]
		if shown == nil {
			continue
		}

		shown.members = append(shown.members, member.Block)
		if shown.Blocks == 1 {
			shown.Address = member.Block.Target()
		}
	}

	if len(order) > MaxSide {
		rest := api.Node{Why: why, Skip: skip + MaxSide}
		for _, hidden := range order[MaxSide:] {
			rest.Blocks += groups[hidden].size
		}
		nodes = append(nodes, node{Node: rest})
	}
	return nodes
}

// group is one block, or several of one module.
type group struct {
	module addr.Module
	size   int
	// isNear is set for a block of the open module.
	isNear bool
}

// fold groups members by module, if there are too many to show each. Those of the open module
// and of the modules around it stay apart. groupOf gives the index of each member's group.
func fold(members []closure.Member, open addr.Module) (groups []group, groupOf []int) {
	groupOf = make([]int, len(members))
	places := map[addr.Module]int{}

	var lastFolded addr.Module
	var lastGroup int

	for i, member := range members {
		module := member.Block.Module()

		switch {
		// The blocks of a module mostly follow each other, which spares a hub most of its work.
		case module == lastFolded && !module.IsRoot():
			groupOf[i] = lastGroup

		case len(members) <= MaxSide || module.Contains(open):
			groupOf[i] = len(groups)
			groups = append(groups, group{isNear: module == open})

		default:
			lastFolded = module
			module = outermostApart(module, open)

			place, seen := places[module]
			if !seen {
				place = len(groups)
				places[module] = place
				groups = append(groups, group{module: module})
			}
			groupOf[i] = place
			lastGroup = place
		}

		groups[groupOf[i]].size++
	}
	return groups, groupOf
}

// byImportance returns the indexes of groups, the near ones first and then the largest, so that neither end up among the rest.
func byImportance(groups []group) []int {
	var near, far []int
	for i, group := range groups {
		if group.isNear {
			near = append(near, i)
		} else {
			far = append(far, i)
		}
	}

	slices.SortStableFunc(far, func(a, b int) int { return cmp.Compare(groups[b].size, groups[a].size) })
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
