package access

import (
	"context"
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"kld/internal/token"
	"kld/pkg/model"
	"kld/pkg/store"
)

// remembered is how many failing addresses, and how many accepted tokens, a daemon keeps in mind.
// Beyond that it forgets the least recent, which only makes the throttle less exact.
const remembered = 10_000

// Authenticator finds the caller of a request.
//
// An address with too many failures is refused without a look at its token.
// Tokens that this daemon has accepted before are exempt, so that one broken
// job cannot lock out everyone behind the same proxy.
type Authenticator struct {
	store    *store.Store
	operator *OperatorTokens

	// failures counts the wrong tokens of each network address.
	failures *Allowance
	// accepted holds the hashes of tokens that have worked. It exempts them from the
	// throttle and nothing more: each request looks its token up again.
	accepted *lru.Cache[string, struct{}]
}

// NewAuthenticator returns an Authenticator. failuresPerMinute must be above zero.
func NewAuthenticator(db *store.Store, operator *OperatorTokens, failuresPerMinute int) *Authenticator {
	accepted, _ := lru.New[string, struct{}](remembered) // it fails only on a size below 1

	return &Authenticator{
		store:    db,
		operator: operator,
		failures: NewAllowance(failuresPerMinute),
		accepted: accepted,
	}
}

// Authenticate reads only the request's headers. address is the network address that it came from, without the port.
func (a *Authenticator) Authenticate(r *http.Request, address string) (model.Caller, error) {
	secret := secretOf(r)
	if secret == "" {
		return model.Caller{}, model.Errorf(model.Unauthenticated, "no_token",
			"no token was sent; send one as a Bearer token or as the basic-auth password")
	}

	hash := token.Hash(secret)
	_, acceptedBefore := a.accepted.Get(string(hash))
	if a.failures.UsedUp(address) && !acceptedBefore {
		return model.Caller{}, model.Errorf(model.Throttled, "too_many_failures",
			"more than %d requests a minute from this address had a wrong token; wait and try again", a.failures.PerMinute())
	}

	caller, found, err := a.lookUp(r.Context(), secret, hash)
	if err != nil {
		return model.Caller{}, err
	}
	if !found {
		a.accepted.Remove(string(hash))
		a.failures.Spend(address)
		return model.Caller{}, model.Errorf(model.Unauthenticated, "bad_token", "the token is wrong, expired or revoked")
	}

	if !acceptedBefore {
		a.accepted.Add(string(hash), struct{}{})
	}
	return caller, nil
}

// secretOf returns the token of a request. The binaries can send one only as a password.
func secretOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return strings.TrimSpace(password)
	}

	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// lookUp asks the database only about a secret that has the prefix of a stored token.
func (a *Authenticator) lookUp(ctx context.Context, secret string, hash []byte) (model.Caller, bool, error) {
	switch {
	case a.operator.accepts(hash):
		return model.Caller{Kind: model.OperatorToken, Actor: "operator"}, true, nil
	case token.Is(secret, model.ApplyToken):
		return a.store.AuthenticateApply(ctx, hash)
	case token.Is(secret, model.AutomationToken), token.Is(secret, model.PersonalToken), token.Is(secret, model.JobToken):
		return a.store.Authenticate(ctx, hash)
	default:
		return model.Caller{}, false, nil
	}
}
