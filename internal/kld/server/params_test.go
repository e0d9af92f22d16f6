package server

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"kld/internal/testkit/must"
)

func TestEveryRouteRefusesAQueryThatItWouldReadInPart(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a", Value: "x;y"}))

	causes := map[string]string{"ID=a;b": "semicolon", "ID=100%": "escape", "ID=%zz": "escape", "ID=a&ID=b": "2 times"}
	names := strings.NewReplacer(":environment", "default", ":state", "app", ":apply", uuid.NewString(), ":", "", "*", "")

	for _, route := range f.routes() {
		for query, cause := range causes {
			reply := f.expect(400, route.method, names.Replace(route.path)+"?"+query, "")
			if route.method != "HEAD" {
				must.Hold(t, reply, cause)
			}
		}
	}

	f.expect(200, "GET", app+"/resources?attribute=input=x%3By&attribute=id=a-x%3By", "", "terraform_data.a")
}

func TestAnApplyTokenCannotTellWhatExists(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "a"}))
	f.expect(200, "POST", "/v1/environments", `{"name":"prod"}`)
	f.expect(200, "POST", "/v1/states/prod/app", state(1))
	f.expect(200, "POST", "/v1/states/default/other", state(1))

	apply, secret := f.beginApply(operator)
	save := sliceOf(uuid.MustParse(apply))

	for _, route := range f.routes() {
		if !strings.Contains(route.path, ":state") || route.method == "HEAD" || route.rule.IsPublic() {
			continue
		}

		for _, name := range []string{"prod/app", "prod/missing", "missing/app", "default/other", "default/missing"} {
			path := strings.NewReplacer(":environment/:state", name, ":apply", apply).Replace(route.path)
			status, reply := f.send(secret, route.method, path, save)

			must.Equal(t, status, 403)
			must.Hold(t, reply, `"the token of an apply reaches only its own slice"`)
		}
	}

	status, _ := f.send(secret, "POST", app+"/applies/"+apply+"/state", save)
	must.Equal(t, status, 200)
}
