package scope_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

// estate is the configuration of a golden test, from which seeds and findings are drawn.
type estate struct {
	scope.Basis
	// places are its resources, whole and under each of their keys.
	places []refgraph.Place
}

func forEachEstate(t *testing.T, property func(*rapid.T, estate)) {
	for _, golden := range configtest.Goldens(t) {
		loaded := golden.Files.Load(t)
		e := estate{Basis: scope.Basis{Graph: loaded.Graph, KnowsKeys: loaded.Values.KnowsKeys}}

		for _, module := range loaded.Graph.Modules {
			for _, node := range slices.DeleteFunc(slices.Clone(module.Nodes), func(node *refgraph.Node) bool { return !node.IsStoredResource() }) {
				e.places = append(e.places, refgraph.Place{Node: node})
				for _, instance := range loaded.Values.InstancesOf(module) {
					for _, where := range instance.ContextsOf(node, nil) {
						e.places = append(e.places, refgraph.Place{Node: node, Keys: where.KeysOf(node)})
					}
				}
			}
		}

		t.Run(golden.Name, func(t *testing.T) { must.Always(t, func(t *rapid.T) { property(t, e) }) })
	}
}

func seedAt(place refgraph.Place, role scope.Role) scope.Seed {
	return scope.Seed{Place: place, Role: role, Cause: &scope.Cause{Subject: place, Relation: "is drawn"}}
}

func (e estate) drawPlace(t *rapid.T) refgraph.Place {
	return e.places[rapid.IntRange(0, len(e.places)-1).Draw(t, "place")]
}

func (e estate) drawSeeds(t *rapid.T) []scope.Seed {
	var seeds []scope.Seed
	for range rapid.IntRange(1, 3).Draw(t, "seeds") {
		seeds = append(seeds, seedAt(e.drawPlace(t), scope.Selected))
	}
	return seeds
}

// drawChanges returns a copy of some findings with more changes.
func (e estate) drawChanges(t *rapid.T, earlier scope.Findings) scope.Findings {
	findings := scope.NewFindings()
	maps.Copy(findings.Changes, earlier.Changes)

	for range rapid.IntRange(0, 6).Draw(t, "changes") {
		place := e.drawPlace(t)
		change := scope.Change{
			Keys:       place.Keys,
			Kind:       scope.ChangeKind(rapid.IntRange(int(scope.NoInstance), int(scope.Replaced)).Draw(t, "kind")),
			Attributes: rapid.SliceOfN(rapid.SampledFrom([]string{"id", "tags", "host", "port", "size", "url"}), 0, 3).Draw(t, "attributes"),
		}

		block := place.Node.Blocks()[0]
		findings.Changes[block] = append(slices.Clip(findings.Changes[block]), change)
	}
	return findings
}

func (e estate) covered(closed *scope.Scope) []refgraph.Place {
	return slices.DeleteFunc(slices.Clone(e.places), func(place refgraph.Place) bool { return !closed.Covers(place) })
}

func (e estate) requireWithin(t *rapid.T, smaller, larger *scope.Scope) {
	for _, place := range e.covered(smaller) {
		if !larger.Covers(place) {
			t.Fatalf("%s has left the scope", place)
		}
	}
}

func TestClosingAScopeAgainAddsNothing(t *testing.T) {
	forEachEstate(t, func(t *rapid.T, e estate) {
		seeds, findings := e.drawSeeds(t), e.drawChanges(t, scope.Findings{})
		closed := scope.Close(e.Basis, seeds, findings)

		for _, place := range e.covered(closed) {
			seeds = append(seeds, seedAt(place, scope.Needed))
		}
		again := scope.Close(e.Basis, seeds, findings)

		must.Equal(t, again.Selection(), closed.Selection())
		must.Equal(t, again.Keys(), closed.Keys())
	})
}

func TestMoreSeedsAndMoreChangesNeverShrinkAScope(t *testing.T) {
	forEachEstate(t, func(t *rapid.T, e estate) {
		seeds, findings := e.drawSeeds(t), e.drawChanges(t, scope.Findings{})
		closed := scope.Close(e.Basis, seeds, findings)

		e.requireWithin(t, closed, scope.Close(e.Basis, seeds, e.drawChanges(t, findings)))
		e.requireWithin(t, closed, scope.Close(e.Basis, append(e.drawSeeds(t), seeds...), findings))
	})
}

func TestTheOrderOfSeedsAndChangesDoesNotMatter(t *testing.T) {
	forEachEstate(t, func(t *rapid.T, e estate) {
		seeds, findings := e.drawSeeds(t), e.drawChanges(t, scope.Findings{})
		closed := scope.Close(e.Basis, seeds, findings)

		slices.Reverse(seeds)
		for _, changes := range findings.Changes {
			slices.Reverse(changes)
		}
		must.Equal(t, scope.Close(e.Basis, seeds, findings).Equal(closed), true)
	})
}

// A block in the slice but not in the cut would be destroyed, and one the other way round created.
func TestAScopeHoldsWhatItReadsAndKeepsCutAndSliceInStep(t *testing.T) {
	forEachEstate(t, func(t *rapid.T, e estate) {
		closed := scope.Close(e.Basis, e.drawSeeds(t), e.drawChanges(t, scope.Findings{}))

		var declared []addr.Block
		for _, node := range closed.Nodes() {
			declared = append(declared, node.Blocks()...)
		}
		stored := append(closed.Selection().Blocks, closed.OnlyDeclared()...)
		must.Equal(t, slices.SortedFunc(slices.Values(stored), addr.Block.Compare), slices.SortedFunc(slices.Values(declared), addr.Block.Compare))

		for _, place := range e.covered(closed) {
			requireInputs(t, closed, place)
		}
	})
}

// requireInputs checks that a scope covers all that a place reads, as far as the next resources.
func requireInputs(t *rapid.T, closed *scope.Scope, place refgraph.Place) {
	for _, edge := range place.Node.Reads {
		read := place.Read(edge)
		if !edge.CarriesValue() || read.Node.Is(config.Call) {
			continue
		}

		if !closed.Covers(read) {
			t.Fatalf("%s reads %s, which is not in the scope", place, read)
		}
		if !read.Node.IsStoredResource() {
			requireInputs(t, closed, read)
		}
	}
}
