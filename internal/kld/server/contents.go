package server

import (
	"cmp"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
)

// groupOrders are the values of the parameter "order". Each gives what puts a group first, before its size does.
var groupOrders = map[string]func(api.Group) int64{
	"":       func(api.Group) int64 { return 0 },
	"change": func(group api.Group) int64 { return group.Since },
	"drift":  func(group api.Group) int64 { return group.Drifted },
}

// contents sums up one module instance of the head.
func (s *Server) contents(r *request) error {
	if err := r.requireFilters("module", "order"); err != nil {
		return err
	}
	module, err := addr.ParseModuleInstance(r.gin.Query("module"))
	if err != nil {
		return badParam("%v", err)
	}
	rank, known := groupOrders[r.gin.Query("order")]
	if !known {
		return badParam("order is change or drift; without it the largest come first")
	}

	// The cursor is the number of groups on the pages before.
	page, err := readPage(r, 0)
	if err != nil {
		return err
	}

	head, err := r.rowsAt("")
	if err != nil {
		return err
	}
	instances, err := r.catalogOf(head)
	if err != nil {
		return err
	}
	drifted, err := s.store.DriftedResources(r.ctx, head.StateID)
	if err != nil {
		return err
	}

	groups := instances.Groups(module, drifted)
	slices.SortStableFunc(groups, func(a, b api.Group) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.Instances, a.Instances))
	})

	body := api.Contents{Version: head.Number, Total: len(groups)}
	for _, group := range groups {
		body.Instances += group.Instances
	}

	first := min(max(page.after, 0), len(groups))
	end := min(first+page.limit, len(groups))
	body.Groups = orEmpty(groups[first:end])
	if end < len(groups) {
		body.Next = cursorFor(end)
	}

	if err := s.dateGroups(r, head.StateID, body.Groups); err != nil {
		return err
	}
	return reply(r, body)
}

func (s *Server) dateGroups(r *request, stateID int64, groups []api.Group) error {
	versions := make([]int64, len(groups))
	for i, group := range groups {
		versions[i] = group.Since
	}

	times, err := s.store.VersionTimes(r.ctx, stateID, versions)
	for i, group := range groups {
		groups[i].ChangedAt = times[group.Since]
	}
	return err
}
