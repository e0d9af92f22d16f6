package server

import (
	"cmp"
	"time"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/token"
	"kld/pkg/model"
)

// maxDescription is the most bytes in the description of a token or a trust.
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

		RenewableUntil: body.RenewableUntil,
	}
	if err := access.MayCreate(r.caller, created); err != nil {
		return err
	}
	if err := cmp.Or(checkDescription(created.Description), checkExpiry(created), checkHolder(created)); err != nil {
		return err
	}

	if created.Kind == model.PersonalToken {
		created.Member, err = access.MemberName(created.Member)
		if err != nil {
			return err
		}

		if created.ExpiresAt != nil && created.RenewableUntil == nil {
			created.RenewableUntil = new(access.RenewalBound(created.CreatedAt, *created.ExpiresAt))
		}
	}

	// Only the hash is stored, so this reply is the one chance to see the secret.
	secret := token.New(created.Kind)
	if err := s.store.CreateToken(r.ctx, created, token.Hash(secret)); err != nil {
		return err
	}
	return reply(r, api.NewToken{Token: created, Secret: secret})
}

func checkDescription(text string) error {
	if len(text) > maxDescription {
		return badParam("a description has at most %d bytes", maxDescription)
	}
	return nil
}

func checkExpiry(t model.Token) error {
	latest := t.CreatedAt.AddDate(1000, 0, 0)
	if t.ExpiresAt != nil && (!t.ExpiresAt.After(t.CreatedAt) || t.ExpiresAt.After(latest)) {
		return badParam("expires_at must lie in the future, and within a thousand years")
	}

	switch {
	case t.RenewableUntil == nil:
		return nil
	case t.Kind != model.PersonalToken || t.ExpiresAt == nil:
		return badParam("only a personal token that expires can be renewable")
	case t.RenewableUntil.Before(*t.ExpiresAt) || t.RenewableUntil.After(latest):
		return badParam("renewable_until must not lie before expires_at, and must lie within a thousand years")
	default:
		return nil
	}
}

func checkHolder(t model.Token) error {
	switch {
	case t.Kind == model.AutomationToken && t.Member == "":
		return cmp.Or(model.CheckName("environment", t.Environment), t.Role.Check())
	case t.Kind == model.PersonalToken && t.Environment == "" && t.Role == "":
		return nil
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
	found, err := r.managedToken()
	if err != nil {
		return err
	}
	return r.done(s.store.RevokeToken(r.ctx, found, r.caller.Actor))
}

// renewToken gives out no secret, so a member's short-lived token cannot be turned into one of the member's lasting ones.
func (s *Server) renewToken(r *request) error {
	found, err := r.managedToken()
	if err != nil {
		return err
	}

	renewed, err := s.store.RenewToken(r.ctx, found, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, renewed)
}

// managedToken returns the token in the path, if the caller manages it.
func (r *request) managedToken() (model.Token, error) {
	filter := access.ManagedTokens(r.caller)
	filter.ID = r.gin.Param("token")

	found, err := r.server.store.Tokens(r.ctx, filter, "", 1)
	if err != nil {
		return model.Token{}, err
	}
	if len(found) > 0 {
		return found[0], nil
	}

	// Only a caller who may see every token learns that this one does not exist.
	if filter.All {
		return model.Token{}, model.Errorf(model.NotFound, "token_not_found", "there is no token with this id; `kl token list` shows the ids")
	}
	return model.Token{}, model.Errorf(model.Forbidden, "forbidden", "%s manages no token with this id", r.caller.Actor)
}
