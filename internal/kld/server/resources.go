package server

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kld/access"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// place is the cursor of a listing. It pins the version, so that pages fit together while others write.
type place struct {
	State   string
	Version int64
	store.Position
}

type placed struct {
	model.InstanceSummary
	place place
}

func (r *request) seesValues() bool { return access.SeesValues(r.caller, r.state.Environment) }

func (r *request) instanceFilter() (filter store.InstanceFilter, err error) {
	filter = store.InstanceFilter{Type: r.gin.Query("type"), Provider: r.gin.Query("provider"), Pattern: r.gin.Query("address")}
	module := r.gin.Query("module")
	if module != "" && !strings.HasPrefix(module, "module.") {
		module = "module." + module
	}
	if filter.Module, err = addr.ParseModuleInstance(module); err != nil {
		return filter, badParam("%v", err)
	}
	var tests []func([]byte) bool
	for _, condition := range r.gin.QueryArray("attribute") {
		// Whether a guess matches would tell the value.
		if err := access.RequireRole(r.caller, r.state.Environment, model.Read); err != nil {
			return filter, err
		}
		path, value, ok := strings.Cut(condition, "=")
		if !ok || path == "" {
			return filter, badParam("an attribute filter is written PATH=VALUE, as in tags.team=web")
		}
		if path == "id" {
			filter.ID = value
		}
		tests = append(tests, attrs.Matcher(path, value))
	}
	if len(tests) > 0 {
		filter.Match = func(object statefile.Object) bool {
			return !slices.ContainsFunc(tests, func(matches func([]byte) bool) bool { return !matches(object.Body) })
		}
	}
	return filter, nil
}

func (s *Server) instancesIn(r *request, state model.Snapshot, filter store.InstanceFilter, after store.Position, limit int) ([]placed, error) {
	listed, err := s.store.Instances(r.ctx, state, filter, after, limit)
	found := make([]placed, len(listed))
	for i, item := range listed {
		found[i] = placed{item.InstanceSummary, place{state.Name, state.Number, item.Position}}
	}
	return found, err
}

func pageOfInstances(r *request, fetch func(filter store.InstanceFilter, after place, limit int) ([]placed, error)) (api.Resources, error) {
	filter, err := r.instanceFilter()
	if err != nil {
		return api.Resources{}, err
	}
	found, next, err := paged(r, place{}, func(item placed) place { return item.place },
		func(after place, limit int) ([]placed, error) { return fetch(filter, after, limit) })
	body := api.Resources{Resources: make([]model.InstanceSummary, len(found)), Page: api.Page{Next: next}}
	for i, item := range found {
		body.Resources[i] = item.InstanceSummary
	}
	return body, err
}

func (s *Server) listResources(r *request) error {
	if err := r.requireFilters("type", "module", "provider", "address", "attribute", "at"); err != nil {
		return err
	}
	var state model.Snapshot
	body, err := pageOfInstances(r, func(filter store.InstanceFilter, after place, limit int) (_ []placed, err error) {
		at := r.gin.Query("at")
		if after.Version > 0 {
			at = strconv.FormatInt(after.Version, 10)
		}
		if state, err = r.rowsAt(at); err != nil {
			return nil, err
		}
		return s.instancesIn(r, state, filter, after.Position, limit)
	})
	body.Version = state.Number
	return reply(r, body, err)
}

// searchResources lists across the heads of an environment's states.
func (s *Server) searchResources(r *request) error {
	if err := cmp.Or(r.requireFilters("type", "module", "provider", "address", "attribute"), s.store.RequireEnvironment(r.ctx, r.state.Environment)); err != nil {
		return err
	}
	var skipped []string
	body, err := pageOfInstances(r, func(filter store.InstanceFilter, after place, limit int) (found []placed, err error) {
		var states []model.Snapshot
		if after.State != "" {
			resumed, err := s.store.At(r.ctx, model.StateName{Environment: r.state.Environment, Name: after.State}, after.Version)
			if err != nil {
				return nil, err
			}
			states = append(states, resumed)
		}
		for len(found) < limit {
			if len(states) == 0 {
				if states, err = s.store.States(r.ctx, r.state.Environment, after.State, false, 200); len(states) == 0 {
					return found, err
				}
			}
			if states[0].RequireRows() != nil {
				skipped = append(skipped, states[0].Name)
			}
			more, err := s.instancesIn(r, states[0], filter, after.Position, limit-len(found))
			if err != nil {
				return nil, err
			}
			for _, item := range more {
				item.State = states[0].Name
				found = append(found, item)
			}
			after, states = place{State: states[0].Name}, states[1:]
		}
		return found, nil
	})
	body.Skipped = skipped
	return reply(r, body, err)
}
