package closure_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/dominikbraun/graph"
	"pgregory.net/rapid"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/closure"
)

var (
	modules = []string{"", "module.a.", "module.ab.", "module.a.module.b."}
	anyName = rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom(modules).Draw(t, "module") + "t.r" + fmt.Sprint(rapid.IntRange(0, 4).Draw(t, "name"))
	})
	anyTarget = rapid.Custom(func(t *rapid.T) addr.Target {
		text := rapid.OneOf(anyName, anyName, anyName, rapid.SampledFrom([]string{"module.a", "module.ab", "module.a.module.b"})).Draw(t, "target")
		return must.Get(addr.ParseTarget(text))(t)
	})
	anyBlock = rapid.Custom(func(t *rapid.T) closure.Block {
		resource := must.Get(addr.ParseResource(anyName.Draw(t, "block")))(t)
		if rapid.IntRange(0, 3).Draw(t, "gone") == 0 {
			return closure.Block{Addr: resource.Block()}
		}
		return newBlock(resource, rapid.SliceOfN(anyTarget, 0, 3).Draw(t, "dependencies")...)
	})
)

func newBlock(resource addr.Resource, dependencies ...addr.Target) closure.Block {
	slices.SortFunc(dependencies, addr.Target.Compare)
	return closure.Block{Addr: resource.Block(), Resources: []addr.Resource{resource}, Dependencies: slices.Compact(dependencies)}
}

type blocks map[addr.Block]closure.Block

// oracle expands every edge and searches with an independent library.
func (all blocks) oracle(from addr.Target, reversed bool) map[string]bool {
	g, reached := graph.New(graph.StringHash, graph.Directed()), map[string]bool{}
	for address := range all {
		_ = g.AddVertex(address.String())
	}
	for address, block := range all {
		for other := range all {
			if !slices.ContainsFunc(block.Dependencies, func(d addr.Target) bool { return d.Covers(other) }) {
				continue
			}
			if reversed {
				_ = g.AddEdge(other.String(), address.String())
			} else {
				_ = g.AddEdge(address.String(), other.String())
			}
		}
	}
	for address := range all {
		if from.Covers(address) {
			_ = graph.BFS(g, address.String(), func(name string) bool { reached[name] = true; return false })
		}
	}
	return reached
}

func names(result closure.Result) map[string]bool {
	found := map[string]bool{}
	for _, member := range result.Members {
		found[member.Block.String()] = true
	}
	return found
}

func TestClosuresAgreeWithAnOracleThroughUpdates(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		type version struct {
			*closure.Graph
			blocks
		}
		versions := []version{{new(closure.Builder).Graph(), blocks{}}}
		for range rapid.IntRange(1, 6).Draw(t, "commits") {
			changed := rapid.SliceOfNDistinct(anyBlock, 0, 10, func(b closure.Block) addr.Block { return b.Addr }).Draw(t, "changed")
			last := versions[len(versions)-1]
			next := version{last.With(changed), maps.Clone(last.blocks)}
			var builder closure.Builder
			for _, block := range changed {
				if next.blocks[block.Addr] = block; block.Resources == nil {
					delete(next.blocks, block.Addr)
				}
			}
			for _, block := range next.blocks {
				builder.Add(block)
			}
			versions = append(versions, version{builder.Graph(), next.blocks}, next)
		}
		// Old versions are checked last, since later ones must not have touched them.
		for _, v := range versions {
			from := anyTarget.Draw(t, "from")
			forward, backward := v.oracle(from, false), v.oracle(from, true)
			both := maps.Clone(forward)
			maps.Copy(both, backward)
			for direction, want := range map[closure.Direction]map[string]bool{closure.Dependencies: forward, closure.Dependents: backward, closure.Both: both} {
				result := v.Closure(closure.Query{From: []addr.Target{from}, Direction: direction})
				must.Equal(t, names(result), want)
				must.Equal(t, [2]int{len(result.Members), len(result.Missing)}, [2]int{len(want), 1 - min(1, len(want))})
			}
		}
	})
}

func chain(t *testing.T, length int) (*closure.Graph, []addr.Block) {
	g, addresses := new(closure.Builder).Graph(), []addr.Block{}
	for i := range length {
		block := newBlock(must.Get(addr.ParseResource(fmt.Sprint("t.r", i)))(t))
		if i > 0 {
			block.Dependencies = []addr.Target{addresses[i-1].Target()}
		}
		g, addresses = g.With([]closure.Block{block}), append(addresses, block.Addr)
	}
	return g, addresses
}

func TestOverlayIsCompactedWithoutLoss(t *testing.T) {
	g, addresses := chain(t, 2500)
	result := g.Closure(closure.Query{From: []addr.Target{addresses[2499].Target()}})
	must.Equal(t, len(result.Members), 2500)
	must.Equal(t, result.Members[result.Members[2499].Via].Block, addresses[1])
	if same, _ := g.Block(addresses[7]); g.With([]closure.Block{same}) != g {
		t.Error("a commit that changes no edge made a new graph")
	}
}

func TestDepthAndExclusion(t *testing.T) {
	g, addresses := chain(t, 5)
	from := []addr.Target{addresses[4].Target()}
	must.Equal(t, names(g.Closure(closure.Query{From: from, Depth: 1})), map[string]bool{"t.r4": true, "t.r3": true})
	must.Equal(t, names(g.Closure(closure.Query{From: from, Exclude: addresses[1:2]})), map[string]bool{"t.r4": true, "t.r3": true, "t.r2": true})
	if allocations := testing.AllocsPerRun(100, func() { g.Closure(closure.Query{From: from}) }); allocations > 1 {
		t.Errorf("a closure allocates %v times", allocations)
	}
}
