package neighbours

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/api"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/closure"
)

// graphOf takes the dependencies of each block.
func graphOf(t must.T, blocks map[string][]string) *closure.Graph {
	var builder closure.Builder

	for _, address := range slices.Sorted(maps.Keys(blocks)) {
		resource := must.Get(addr.ParseResource(address))(t)
		block := closure.Block{Addr: resource.Block(), Resources: []addr.Resource{resource}}

		for _, dependency := range slices.Compact(slices.Sorted(slices.Values(blocks[address]))) {
			block.Dependencies = append(block.Dependencies, must.Get(addr.ParseTarget(dependency))(t))
		}
		builder.Add(block)
	}
	return builder.Graph()
}

func TestIndirectEdgesAreLeftOut(t *testing.T) {
	graph := graphOf(t, map[string][]string{"a.vpc": nil, "a.subnet": {"a.vpc"}, "a.db": {"a.subnet", "a.vpc"}, "a.app": {"a.db", "a.subnet", "a.vpc"}})

	result, _ := Of(graph, Query{Address: must.Get(addr.ParseTarget("a.db[3]"))(t)})

	var edges []string
	for _, edge := range result.Edges {
		edges = append(edges, fmt.Sprint(result.Nodes[edge.From].Address, ">", result.Nodes[edge.To].Address))
	}
	must.Equal(t, slices.Sorted(slices.Values(edges)), []string{"a.app>a.db", "a.db>a.subnet", "a.subnet>a.vpc"})

	_, found := Of(graph, Query{Address: must.Get(addr.ParseTarget("a.missing"))(t)})
	must.Equal(t, found, false)
}

func TestUnfoldingAndSkippingReachEveryBlockOnce(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		modules := []string{"", "module.a.", "module.a.module.b.", "module.a.module.c.module.d."}
		for i := range 14 {
			modules = append(modules, fmt.Sprintf("module.m%d.", i))
		}

		var names []string
		blocks := map[string][]string{}
		for i := range rapid.IntRange(1, 90).Draw(t, "blocks") {
			name := fmt.Sprint(rapid.SampledFrom(modules).Draw(t, "module"), "a.r", i)
			blocks[name] = nil
			if i > 0 {
				blocks[name] = rapid.SliceOfN(rapid.SampledFrom(names), 1, 3).Draw(t, "needs")
			}
			names = append(names, name)
		}
		graph := graphOf(t, blocks)

		var reached []string
		var walk func(Query)
		walk = func(query Query) {
			result, _ := Of(graph, query)
			must.Equal(t, len(result.Nodes) <= MaxSide+2, true)
			requireAllLeadToTheCentre(t, result)

			for _, node := range result.Nodes[1:] {
				next := Query{Address: query.Address, Side: api.Dependent}
				switch _, isBlock := node.Address.Block(); {
				case isBlock:
					reached = append(reached, node.Address.String())
					continue
				case node.Skip > 0:
					next.Within = query.Within
					next.Skip = node.Skip
				default:
					next.Within = node.Address.Module()
				}
				walk(next)
			}
		}

		// Every other block depends on the first.
		walk(Query{Address: must.Get(addr.ParseTarget(names[0]))(t)})
		must.Equal(t, slices.Sorted(slices.Values(reached)), slices.Sorted(slices.Values(names[1:])))
	})
}

// requireAllLeadToTheCentre also rules out cycles, by taking each node only after all that it depends on.
func requireAllLeadToTheCentre(t *rapid.T, result api.Neighbours) {
	done := map[int]bool{centre: true}

	for range result.Nodes {
		for node := range result.Nodes {
			hasEdge := slices.ContainsFunc(result.Edges, func(edge api.Edge) bool { return edge.From == node })
			waits := slices.ContainsFunc(result.Edges, func(edge api.Edge) bool { return edge.From == node && !done[edge.To] })
			if hasEdge && !waits {
				done[node] = true
			}
		}
	}
	must.Equal(t, len(done), len(result.Nodes))
}
