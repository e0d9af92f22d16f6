package server

import (
	"os"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestLocksAndRetries(t *testing.T) {
	f := newFixture(t, nil)
	const first, second = `{"ID":"1","Who":"one"}`, `{"ID":"2","Who":"two"}`
	f.expect(404, "GET", app, "")
	f.expect(400, "GET", app+"/", "", "without a slash")
	for range 2 {
		f.expect(200, "LOCK", app, first)
		f.expect(200, "POST", app+"?ID=1", state(5, res{Name: "a", Value: "1"}), `"version":1`)
	}
	must.Equal(t, f.expect(423, "LOCK", app, second), first)
	f.expect(423, "UNLOCK", app, second)
	f.expect(423, "POST", app, state(6))
	f.expect(423, "DELETE", app, "")
	f.expect(200, "UNLOCK", app, first)
	f.expect(409, "POST", app, state(5), "serial")
	f.expect(200, "POST", app, strings.Replace(state(5, res{Name: "a", Value: "1"}), `"version":4,"serial":5`, `"serial":5,"version":4`, 1), `"version":1`)
	f.expect(200, "LOCK", app, second)
	// A late retry must neither fail nor release the next holder.
	f.expect(200, "UNLOCK", app, first)
	f.expect(423, "LOCK", app, first)
	f.expect(200, "UNLOCK", app, "")
	f.expect(200, "GET", "/v1/audit?action=lock", "", "lock.break", `\"2\"`)

	f.expect(200, "DELETE", app, "")
	f.expect(404, "GET", app, "", "deleted")
	f.expect(200, "GET", app+"/versions/1", "", `"serial":5`)
	f.expect(200, "POST", app, state(1), `"version":2`)
}

func TestAWriterThatLostItsLockIsMerged(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "mine", Value: "0"}, res{Name: "theirs", Value: "0"}, res{Name: "destroyed", Value: "0"}))
	f.expect(200, "LOCK", app, `{"ID":"1"}`)
	f.expect(200, "UNLOCK", app, "")
	f.expect(200, "POST", app, state(2, res{Name: "mine", Value: "0"}, res{Name: "theirs", Value: "1"}, res{Name: "destroyed", Value: "0"}, res{Name: "added", Value: "1"}))
	f.expect(409, "POST", app+"?ID=1", state(2, res{Name: "mine", Value: "half"}, res{Name: "theirs", Value: "0"}), "was kept")
	for range 2 {
		f.expect(409, "POST", app+"?ID=1", state(3, res{Name: "mine", Value: "1"}, res{Name: "theirs", Value: "0"}, res{Name: "created", Value: "1"}))
	}
	kept := decode[api.Status](f, f.expect(200, "GET", app+"/status", "")).Recoveries
	must.Equal(t, len(kept), 1)
	f.expect(200, "POST", app+"/recoveries/"+kept[0].ID.String()+"/merge", `{"apply":true}`)
	f.requireValues(map[string]string{"mine": "1", "theirs": "1", "added": "1", "created": "1"})
	f.expect(200, "GET", app+"/status", "", `"recoveries":[]`)
}

func TestAFileWithoutABaseDoesNotSilentlyUndoADeletion(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "kept"}, res{Name: "destroyed"}))
	f.expect(200, "POST", app, state(2, res{Name: "kept"}))
	errored := state(2, res{Name: "kept"}, res{Name: "destroyed"}, res{Name: "created"})
	f.expect(409, "POST", app+"/recoveries", strings.Replace(errored, `"lineage":"`, `"lineage":"other`, 1), "another lineage")
	merge := app + "/recoveries/" + decode[api.KeptSave](f, f.expect(200, "POST", app+"/recoveries", errored)).ID.String() + "/merge"
	f.expect(409, "POST", merge, `{"apply":true}`, "also changed terraform_data.destroyed;")
	f.expect(200, "POST", merge, `{"apply":true,"prefer":"state"}`)
	f.requireValues(map[string]string{"kept": "", "created": ""})
	f.expect(200, "GET", app+"/status", "", `"recoveries":[]`)
}

func TestAMistypedGuardOrFilterIsRefused(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	f.expect(400, "POST", app+"/rollback", `{"whole_state":true,"to":1,"apply":true,"expected_version":7}`, "expected_version")
	f.expect(400, "POST", "/v1/tokens", `{"kind":"automation","environment":"default","role":"view","expires":"90d"}`, "expires")
	f.expect(400, "GET", app+"/resources?attr=id=x", "", "attribute")
	f.expect(400, "GET", "/v1/environments/default/resources?at=1", "")
	f.expect(400, "GET", "/v1/audit?name=app", "", "state")
}

func TestFilters(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a_b", Value: "1", Keys: []string{"2", "10"}}, res{Name: "axb", Value: "2"},
		res{Module: `module.m["x"]`, Name: "c", Value: "1"}, res{Module: `module.m["y"]`, Name: "c", Value: "2"}, res{Module: "module.mm", Name: "c"},
		res{Module: `module.m["x"].module.n[0]`, Name: "d"}, res{Module: `module.m["x"].module.n[1]`, Name: "d"}))
	for _, sample := range []string{"provider-alias", "deposed"} {
		f.expect(200, "POST", "/v1/states/default/"+sample, string(must.Get(os.ReadFile(labtest.Testdata("states/"+sample+".tfstate")))(t)))
	}
	list := func(path string) (found []string) {
		for cursor := ""; ; {
			page := decode[api.Resources](f, f.expect(200, "GET", path+"&limit=1&cursor="+cursor, ""))
			for _, item := range page.Resources {
				found = append(found, strings.Replace(item.Address.String(), "terraform_data.", "", 1))
			}
			if cursor = page.Next; cursor == "" {
				return found
			}
		}
	}
	for query, want := range map[string]string{
		"address=*.a_b": "a_b[2] a_b[10]", "module=m&address=*.c": `module.m["x"].c module.m["y"].c`, `module=module.m["y"]`: `module.m["y"].c`,
		"attribute=input=2": `module.m["y"].c axb`, "attribute=id=a_b-1&at=1": "a_b[2] a_b[10]", "type=other": "", "provider=null": "",
		"module=module.mm": "module.mm.c", `module=module.m.module.n[0]`: `module.m["x"].module.n[0].d`,
		"provider=builtin/terraform&attribute=input=1&module=m": `module.m["x"].c`,
	} {
		must.Equal(t, list(app+"/resources?"+query), strings.Fields(want))
	}
	must.Equal(t, list("/v1/states/default/deposed/resources?"), []string{"a", "base"})
	must.Equal(t, list("/v1/environments/default/resources?address=terraform_data.a*"), []string{"a_b[2]", "a_b[10]", "axb", "a"})
	all, aliased := list("/v1/states/default/provider-alias/resources?provider=null"), list("/v1/states/default/provider-alias/resources?provider=null.second")
	if len(aliased) == 0 || len(aliased) >= len(all) {
		t.Errorf("the alias has %v of %v", aliased, all)
	}
}
