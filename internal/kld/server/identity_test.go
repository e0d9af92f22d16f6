package server

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"kld/internal/api"
	"kld/internal/testkit/issuertest"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

type claims = issuertest.Claims

func trustRequest(issuer, environment, role, claims string) string {
	return fmt.Sprintf(`{"issuer":%q,"audience":"kld","environment":%q,"role":%q,"claims":%s}`, issuer, environment, role, claims)
}

// trust lets jobs with some claims into the environment "default", and returns its id.
func (f fixture) trust(issuer *issuertest.Issuer, role, claims string) string {
	return decode[model.Trust](f, f.expect(200, "POST", "/v1/trusts", trustRequest(issuer.URL, "default", role, claims))).ID
}

func (f fixture) exchange(identity string) (status int, reply string) {
	return f.send("", "POST", "/v1/tokens/exchange", string(labtest.JSON(api.Exchange{JWT: identity, Environment: "default"})))
}

// job exchanges a token that must be admitted.
func (f fixture) job(identity string) api.NewToken {
	f.t.Helper()
	status, reply := f.exchange(identity)
	if status != 200 {
		f.t.Fatalf("the exchange gave %d: %s", status, reply)
	}
	return decode[api.NewToken](f, reply)
}

// expectAs is expect for another caller than the operator.
func (f fixture) expectAs(secret string, status int, method, path, body string, holds ...string) string {
	f.t.Helper()
	got, reply := f.send(secret, method, path, body)
	if got != status {
		f.t.Fatalf("%s %s: got %d, want %d: %s", method, path, got, status, reply)
	}
	must.Hold(f.t, reply, holds...)
	return reply
}

func (f fixture) expectRefusal(identity string, status int, text string) {
	f.t.Helper()
	got, reply := f.exchange(identity)
	must.Hold(f.t, fmt.Sprint(got, " ", reply), fmt.Sprint(status, " "), text)
}

func (f fixture) sql(statement string) [][][]byte {
	return must.Get(f.store.RunSQL(f.t.Context(), statement, true, "test"))(f.t).Rows
}

const mainBranch = `{"sub":"repo:infra:main"}`

func TestAJobWritesUnderItsSubjectUntilItsTrustEnds(t *testing.T) {
	f := newFixture(t, nil)
	issuer := issuertest.Start(t)
	trust := f.trust(issuer, "write", `{"repository_id":"42"}`)

	job := f.job(issuer.Sign(claims{"repository_id": "42", "sub": "x'; --\x00\n\x1b[2J"}))
	must.Equal(t, job.ExpiresAt.Sub(job.CreatedAt), DefaultLimits.JobTokenLifetime)
	f.expectAs(job.Secret, 200, "POST", app, state(1, res{Name: "a"}))
	apply, applyToken := f.beginApply(job.Secret)

	const actor = `"job:x'; --\\u0000\\n\\u001b[2J"`
	f.expect(200, "GET", app+"/versions", "", actor)
	f.expect(200, "GET", "/v1/environments/default/audit?action=token.exchange", "", actor, trust)
	f.expect(200, "GET", "/v1/tokens", "", `"kind":"job"`, job.ID)

	f.expect(200, "DELETE", "/v1/trusts/"+trust, "")
	f.expectAs(job.Secret, 401, "GET", app, "")
	f.expectAs(applyToken, 403, "GET", app+"/applies/"+apply+"/state", "")
	f.expect(404, "DELETE", "/v1/trusts/"+trust, "")
}

func TestWhichIdentityTokensAreRefused(t *testing.T) {
	f := newFixture(t, nil)
	issuer := issuertest.Start(t)
	f.trust(issuer, "read", mainBranch)
	now := time.Now().Unix()

	f.job(issuer.Sign(claims{"aud": []string{"other", "kld"}, "nbf": now + 5}))
	f.expectRefusal(issuer.Sign(claims{"aud": []string{"other", "kld2"}}), 403, "no trust")
	f.expectRefusal(issuer.Sign(claims{"aud": nil}), 403, "no trust")
	f.expectRefusal(issuer.Sign(claims{"sub": "repo:infra:main2"}), 403, "no trust")
	f.expectRefusal(issuer.Sign(claims{"exp": now - 5}), 401, "has expired")
	f.expectRefusal(issuer.Sign(claims{"exp": nil}), 401, "no expiry")
	f.expectRefusal(issuer.Sign(claims{"nbf": now + 120}), 401, "not valid before")
	f.expectRefusal(issuer.Sign(claims{"sub": nil}), 401, "needs a subject")
	f.expectRefusal(issuer.Sign(claims{"sub": 7}), 401, "wrong type")
	f.expectRefusal(issuer.Sign(claims{"iss": issuer.URL + "/"}), 401, "no trust names")
	f.expectRefusal(issuer.Sign(claims{"iss": issuer.URL + "\x00"}), 401, "no trust names")
	f.expectRefusal(strings.Repeat("x", int(smallBody.limit)), 413, "limit")

	parts := strings.Split(issuer.Sign(nil), ".")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + "."
	symmetric := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": issuer.URL, "aud": "kld", "sub": "repo:infra:main", "exp": now + 60})
	for _, identity := range []string{"", "a.b.c", unsigned, must.Get(symmetric.SignedString([]byte(issuer.ClientSecret)))(t)} {
		f.expectRefusal(identity, 401, "is not a JWT")
	}

	// The signature is that of other claims.
	parts[2] = strings.Split(issuer.Sign(claims{"sub": "other"}), ".")[2]
	f.expectRefusal(strings.Join(parts, "."), 401, "not signed by a key")
}

func TestOnlyTheOperatorIntroducesAnIssuer(t *testing.T) {
	f := newFixture(t, nil)
	issuer := issuertest.Start(t)
	f.expect(200, "POST", "/v1/environments", `{"name":"dev"}`)
	admin := f.token(`{"kind":"automation","environment":"dev","role":"admin"}`).Secret
	inDev := trustRequest(issuer.URL, "dev", "write", mainBranch)

	f.expectAs(admin, 403, "POST", "/v1/trusts", inDev, "only the operator")
	f.expectRefusal(issuer.Sign(nil), 401, "no trust names")

	operators := f.trust(issuer, "read", `{"sub":"another"}`)
	own := decode[model.Trust](f, f.expectAs(admin, 200, "POST", "/v1/trusts", inDev))
	f.expectAs(admin, 403, "POST", "/v1/trusts", trustRequest(issuer.URL, "default", "read", mainBranch))
	f.expectAs(admin, 403, "DELETE", "/v1/trusts/"+operators, "")
	f.expect(404, "POST", "/v1/trusts", trustRequest(issuer.URL, "missing", "read", mainBranch))
	must.Equal(t, issuer.Requests(), 0)

	listed := decode[api.Trusts](f, f.expectAs(admin, 200, "GET", "/v1/trusts", "")).Trusts
	must.Equal(t, len(listed), 1)
	must.Equal(t, listed[0].Claims, own.Claims)

	// The trust of one environment admits nobody to another, and does not keep its own from being deleted.
	f.expectRefusal(issuer.Sign(nil), 403, "no trust")
	f.expect(200, "DELETE", "/v1/environments/dev", "")
}

func TestTheHighestOfSeveralTrustsCounts(t *testing.T) {
	f := newFixture(t, nil)
	issuer := issuertest.Start(t)
	f.trust(issuer, "read", mainBranch)
	writing := f.trust(issuer, "write", `{"protected":true,"run":12345678901234567890}`)
	f.trust(issuer, "view", mainBranch)

	protected := issuer.Sign(claims{"protected": true, "run": uint64(12345678901234567890)})
	must.Equal(t, f.job(protected).Role, model.Write)
	must.Equal(t, f.job(issuer.Sign(nil)).Role, model.Read)

	f.expect(200, "DELETE", "/v1/trusts/"+writing, "")
	must.Equal(t, f.job(protected).Role, model.Read)
}

func TestAnIssuerThatHangsStopsOnlyExchanges(t *testing.T) {
	f := newFixture(t, nil)
	issuer := issuertest.Start(t)
	f.trust(issuer, "write", mainBranch)
	job := f.job(issuer.Sign(nil))

	issuer.Rotate()
	rotated := issuer.Sign(nil)
	asked := make(chan struct{}, 1)
	issuer.Fail(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	})

	refused := make(chan string)
	go func() { refused <- fmt.Sprint(f.exchange(rotated)) }()
	<-asked
	f.expectAs(job.Secret, 200, "POST", app, state(1, res{Name: "a"}))
	must.Hold(t, <-refused, "503", "issuer_unavailable", issuer.URL)

	issuer.Fail(nil)
	f.job(rotated)
}

func TestExchangesAreLimited(t *testing.T) {
	f := newFixture(t, func(l *Limits) {
		l.Exchanges = 2
		l.FailedLogins = 2
	})
	issuer := issuertest.Start(t)
	f.trust(issuer, "read", `{"team":"a"}`)
	working := issuer.Sign(claims{"team": "a"})
	broken := issuer.Sign(claims{"sub": "broken"})

	job := f.job(working)
	f.expectRefusal(broken, 403, "no trust")
	f.expectRefusal("", 401, "not a JWT")
	f.expectRefusal(broken, 429, "too_many_failures")

	// The broken job has stopped neither a job that is known, nor a token.
	f.job(working)
	f.expectAs(job.Secret, 200, "GET", "/v1/whoami", "")
	f.expectRefusal(working, 429, "too_many_exchanges")
}

func TestExpiredJobTokensAreRemoved(t *testing.T) {
	f := newFixture(t, nil)
	issuer := issuertest.Start(t)
	f.trust(issuer, "read", mainBranch)
	lasting := f.token(`{"kind":"automation","environment":"default","role":"read"}`)
	old := f.job(issuer.Sign(nil))
	f.job(issuer.Sign(nil))

	f.sql(`UPDATE kld.tokens SET expires_at = now() - interval '1 second'`)
	f.expectAs(old.Secret, 401, "GET", "/v1/whoami", "")
	must.Equal(t, len(decode[api.Tokens](f, f.expect(200, "GET", "/v1/tokens", "", lasting.ID)).Tokens), 1)

	fresh := f.job(issuer.Sign(nil))
	must.Equal(t, f.sql(`SELECT id FROM kld.tokens ORDER BY created_at`), [][][]byte{{[]byte(lasting.ID)}, {[]byte(fresh.ID)}})
}
