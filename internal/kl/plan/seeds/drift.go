package seeds

import (
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// selectDrift selects what is known to have drifted. The rounds find its readers, if it still differs.
func (s *sower) selectDrift() {
	for _, finding := range s.Drift {
		// What is not declared is an orphan or is being moved, and is selected as that.
		node := s.graph.Declaring(finding.Address.Resource.Block())
		if node == nil {
			continue
		}

		place := refgraph.Place{Node: node, Keys: refgraph.KeysOf(finding.Address.Target())}
		s.sow(place, scope.Selected, because(finding.Address, whyDrifted(finding)))
	}
}

func whyDrifted(finding model.Finding) string {
	switch {
	case finding.Change == model.DriftDelete:
		return "was found to be gone"
	case finding.Address.Resource.Block().Mode() == addr.Data:
		return "was found to have a new result"
	}
	return "was found to have drifted"
}

// Vouches reports whether the record shows that a plan of a place has nothing to do, unless the world has changed.
// A nil Record vouches for nothing.
func (r *Record) Vouches(place refgraph.Place) bool { return r != nil && len(r.under(place)) == 0 }

// ShowsEdit reports whether the record shows that a place has been edited, or written by someone else.
// Other files or states count only if withFiles is set. A nil Record shows nothing.
func (r *Record) ShowsEdit(place refgraph.Place, withFiles bool) bool {
	return r != nil && slices.ContainsFunc(r.under(place), func(stale staleUnit) bool {
		return !stale.isOnlyRestless && (withFiles || !stale.hasOnlyOtherFiles)
	})
}
