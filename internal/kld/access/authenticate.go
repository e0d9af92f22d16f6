package access

import (
	"context"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"kld/internal/token"
	"kld/pkg/model"
	"kld/pkg/store"
)

const remembered = 10_000

// Authenticator finds the caller of a request.
//
// An address with too many failures is refused without a look at its token.
// Tokens that this daemon has accepted before are exempt, so that one broken
// job cannot lock out everyone behind the same proxy.
type Authenticator struct {
	store             *store.Store
	operator          *OperatorTokens
	failuresPerMinute int
	failures          *lru.Cache[string, *rate.Limiter]
	accepted          *lru.Cache[string, struct{}]
}

// NewAuthenticator returns an Authenticator.
func NewAuthenticator(db *store.Store, operator *OperatorTokens, failuresPerMinute int) *Authenticator {
	failures, _ := lru.New[string, *rate.Limiter](remembered) // it fails only on a size below 1
	accepted, _ := lru.New[string, struct{}](remembered)
	return &Authenticator{db, operator, failuresPerMinute, failures, accepted}
}

func secretOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return strings.TrimSpace(password)
	}
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// Authenticate reads only the request's headers. address is where it came from.
func (a *Authenticator) Authenticate(r *http.Request, address string) (model.Caller, error) {
	secret := secretOf(r)
	if secret == "" {
		return model.Caller{}, model.Errorf(model.Unauthenticated, "no_token", "no token was sent; send one as a Bearer token or as the basic-auth password")
	}
	hash := token.Hash(secret)
	_, known := a.accepted.Get(string(hash))
	if limiter, failing := a.failures.Get(address); failing && !known && limiter.Tokens() < 1 {
		return model.Caller{}, model.Errorf(model.Throttled, "too_many_failures",
			"more than %d requests a minute from this address had a wrong token; wait and try again", a.failuresPerMinute)
	}
	caller, found, err := a.lookUp(r.Context(), secret, hash)
	switch {
	case err != nil:
		return model.Caller{}, err
	case found && !known:
		a.accepted.Add(string(hash), struct{}{})
	case !found:
		a.accepted.Remove(string(hash))
		a.noteFailure(address)
		return model.Caller{}, model.Errorf(model.Unauthenticated, "bad_token", "the token is wrong, expired or revoked")
	}
	return caller, nil
}

func (a *Authenticator) lookUp(ctx context.Context, secret string, hash []byte) (model.Caller, bool, error) {
	switch {
	case a.operator.accepts(hash):
		return model.Caller{Kind: model.OperatorToken, Actor: "operator"}, true, nil
	case token.Is(secret, model.ApplyToken):
		return a.store.AuthenticateApply(ctx, hash)
	case token.Is(secret, model.AutomationToken), token.Is(secret, model.PersonalToken):
		return a.store.Authenticate(ctx, hash)
	}
	return model.Caller{}, false, nil
}

func (a *Authenticator) noteFailure(address string) {
	limiter := rate.NewLimiter(rate.Every(time.Minute/time.Duration(a.failuresPerMinute)), a.failuresPerMinute)
	if earlier, found, _ := a.failures.PeekOrAdd(address, limiter); found {
		limiter = earlier
	}
	limiter.Allow()
}
