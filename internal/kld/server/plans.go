package server

import (
	"slices"

	"kld/internal/api"
	"kld/internal/kld/survey"
	"kld/pkg/addr"
	"kld/pkg/model"
)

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
	body := api.Survey{Head: head.Version, Orphans: survey.Orphans(graph.Addresses(), query.Modules)}
	if body.OrphanOutputs, err = s.store.OutputNames(r.ctx, head); err != nil {
		return err
	}
	slices.Sort(query.Outputs)
	body.OrphanOutputs = slices.DeleteFunc(body.OrphanOutputs, func(name string) bool {
		_, declared := slices.BinarySearch(query.Outputs, name)
		return declared
	})
	var symbols []addr.Symbol
	for _, orphan := range body.Orphans {
		symbols = append(symbols, survey.Enclosing(orphan)...)
	}
	for _, name := range body.OrphanOutputs {
		symbols = append(symbols, addr.Module{}.Symbol("output", name))
	}
	if body.Unfinished, err = s.store.Unfinished(r.ctx, head.StateID); err != nil {
		return err
	}
	body.Origins, err = s.store.Origins(r.ctx, head.StateID, symbols, query.Paths)
	return reply(r, body, err)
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

var errBadMode = badParam(`mode is "reduced", "widened" or "full"`)

func (s *Server) recordOrigins(r *request) error {
	provenance, err := readJSON[model.Provenance](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(provenance.Origins) + len(provenance.Forget)); err != nil {
		return err
	}
	if slices.ContainsFunc(provenance.Origins, func(o model.Origin) bool { return o.Symbol == addr.Symbol{} || o.File == "" }) {
		return badParam(`each origin needs a "symbol" and a "file"`)
	}
	return r.done(s.store.RecordOrigins(r.ctx, r.state, provenance))
}
