package identity

import (
	"encoding/json"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func claimsOf(t *testing.T, text string) (claims map[string]json.RawMessage) {
	must.OK(t, json.Unmarshal([]byte(text), &claims))
	return claims
}

func trustWith(t *testing.T, issuer, claims string) model.Trust {
	return model.Trust{Issuer: issuer, Audience: "kld", Claims: claimsOf(t, claims), Environment: "prod", Role: model.Read}
}

func TestAClaimMatchesOnlyItsOwnTypeAndValue(t *testing.T) {
	values := []string{
		`"42"`, `42`, `420`, `["42"]`, `["42","43"]`, `true`, `"true"`, `false`, `"*"`, `"main"`, `"Main"`,
		`9007199254740992`, `9007199254740993`,
	}

	for _, wanted := range values {
		trust := trustWith(t, "https://ci.example.com", `{"c":`+wanted+`}`)
		must.OK(t, CheckTrust(trust))

		for _, given := range append([]string{`null`, `{"c":` + wanted + `}`}, values...) {
			if matches(trust, []string{"kld"}, claimsOf(t, `{"c":`+given+`}`)) != (given == wanted) {
				t.Errorf("a trust for %s is wrong about %s", wanted, given)
			}
		}
		must.Equal(t, matches(trust, []string{"kld"}, claimsOf(t, `{"C":`+wanted+`}`)), false)
	}

	escaped := trustWith(t, "https://ci.example.com", `{"ref":"heads\/\u006dain"}`)
	must.Equal(t, matches(escaped, []string{"kld"}, claimsOf(t, `{"ref":"heads/main"}`)), true)
}

func TestTrustsThatWouldAdmitStrangersAreRefused(t *testing.T) {
	const github = "https://token.actions.githubusercontent.com"

	for claims, why := range map[string]string{
		`{}`:                        "every job",
		`{"aud":"kld","iss":"x"}`:   "every job",
		`{"ref":"refs/heads/main"}`: "anyone can run a job",
		`{"sub":null}`:              "must be a string",
		`{"sub":""}`:                "not empty",
		`{"sub":[]}`:                "not empty",
		`{"sub":{"like":"repo:*"}}`: "must be a string",
	} {
		must.Fail(t, CheckTrust(trustWith(t, github, claims)), why)
	}
	must.OK(t, CheckTrust(trustWith(t, github, `{"repository_id":"42"}`)))
}

func TestAnIssuerUsesHTTPSExceptOnLoopback(t *testing.T) {
	for _, issuer := range []string{"https://login.example.com/tenant/", "http://127.0.0.1:9000", "http://localhost", "http://[::1]:9000/oidc"} {
		must.OK(t, checkIssuer(issuer))
	}

	for _, issuer := range []string{
		"", "login.example.com", "http://login.example.com", "http://127.0.0.1.example.com", "http://localhost@example.com", "ftp://localhost",
		"https://u:p@example.com", "https://example.com?a", "https://example.com#", "https://example.com/a b", "https://",
	} {
		must.Equal(t, model.HasCode(checkIssuer(issuer), "invalid_issuer"), true)
	}
}
