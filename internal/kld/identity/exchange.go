package identity

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/store"
)

const (
	// maxSubject is the most bytes in the subject of a job.
	maxSubject = 1000
	// remembered is how many issuers, and how many admitted jobs, a daemon keeps in mind.
	remembered = 10_000
)

// ExchangeLimits bound an Exchanger. Each must be above zero.
type ExchangeLimits struct {
	// Lifetime is how long a job's token lasts.
	Lifetime time.Duration
	// Tokens is the most tokens a minute for one subject.
	Tokens int
	// Failures is the most refused exchanges a minute from one network address.
	Failures int
}

// Exchanger gives jobs a token of kld's for the identity token of their platform. It is safe for concurrent use.
//
// An address with too many failures is refused without a look at the database. Subjects whose last
// exchange has worked are exempt, so that one broken job cannot lock out all others behind the same proxy.
type Exchanger struct {
	store    *store.Store
	lifetime time.Duration

	// issuers holds only issuers that a trust has named.
	issuers *lru.Cache[string, *issuer]

	tokens   *access.Allowance
	failures *access.Allowance
	admitted *lru.Cache[string, struct{}]
}

// NewExchanger returns an Exchanger.
func NewExchanger(db *store.Store, limits ExchangeLimits) *Exchanger {
	// lru.New fails only on a size below 1.
	issuers, _ := lru.New[string, *issuer](remembered)
	admitted, _ := lru.New[string, struct{}](remembered)

	return &Exchanger{
		store:    db,
		lifetime: limits.Lifetime,
		issuers:  issuers,
		tokens:   access.NewAllowance(limits.Tokens),
		failures: access.NewAllowance(limits.Failures),
		admitted: admitted,
	}
}

// Exchange makes a job's token.
func (e *Exchanger) Exchange(ctx context.Context, request api.Exchange, from Requester) (api.NewToken, error) {
	if err := model.CheckName("environment", request.Environment); err != nil {
		return api.NewToken{}, err
	}

	// A token that does not parse is counted like any other failure, as a job without a name.
	identity, err := parseToken(strings.TrimSpace(request.JWT))
	job := identity.claimed.Issuer + " " + identity.claimed.Subject

	if e.failures.UsedUp(from.Address) && !e.admitted.Contains(job) {
		return api.NewToken{}, model.Errorf(model.Throttled, "too_many_failures",
			"more than %d exchanges a minute from this address were refused; wait and try again", e.failures.PerMinute())
	}

	var trust model.Trust
	if err == nil {
		trust, err = e.findTrust(ctx, identity, request.Environment, from)
	}
	if err != nil {
		// An outage or a crowd is not the caller's fault, and must go on being reported as what it is.
		kind := model.KindOf(err)
		if kind == model.Unauthenticated || kind == model.Forbidden {
			e.admitted.Remove(job)
			e.failures.Spend(from.Address)
		}
		return api.NewToken{}, err
	}

	e.admitted.Add(job, struct{}{})
	if !e.tokens.Spend(job) {
		return api.NewToken{}, model.Errorf(model.Throttled, api.CodeTooManyExchanges,
			"more than %d tokens a minute were made for this subject; wait, or exchange once and keep the token", e.tokens.PerMinute())
	}
	return e.issue(ctx, trust, identity.claimed.Subject, from)
}

// findTrust verifies a token, and returns the trust that admits it to an environment.
// Its refusals tell neither what the trusts ask for, nor whether the environment exists.
func (e *Exchanger) findTrust(ctx context.Context, identity presented, environment string, from Requester) (model.Trust, error) {
	claimed := identity.claimed
	if claimed.Subject == "" || len(claimed.Subject) > maxSubject {
		return model.Trust{}, badIdentity("needs a subject of 1 to %d bytes", maxSubject)
	}

	unknownIssuer := badIdentity("is from the issuer %.200q, which no trust names", claimed.Issuer)
	if checkIssuer(claimed.Issuer) != nil {
		return model.Trust{}, unknownIssuer
	}

	var (
		trusts     []model.Trust
		introduced bool
	)
	err := from.do(func() (err error) {
		trusts, introduced, err = e.store.TrustsFor(ctx, claimed.Issuer, environment)
		return err
	})
	if err != nil {
		return model.Trust{}, err
	}
	if !introduced {
		return model.Trust{}, unknownIssuer
	}

	verified, err := e.issuerAt(claimed.Issuer).verify(ctx, identity)
	if err != nil {
		return model.Trust{}, err
	}
	return chooseTrust(trusts, verified, environment)
}

func chooseTrust(trusts []model.Trust, verified *oidc.IDToken, environment string) (model.Trust, error) {
	var claims map[string]json.RawMessage
	if err := verified.Claims(&claims); err != nil {
		return model.Trust{}, err
	}

	trust, found := bestTrust(trusts, verified.Audience, claims)
	if !found {
		return model.Trust{}, model.Errorf(model.Forbidden, "no_trust",
			"no trust of the environment %q matches the job %q with the audience %.200q; an admin can compare its claims with `kl trust list`",
			environment, verified.Subject, strings.Join(verified.Audience, ", "))
	}
	return trust, nil
}

func (e *Exchanger) issuerAt(url string) *issuer {
	fresh := newIssuer(url)

	earlier, found, _ := e.issuers.PeekOrAdd(url, fresh)
	if found {
		return earlier
	}
	return fresh
}

func (e *Exchanger) issue(ctx context.Context, trust model.Trust, subject string, to Requester) (api.NewToken, error) {
	job := model.Token{
		Kind:        model.JobToken,
		Environment: trust.Environment,
		Role:        trust.Role,
		Trust:       trust.ID,
		Description: trust.Description,
		// Whoever names a branch writes a part of the subject, which ends up in messages that the binaries print.
		Subject: ui.Escape(subject),
	}

	return to.issue(job, e.lifetime, func(made model.Token, hash []byte) (model.Token, error) {
		return e.store.AdmitJob(ctx, made, hash)
	})
}
