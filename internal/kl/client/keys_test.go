package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

func TestAKldThatIgnoresKeysIsRefused(t *testing.T) {
	finished := make(chan string, 1)

	// Like a released kld, it accepts every request and confirms no keys.
	released := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/finish") {
			body, _ := io.ReadAll(r.Body)
			finished <- r.URL.Path + " " + string(body)
		}

		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"lease_seconds":60}`)
	}))
	defer released.Close()

	state := client.State{
		Client: must.Get(client.New(client.Config{Server: released.URL}))(t),
		Name:   model.StateName{Environment: "default", Name: "app"},
	}
	keys := slice.Keys{{Of: addr.Module{}.Child("service").Target(), Keys: []string{"a"}}}

	must.Get(state.Slice(t.Context(), api.ClosureRequest{}))(t)
	_, err := state.Slice(t.Context(), api.ClosureRequest{Keys: keys})
	must.Fail(t, err, "too old", "upgrade")
	_, err = state.Closure(t.Context(), api.ClosureRequest{Keys: keys})
	must.Fail(t, err, "too old", "upgrade")

	claim := model.Claim{ID: uuid.New()}
	must.Get(state.BeginApply(t.Context(), api.BeginApply{Claim: claim}))(t)
	must.Equal(t, len(finished), 0)

	claim.Keys = keys
	_, err = state.BeginApply(t.Context(), api.BeginApply{Claim: claim})
	must.Fail(t, err, "too old", "upgrade")
	must.Equal(t, len(finished), 1)
	must.Hold(t, <-finished, claim.ID.String(), `"aborted"`)
}
