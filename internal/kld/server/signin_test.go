package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"kld/internal/api"
	"kld/internal/kld/identity"
	"kld/internal/testkit/issuertest"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

const (
	callback    = "http://127.0.0.1:8250/callback"
	groupGrants = "/v1/environments/default/group-grants"
)

// useProvider lets people sign in through a new issuer.
func (f fixture) useProvider(signInsPerMinute int) *issuertest.Issuer {
	issuer := issuertest.Start(f.t)
	f.UseProvider(identity.NewProvider(f.store, identity.ProviderSettings{
		Issuer:       issuer.URL,
		ClientID:     issuer.ClientID,
		ClientSecret: issuer.ClientSecret,
		GroupsClaim:  "groups",
		Lifetime:     12 * time.Hour,
		SignIns:      signInsPerMinute,
	}))
	return issuer
}

func signInStart(redirectURI, verifier string) string {
	return string(labtest.JSON(api.SignInStart{RedirectURI: redirectURI, State: "state", Challenge: oauth2.S256ChallengeFromVerifier(verifier)}))
}

func (f fixture) signInPage(verifier string) string {
	return decode[api.SignInPage](f, f.expectAs("", 200, "POST", "/v1/sign-in/start", signInStart(callback, verifier))).URL
}

func (f fixture) redeem(status int, back *url.URL, verifier string, holds ...string) api.NewToken {
	f.t.Helper()
	finish := api.SignInFinish{RedirectURI: callback, Verifier: verifier, Code: back.Query().Get("code")}
	return decode[api.NewToken](f, f.expectAs("", status, "POST", "/v1/sign-in/finish", string(labtest.JSON(finish)), holds...))
}

// signInAs takes both steps for a person with a verified address.
func (f fixture) signInAs(issuer *issuertest.Issuer, status int, email string, groups ...string) api.NewToken {
	f.t.Helper()
	issuer.Expect(email, true, groups...)
	verifier := oauth2.GenerateVerifier()
	return f.redeem(status, issuer.Visit(f.signInPage(verifier)), verifier)
}

func (f fixture) roleOf(secret string) model.Role {
	return decode[model.Caller](f, f.expectAs(secret, 200, "GET", "/v1/whoami", "")).RoleIn("default")
}

func TestEmailAddressesNameMembersInAnyCase(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/members", `{"name":"Oncall.O'Clock+ops@Example.com"}`, "oncall.o'clock+ops@example.com")
	f.expect(409, "POST", "/v1/members", `{"name":"ONCALL.O'CLOCK+OPS@example.com"}`)
	f.expect(200, "PUT", "/v1/environments/default/grants/oncall.O'Clock%2Bops%40example.com", `{"role":"write"}`)

	secret := f.token(`{"kind":"personal","member":"oncall.o'clock+ops@EXAMPLE.com"}`).Secret
	f.expectAs(secret, 200, "POST", app, state(1, res{Name: "a"}))
	f.expect(200, "GET", "/v1/audit?actor="+url.QueryEscape("Oncall.O'Clock+ops@Example.com"), "", "member:oncall.o'clock+ops@example.com")

	f.expect(400, "DELETE", "/v1/members/oncall%00@example.com", "")
	f.expect(200, "DELETE", "/v1/members/Oncall.o'clock+ops@example.com", "")
	f.expectAs(secret, 401, "GET", app, "")
}

func TestSigningInNeedsAVerifiedMember(t *testing.T) {
	f := newFixture(t, nil)
	f.expectAs("", 404, "POST", "/v1/sign-in/start", signInStart(callback, "verifier"), api.CodeNoProvider)

	issuer := f.useProvider(100)
	f.expectAs("", 400, "POST", "/v1/sign-in/start", signInStart("https://example.com/callback", "verifier"), "loopback")
	f.expect(200, "POST", "/v1/members", `{"name":"oncall@example.com"}`)
	f.expect(200, "PUT", "/v1/environments/default/grants/oncall@example.com", `{"role":"read"}`)

	oncall := f.signInAs(issuer, 200, "Oncall@Example.com")
	must.Equal(t, f.roleOf(oncall.Secret), model.Read)
	must.Equal(t, oncall.ExpiresAt.Sub(oncall.CreatedAt), 12*time.Hour)
	f.expectAs(oncall.Secret, 409, "POST", "/v1/tokens/"+oncall.ID+"/renew", "", "kl login")

	f.signInAs(issuer, 403, "stranger@example.com", "some group")

	verifier := oauth2.GenerateVerifier()
	issuer.Expect("oncall@example.com", false)
	f.redeem(403, issuer.Visit(f.signInPage(verifier)), verifier, "email_not_verified")

	issuer.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	f.redeem(503, &url.URL{RawQuery: "code=any"}, verifier, "issuer_unavailable")
	must.Equal(t, f.roleOf(oncall.Secret), model.Read)
}

func TestACodeWorksOnceAndOnlyWithItsVerifier(t *testing.T) {
	f := newFixture(t, nil)
	issuer := f.useProvider(4)
	f.expect(200, "POST", "/v1/members", `{"name":"oncall@example.com"}`)

	verifier := oauth2.GenerateVerifier()
	visit := func(page string) *url.URL {
		issuer.Expect("oncall@example.com", true)
		return issuer.Visit(page)
	}

	back := visit(f.signInPage(verifier))
	f.redeem(200, back, verifier)
	f.redeem(401, back, verifier, "invalid_grant")
	f.redeem(401, visit(f.signInPage(verifier)), oauth2.GenerateVerifier(), "invalid_grant")

	// Where the provider ignores PKCE, the nonce does its work.
	withoutPKCE := strings.ReplaceAll(f.signInPage(verifier), "code_challenge", "ignored")
	f.redeem(401, visit(withoutPKCE), oauth2.GenerateVerifier(), "another sign-in")

	f.redeem(429, back, verifier, "too_many_sign_ins")
}

func TestGroupsGiveRolesToSignInsAlone(t *testing.T) {
	f := newFixture(t, nil)
	issuer := f.useProvider(100)
	f.expect(200, "PUT", groupGrants, `{"group":"/eng/on call","role":"write"}`)
	f.expect(200, "PUT", groupGrants, `{"group":"eng","role":"view"}`)
	f.expect(200, "GET", groupGrants, "", `"group":"/eng/on call"`)

	onCall := f.signInAs(issuer, 200, "release@example.com", "eng", "/eng/on call", "bad\x00")
	must.Equal(t, f.roleOf(onCall.Secret), model.Write)
	f.expect(200, "GET", "/v1/audit?action=member.add", "", "release@example.com")

	// Each token has the groups of its own sign-in, and one from the operator has none.
	must.Equal(t, f.roleOf(f.signInAs(issuer, 200, "release@example.com", "eng").Secret), model.View)
	must.Equal(t, f.roleOf(f.token(`{"kind":"personal","member":"release@example.com"}`).Secret), "")

	f.expect(200, "PUT", "/v1/environments/default/grants/release@example.com", `{"role":"read"}`)
	must.Equal(t, f.roleOf(onCall.Secret), model.Write)
	f.expect(200, "DELETE", groupGrants+"?group="+url.QueryEscape("/eng/on call"), "")
	must.Equal(t, f.roleOf(onCall.Secret), model.Read)
}

func TestRenewalsHaveAnEnd(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/members", `{"name":"oncall"}`)
	f.expect(200, "POST", "/v1/members", `{"name":"release"}`)

	const day = 24 * time.Hour
	expiry := time.Now().Add(30 * day).Format(time.RFC3339)
	oncall := f.token(fmt.Sprintf(`{"kind":"personal","member":"oncall","expires_at":%q}`, expiry))
	fixed := f.token(fmt.Sprintf(`{"kind":"personal","member":"oncall","expires_at":%q,"renewable_until":%[1]q}`, expiry))
	release := f.token(`{"kind":"personal","member":"release"}`)

	renew := "/v1/tokens/" + oncall.ID + "/renew"
	passDays := func(days int) {
		f.sql(fmt.Sprintf(`UPDATE kld.tokens SET expires_at = expires_at - interval '%d hours', renewable_until = renewable_until - interval '%[1]d hours'`, 24*days))
	}

	f.expectAs(release.Secret, 403, "POST", renew, "")
	f.expectAs(release.Secret, 409, "POST", "/v1/tokens/"+release.ID+"/renew", "", "never expires")
	f.expectAs(oncall.Secret, 409, "POST", "/v1/tokens/"+fixed.ID+"/renew", "", "latest expiry")

	for _, daysLeft := range []time.Duration{30, 30, 30, 20} {
		passDays(25)
		renewed := decode[api.NewToken](f, f.expectAs(oncall.Secret, 200, "POST", renew, ""))
		must.Equal(t, time.Until(*renewed.ExpiresAt).Round(time.Hour), daysLeft*day)
		must.Equal(t, renewed.Secret, "")
	}
	f.expectAs(oncall.Secret, 409, "POST", renew, "", "latest expiry")
	f.expectAs(oncall.Secret, 409, "POST", "/v1/tokens/"+fixed.ID+"/renew", "", "has expired")

	f.expectAs(oncall.Secret, 200, "DELETE", "/v1/tokens/"+oncall.ID, "")
	f.expectAs(oncall.Secret, 401, "GET", "/v1/tokens", "")
}
