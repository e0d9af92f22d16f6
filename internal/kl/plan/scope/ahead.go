package scope

import (
	"kld/internal/kl/config/refgraph"
)

// certainAhead is how many blocks a look ahead takes without asking whether they are likely to change.
const certainAhead = 256

// LookAhead guesses where a chain of changes will go on. planned is the scope of the last round, and s what that
// round's changes have made of it. The result is further seeds for the next round, whose changes then tell how
// far the chain really goes. A wrong guess costs time, and never changes a plan.
func (s *Scope) LookAhead(planned *Scope, findings Findings) []Seed {
	var frontier []refgraph.Place
	for _, place := range s.reached {
		if !planned.Covers(place) {
			frontier = append(frontier, place)
		}
	}

	onlyUpdates := true
	for block := range s.changed {
		for _, change := range findings.Changes[block] {
			onlyUpdates = onlyUpdates && change.Kind.isInPlace()
		}
	}

	ahead := s.below(frontier, false)
	if len(ahead) > certainAhead && onlyUpdates {
		ahead = s.below(frontier, true)
	}
	return ahead
}

// below returns a seed for all that reads some places, at any distance.
func (s *Scope) below(frontier []refgraph.Place, onlyLikely bool) []Seed {
	var seeds []Seed
	seen := placeSet{}

	for queue := frontier; len(queue) > 0; queue = queue[1:] {
		for _, edge := range queue[0].Node.Readers {
			reader, reads := queue[0].Reader(edge)

			if !reads || edge.Kind == refgraph.Implied || onlyLikely && isUnlikely(edge) || !seen.add(reader) {
				continue
			}

			queue = append(queue, reader)
			if reader.Node.ShowsInPlan() && !s.Covers(reader) {
				seeds = append(seeds, Seed{Place: reader, Role: Needed, Cause: &Cause{Subject: reader, Relation: "may be reached"}})
			}
		}
	}
	return seeds
}

// isUnlikely reports whether an update would seldom travel along an edge.
// It leaves what names an object as it is, and a hub has thousands of readers of just that.
func isUnlikely(edge refgraph.Edge) bool {
	attribute := edge.Attribute()
	return edge.Kind == refgraph.Order || attribute == "id" || attribute == "arn" || attribute == "name"
}
