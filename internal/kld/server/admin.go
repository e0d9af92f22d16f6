package server

import (
	"strings"
	"time"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/model"
	"kld/pkg/store"
)

func (s *Server) whoami(r *request) error { return reply(r, r.caller) }

func nameOf(named model.Named) string { return named.Name }

func (s *Server) createEnvironment(r *request) error {
	body, err := readJSON[api.Name](r)
	if err != nil {
		return err
	}
	if err := model.CheckName("environment", body.Name); err != nil {
		return err
	}

	if err := s.store.CreateEnvironment(r.ctx, body.Name, r.caller.Actor); err != nil {
		return err
	}
	return reply(r, body)
}

func (s *Server) deleteEnvironment(r *request) error {
	return r.done(s.store.DeleteEnvironment(r.ctx, r.state.Environment, r.caller.Actor))
}

func (s *Server) listEnvironments(r *request) error {
	fetch := func(after string, limit int) ([]model.Named, error) {
		return s.store.Environments(r.ctx, access.VisibleEnvironments(r.caller), after, limit)
	}
	environments, page, err := paged(r, "", nameOf, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Environments{Environments: environments, Page: page})
}

func (s *Server) addMember(r *request) error {
	body, err := readJSON[api.Name](r)
	if err != nil {
		return err
	}
	member, err := access.MemberName(body.Name)
	if err != nil {
		return err
	}

	if err := s.store.AddMember(r.ctx, member, r.caller.Actor); err != nil {
		return err
	}
	return reply(r, api.Name{Name: member})
}

func (s *Server) removeMember(r *request) error {
	member, err := access.MemberName(r.gin.Param("member"))
	if err != nil {
		return err
	}
	return r.done(s.store.RemoveMember(r.ctx, member, r.caller.Actor))
}

func (s *Server) listMembers(r *request) error {
	fetch := func(after string, limit int) ([]model.Named, error) {
		return s.store.Members(r.ctx, after, limit)
	}
	members, page, err := paged(r, "", nameOf, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Members{Members: members, Page: page})
}

func (s *Server) setGrant(r *request) error {
	body, err := readJSON[api.GrantRequest](r)
	if err != nil {
		return err
	}
	if err := body.Role.Check(); err != nil {
		return err
	}
	member, err := access.MemberName(r.gin.Param("member"))
	if err != nil {
		return err
	}

	grant := model.Grant{Environment: r.state.Environment, Member: member, Role: body.Role}
	if err := s.store.SetGrant(r.ctx, grant, r.caller.Actor); err != nil {
		return err
	}
	return reply(r, grant)
}

func (s *Server) revokeGrant(r *request) error {
	member, err := access.MemberName(r.gin.Param("member"))
	if err != nil {
		return err
	}
	return r.done(s.store.RevokeGrant(r.ctx, r.state.Environment, member, r.caller.Actor))
}

func (s *Server) listGrants(r *request) error {
	if err := r.requireEnvironment(); err != nil {
		return err
	}

	key := func(grant model.Grant) string { return grant.Member }
	fetch := func(after string, limit int) ([]model.Grant, error) {
		return s.store.Grants(r.ctx, r.state.Environment, after, limit)
	}
	grants, page, err := paged(r, "", key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Grants{Grants: grants, Page: page})
}

// audit serves both the trail of one environment and, on the route that names none, the whole trail.
func (s *Server) audit(r *request) error {
	if err := r.requireFilters("state", "actor", "action", "since"); err != nil {
		return err
	}
	if r.state.Environment != "" {
		if err := r.requireEnvironment(); err != nil {
			return err
		}
	}

	filter := store.AuditFilter{
		Environment: r.state.Environment,
		State:       r.gin.Query("state"),
		Actor:       storedActor(r.gin.Query("actor")),
		Action:      r.gin.Query("action"),
	}

	if text := r.gin.Query("since"); text != "" {
		since, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return badParam("since is a time such as 2026-01-02T15:04:05Z, not %.60q", text)
		}
		filter.Since = since
	}

	key := func(event model.AuditEvent) int64 { return event.ID }
	fetch := func(below int64, limit int) ([]model.AuditEvent, error) {
		return s.store.Audit(r.ctx, filter, below, limit)
	}
	events, page, err := paged(r, newestFirst, key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Audit{Events: events, Page: page})
}

// storedActor spells a member's email address as the audit trail does. It leaves any other actor as it is.
func storedActor(actor string) string {
	name := strings.TrimPrefix(actor, "member:")

	member, err := access.MemberName(name)
	if err != nil {
		return actor
	}
	return strings.TrimSuffix(actor, name) + member
}
