package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Resources lists the instances that pass a filter. A limit of zero lists them all.
func (s State) Resources(ctx context.Context, filter url.Values, limit int) (api.Resources, error) {
	return s.resources(ctx, s.path("resources"), filter, limit)
}

func (c *Client) resources(ctx context.Context, path string, filter url.Values, limit int) (api.Resources, error) {
	var skipped []string
	items := func(page api.Resources) []model.InstanceSummary {
		skipped = append(skipped, page.Skipped...)
		return page.Resources
	}
	first, instances, err := listPages(ctx, c, path, filter, limit, items)

	// Two pages may name the same skipped state.
	slices.Sort(skipped)
	skipped = slices.Compact(skipped)

	return api.Resources{Version: first.Version, Resources: instances, Skipped: skipped}, err
}

// Resource describes one instance. at is a version, a time, or empty for the head.
func (s State) Resource(ctx context.Context, address addr.Instance, at string) (api.Resource, error) {
	query := url.Values{"address": {address.String()}, "at": {at}}
	return get[api.Resource](ctx, s.Client, s.path("resource"), query)
}

// History lists the changes to one instance, newest first. A limit of zero lists them all.
func (s State) History(ctx context.Context, address addr.Instance, limit int) (api.History, error) {
	return s.history(ctx, url.Values{"address": {address.String()}}, limit)
}

// Trail is History that goes on at the address from which the object was moved.
func (s State) Trail(ctx context.Context, address addr.Instance, limit int) (api.History, error) {
	return s.history(ctx, url.Values{"address": {address.String()}, "follow": {"true"}}, limit)
}

// Blame says which version last changed each value of an instance or a root output.
func (s State) Blame(ctx context.Context, address addr.Instance) (api.Blame, error) {
	return get[api.Blame](ctx, s.Client, s.path("blame"), url.Values{"address": {address.String()}})
}

func (s State) history(ctx context.Context, query url.Values, limit int) (api.History, error) {
	items := func(page api.History) []api.HistoryEvent { return page.History }
	first, events, err := listPages(ctx, s.Client, s.path("history"), query, limit, items)
	return api.History{History: events, PrunedThrough: first.PrunedThrough}, err
}

// Diff compares two versions, each given by its number or by a time. An empty to means the head.
func (s State) Diff(ctx context.Context, from, to string) (api.Diff, error) {
	query := url.Values{"from": {from}, "to": {to}}

	items := func(page api.Diff) []api.Difference { return page.Changes }
	first, changes, err := listPages(ctx, s.Client, s.path("diff"), query, noLimit, items)
	return api.Diff{From: first.From, To: first.To, Changes: changes}, err
}

// Rollback previews or applies a rollback.
func (s State) Rollback(ctx context.Context, query api.RollbackRequest) (api.Repair, error) {
	return change[api.Repair](ctx, s.Client, http.MethodPost, s.path("rollback"), query)
}
