package client

import (
	"context"

	"kld/internal/api"
	"kld/pkg/model"
)

// Drift returns all findings of the state, and how well the checks cover it.
func (s State) Drift(ctx context.Context) (api.Drift, error) {
	items := func(page api.Drift) []model.Finding { return page.Drift }
	first, findings, err := listPages(ctx, s.Client, s.path("drift"), nil, 0, items)
	return api.Drift{Drift: findings, Coverage: first.Coverage}, err
}

// DriftQueue lists the parts of the state that can drift, and says which have waited longest for a check.
func (s State) DriftQueue(ctx context.Context) (model.DriftQueue, error) {
	return get[model.DriftQueue](ctx, s.Client, s.path("drift", "queue"), nil)
}

// ClaimParts takes, renews or releases a run's claim on some parts.
func (s State) ClaimParts(ctx context.Context, claim model.DriftClaim) (api.DriftGrant, error) {
	return post[api.DriftGrant](ctx, s.Client, s.path("drift", "claims"), claim)
}

// ReportDrift tells kld the outcome of a check. It is safe to repeat.
func (s State) ReportDrift(ctx context.Context, report model.DriftReport) error {
	return errorOf(post[none](ctx, s.Client, s.path("drift"), report))
}
