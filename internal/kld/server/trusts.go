package server

import (
	"cmp"
	"time"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/kld/identity"
	"kld/internal/token"
	"kld/pkg/model"
)

func (s *Server) createTrust(r *request) error {
	body, err := readExactJSON[api.TrustRequest](r)
	if err != nil {
		return err
	}

	trust := model.Trust{
		ID:          token.NewID(),
		Issuer:      body.Issuer,
		Audience:    body.Audience,
		Claims:      body.Claims,
		Environment: body.Environment,
		Role:        body.Role,
		Description: body.Description,
		CreatedBy:   r.caller.Actor,
		CreatedAt:   time.Now().UTC(),
	}
	if err := access.Grantor.Allow(r.caller, trust.Environment, ""); err != nil {
		return err
	}
	if err := cmp.Or(identity.CheckTrust(trust), checkDescription(trust.Description)); err != nil {
		return err
	}

	mayIntroduce := r.caller.Kind == model.OperatorToken
	if err := s.store.CreateTrust(r.ctx, trust, mayIntroduce); err != nil {
		return err
	}
	return reply(r, trust)
}

func (s *Server) listTrusts(r *request) error {
	key := func(trust model.Trust) string { return trust.ID }
	fetch := func(after string, limit int) ([]model.Trust, error) {
		return s.store.Trusts(r.ctx, access.ManagedTrusts(r.caller), after, limit)
	}
	trusts, page, err := paged(r, "", key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Trusts{Trusts: trusts, Page: page})
}

func (s *Server) removeTrust(r *request) error {
	filter := access.ManagedTrusts(r.caller)
	filter.ID = r.gin.Param("trust")

	found, err := s.store.Trusts(r.ctx, filter, "", 1)
	if err != nil {
		return err
	}
	if len(found) > 0 {
		return r.done(s.store.RemoveTrust(r.ctx, found[0], r.caller.Actor))
	}

	// Only a caller who may see every trust learns that this one does not exist.
	if filter.All {
		return model.Errorf(model.NotFound, "trust_not_found", "there is no trust with this id; `kl trust list` shows the ids")
	}
	return model.Errorf(model.Forbidden, "forbidden", "%s manages no trust with this id", r.caller.Actor)
}
