package credentials

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-jose/go-jose/v4/jwt"

	"kld/internal/kl/client"
	"kld/internal/loopback"
)

// The variables through which a CI platform gives a job its identity.
const (
	// idTokenVariable holds an identity token, as GitLab's id_tokens can arrange.
	idTokenVariable = "KL_ID_TOKEN"
	// GitHub Actions sets these in a job that may ask for one.
	githubURLVariable   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	githubTokenVariable = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
)

const (
	githubTimeout  = 30 * time.Second
	githubAttempts = 3
)

// InJob reports whether kl can get an identity token from a CI platform.
func InJob() bool {
	return os.Getenv(idTokenVariable) != "" || os.Getenv(githubURLVariable) != ""
}

// JobServerRule says which server IsJobServer accepts.
const JobServerRule = "kl exchanges this job's identity token only at the server that KL_SERVER names, " +
	"or without that at one whose URL is the token's audience"

// IsJobServer reports whether a server may see the job's identity token. Whoever has the token can act as
// the job, and a backend's address comes from the checkout. So unless the job itself names the server,
// that gets only a token which is of no use anywhere else.
func IsJobServer(server string) bool {
	names := func(url string) bool {
		named, err := client.ParseServer(url)
		return err == nil && named == server
	}

	if url := os.Getenv("KL_SERVER"); url != "" {
		return names(url)
	}
	if given := os.Getenv(idTokenVariable); given != "" {
		audience := audienceOf(strings.TrimSpace(given))
		return len(audience) == 1 && names(audience[0])
	}
	return names(githubAudience(server))
}

// audienceOf returns the audience that an identity token claims, or nil if it cannot be read.
func audienceOf(identity string) []string {
	_, rest, _ := strings.Cut(identity, ".")
	encoded, _, _ := strings.Cut(rest, ".")

	var claims jwt.Claims
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(text, &claims) != nil {
		return nil
	}
	return claims.Audience
}

func githubAudience(server string) string { return cmp.Or(os.Getenv("KL_AUDIENCE"), server) }

// IdentityToken returns the job's identity token for the server of config.
// It refuses any other than the job's server, and a connection on which others could read the token.
func IdentityToken(ctx context.Context, config client.Config) (string, error) {
	switch {
	case !IsJobServer(config.Server):
		return "", fmt.Errorf("%s, and %s is neither", JobServerRule, config.Server)
	case config.Exposed():
		return "", fmt.Errorf("kl does not send this job's identity token to %s over plain HTTP; use https", config.Server)
	case config.SkipVerify:
		return "", errors.New("kl does not send this job's identity token while the backend has skip_cert_verification; name the authority in KL_CA_CERT")
	}

	if given := os.Getenv(idTokenVariable); given != "" {
		return strings.TrimSpace(given), nil
	}

	identity, err := askGitHub(ctx, githubAudience(config.Server))
	if err != nil {
		return "", fmt.Errorf("GitHub Actions gives no identity token: %w", err)
	}
	return identity, nil
}

// askGitHub tries again briefly if GitHub fails, but not if it refuses.
func askGitHub(ctx context.Context, audience string) (string, error) {
	address, err := url.Parse(os.Getenv(githubURLVariable))
	if err != nil || !loopback.OrHTTPS(address) {
		return "", errors.New(githubURLVariable + " is not an https URL")
	}

	query := address.Query()
	query.Set("audience", audience)
	address.RawQuery = query.Encode()

	ctx, cancel := context.WithTimeout(ctx, githubTimeout)
	defer cancel()

	attempt := func() (string, error) { return fetchIdentity(ctx, address.String()) }
	return backoff.Retry(ctx, attempt, backoff.WithMaxTries(githubAttempts))
}

func fetchIdentity(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", backoff.Permanent(err)
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv(githubTokenVariable))

	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()

	if reply.StatusCode >= http.StatusInternalServerError {
		return "", fmt.Errorf("it answers %q", reply.Status)
	}

	var body struct {
		Value string `json:"value"`
	}
	if reply.StatusCode != http.StatusOK || json.NewDecoder(reply.Body).Decode(&body) != nil || body.Value == "" {
		return "", backoff.Permanent(fmt.Errorf("it answers %q without one; check that the job has the permission `id-token: write`", reply.Status))
	}
	return body.Value, nil
}
