package server

import (
	"cmp"
	"time"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/token"
	"kld/pkg/model"
)

// maxDescription is the most bytes in the description of a token.
const maxDescription = 500

func (s *Server) createToken(r *request) error {
	body, err := readExactJSON[api.TokenRequest](r)
	if err != nil {
		return err
	}

	created := model.Token{
		ID:          token.NewID(),
		Kind:        body.Kind,
		Environment: body.Environment,
		Role:        body.Role,
		Member:      body.Member,
		Description: body.Description,
		ExpiresAt:   body.ExpiresAt,
		CreatedBy:   r.caller.Actor,
		CreatedAt:   time.Now().UTC(),
	}
	if err := access.MayCreate(r.caller, created); err != nil {
		return err
	}
	if err := checkToken(created); err != nil {
		return err
	}

	// Only the hash is stored, so this reply is the one chance to see the secret.
	secret := token.New(created.Kind)
	if err := s.store.CreateToken(r.ctx, created, token.Hash(secret)); err != nil {
		return err
	}
	return reply(r, api.NewToken{Token: created, Secret: secret})
}

func checkToken(t model.Token) error {
	if len(t.Description) > maxDescription {
		return badParam("a description has at most %d bytes", maxDescription)
	}

	now := time.Now()
	if t.ExpiresAt != nil && (!t.ExpiresAt.After(now) || t.ExpiresAt.After(now.AddDate(1000, 0, 0))) {
		return badParam("expires_at must lie in the future, and within a thousand years")
	}

	switch {
	case t.Kind == model.AutomationToken && t.Member == "":
		return cmp.Or(model.CheckName("environment", t.Environment), t.Role.Check())
	case t.Kind == model.PersonalToken && t.Environment == "" && t.Role == "":
		return model.CheckName("member", t.Member)
	default:
		return badParam(`a token is either "automation", with an environment and a role, or "personal", with a member`)
	}
}

func (s *Server) listTokens(r *request) error {
	key := func(t model.Token) string { return t.ID }
	fetch := func(after string, limit int) ([]model.Token, error) {
		return s.store.Tokens(r.ctx, access.ManagedTokens(r.caller), after, limit)
	}
	tokens, page, err := paged(r, "", key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Tokens{Tokens: tokens, Page: page})
}

func (s *Server) revokeToken(r *request) error {
	filter := access.ManagedTokens(r.caller)
	filter.ID = r.gin.Param("token")

	found, err := s.store.Tokens(r.ctx, filter, "", 1)
	if err != nil {
		return err
	}
	if len(found) > 0 {
		return r.done(s.store.RevokeToken(r.ctx, found[0], r.caller.Actor))
	}

	// Only a caller who may see every token learns that this one does not exist.
	if filter.All {
		return model.Errorf(model.NotFound, "token_not_found", "there is no token with this id; `kl token list` shows the ids")
	}
	return model.Errorf(model.Forbidden, "forbidden", "%s manages no token with this id", r.caller.Actor)
}
