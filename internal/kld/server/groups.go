package server

import (
	"cmp"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/model"
)

func (s *Server) setGroupGrant(r *request) error {
	body, err := readJSON[api.GroupGrantRequest](r)
	if err != nil {
		return err
	}
	if err := cmp.Or(access.CheckGroup(body.Group), body.Role.Check()); err != nil {
		return err
	}

	grant := model.GroupGrant{Environment: r.state.Environment, Group: body.Group, Role: body.Role}
	if err := s.store.SetGroupGrant(r.ctx, grant, r.caller.Actor); err != nil {
		return err
	}
	return reply(r, grant)
}

func (s *Server) revokeGroupGrant(r *request) error {
	group := r.gin.Query("group")
	if err := access.CheckGroup(group); err != nil {
		return err
	}

	return r.done(s.store.RevokeGroupGrant(r.ctx, r.state.Environment, group, r.caller.Actor))
}

func (s *Server) listGroupGrants(r *request) error {
	if err := r.requireEnvironment(); err != nil {
		return err
	}

	key := func(grant model.GroupGrant) string { return grant.Group }
	fetch := func(after string, limit int) ([]model.GroupGrant, error) {
		return s.store.GroupGrants(r.ctx, r.state.Environment, after, limit)
	}
	grants, page, err := paged(r, "", key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.GroupGrants{Grants: grants, Page: page})
}
