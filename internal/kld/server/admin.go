package server

import (
	"cmp"
	"context"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/model"
	"kld/pkg/store"
)

func nameOf(named model.Named) string { return named.Name }

func (s *Server) whoami(r *request) error { return reply(r, r.caller, nil) }

func createNamed(r *request, what string, create func(ctx context.Context, name, actor string) error) error {
	body, err := readJSON[api.Name](r)
	if err := cmp.Or(err, model.CheckName(what, body.Name)); err != nil {
		return err
	}
	return reply(r, body, create(r.ctx, body.Name, r.caller.Actor))
}

func (s *Server) createEnvironment(r *request) error {
	return createNamed(r, "environment", s.store.CreateEnvironment)
}

func (s *Server) listEnvironments(r *request) error {
	found, next, err := paged(r, "", nameOf, func(after string, limit int) ([]model.Named, error) {
		return s.store.Environments(r.ctx, access.VisibleEnvironments(r.caller), after, limit)
	})
	return reply(r, api.Environments{Environments: found, Page: api.Page{Next: next}}, err)
}

func (s *Server) addMember(r *request) error { return createNamed(r, "member", s.store.AddMember) }

func (s *Server) removeMember(r *request) error {
	return r.done(s.store.RemoveMember(r.ctx, r.gin.Param("member"), r.caller.Actor))
}

func (s *Server) listMembers(r *request) error {
	found, next, err := paged(r, "", nameOf, func(after string, limit int) ([]model.Named, error) { return s.store.Members(r.ctx, after, limit) })
	return reply(r, api.Members{Members: found, Page: api.Page{Next: next}}, err)
}

func (s *Server) setGrant(r *request) error {
	body, err := readJSON[api.GrantRequest](r)
	if err := cmp.Or(err, body.Role.Check()); err != nil {
		return err
	}
	grant := model.Grant{Environment: r.state.Environment, Member: r.gin.Param("member"), Role: body.Role}
	return reply(r, grant, s.store.SetGrant(r.ctx, grant, r.caller.Actor))
}

func (s *Server) revokeGrant(r *request) error {
	return r.done(s.store.RevokeGrant(r.ctx, r.state.Environment, r.gin.Param("member"), r.caller.Actor))
}

func (s *Server) listGrants(r *request) error {
	if err := s.store.RequireEnvironment(r.ctx, r.state.Environment); err != nil {
		return err
	}
	found, next, err := paged(r, "", func(grant model.Grant) string { return grant.Member },
		func(after string, limit int) ([]model.Grant, error) {
			return s.store.Grants(r.ctx, r.state.Environment, after, limit)
		})
	return reply(r, api.Grants{Grants: found, Page: api.Page{Next: next}}, err)
}

func (s *Server) audit(r *request) error {
	if err := r.requireFilters("state", "actor", "action"); err != nil {
		return err
	}
	if environment := r.state.Environment; environment != "" {
		if err := s.store.RequireEnvironment(r.ctx, environment); err != nil {
			return err
		}
	}
	filter := store.AuditFilter{Environment: r.state.Environment, State: r.gin.Query("state"), Actor: r.gin.Query("actor"), Action: r.gin.Query("action")}
	found, next, err := paged(r, newestFirst, func(event model.AuditEvent) int64 { return event.ID },
		func(below int64, limit int) ([]model.AuditEvent, error) {
			return s.store.Audit(r.ctx, filter, below, limit)
		})
	return reply(r, api.Audit{Events: found, Page: api.Page{Next: next}}, err)
}
