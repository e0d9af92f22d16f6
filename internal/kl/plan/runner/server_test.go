package runner

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/model"
)

// serving returns a server that writes some text and then ends with an error.
func serving(t *testing.T, text string, err error) *stateServer {
	server := must.Get(serveState(func(_ context.Context, out io.Writer) error {
		if text != "" {
			_, _ = io.WriteString(out, text)
		}
		return err
	}))(t)

	t.Cleanup(server.stop)
	return server
}

func request(t *testing.T, method, url string) (status int, body string, err error) {
	reply, err := http.DefaultClient.Do(must.Get(http.NewRequestWithContext(t.Context(), method, url, nil))(t))
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = reply.Body.Close() }()

	content, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(content), err
}

func statusOf(t *testing.T, method, url string) int {
	status, _, err := request(t, method, url)
	must.OK(t, err)
	return status
}

func TestTheStateIsOnlyReadAndOnlyAtItsPath(t *testing.T) {
	server := serving(t, "state", nil)

	_, body, err := request(t, http.MethodGet, server.url)
	must.OK(t, err)
	must.Equal(t, body, "state")

	must.Equal(t, statusOf(t, http.MethodPost, server.url), http.StatusForbidden)
	must.Equal(t, statusOf(t, http.MethodGet, strings.TrimSuffix(server.url, server.path)), http.StatusForbidden)
}

func TestOnlyAMissingStateLooksMissing(t *testing.T) {
	missing := serving(t, "", model.Errorf(model.NotFound, model.CodeNoState, "no state"))
	must.Equal(t, statusOf(t, http.MethodGet, missing.url), http.StatusNotFound)
	must.OK(t, missing.failure())

	proxied := serving(t, "", model.Errorf(model.NotFound, "not_kld", "a proxy answered"))
	must.Equal(t, statusOf(t, http.MethodGet, proxied.url), http.StatusConflict)
	must.Fail(t, proxied.failure(), "a proxy answered")
}

func TestAReadThatBreaksOffDoesNotEndWell(t *testing.T) {
	server := serving(t, strings.Repeat("x", 1<<16), errors.New("kld went away"))

	_, _, err := request(t, http.MethodGet, server.url)
	must.Fail(t, err)
	must.Fail(t, server.failure(), "kld went away")
}
