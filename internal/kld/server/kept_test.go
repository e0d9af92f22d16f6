package server

import (
	"fmt"
	"testing"

	"kld/internal/api"
	"kld/internal/testkit/must"
	"kld/pkg/model"
	"kld/pkg/store"
)

func (f fixture) keptSaves() []model.Recovery {
	return decode[api.Status](f, f.expect(200, "GET", app+"/status", "")).Recoveries
}

func (f fixture) pruneAll() {
	name := model.StateName{Environment: "default", Name: "app"}
	must.Get(f.store.Prune(f.t.Context(), name, store.Retention{}, true, "test"))(f.t)
}

func TestASaveThatIsSentAgainIsKeptAgain(t *testing.T) {
	whole := state(2, append(services("0"), res{Name: "made", Value: "late"})...)

	// Each returns a function that sends one and the same save.
	routes := map[string]func(f fixture) func(){
		"upload": func(f fixture) func() {
			return func() { f.expect(200, "POST", app+"/recoveries", whole) }
		},
		"lost lock": func(f fixture) func() {
			f.expect(200, "LOCK", app, `{"ID":"lost"}`)
			f.expect(200, "UNLOCK", app, "")
			return func() { f.expect(409, "POST", app+"?ID=lost", whole, "was kept") }
		},
		"aborted apply": func(f fixture) func() {
			id := f.beginKey("a")
			f.expect(200, "POST", fmt.Sprintf("%s/applies/%s/finish", app, id), `{"outcome":"aborted"}`)

			save := sliceOf(id, res{Name: "made", Value: "late"})
			return func() { f.expect(409, "POST", fmt.Sprintf("%s/applies/%s/state", app, id), save, "was kept") }
		},
	}

	for name, prepare := range routes {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.expect(200, "POST", app, state(1, services("0")...))
			send := prepare(f)

			// A retry adds nothing, and pruning leaves what is listed.
			keep := func() string {
				send()
				send()
				f.pruneAll()

				listed := f.keptSaves()
				must.Equal(t, len(listed), 1)

				path := fmt.Sprintf("%s/recoveries/%s", app, listed[0].ID)
				f.expect(200, "GET", path, "", "made-late")
				return path
			}

			first := keep()
			f.expect(200, "DELETE", first, "")
			must.Equal(t, keep(), first)

			f.expect(200, "POST", first+"/merge", `{"apply":true}`)
			must.Equal(t, len(f.keptSaves()), 0)
			must.Equal(t, keep(), first)

			// The version that it started from is gone by the time it comes once more.
			f.expect(200, "DELETE", first, "")
			f.expect(200, "POST", app, state(9, services("0")...))
			f.pruneAll()
			f.expect(200, "POST", keep()+"/merge", `{"apply":true}`, `"applied":true`)
			f.expect(200, "GET", app, "", "made-late", "hub-0", "record-0")

			keeps := decode[api.Audit](f, f.expect(200, "GET", "/v1/audit?action=recovery.keep", ""))
			must.Equal(t, len(keeps.Events), 4)
		})
	}
}
