package server

import (
	"kld/internal/api"
	"kld/pkg/model"
)

func (s *Server) status(r *request) error {
	head, err := s.store.Head(r.ctx, r.state)
	if err != nil {
		return err
	}
	status, err := s.store.Status(r.ctx, r.state)
	body := api.Status{Lock: status.Lock, Applies: status.Applies, Recoveries: status.Recoveries}
	if head.Number > 0 {
		body.Head = &head
	} else if err == nil {
		err = s.store.RequireEnvironment(r.ctx, r.state.Environment)
	}
	return reply(r, body, err)
}

// written returns the head of a state that has a history, even if it is deleted.
func (r *request) written() (model.Snapshot, error) {
	head, err := r.head()
	if head.Deleted {
		err = nil
	}
	return head, err
}

func (s *Server) listVersions(r *request) error {
	head, err := r.written()
	if err != nil {
		return err
	}
	versions, next, err := paged(r, newestFirst, func(v model.Snapshot) int64 { return v.Number },
		func(below int64, limit int) ([]model.Snapshot, error) {
			return s.store.Versions(r.ctx, head.StateID, below, limit)
		})
	body := api.Versions{Versions: make([]model.Version, len(versions)), Deleted: head.Deleted, Page: api.Page{Next: next}}
	for i, version := range versions {
		body.Versions[i] = version.Version
	}
	return reply(r, body, err)
}

func (s *Server) listStates(r *request) error {
	if err := s.store.RequireEnvironment(r.ctx, r.state.Environment); err != nil {
		return err
	}
	states, next, err := paged(r, "", func(state model.Snapshot) string { return state.Name }, func(after string, limit int) ([]model.Snapshot, error) {
		return s.store.States(r.ctx, r.state.Environment, after, r.gin.Query("deleted") == "true", limit)
	})
	return reply(r, api.States{States: states, Page: api.Page{Next: next}}, err)
}
