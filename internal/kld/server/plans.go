package server

import (
	"context"

	"kld/internal/api"
	"kld/internal/kld/allowance"
	"kld/internal/kld/survey"
	"kld/pkg/addr"
	"kld/pkg/model"
)

var errBadMode = badParam(`mode is "reduced", "widened" or "full"`)

// survey tells kl, before a plan, what the state holds and the configuration no longer declares.
func (s *Server) survey(r *request) error {
	query, err := readJSON[api.SurveyRequest](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(query.Paths)); err != nil {
		return err
	}

	head, graph, err := s.headGraph(r)
	if err != nil {
		return err
	}

	storedOutputs, err := s.store.OutputNames(r.ctx, head)
	if err != nil {
		return err
	}

	unfinished, err := s.store.Unfinished(r.ctx, head.StateID)
	if err != nil {
		return err
	}

	orphans := survey.Orphans(graph.Addresses(), query.Modules)
	orphanOutputs := survey.OrphanOutputs(storedOutputs, query.Outputs)

	// This covers an orphan's symbols, its arguments to the database and its place in the reply.
	const forOrphan = 500
	forOrphans := int64(forOrphan * len(orphans))
	if err := r.holdMemory(forOrphans); err != nil {
		return err
	}

	symbols := survey.Symbols(orphans, orphanOutputs)
	hold := func(bytes int64) error { return r.holdMemory(forOrphans + bytes) }
	origins, err := allowance.Read(r.ctx, 0, hold, func(ctx context.Context) ([]model.Origin, error) {
		return s.store.Origins(ctx, head.StateID, symbols, query.Paths)
	})
	if err != nil {
		return err
	}

	return reply(r, api.Survey{
		Head:          head.Version,
		Orphans:       orphans,
		OrphanOutputs: orphanOutputs,
		Origins:       origins,
		Unfinished:    unfinished,
	})
}

func (s *Server) reportPlan(r *request) error {
	report, err := readJSON[api.PlanReport](r)
	if err != nil {
		return err
	}
	if !report.Mode.Valid() {
		return errBadMode
	}

	s.metrics.Planned(report.Mode, report.Reasons)
	return r.done(nil)
}

func (s *Server) recordOrigins(r *request) error {
	provenance, err := readJSON[model.Provenance](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(provenance.Origins) + len(provenance.Forget)); err != nil {
		return err
	}

	for _, origin := range provenance.Origins {
		if origin.Symbol == (addr.Symbol{}) || origin.File == "" {
			return badParam(`each origin needs a "symbol" and a "file"`)
		}
		if err := checkStoredOrigin(origin); err != nil {
			return err
		}
	}

	return r.done(s.store.RecordOrigins(r.ctx, r.state, provenance))
}
