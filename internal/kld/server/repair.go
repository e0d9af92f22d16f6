package server

import (
	"kld/internal/api"
)

// holdWholeState pays for a repair that reads some copies of the whole state into memory.
func (s *Server) holdWholeState(r *request, copies int64) error {
	head, err := s.store.Head(r.ctx, r.state)
	if err != nil {
		return err
	}
	return r.holdMemory(copies * head.Bytes)
}

func (s *Server) rollback(r *request) error {
	query, err := readExactJSON[api.RollbackRequest](r)
	if err != nil {
		return err
	}
	if err = r.checkAddresses(len(query.Addresses)); err == nil && query.WholeState {
		err = s.holdWholeState(r, 2)
	}
	if err != nil {
		return err
	}
	report, err := s.repairs.Rollback(r.ctx, r.state, query, r.caller.Actor)
	return reply(r, report, err)
}

func (s *Server) keepSave(r *request) error {
	file, err := r.readState()
	if err != nil {
		return err
	}
	id, err := s.store.Keep(r.ctx, r.state, file, r.caller.Actor)
	return reply(r, api.KeptSave{ID: id}, err)
}

func (s *Server) getKeptSave(r *request) error {
	id, err := r.id("recovery")
	if err != nil {
		return err
	}
	if err := s.holdWholeState(r, 1); err != nil {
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
	if err := s.holdWholeState(r, 3); err != nil {
		return err
	}
	report, err := s.repairs.Merge(r.ctx, r.state, id, query, r.caller.Actor)
	return reply(r, report, err)
}
