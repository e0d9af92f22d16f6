package server

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

// An edit updates rows from the difference alone. They must be the rows that a whole write makes.
func TestEditedRowsAreSound(t *testing.T) {
	f := newFixture(t, nil)
	name := model.StateName{Environment: "default", Name: "app"}
	someInstance := rapid.Custom(func(t *rapid.T) string {
		module := rapid.SampledFrom([]string{"", "module.m[0]."}).Draw(t, "module")
		return module + rapid.SampledFrom([]string{"a[0]", "a[1]", `a["x.y"]`, "b", "b[0]"}).Draw(t, "instance")
	})
	full := strings.NewReplacer("a[", "terraform_data.a[", "b", "terraform_data.b").Replace

	serial := 0
	must.Always(t, func(t *rapid.T) {
		serial += 10
		text := state(serial, res{Name: "a", Value: "1", Keys: []string{"0", "1"}, Needs: []string{"b"}}, res{Name: "b", Value: "2"})
		f.expect(200, "POST", app, text)
		want := labtest.Values(t, []byte(text))

		for range 3 {
			from, to := someInstance.Draw(t, "from"), someInstance.Draw(t, "to")
			if from == to || strings.HasSuffix(from, "b") && strings.HasSuffix(to, "b") {
				continue
			}

			status := 200
			switch {
			case want[from] == "":
				status = 404
			case want[to] != "":
				status = 409
			default:
				want[to] = want[from]
				delete(want, from)
			}
			f.expect(status, "POST", app+"/rename", fmt.Sprintf(`{"from":%q,"to":%q,"apply":true}`, full(from), full(to)))
		}
		f.requireValues(want)
		must.Equal(t, must.Get(f.store.Check(t.Context(), must.Get(f.store.Head(t.Context(), name))(t)))(t), nil)
	})
}

func TestAnAddressNamesWholeSteps(t *testing.T) {
	f := newFixture(t, nil)
	text := state(1,
		res{Module: "module.m[0]", Name: "a", Value: "1"},
		res{Module: "module.m[1].module.inner", Name: "a", Value: "2"},
		res{Module: "module.m-2", Name: "a", Value: "3"},
		res{Module: "module.mm", Name: "a", Value: "4", Needs: []string{"module.m.terraform_data.a"}})
	f.expect(200, "POST", app, text)
	want := labtest.Values(t, []byte(text))

	for target, count := range map[string]int{"module.m": 2, "module.m[1]": 1, "module.m.terraform_data.a": 0, "module.m[0].terraform_data.a": 1} {
		must.Equal(t, len(decode[api.Resources](f, f.expect(200, "GET", app+"/resources?target="+target, "")).Resources), count)
	}

	f.expect(404, "POST", app+"/remove", `{"addresses":["module.m.module.inner"],"apply":true}`)
	f.expect(400, "POST", app+"/remove", `{"addresses":[],"apply":true}`)
	f.expect(400, "POST", app+"/rename", `{"from":"module.m","apply":true}`)
	f.expect(409, "POST", app+"/rename", `{"from":"module.mm","to":"module.m","apply":true}`, "address_taken")
	f.expect(200, "POST", app+"/remove", `{"addresses":["module.m"]}`, `"applied":false`, "has dependents: module.mm")
	f.requireValues(want)

	f.expect(200, "POST", app+"/remove", `{"addresses":["module.m"],"apply":true}`, `"new_version":2`)
	maps.DeleteFunc(want, func(address, _ string) bool { return strings.HasPrefix(address, "module.m[") })
	f.requireValues(want)
}

func TestEditsKeepToLocksAndPreviews(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	f.expect(200, "POST", app, state(2, res{Name: "a"}, res{Name: "b"}))

	f.expect(409, "POST", app+"/remove", `{"addresses":["terraform_data.a"],"apply":true,"expect_version":1}`, "preview again")

	f.expect(200, "LOCK", app, `{"ID":"held","Who":"someone"}`)
	f.expect(423, "POST", app+"/remove", `{"addresses":["terraform_data.a"],"apply":true}`)
	f.expect(423, "POST", app+"/rename", `{"from":"terraform_data.a","to":"terraform_data.c","apply":true}`)
}
