package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"kld/internal/api"
	"kld/pkg/model"
)

const (
	// keysLife is how long kld goes on believing a key that the issuer may have withdrawn.
	keysLife = 10 * time.Minute

	// Anyone can present a token with an unknown key, so fetches are limited to one in each interval, after a burst.
	fetchInterval = 5 * time.Second
	fetchBurst    = 4
)

// issuer keeps what one issuer publishes. It is safe for concurrent use.
//
// It takes the place of oidc.RemoteKeySet, which fetches the keys for every token that it
// cannot verify, and otherwise keeps a withdrawn key for ever.
type issuer struct {
	url       string
	transport issuerTransport

	// latest is nil until a fetch has succeeded.
	latest atomic.Pointer[publication]

	fetching singleflight.Group
	fetches  *rate.Limiter
	// lastFailure is that of the last fetch, or nil. Only the fetch in flight uses it.
	lastFailure error
}

// publication is an issuer's description of itself, and its keys. It never changes.
type publication struct {
	description
	keys []jose.JSONWebKey
	// describedAt is when the description was fetched. The keys are no older.
	describedAt time.Time
}

// description is what kld needs of a discovery document.
type description struct {
	KeysURL  string   `json:"jwks_uri"`
	AuthURL  string   `json:"authorization_endpoint"`
	TokenURL string   `json:"token_endpoint"`
	Scopes   []string `json:"scopes_supported"`
}

func (p *publication) isFresh() bool { return p != nil && time.Since(p.describedAt) < keysLife }

// newIssuer does not contact the issuer.
func newIssuer(url string) *issuer {
	return &issuer{
		url:       url,
		transport: newIssuerTransport(url),
		fetches:   rate.NewLimiter(rate.Every(fetchInterval), fetchBurst),
	}
}

func (i *issuer) client() *http.Client { return &http.Client{Transport: i.transport} }

// current returns a publication that is fresh.
func (i *issuer) current(ctx context.Context) (*publication, error) {
	latest := i.latest.Load()
	if latest.isFresh() {
		return latest, nil
	}
	return i.refresh(ctx)
}

// refresh fetches the keys again. Concurrent callers share one fetch, which none of them can cancel.
// If there have been too many fetches of late, it gives the outcome of the last one.
func (i *issuer) refresh(ctx context.Context) (*publication, error) {
	done := i.fetching.DoChan("", func() (any, error) {
		if i.fetches.Allow() {
			i.lastFailure = i.fetch(context.WithoutCancel(ctx))
		}
		return nil, i.lastFailure
	})

	select {
	case <-ctx.Done():
		return nil, i.unavailable(ctx.Err())
	case outcome := <-done:
		if outcome.Err != nil {
			return nil, i.unavailable(outcome.Err)
		}
		return i.latest.Load(), nil
	}
}

// fetch replaces the latest publication.
func (i *issuer) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()

	var (
		next publication
		err  error
	)

	// After a failure the keys may have moved, so the description is then read again too.
	latest := i.latest.Load()
	if latest.isFresh() && i.lastFailure == nil {
		next = *latest
	} else {
		next.describedAt = time.Now()
		next.description, err = i.fetchDescription(ctx)
		if err != nil {
			return fmt.Errorf("reading its discovery document: %w", err)
		}
	}

	next.keys, err = i.fetchKeys(ctx, next.KeysURL)
	if err != nil {
		return fmt.Errorf("reading its keys: %w", err)
	}

	i.latest.Store(&next)
	return nil
}

func (i *issuer) fetchDescription(ctx context.Context) (description, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client()), i.url)
	if err != nil {
		return description{}, err
	}

	var found description
	err = provider.Claims(&found)
	return found, err
}

// fetchKeys returns the public keys for signatures. As RFC 7517 asks, it passes over those that it cannot read.
func (i *issuer) fetchKeys(ctx context.Context, url string) ([]jose.JSONWebKey, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")

	reply, err := i.client().Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()

	if reply.StatusCode != http.StatusOK {
		return nil, errors.New(reply.Status)
	}

	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.NewDecoder(reply.Body).Decode(&set); err != nil {
		return nil, err
	}

	var keys []jose.JSONWebKey
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}

	if len(keys) == 0 {
		return nil, errors.New("it publishes no key for signatures")
	}
	return keys, nil
}

// unavailable keeps the cause for the log. The caller may be anyone, and the cause may quote an internal server.
func (i *issuer) unavailable(cause error) error {
	return &model.Error{
		Kind:    model.Unavailable,
		Code:    api.CodeIssuerUnavailable,
		Message: fmt.Sprintf("kld gets no usable answer from the issuer %s, and its log has the cause; try again shortly", i.url),
		Cause:   fmt.Errorf("the issuer %s: %.500s", i.url, cause.Error()),
	}
}
