package rounds

import (
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// noteSharedFacts finds the blocks that are planned under some keys only, although the
// state is to get something for them that belongs to the block. They must be taken whole.
func (k *knowledge) noteSharedFacts(planned *scope.Scope, stored, refreshed *statefile.File) {
	if k.Destroy {
		return
	}

	ancestors := map[*refgraph.Node]map[*refgraph.Node]bool{}
	for _, before := range stored.Resources {
		node := k.Basis.Graph.Declaring(before.Addr.Block())
		if node == nil || len(before.Objects) == 0 || planned.Covers(refgraph.Place{Node: node}) {
			continue
		}

		if ancestors[node] == nil {
			ancestors[node] = map[*refgraph.Node]bool{}
			refgraph.Walk(node, refgraph.Upstream, ancestors[node], func(*refgraph.Node) {})
		}

		// Left behind under other keys, a dependency that the configuration has dropped could close a cycle.
		dropsDependency := slices.ContainsFunc(before.Dependencies(), func(dependency addr.Target) bool {
			return !ancestors[node][k.Basis.Graph.At(dependency)]
		})

		after, _ := refreshed.Find(before.Addr)
		if dropsDependency || sharedFactsDiffer(before, after) {
			instance := addr.Instance{Resource: before.Addr, Key: before.Objects[0].Key}
			k.note(before.Addr.Block(), scope.Change{Keys: refgraph.KeysOf(instance.Target()), AllKeys: true})
		}
	}
}

// sharedFactsDiffer reports whether a resource gets another provider or create_before_destroy. Those belong to its block, and not to a key.
func sharedFactsDiffer(stored, refreshed statefile.Resource) bool {
	if len(stored.Objects) == 0 || len(refreshed.Objects) == 0 {
		return false
	}
	before, after := stored.Objects[0].Facts(), refreshed.Objects[0].Facts()

	// Parsing drops the key of a provider with for_each, which does differ from instance to instance.
	oldProvider, _ := addr.ParseProvider(stored.Provider())
	newProvider, _ := addr.ParseProvider(refreshed.Provider())
	changesForm := (before.Provider == "") != (after.Provider == "")

	return oldProvider != newProvider || changesForm || before.CreateBeforeDestroy != after.CreateBeforeDestroy
}
