package server

import "kld/internal/api"

func (s *Server) removeInstances(r *request) error {
	query, err := readExactJSON[api.RemoveRequest](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(query.Addresses)); err != nil {
		return err
	}

	report, err := r.repairer().Remove(r.ctx, r.state, query, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, report)
}

func (s *Server) renameInstances(r *request) error {
	query, err := readExactJSON[api.RenameRequest](r)
	if err != nil {
		return err
	}

	report, err := r.repairer().Rename(r.ctx, r.state, query, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, report)
}
