package server

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"kld/internal/api"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

const defaultEnvironment = "/v1/environments/default"

func TestOnlyAnEmptyEnvironmentIsDeleted(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/members", `{"name":"m"}`)
	f.expect(200, "PUT", defaultEnvironment+"/grants/m", `{"role":"admin"}`)
	personal := f.token(`{"kind":"personal","member":"m"}`).Secret
	automation := f.token(`{"kind":"automation","environment":"default","role":"read"}`).Secret

	refused := func(cause string) { f.expect(409, "DELETE", defaultEnvironment, "", "environment_not_empty", cause) }

	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	refused("app exists")
	f.expect(200, "DELETE", app, "")
	refused("has its history")
	must.Get(f.store.Purge(t.Context(), model.StateName{Environment: "default", Name: "app"}, true, "test"))(t)

	// None of these gives the state a version.
	f.expect(200, "LOCK", app, `{"ID":"x"}`)
	refused("is locked")
	f.expect(200, "UNLOCK", app, "")

	kept := decode[api.KeptSave](f, f.expect(200, "POST", app+"/recoveries", state(1)))
	refused("has a kept save")
	f.expect(200, "DELETE", fmt.Sprintf("%s/recoveries/%s", app, kept.ID), "")

	apply := uuid.NewString()
	f.expect(200, "POST", app+"/applies", `{"id":"`+apply+`","mode":"full","token_hash":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}`)
	f.expect(200, "POST", app+"/origins", `{"origins":[{"symbol":"a.b","file":"main.tf"}]}`)
	refused("has a running apply")
	f.expect(200, "POST", app+"/applies/"+apply+"/finish", `{"outcome":"failed"}`)

	f.expect(200, "DELETE", defaultEnvironment, "")
	f.expect(404, "DELETE", defaultEnvironment, "", "environment_not_found")
	f.expect(200, "GET", "/v1/audit?action=environment.delete", "", "with 1 grants and 1 tokens")

	// Nobody's access comes back with the name.
	f.expect(200, "POST", "/v1/environments", `{"name":"default"}`)
	for secret, want := range map[string]int{personal: 403, automation: 401} {
		status, _ := f.send(secret, "GET", defaultEnvironment+"/states", "")
		must.Equal(t, status, want)
	}
}

func TestAFirstWriteAndADeletionNeverBothSucceed(t *testing.T) {
	f := newFixture(t, nil)

	for round := range 40 {
		environment := fmt.Sprint("raced-", round)
		path := "/v1/states/" + environment + "/app"
		f.expect(200, "POST", "/v1/environments", `{"name":"`+environment+`"}`)

		// A state that was once locked has a row already, and its write takes other locks.
		if round%2 == 0 {
			f.expect(200, "LOCK", path, `{"ID":"x"}`)
			f.expect(200, "UNLOCK", path, "")
		}

		var written, deleted int
		var race errgroup.Group
		race.Go(func() error {
			written, _ = f.send(operator, "POST", path, state(1, res{Name: "a"}))
			return nil
		})
		deleted, _ = f.send(operator, "DELETE", "/v1/environments/"+environment, "")
		must.OK(t, race.Wait())

		if written == 200 {
			must.Equal(t, deleted, 409)
			f.expect(200, "GET", path, "", `"a-"`)
		} else {
			must.Equal(t, []int{written, deleted}, []int{404, 200})
		}
	}
}
