package server

import (
	"kld/internal/api"
)

func (s *Server) rollback(r *request) error {
	query, err := readExactJSON[api.RollbackRequest](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(query.Addresses)); err != nil {
		return err
	}

	report, err := r.repairer().Rollback(r.ctx, r.state, query, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, report)
}

func (s *Server) keepSave(r *request) error {
	file, err := r.readState()
	if err != nil {
		return err
	}

	id, err := s.store.Keep(r.ctx, r.state, file, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, api.KeptSave{ID: id})
}

func (s *Server) getKeptSave(r *request) error {
	id, err := r.id("recovery")
	if err != nil {
		return err
	}

	// The parser's buffers take as much again as the file, and more if it is one huge value.
	const copies = 3
	bytes, err := s.store.KeptBytes(r.ctx, r.state, id)
	if err != nil {
		return err
	}
	if err := r.holdMemory(copies * bytes); err != nil {
		return err
	}

	kept, err := s.store.Kept(r.ctx, r.state, id)
	if err != nil {
		return err
	}

	if err := s.auditRead(r, "recovery "+id.String()); err != nil {
		return err
	}
	return r.stream(r.acceptsGzip(), kept.File.Write)
}

func (s *Server) dismissKeptSave(r *request) error {
	id, err := r.id("recovery")
	if err != nil {
		return err
	}
	return r.done(s.store.Dismiss(r.ctx, r.state, id, r.caller.Actor))
}

func (s *Server) mergeKeptSave(r *request) error {
	id, err := r.id("recovery")
	if err != nil {
		return err
	}

	query, err := readExactJSON[api.MergeRequest](r)
	if err != nil {
		return err
	}

	report, err := r.repairer().Merge(r.ctx, r.state, id, query, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, report)
}
