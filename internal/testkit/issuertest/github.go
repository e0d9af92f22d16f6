package issuertest

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
)

// GitHubJob returns the variables of a job in GitHub Actions. Through them it
// gets tokens with some claims, for the audience that it asks for.
func (i *Issuer) GitHubJob(claims Claims) (environment []string) {
	secret := rand.Text()

	runner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+secret || r.URL.Query().Get("api-version") != "2.0" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}

		all := Claims{"aud": r.URL.Query().Get("audience")}
		maps.Copy(all, claims)
		_ = json.NewEncoder(w).Encode(map[string]string{"value": i.Sign(all)})
	}))
	i.t.Cleanup(runner.Close)

	return []string{"ACTIONS_ID_TOKEN_REQUEST_URL=" + runner.URL + "/token?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + secret}
}
