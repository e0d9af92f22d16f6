package server

import (
	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/kld/repair"
	"kld/pkg/model"
)

func (s *Server) moveInstances(r *request) error {
	query, err := readExactJSON[api.MoveRequest](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(query.Addresses)); err != nil {
		return err
	}

	target, err := model.ParseStateName(query.To)
	if err != nil {
		return err
	}

	// The route's rule covers only the source. Nothing is looked up before this, so a refusal cannot tell what exists.
	if err := access.RequireRole(r.caller, target.Environment, model.Write); err != nil {
		return err
	}

	report, err := r.repairer().Move(r.ctx, repair.MoveOrder{
		MoveRequest: query,
		Source:      r.state,
		Target:      target,
		Actor:       r.caller.Actor,
		MaxBytes:    s.limits.Body,
		MaxObjects:  int64(s.limits.Objects),
	})
	if err != nil {
		return err
	}
	return reply(r, report)
}
