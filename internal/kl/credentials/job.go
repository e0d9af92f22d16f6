package credentials

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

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

// IsJobServer reports whether a server is the one that may see the job's identity token, which is that of KL_SERVER.
// The backend's address does not do: it comes from the checkout, and whoever has the token can act as the job.
func IsJobServer(server string) bool {
	named, err := client.ParseServer(os.Getenv("KL_SERVER"))
	return err == nil && named == server
}

// IdentityToken returns the job's identity token for the server of config.
// It refuses any other than the job's server, and a connection on which others could read the token.
func IdentityToken(ctx context.Context, config client.Config) (string, error) {
	switch {
	case !IsJobServer(config.Server):
		return "", fmt.Errorf("kl sends this job's identity token only to the server that KL_SERVER names, and that is not %s", config.Server)
	case config.Exposed():
		return "", fmt.Errorf("kl does not send this job's identity token to %s over plain HTTP; use https", config.Server)
	case config.SkipVerify:
		return "", errors.New("kl does not send this job's identity token while the backend has skip_cert_verification; name the authority in KL_CA_CERT")
	}

	if given := os.Getenv(idTokenVariable); given != "" {
		return strings.TrimSpace(given), nil
	}

	// With its own URL as the audience, a server can use the token nowhere else.
	identity, err := askGitHub(ctx, cmp.Or(os.Getenv("KL_AUDIENCE"), config.Server))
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
