package server

import (
	"cmp"
	"time"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/token"
	"kld/pkg/model"
)

func checkToken(t model.Token) error {
	switch {
	case len(t.Description) > 500:
		return badParam("a description has at most 500 bytes")
	case t.ExpiresAt != nil && (!t.ExpiresAt.After(time.Now()) || t.ExpiresAt.After(time.Now().AddDate(1000, 0, 0))):
		return badParam("expires_at must lie in the future, and within a thousand years")
	case t.Kind == model.AutomationToken && t.Member == "":
		return cmp.Or(model.CheckName("environment", t.Environment), t.Role.Check())
	case t.Kind == model.PersonalToken && t.Environment == "" && t.Role == "":
		return model.CheckName("member", t.Member)
	}
	return badParam(`a token is either "automation", with an environment and a role, or "personal", with a member`)
}

func (s *Server) createToken(r *request) error {
	body, err := readExactJSON[api.TokenRequest](r)
	if err != nil {
		return err
	}
	created := model.Token{ID: token.NewID(), Kind: body.Kind, Environment: body.Environment, Role: body.Role, Member: body.Member,
		Description: body.Description, ExpiresAt: body.ExpiresAt, CreatedBy: r.caller.Actor, CreatedAt: time.Now().UTC()}
	if err := cmp.Or(access.MayCreate(r.caller, created), checkToken(created)); err != nil {
		return err
	}
	secret := token.New(created.Kind)
	return reply(r, api.NewToken{Token: created, Secret: secret}, s.store.CreateToken(r.ctx, created, token.Hash(secret)))
}

func (s *Server) listTokens(r *request) error {
	found, next, err := paged(r, "", func(t model.Token) string { return t.ID }, func(after string, limit int) ([]model.Token, error) {
		return s.store.Tokens(r.ctx, access.ManagedTokens(r.caller), after, limit)
	})
	return reply(r, api.Tokens{Tokens: found, Page: api.Page{Next: next}}, err)
}

func (s *Server) revokeToken(r *request) error {
	filter := access.ManagedTokens(r.caller)
	filter.ID = r.gin.Param("token")
	found, err := s.store.Tokens(r.ctx, filter, "", 1)
	switch {
	case err != nil:
		return err
	case len(found) > 0:
		return r.done(s.store.RevokeToken(r.ctx, found[0], r.caller.Actor))
	case filter.All:
		return model.Errorf(model.NotFound, "token_not_found", "there is no token with this id; `kl token list` shows the ids")
	}
	return model.Errorf(model.Forbidden, "forbidden", "%s manages no token with this id", r.caller.Actor)
}
