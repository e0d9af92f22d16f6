package client

import (
	"context"
	"net/http"
	"time"

	"kld/internal/api"
	"kld/pkg/model"
)

const (
	// reportTimeout keeps a report for the metrics from holding up the user.
	reportTimeout = 2 * time.Second
	// originsPerRequest is about how many origins travel together. The rest follow in further requests.
	originsPerRequest = 20_000
)

// errKeysIgnored stands for the reply of a kld that has dropped the keys of a request, as a field that it does not know.
var errKeysIgnored = model.Errorf(model.Conflict, model.CodeKeysIgnored,
	"this kld is too old to narrow a slice to some keys of a for_each; upgrade every replica of it")

// Closure returns the blocks that some addresses reach.
func (s State) Closure(ctx context.Context, query api.ClosureRequest) (api.Closure, error) {
	reply, err := post[api.Closure](ctx, s.Client, s.path("closure"), query)
	if err == nil && len(query.Keys) > 0 && !reply.Narrowed {
		return api.Closure{}, errKeysIgnored
	}
	return reply, err
}

// Slice returns a closure together with a state file that holds its blocks.
func (s State) Slice(ctx context.Context, query api.ClosureRequest) (api.Slice, error) {
	reply, err := post[api.Slice](ctx, s.Client, s.path("slice"), query)
	if err == nil && len(query.Keys) > 0 && !reply.Narrowed {
		return api.Slice{}, errKeysIgnored
	}
	return reply, err
}

// Survey returns what the state holds and a configuration does not declare.
func (s State) Survey(ctx context.Context, query api.SurveyRequest) (api.Survey, error) {
	return post[api.Survey](ctx, s.Client, s.path("survey"), query)
}

// ReportPlan tells kld how a plan went. It is for the metrics only, so a failure is ignored.
func (s State) ReportPlan(ctx context.Context, report api.PlanReport) {
	r := jsonRequest(http.MethodPost, s.path("plans"), report)
	r.once = true
	r.timeout = reportTimeout

	_, _ = call[none](ctx, s.Client, r)
}

// RecordOrigins tells kld which files declare what, in requests of a moderate size.
func (s State) RecordOrigins(ctx context.Context, provenance model.Provenance) error {
	batch := api.ShortenedProvenance(provenance)
	unsent := batch.Origins

	for len(unsent) > 0 || len(batch.Forget) > 0 {
		// The files of one symbol would replace each other unless they travel together.
		end := min(originsPerRequest, len(unsent))
		for end < len(unsent) && unsent[end].Symbol == unsent[end-1].Symbol {
			end++
		}

		batch.Origins = unsent[:end]
		if _, err := post[none](ctx, s.Client, s.path("origins"), batch); err != nil {
			return err
		}

		unsent = unsent[end:]
		batch.Forget = nil // it went with the first request
	}

	return nil
}
