package server

import (
	"github.com/dustin/go-humanize"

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

	report, err := s.repairs.Within(r.holdForMove).Move(r.ctx, repair.MoveOrder{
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

// holdForMove is the only limit on the size of a move. Other requests may run alone with more than the whole budget,
// since something else bounds each of them.
func (r *request) holdForMove(size int64) error {
	limit := r.server.limits.InFlight
	if size > limit {
		return model.Errorf(model.TooLarge, "too_large",
			"this move needs at least %s of memory, and --max-in-flight allows %s; move it in parts, or have the operator raise that",
			humanize.IBytes(uint64(size)), humanize.IBytes(uint64(limit)))
	}
	return r.holdMemory(size)
}
