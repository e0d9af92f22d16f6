// Package issuertest runs an OpenID Connect issuer on loopback. It plays a CI platform, and a company's provider.
package issuertest

import (
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"kld/internal/testkit/must"
)

// Claims are those of an identity token.
type Claims map[string]any

// Issuer is a mockoidc that counts its requests, and can change its key or fail. It is safe for concurrent use.
type Issuer struct {
	URL          string
	ClientID     string
	ClientSecret string

	t *testing.T

	// mu guards the fields below, and all of the mock.
	mu       sync.Mutex
	mock     *mockoidc.MockOIDC
	requests int
	failure  http.HandlerFunc
}

// Start runs an issuer until the end of the test.
func Start(t *testing.T) *Issuer {
	mock := must.Get(mockoidc.NewServer(nil))(t)
	issuer := &Issuer{ClientID: mock.ClientID, ClientSecret: mock.ClientSecret, t: t, mock: mock}

	must.OK(t, mock.AddMiddleware(issuer.intercept))
	must.OK(t, mock.Start(must.Get(net.Listen("tcp", "127.0.0.1:0"))(t), nil))
	t.Cleanup(func() { _ = mock.Server.Close() })

	issuer.URL = mock.Issuer()
	return issuer
}

func (i *Issuer) intercept(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		i.requests++
		failure := i.failure
		if failure == nil {
			next.ServeHTTP(w, r)
		}
		i.mu.Unlock()

		if failure != nil {
			failure(w, r)
		}
	})
}

// Requests returns how many requests the issuer has had.
func (i *Issuer) Requests() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests
}

// Fail has a handler answer every request. With nil, the issuer works again.
func (i *Issuer) Fail(handler http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.failure = handler
}

// Rotate replaces the issuer's key.
func (i *Issuer) Rotate() {
	key := must.Get(mockoidc.RandomKeypair(2048))(i.t)

	i.mu.Lock()
	defer i.mu.Unlock()
	i.mock.Keypair = key
}

// Sign returns a job's identity token for the audience "kld". claims are laid over the standard ones, and nil removes one.
func (i *Issuer) Sign(claims Claims) string {
	all := jwt.MapClaims{"iss": i.URL, "aud": "kld", "sub": "repo:infra:main", "exp": time.Now().Add(5 * time.Minute).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })

	i.mu.Lock()
	defer i.mu.Unlock()
	return must.Get(i.mock.Keypair.SignJWT(all))(i.t)
}

// Expect says who signs in next.
func (i *Issuer) Expect(email string, verified bool, groups ...string) {
	i.mock.QueueUser(&mockoidc.MockUser{Subject: "id of " + email, Email: email, EmailVerified: verified, Groups: groups})
}

// Visit opens the provider's page as a browser would, and returns where the browser is sent back to.
func (i *Issuer) Visit(page string) *url.URL {
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	reply, err := browser.Get(page)
	must.OK(i.t, err)
	defer func() { _ = reply.Body.Close() }()

	return must.Get(reply.Location())(i.t)
}
