package access

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"kld/internal/testkit/must"
	"kld/internal/token"
	"kld/pkg/model"
)

const (
	firstToken  = "first-operator-token"
	secondToken = "second-operator-token"
)

// newAuthenticator has no store, which only a secret with the prefix of a stored token would reach.
func newAuthenticator(t *testing.T, failuresPerMinute int) *Authenticator {
	return NewAuthenticator(nil, must.Get(FixedOperatorTokens(firstToken+", "+secondToken))(t), failuresPerMinute)
}

func requestWith(authorization string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Authorization", authorization)
	return r
}

func TestATokenIsABearerOrAPassword(t *testing.T) {
	a := newAuthenticator(t, 10)

	asPassword := requestWith("")
	asPassword.SetBasicAuth("anyone", firstToken+"\n")

	for _, r := range []*http.Request{asPassword, requestWith("Bearer " + firstToken), requestWith("bearer  " + secondToken)} {
		must.Equal(t, must.Get(a.Authenticate(r, "peer"))(t), operator)
	}

	for _, authorization := range []string{"", "Bearer ", firstToken, "Token " + firstToken} {
		_, err := a.Authenticate(requestWith(authorization), "peer")
		must.Fail(t, err, "no token was sent")
	}
}

func TestFailuresThrottleOneAddressForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAuthenticator(t, 2)
		try := func(secret, address string) error {
			_, err := a.Authenticate(requestWith("Bearer "+secret), address)
			return err
		}

		must.OK(t, try(firstToken, "proxy"))
		for range 2 {
			must.Equal(t, model.KindOf(try("mistyped", "proxy")), model.Unauthenticated)
		}

		// Even a right token is not looked at now, unless it has worked before.
		must.Equal(t, model.KindOf(try(secondToken, "proxy")), model.Throttled)
		must.OK(t, try(firstToken, "proxy"))
		must.Equal(t, model.KindOf(try("mistyped", "elsewhere")), model.Unauthenticated)

		time.Sleep(31 * time.Second)
		must.OK(t, try(secondToken, "proxy"))
	})
}

func TestWeakOperatorTokensAreRefused(t *testing.T) {
	_, err := FixedOperatorTokens(firstToken + ",short")
	must.Fail(t, err, "at least 16 characters")

	_, err = FixedOperatorTokens(" ,\n")
	must.Fail(t, err, "no operator token")
}

func TestOperatorTokensFollowTheirFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tokens")
		write := func(text string) {
			must.OK(t, os.WriteFile(path, []byte(text), 0o600))
			time.Sleep(time.Second)
		}

		write("\ufeff" + firstToken + " # since May\r\n")
		tokens := must.Get(OperatorTokensFrom(path))(t)
		accepted := func() []bool {
			return []bool{tokens.accepts(token.Hash(firstToken)), tokens.accepts(token.Hash(secondToken))}
		}
		must.Equal(t, accepted(), []bool{true, false})

		write("#" + firstToken + "\n" + secondToken + "\n")
		must.Equal(t, accepted(), []bool{false, true})

		// A file that is being rewritten must not lock the operator out.
		write("")
		must.Equal(t, accepted(), []bool{false, true})

		_, err := OperatorTokensFrom(path)
		must.Fail(t, err, path, "no operator token")
	})
}
