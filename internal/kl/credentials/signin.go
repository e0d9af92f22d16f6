package credentials

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/loopback"
)

const (
	// signInTimeout is how long a person gets to sign in.
	signInTimeout = 10 * time.Minute
	// shutdownTimeout is how long the browser gets to take the last page.
	shutdownTimeout = time.Second
)

// SignIn gets a token through the company's provider, with an authorization code and PKCE.
//
// kl listens on a loopback port, which is chosen freely if port is 0, and open must send a browser to the provider's
// page. The provider sends the browser back with a code. Only kld can redeem that, and only with kl's verifier.
func SignIn(ctx context.Context, server *client.Client, port int, open func(page string)) (api.NewToken, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return api.NewToken{}, fmt.Errorf("cannot wait for the browser: %w", err)
	}
	defer func() { _ = listener.Close() }()

	verifier := oauth2.GenerateVerifier()
	start := api.SignInStart{
		RedirectURI: "http://" + listener.Addr().String() + "/callback",
		State:       rand.Text(),
		Challenge:   oauth2.S256ChallengeFromVerifier(verifier),
	}

	page, err := server.StartSignIn(ctx, start)
	if err != nil {
		return api.NewToken{}, err
	}

	// The desktop would open a file, or run a program, for other kinds of URL.
	address, err := url.Parse(page.URL)
	if err != nil || !loopback.OrHTTPS(address) {
		return api.NewToken{}, fmt.Errorf("%s has named a page for signing in that is not an https URL", server.Server)
	}
	open(address.String())

	code, err := awaitCode(ctx, listener, start.State)
	if err != nil {
		return api.NewToken{}, err
	}
	return server.FinishSignIn(ctx, api.SignInFinish{RedirectURI: start.RedirectURI, Verifier: verifier, Code: code})
}

// awaitCode serves the callback until a browser brings the state back.
func awaitCode(ctx context.Context, listener net.Listener, state string) (string, error) {
	answers := make(chan url.Values, 1)

	routes := http.NewServeMux()
	routes.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		// Any web page can send a request to this port. One without the state neither finishes the sign-in nor ends it.
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that kl is waiting for.", http.StatusBadRequest)
			return
		}

		_, _ = fmt.Fprintln(w, "kl has the provider's answer. Close this page, and go back to the terminal.")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})

	web := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = web.Serve(listener) }()
	defer func() {
		brief, cancel := context.WithTimeout(ctx, shutdownTimeout)
		defer cancel()

		// A browser opens connections ahead of need, for which Shutdown would go on waiting.
		_ = web.Shutdown(brief)
		_ = web.Close()
	}()

	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(signInTimeout):
		return "", fmt.Errorf("nobody has signed in within %.0f minutes", signInTimeout.Minutes())
	case answer := <-answers:
		return codeOf(answer)
	}
}

func codeOf(answer url.Values) (string, error) {
	switch {
	case answer.Has("error"):
		return "", fmt.Errorf("the provider has refused the sign-in: %.60s %.300s", answer.Get("error"), answer.Get("error_description"))
	case answer.Get("code") == "":
		return "", errors.New("the provider has sent the browser back without a code")
	default:
		return answer.Get("code"), nil
	}
}
