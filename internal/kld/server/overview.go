package server

import (
	"strings"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/model"
	"kld/pkg/store"
)

// stateFilters are the values of the parameter "only".
var stateFilters = map[string]func(api.StateSummary) bool{
	"":         func(s api.StateSummary) bool { return !s.Deleted },
	"deleted":  func(s api.StateSummary) bool { return s.Deleted },
	"applying": func(s api.StateSummary) bool { return !s.Deleted && s.Applies > 0 },
	"locked":   func(s api.StateSummary) bool { return !s.Deleted && s.Locked },
	"drifted":  func(s api.StateSummary) bool { return !s.Deleted && s.Drifted > 0 },
	"kept":     func(s api.StateSummary) bool { return !s.Deleted && s.KeptSaves > 0 },
}

func (s *Server) overview(r *request) error {
	if err := r.requireFilters("name", "only"); err != nil {
		return err
	}
	admits, known := stateFilters[r.gin.Query("only")]
	if !known {
		return badParam("only is applying, locked, drifted, kept or deleted")
	}
	name := strings.ToLower(r.gin.Query("name"))

	stored, err := s.store.Summaries(r.ctx, access.EnvironmentsWith(r.caller, model.View))
	if err != nil {
		return err
	}

	key := func(state api.StateSummary) model.StateName { return state.StateName }
	fetch := func(after model.StateName, limit int) (found []api.StateSummary, err error) {
		for _, summary := range stored {
			state := describeSummary(summary)
			named := strings.Contains(strings.ToLower(state.String()), name)

			if len(found) < limit && compareStates(state.StateName, after) > 0 && named && admits(state) {
				found = append(found, state)
			}
		}
		return found, nil
	}
	states, page, err := paged(r, model.StateName{}, key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Overview{Totals: totalsOf(stored), States: states, Page: page})
}

// compareStates orders states as the store lists them.
func compareStates(a, b model.StateName) int {
	if a.Environment != b.Environment {
		return strings.Compare(a.Environment, b.Environment)
	}
	return strings.Compare(a.Name, b.Name)
}

func describeSummary(summary store.Summary) api.StateSummary {
	return api.StateSummary{
		Snapshot:  summary.Head,
		Locked:    summary.Locked,
		Applies:   summary.Applies,
		KeptSaves: summary.KeptSaves,
		Drifted:   summary.Drifted,
	}
}

func totalsOf(summaries []store.Summary) (totals api.Totals) {
	for _, summary := range summaries {
		if summary.Head.Deleted {
			continue
		}

		totals.States++
		totals.Instances += summary.Head.Instances
		totals.Applies += summary.Applies
		totals.KeptSaves += summary.KeptSaves
		totals.Drifted += summary.Drifted
		if summary.Locked {
			totals.Locked++
		}
	}
	return totals
}
