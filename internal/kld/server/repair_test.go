package server

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func TestRollbackWarnsAndRefuses(t *testing.T) {
	f := newFixture(t, nil)
	deposed := `"instances":[{"deposed":"00000001","attributes":{"id":"old"}},`
	f.expect(200, "POST", app, state(1, res{Name: "base"}, res{Name: "db", Value: "1", Needs: []string{"base"}}, res{Name: "keys", Keys: []string{"0"}}, res{Name: "schema"}))
	renamed := strings.Replace(state(2, res{Name: "schema"}, res{Name: "renamed", Value: "1"}, res{Name: "keys", Keys: []string{`"a"`}}, res{Name: "user", Needs: []string{"renamed"}}), "renamed-1", "db-1", 1)
	f.expect(200, "POST", app, strings.Replace(strings.Replace(renamed, `"schema_version":0`, `"schema_version":3`, 1), `"instances":[`, deposed, 1))
	rollback := func(status int, addresses, rest string, holds ...string) {
		t.Helper()
		f.expect(status, "POST", app+"/rollback", `{"to":1,"addresses":["terraform_data.`+strings.ReplaceAll(addresses, " ", `","terraform_data.`)+`"]`+rest+`}`, holds...)
	}
	rollback(200, "db", "", "no longer in the state: terraform_data.base", "same id as terraform_data.renamed")
	rollback(200, "renamed", "", `"action":"remove"`, "has dependents: terraform_data.user")
	rollback(200, "schema", "", "schema version 0", "deposed object 00000001")
	f.expect(200, "POST", app+"/rollback", `{"to":1,"whole_state":true}`, "schema version 0", "may still exist")
	f.expect(200, "GET", app+"/history?address=terraform_data.schema", "", `"change":"update"`)
	rollback(409, "base keys[0]", `,"apply":true`, "mix kinds of key")
	rollback(404, "base typo", `,"apply":true`)
	f.expect(200, "GET", app, "", `"serial":2`)
	rollback(200, `base db renamed keys[0] keys[\"a\"]`, `,"apply":true`, `"new_version":3`)
	f.requireValues(map[string]string{"base": "", "db": "1", "keys[0]": "", "schema": "", "user": ""})
	rollback(200, "db", `,"apply":true`, `"no-op"`, `"applied":false`)
	f.expect(200, "POST", app+"/rollback", `{"to":2,"whole_state":true,"apply":true}`, `"new_version":4`)
	f.expect(200, "GET", app+"/diff?from=2", "", `"changes":[]`)
}

func TestRollbackKeepsOneProviderForAResource(t *testing.T) {
	f := newFixture(t, nil)
	const builtin = `"provider":"provider[\"terraform.io/builtin/terraform\"]",`
	original := func(serial int) string { return state(serial, res{Name: "a", Keys: []string{"0", "1"}}) }
	f.expect(200, "POST", app, original(1))
	for _, moved := range []string{
		strings.Replace(original(2), `terraform\"]"`, `terraform\"].alias"`, 1),
		strings.ReplaceAll(strings.Replace(original(9), builtin, "", 1), `"schema_version"`, builtin+`"schema_version"`),
	} {
		f.expect(200, "POST", app, moved)
		f.expect(409, "POST", app+"/rollback", `{"to":1,"apply":true,"addresses":["terraform_data.a[0]"]}`, "name all of them")
		f.expect(200, "POST", app+"/rollback", `{"to":1,"apply":true,"addresses":["terraform_data.a[0]","terraform_data.a[1]"]}`)
		f.expect(200, "GET", app, "", strings.SplitN(original(1), `"resources"`, 2)[1])
	}
}

func TestRollbacksOfDifferentResourcesDoNotCollide(t *testing.T) {
	f, resources := newFixture(t, nil), make([]res, 16)
	for i := range resources {
		resources[i].Name = fmt.Sprint("r", i)
	}
	f.expect(200, "POST", app, state(1, resources...))
	f.expect(200, "POST", app, state(2))
	f.expect(404, "GET", app+"/resource?address=terraform_data.r0", "", "deleted in version 2")
	f.expect(404, "GET", app+"/history?address=terraform_data.r0[0]", "", "addresses were terraform_data.r0")
	var group sync.WaitGroup
	for _, resource := range resources {
		group.Go(func() {
			if status, reply := f.send(operator, "POST", app+"/rollback", `{"to":1,"apply":true,"addresses":["terraform_data.`+resource.Name+`"]}`); status != 200 {
				t.Error(reply)
			}
		})
	}
	group.Wait()
	f.expect(200, "GET", app+"/diff?from=1", "", `"to":18,"changes":[]`)
}

// A rollback updates a resource's row from the difference alone. The result must be the row that a whole write makes.
func TestRolledBackRowsAreSound(t *testing.T) {
	f, name, serial := newFixture(t, nil), model.StateName{Environment: "default", Name: "app"}, 0
	someKeys := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"0", "1", "2"}), 1, 3, rapid.ID)
	must.Always(t, func(t *rapid.T) {
		var versions [2]map[string]string
		for i := range versions {
			serial += 2
			text := state(serial, res{Name: "a", Value: fmt.Sprint(i), Keys: someKeys.Draw(t, "keys"), Needs: rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y"}), 0, 2).Draw(t, "needs")})
			f.expect(200, "POST", app, text)
			versions[i] = labtest.Values(t, []byte(text))
		}
		var addresses []string
		for _, key := range someKeys.Draw(t, "rolled back") {
			address := "a[" + key + "]"
			if versions[0][address]+versions[1][address] != "" {
				addresses = append(addresses, "terraform_data."+address)
			}
			if versions[1][address] = versions[0][address]; versions[1][address] == "" {
				delete(versions[1], address)
			}
		}
		if head := must.Get(f.store.Head(t.Context(), name))(t); addresses != nil {
			f.expect(200, "POST", app+"/rollback", fmt.Sprintf(`{"to":%d,"apply":true,"addresses":%s}`, head.Number-1, labtest.JSON(addresses)))
		}
		f.requireValues(versions[1])
	})
	must.Equal(t, must.Get(f.store.Check(t.Context(), must.Get(f.store.Head(t.Context(), name))(t)))(t), nil)
}

func TestWhatKldCannotSeeIsNoDeletion(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	f.expect(200, "POST", app, `{"serial":2,"lineage":"l","encryption_version":"v0","encrypted_data":"AAAA"}`)
	f.expect(200, "POST", app+"/rollback", `{"to":1,"whole_state":true,"apply":true}`, `"changes":[]`, `"new_version":3`)
	var changes []api.ChangeKind
	for _, event := range decode[api.History](f, f.expect(200, "GET", app+"/history?address=terraform_data.a", "", "encrypted")).History {
		changes = append(changes, event.Change)
	}
	must.Equal(t, changes, []api.ChangeKind{api.Update, api.Update, api.Create})
}

func TestADeletedResourceIsSuggested(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Module: "module.app", Name: "solo"}, res{Name: "main"}))
	f.expect(200, "POST", app, state(2))
	f.expect(404, "GET", app+"/resource?address=terraform_data.solo", "", `"suggestions":["module.app.terraform_data.solo"]`)
	f.expect(404, "GET", app+"/history?address=terraform_data.mian", "", `"suggestions":["terraform_data.main"]`)
}
