package plan

import (
	"fmt"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

func TestWhichOptionsSelectAndWhichAskForTheTrunk(t *testing.T) {
	files := []string{"a.tf"}

	for name, c := range map[string]struct {
		options                 Options
		selects, settles, trunk bool
	}{
		"none":                  {settles: true},
		"files":                 {options: Options{Files: files}, selects: true, settles: true},
		"git":                   {options: Options{ChangedSince: "main"}, selects: true, settles: true},
		"target":                {options: Options{Targets: make([]addr.Target, 1)}, selects: true, settles: true},
		"replace":               {options: Options{Replace: make([]addr.Instance, 1)}, selects: true, settles: true},
		"full":                  {options: Options{Full: true, Files: files}, selects: true, settles: true, trunk: true},
		"destroy":               {options: Options{Destroy: true}, trunk: true},
		"destroy of files":      {options: Options{Destroy: true, Files: files}, selects: true},
		"refresh-only":          {options: Options{RefreshOnly: true}, trunk: true},
		"refresh-only of files": {options: Options{RefreshOnly: true, Files: files}, selects: true},
	} {
		t.Run(name, func(t *testing.T) {
			must.Equal(t, c.options.Selects(), c.selects)
			must.Equal(t, c.options.settles(), c.settles)
			must.Equal(t, c.options.fallback() != nil, c.trunk)
		})
	}
}

func TestReplaceSelectsItsKeysButNotItsIndexes(t *testing.T) {
	var options Options
	for _, address := range []string{`module.m["a"].t.b[1]`, `module.m[0].t.b["k"]`, `t.c[2]`} {
		options.Replace = append(options.Replace, must.Get(addr.ParseInstance(address))(t))
	}

	must.Equal(t, fmt.Sprint(options.targets()), `[module.m["a"].t.b module.m.t.b["k"] t.c]`)
	must.Equal(t, options.binaryArgs(), []string{`-replace=module.m["a"].t.b[1]`, `-replace=module.m[0].t.b["k"]`, `-replace=t.c[2]`})
}

func TestHowKldListsTheOptions(t *testing.T) {
	must.Equal(t, Options{}.describe(), []string{"all edits"})

	options := Options{Files: []string{"a.tf"}, Targets: []addr.Target{must.Get(addr.ParseTarget("module.m"))(t)}, ChangedSince: "main", Destroy: true}
	must.Equal(t, options.describe(), []string{"a.tf", "--target module.m", "--changed-since main", "-destroy"})
}
