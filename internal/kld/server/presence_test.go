package server

import (
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

func targets(t *testing.T, texts ...string) []addr.Target {
	parsed := make([]addr.Target, len(texts))
	for i, text := range texts {
		parsed[i] = must.Get(addr.ParseTarget(text))(t)
	}
	return parsed
}

func TestPresence(t *testing.T) {
	long := `"` + strings.Repeat("k", 3000)

	f := newFixture(t, nil)
	f.expect(404, "POST", app+"/presence", `{"addresses":["a.b"]}`, "state_not_found")
	f.expect(200, "POST", app, state(1,
		res{Name: "one"},
		res{Name: "counted", Keys: []string{"0", "10"}},
		res{Name: "long", Keys: []string{long + `1"`}},
		res{Module: `module.m["a"]`, Name: "x", Keys: []string{`"p"`}},
		res{Module: `module.m["b"]`, Name: "x", Keys: []string{`"q"`}},
		res{Module: `module.m["b"]`, Name: "y"},
		res{Module: `module.m["c"].module.inner[0]`, Name: "z"},
		res{Module: `module.plain.module.inner["k"]`, Name: "z"},
	))

	held := api.Presence{
		Addresses: targets(t,
			`terraform_data.one`, `terraform_data.counted[10]`, `terraform_data.counted`, `terraform_data.long[`+long+`1"]`,
			`module.m`, `module.m["a"]`, `module.m["c"]`, `module.m.module.inner[0]`, `module.m["c"].module.inner`,
			`module.m.terraform_data.x["q"]`, `module.m["a"].terraform_data.x["p"]`, `module.m["b"].terraform_data.y`,
			`module.m.module.inner[0].terraform_data.z`),
		ModuleInstances: targets(t, `module.m["a"]`, `module.m["c"]`, `module.plain`, `module.plain.module.inner["k"]`),
	}
	absent := api.Presence{
		Addresses: targets(t,
			`terraform_data.none`, `terraform_data.none[0]`, `terraform_data.one[0]`, `terraform_data.counted[1]`,
			`terraform_data.counted["0"]`, `terraform_data.long[`+long+`2"]`, `data.terraform_data.one`,
			`module.none`, `module.m["d"]`, `module.plain["a"]`, `module.m["a"].module.inner`, `module.m.module.inner[1]`,
			`module.m.terraform_data.x["r"]`, `module.m["a"].terraform_data.x["q"]`, `module.m["a"].terraform_data.y`),
		ModuleInstances: targets(t, `module.m`, `module.m["c"].module.inner`, `module.m.module.inner[0]`, `module.plain.module.inner`),
	}

	query := api.PresenceRequest{
		Addresses:       append(absent.Addresses, held.Addresses...),
		ModuleInstances: append(absent.ModuleInstances, held.ModuleInstances...),
	}
	must.Equal(t, decode[api.Presence](f, f.expect(200, "POST", app+"/presence", string(labtest.JSON(query)))), held)

	f.expect(200, "POST", app, state(2, res{Name: "one"}))
	f.expect(200, "POST", app+"/presence", `{"addresses":["module.m"]}`, `{"addresses":[],"module_instances":[]}`)

	f.expect(400, "POST", app+"/presence", `{"addresses":[null]}`, "must be a list")
	f.expect(400, "POST", app+"/presence", `{"module_instances":["a.b"]}`, "is not one")
}
