package seeds

import (
	"fmt"
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
)

func (s *sower) selectTargets() error {
	for _, target := range s.Targets {
		if err := s.selectTarget(target); err != nil {
			return err
		}
	}
	return nil
}

func (s *sower) selectTarget(target addr.Target) error {
	const relation = "is a target"

	node := s.graph.At(target)
	if node == nil && !s.Stored.Opaque && !s.namesOrphan(target) {
		return fmt.Errorf("%s is neither in the configuration nor in the state; `kl query resources` lists the addresses", target)
	}

	place := refgraph.Place{Node: node, Keys: refgraph.KeysOf(target)}
	if target.Keyed() && (node == nil || !s.canNarrowTo(place, target)) {
		if s.Destroy {
			return fmt.Errorf("a scoped destroy can take single keys only of a for_each that is known before a plan, and %s is no such key; edit count or for_each instead", target)
		}

		given := reason.Reason{Code: reason.WholeBlock, Message: fmt.Sprintf("%s is planned with all other instances of %s", target, target.Keyless())}
		if node != nil {
			given.File, given.Line = node.Position()
		}
		s.note(given)
		place.Keys = refgraph.Keys{}
	}

	if node == nil {
		s.chooseAddress(target.Keyless(), relation)
		return nil
	}
	if s.Destroy {
		s.choose(place, relation, unedited)
		return nil
	}

	s.choose(place, relation, edited)
	if node.Opens != nil {
		// Nothing says which of a module's files were edited.
		s.follow(place, because(place, relation), scope.Reached, editedAsRecorded)
	}
	return nil
}

// namesOrphan reports whether a target covers an orphan, at its stored address or at one to which it is to move.
func (s *sower) namesOrphan(target addr.Target) bool {
	return slices.ContainsFunc(s.Stored.Orphans, func(orphan addr.Block) bool {
		aliases, _ := s.Pending.Aliases(orphan, refgraph.Onward)
		return target.Covers(orphan) || slices.ContainsFunc(aliases, target.Covers)
	})
}

// canNarrowTo reports whether a cut can leave out the siblings of each key in a target.
func (s *sower) canNarrowTo(place refgraph.Place, target addr.Target) bool {
	levels := place.Node.Levels()

	for level, key := range target.Keys() {
		if key.Kind() == addr.NoKey {
			continue
		}
		if key.Kind() != addr.StringKeyKind || level >= len(levels) || !levels[level].Decl.CanNarrow() || !s.Values.KnowsKeys(levels[level]) {
			return false
		}
	}
	return true
}
