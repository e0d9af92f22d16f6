package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	"kld/internal/kl/client"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

// serve returns a state on a server that answers with handler, and the count of its requests.
func serve(t *testing.T, handler http.HandlerFunc) (client.State, *atomic.Int64) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)

	c := must.Get(client.New(client.Config{Server: server.URL}))(t)
	return client.State{Client: c, Name: model.StateName{Environment: "prod", Name: "app"}}, &requests
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var databaseAway = answer(http.StatusServiceUnavailable, `{"error":{"code":"no_database","message":"the database is away"}}`)

func TestAReadOutlastsABriefOutage(t *testing.T) {
	t.Parallel()

	var recovered atomic.Bool
	state, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if recovered.Swap(true) {
			_, _ = io.WriteString(w, "{}")
		} else {
			databaseAway(w, r)
		}
	})

	must.OK(t, state.Ready(t.Context()))
	must.Equal(t, requests.Load(), 2)
}

func TestAReadGivesUpAfterThreeAttempts(t *testing.T) {
	t.Parallel()
	state, requests := serve(t, databaseAway)

	err := state.Ready(t.Context())
	must.Fail(t, err, "the database is away")
	must.Equal(t, client.Transient(err), true)
	must.Equal(t, requests.Load(), 3)
}

func TestAChangeIsSentOnce(t *testing.T) {
	state, requests := serve(t, databaseAway)

	must.Fail(t, state.Delete(t.Context()), "the database is away")
	must.Equal(t, requests.Load(), 1)
}

func TestRefusalsAreExplainedAndNotRepeated(t *testing.T) {
	for want, handler := range map[string]http.Handler{
		"kl login":                        answer(http.StatusUnauthorized, `{"error":{"code":"bad_token","message":"wrong"}}`),
		"locked by oncall (lock 7): busy": answer(http.StatusLocked, `{"ID":"7","Who":"oncall","Info":"busy"}`),
		"speaks TLS":                      answer(http.StatusBadRequest, "Client sent an HTTP request to an HTTPS server."),
		`"404 Not Found", and not as`:     answer(http.StatusNotFound, "<html>"),
		`"302 Found", and not as`:         http.RedirectHandler("/elsewhere", http.StatusFound),
		"cut off":                         answer(http.StatusOK, `{"head":`),
	} {
		state, requests := serve(t, handler.ServeHTTP)

		_, err := state.Status(t.Context())
		must.Fail(t, err, want)
		must.Equal(t, requests.Load(), 1)
	}
}

func TestAListFollowsItsPages(t *testing.T) {
	// Five pages hold one version each, and the server allows no other size.
	state, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("limit") {
			answer(http.StatusRequestEntityTooLarge, `{"error":{"code":"page_too_large"}}`)(w, r)
			return
		}

		page, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		next := strconv.Itoa(page + 1)
		if page == 4 {
			next = ""
		}
		_, _ = fmt.Fprintf(w, `{"versions":[{"serial":%d}],"next":%q}`, page, next)
	})

	for limit, want := range map[int][]uint64{0: {0, 1, 2, 3, 4}, 2: {0, 1}, 9: {0, 1, 2, 3, 4}} {
		var serials []uint64
		for _, version := range must.Get(state.Versions(t.Context(), limit))(t).Versions {
			serials = append(serials, version.Serial)
		}
		must.Equal(t, serials, want)
	}
}

func TestALockIsReleasedAfterAnInterrupt(t *testing.T) {
	methods := make(chan string, 2)
	state, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		methods <- r.Method
		_, _ = io.WriteString(w, "{}")
	})

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	err := state.WithLock(ctx, "test", "oncall", func(string) error {
		interrupt()
		return ctx.Err()
	})

	must.Fail(t, err, "canceled")
	must.Equal(t, requests.Load(), 2)
	must.Equal(t, []string{<-methods, <-methods}, []string{http.MethodPost, http.MethodDelete})
}
