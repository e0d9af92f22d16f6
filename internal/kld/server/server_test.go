package server

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/kld/metrics"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/graphcache"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	labtest.Main(m)
}

const (
	operator = lab.OperatorToken
	app      = "/v1/states/default/app"
)

// fixture is a server on a database of its own.
type fixture struct {
	*Server
	t        *testing.T
	url      string
	database string
}

func newFixture(t *testing.T, adjust func(*Limits)) fixture {
	database := labtest.Database(t)
	db, limits := labtest.Store(t, database), DefaultLimits
	if adjust != nil {
		adjust(&limits)
	}
	s := New(db, graphcache.New(db, 1<<20, nil), must.Get(access.FixedOperatorTokens(operator))(t), metrics.New(), limits)
	web := httptest.NewServer(s)
	t.Cleanup(web.Close)
	return fixture{Server: s, t: t, url: web.URL, database: database}
}

// send takes headers as further pairs of name and value.
func (f fixture) send(token, method, path, body string, headers ...string) (status int, reply string) {
	f.t.Helper()
	request := must.Get(http.NewRequest(method, f.url+path, strings.NewReader(body)))(f.t)
	request.SetBasicAuth("test", token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	must.OK(f.t, err)
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body))(f.t))
}

// expect sends a request as the operator.
func (f fixture) expect(status int, method, path, body string, holds ...string) string {
	f.t.Helper()
	got, reply := f.send(operator, method, path, body)
	if got != status {
		f.t.Fatalf("%s %s: got %d, want %d: %s", method, path, got, status, reply)
	}
	must.Hold(f.t, reply, holds...)
	return reply
}

func decode[T any](f fixture, reply string) (body T) {
	f.t.Helper()
	must.OK(f.t, json.Unmarshal([]byte(reply), &body))
	return body
}

func (f fixture) token(request string) api.NewToken {
	return decode[api.NewToken](f, f.expect(200, "POST", "/v1/tokens", request))
}

type res = labtest.Resource

func state(serial int, resources ...res) string { return string(labtest.State(serial, resources...)) }

func (f fixture) requireValues(want map[string]string) {
	f.t.Helper()
	must.Equal(f.t, labtest.Values(f.t, []byte(f.expect(200, "GET", app, ""))), want)
}
