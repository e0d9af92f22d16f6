package server

import (
	"math"
	"slices"
	"strings"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/model"
	"kld/pkg/store"
)

// stateFilters are the values of the parameter "only".
var stateFilters = map[string]func(api.StateSummary) bool{
	"":         func(s api.StateSummary) bool { return s.IsInUse() },
	"deleted":  func(s api.StateSummary) bool { return s.Deleted },
	"applying": func(s api.StateSummary) bool { return s.Applies > 0 },
	"locked":   func(s api.StateSummary) bool { return s.Locked },
	"drifted":  func(s api.StateSummary) bool { return !s.Deleted && s.Drifted > 0 },
	"kept":     func(s api.StateSummary) bool { return s.KeptSaves > 0 },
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

	viewed := access.EnvironmentsWith(r.caller, model.View)

	stored, err := s.summaries(r, viewed)
	if err != nil {
		return err
	}
	empty, err := s.emptyEnvironments(r, viewed, stored)
	if err != nil {
		return err
	}

	key := func(state api.StateSummary) model.StateName { return state.StateName }
	fetch := func(after model.StateName, limit int) (found []api.StateSummary, err error) {
		for _, state := range stored {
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

	return reply(r, api.Overview{Totals: totalsOf(stored), States: states, EmptyEnvironments: empty, Page: page})
}

// summaries describes all states in some environments, with a version or not, in the order of their names.
func (s *Server) summaries(r *request, environments []string) ([]api.StateSummary, error) {
	// In this order, a state that gets its first version meanwhile is not missed.
	unwritten, err := s.store.UnwrittenSummaries(r.ctx, environments)
	if err != nil {
		return nil, err
	}
	written, err := s.store.Summaries(r.ctx, environments)
	if err != nil {
		return nil, err
	}

	var states []api.StateSummary
	for _, summary := range slices.Concat(written, unwritten) {
		states = append(states, describeSummary(summary))
	}

	slices.SortStableFunc(states, func(a, b api.StateSummary) int { return compareStates(a.StateName, b.StateName) })
	return slices.CompactFunc(states, func(a, b api.StateSummary) bool { return a.StateName == b.StateName }), nil
}

func (s *Server) emptyEnvironments(r *request, among []string, states []api.StateSummary) (empty []string, err error) {
	isUsed := map[string]bool{}
	for _, state := range states {
		if state.IsInUse() {
			isUsed[state.Environment] = true
		}
	}

	environments, err := s.store.Environments(r.ctx, among, "", math.MaxInt32)
	for _, environment := range environments {
		if !isUsed[environment.Name] {
			empty = append(empty, environment.Name)
		}
	}
	return empty, err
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

func totalsOf(summaries []api.StateSummary) (totals api.Totals) {
	for _, summary := range summaries {
		if !summary.IsInUse() {
			continue
		}

		totals.States++
		totals.Applies += summary.Applies
		totals.KeptSaves += summary.KeptSaves
		if summary.Locked {
			totals.Locked++
		}
		if summary.Exists() {
			totals.Instances += summary.Instances
			totals.Drifted += summary.Drifted
		}
	}
	return totals
}
