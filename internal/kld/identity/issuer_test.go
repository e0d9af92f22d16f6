package identity

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

const issuerURL = "https://issuer.test"

// site answers for an issuer without a network, so that the tests can use a fake clock.
type site struct {
	keysURL string
	// keys are published, after one that nobody can read.
	keys []jose.JSONWebKey
	// instead, unless nil, answers every request.
	instead http.HandlerFunc

	mu       sync.Mutex
	requests []string
}

func newSite(keys ...jose.JSONWebKey) (*site, *issuer) {
	s := &site{keysURL: issuerURL + "/keys", keys: keys}

	i := newIssuer(issuerURL)
	i.transport.next = s
	return s, i
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	s.requests = append(s.requests, r.URL.String())
	s.mu.Unlock()

	w := httptest.NewRecorder()
	switch {
	case s.instead != nil:
		s.instead(w, r)
	case r.URL.Path == "/keys":
		published := []any{map[string]string{"kty": "future"}}
		for _, key := range s.keys {
			published = append(published, key.Public())
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"keys": published})
	default:
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": issuerURL, "jwks_uri": s.keysURL})
	}
	return w.Result(), r.Context().Err()
}

func newKey(id string) jose.JSONWebKey {
	_, private, _ := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: private, KeyID: id}
}

// try verifies a new token that is signed with a key.
func try(t *testing.T, i *issuer, key jose.JSONWebKey) error {
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil))(t)
	claims := jwt.Claims{Issuer: issuerURL, Expiry: jwt.NewNumericDate(time.Now().Add(time.Minute))}
	text := must.Get(jwt.Signed(signer).Claims(claims).Serialize())(t)

	_, err := i.verify(t.Context(), must.Get(parseToken(text))(t))
	return err
}

func TestNoClaimPassesForAStandardOne(t *testing.T) {
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: newKey("1")}, nil))(t)
	parse := func(name string, value any) error {
		text := must.Get(jwt.Signed(signer).Claims(map[string]any{"aud": "other", name: value}).Serialize())(t)
		_, err := parseToken(text)
		return err
	}

	// The long s folds to an s too.
	for name, value := range map[string]any{"Aud": "kld", "ISS": issuerURL, "\u017fub": "x", "eXp": 1, "NBF": 1, "Nonce": "x"} {
		must.Fail(t, parse(name, value), "could be taken for")
	}
	must.OK(t, parse("Audience", "kld"))
}

func TestANewKeyWorksAtOnceAndAWithdrawnOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, sameID := newKey("1"), newKey("2"), newKey("2")
		s, i := newSite(first)

		for range 3 {
			must.OK(t, try(t, i, first))
		}
		must.Equal(t, len(s.requests), 2)

		for _, key := range []jose.JSONWebKey{second, sameID} {
			s.keys = []jose.JSONWebKey{key}
			must.OK(t, try(t, i, key))
		}

		s.keys = []jose.JSONWebKey{first}
		time.Sleep(keysLife)
		must.Fail(t, try(t, i, sameID), "not signed by a key")
	})
}

func TestUnknownKeysCauseFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, i := newSite(newKey("1"))
		for n := range 50 {
			must.Equal(t, model.KindOf(try(t, i, newKey(fmt.Sprint("made up ", n)))), model.Unauthenticated)
		}
		must.Equal(t, len(s.requests), 1+fetchBurst)

		s.keys = []jose.JSONWebKey{newKey("2")}
		time.Sleep(fetchInterval)
		must.OK(t, try(t, i, s.keys[0]))
	})
}

func TestCallersShareOneWaitForAnIssuerThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newKey("1")
		s, i := newSite(key)
		s.instead = func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

		began := time.Now()
		kinds := make(chan model.Kind)
		for range 20 {
			go func() { kinds <- model.KindOf(try(t, i, key)) }()
		}
		for range 20 {
			must.Equal(t, <-kinds, model.Unavailable)
		}
		must.Equal(t, time.Since(began), issuerTimeout)
		must.Equal(t, len(s.requests), 1)

		s.instead = nil
		must.OK(t, try(t, i, key))
	})
}

func TestAnIssuerLeadsNeitherToPlainHTTPNorToLoopback(t *testing.T) {
	key := newKey("1")

	for target, why := range map[string]string{"http://keys.test/keys": "does not use HTTPS", "http://127.0.0.1/keys": "own machine"} {
		named, i := newSite(key)
		named.keysURL = target
		must.Fail(t, errors.Unwrap(try(t, i, key)), why)
		must.Equal(t, len(named.requests), 1)

		redirecting, i := newSite(key)
		redirecting.instead = func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, target, http.StatusFound) }
		must.Fail(t, errors.Unwrap(try(t, i, key)), why)
		must.Equal(t, len(redirecting.requests), 1)
	}
}

func TestAReplyHasALimit(t *testing.T) {
	s, i := newSite()
	s.instead = func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(strings.Repeat(" ", maxIssuerReply+1)))
	}

	must.Fail(t, errors.Unwrap(try(t, i, newKey("1"))), "too large")
}
