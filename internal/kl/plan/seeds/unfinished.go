package seeds

import (
	"fmt"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// resumeUnfinished takes over the work of the unfinished applies that share an instance with the seeds.
// The change that led to the rest of that work may be done, and would then pull in nothing.
func (s *sower) resumeUnfinished() {
	// One apply's work may share an instance with another's.
	for before := -1; before < len(s.found.Resumes); {
		before = len(s.found.Resumes)

		for _, apply := range s.Stored.Unfinished {
			shared, shares := s.sharedWith(apply)
			if !shares && !s.Edits || slices.Contains(s.found.Resumes, apply.ID) {
				continue
			}
			s.found.Resumes = append(s.found.Resumes, apply.ID)

			// The record has voided that work, and a destroy finds the dependents by itself.
			if !s.Edits && !s.Destroy {
				s.takeOver(apply, shared)
			}
		}
	}
}

// sharedWith returns a block that an apply was to write, and that is among the seeds under one of the apply's keys.
func (s *sower) sharedWith(apply model.Unfinished) (shared addr.Block, shares bool) {
	written := map[addr.Block]bool{}
	for _, block := range apply.Writes.Blocks {
		written[block] = true
	}

	for _, seed := range s.found.Seeds {
		if seed.Role < scope.Reached {
			continue
		}
		if written[seed.Orphan] {
			return seed.Orphan, true
		}
		if seed.Place.Node == nil {
			continue
		}

		for _, block := range seed.Place.Node.Blocks() {
			if written[block] && overlaps(seed.Place, apply.Keys) {
				return block, true
			}
		}
	}
	return addr.Block{}, false
}

func overlaps(place refgraph.Place, narrowings slice.Keys) bool {
	for level, node := range place.Node.Levels() {
		key, hasKey := place.Keys.At(level)
		if keys, isNarrowed := keysOf(node, narrowings); hasKey && isNarrowed && !slices.Contains(keys, key) {
			return false
		}
	}
	return true
}

func keysOf(level *refgraph.Node, narrowings slice.Keys) (keys []string, isNarrowed bool) {
	for _, narrowing := range narrowings {
		if narrowing.Of == level.Target() {
			return narrowing.Keys, true
		}
	}
	return nil, false
}

func (s *sower) takeOver(apply model.Unfinished, shared addr.Block) {
	var nodes []*refgraph.Node
	for _, block := range apply.Writes.Blocks {
		nodes = append(nodes, s.graph.Declaring(block))
	}
	for _, name := range apply.Writes.Outputs {
		nodes = append(nodes, s.graph.Root.Lookup(config.OutputSymbol(name)))
	}

	var added []*refgraph.Node
	for _, node := range nodes {
		// What this checkout does not declare may be another's work, and is not for it to destroy.
		if node == nil {
			continue
		}

		if s.best[node] == 0 {
			added = append(added, node)
		}
		for _, place := range placesWithin(node, apply.Keys) {
			s.sow(place, scope.Reached, because(place, "was part of an unfinished apply of "+shared.String()))
		}
	}

	if len(added) > 0 {
		given := reason.Reason{
			Code:    reason.UnfinishedApply,
			Message: fmt.Sprintf("the apply %s ended half-way, and was also to change %s", apply.ID, some(added)),
			Remedy:  "nothing; this plan finishes it",
		}
		given.File, given.Line = added[0].Position()
		s.note(given)
	}
}

// placesWithin returns a node under each combination of the keys that a claim was narrowed to.
func placesWithin(node *refgraph.Node, narrowings slice.Keys) []refgraph.Place {
	places := []refgraph.Place{whole(node)}

	for level, around := range node.Levels() {
		keys, isNarrowed := keysOf(around, narrowings)
		if !isNarrowed {
			continue
		}

		var narrower []refgraph.Place
		for _, place := range places {
			for _, key := range keys {
				narrower = append(narrower, refgraph.Place{Node: node, Keys: place.Keys.With(level, key)})
			}
		}
		places = narrower
	}
	return places
}
