package plans

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"kld/internal/reason"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// scenario is a txtar archive whose header holds "key: value, value" settings. testdata/README.md lists them.
type scenario struct {
	files    []txtar.File
	settings map[string][]string
}

func readScenario(t *testing.T, path string) scenario {
	archive := must.Get(txtar.ParseFile(path))(t)
	s := scenario{archive.Files, map[string][]string{}}
	for line := range strings.Lines(string(archive.Comment)) {
		if key, values, ok := strings.Cut(strings.TrimSpace(line), ": "); ok {
			s.settings[key] = strings.Split(values, ", ")
		}
	}
	return s
}

func TestScenarios(t *testing.T) {
	paths := must.Get(filepath.Glob(labtest.Testdata("scenarios/*.txtar")))(t)
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range paths {
		s := readScenario(t, path)
		for _, binary := range binaries {
			if only := s.settings["only"]; only == nil || only[0] == binary {
				t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar")+"/"+binary, func(t *testing.T) {
					t.Parallel()
					s.check(t, newSite(t, binary))
				})
			}
		}
	}
}

func (s scenario) convergeAndEdit(t *testing.T, site *site) {
	site.write("ballast.tf", `resource "terraform_data" "ballast" { count = 60 }`)
	for _, edited := range []bool{false, true} {
		for _, file := range s.files {
			if name, isEdit := strings.CutPrefix(file.Name, "after/"); isEdit == edited {
				site.write(name, string(file.Data))
			}
		}
		if edited {
			break
		}
		site.converge(s.settings["args"]...)
		for _, command := range s.settings["before-edit"] {
			site.iac(strings.Fields(command)...)
		}
		if s.settings["provenance"] != nil {
			site.kl("provenance", "record")
		}
	}
	for _, name := range s.settings["delete"] {
		must.OK(t, os.Remove(filepath.Join(site.Dir, name)))
	}
	site.iac("init", "-no-color")
}

func (s scenario) check(t *testing.T, site *site) {
	s.convergeAndEdit(t, site)
	shared, selection := s.settings["args"], s.settings["args"]
	for _, file := range s.settings["select"] {
		selection = append(slices.Clip(selection), "-f", file)
	}
	everything, before := site.fullPlan(shared...), site.pull()
	expected := everything.without(s.settings["pending"])
	if len(expected) == 0 || len(everything)-len(expected) != len(s.settings["pending"]) {
		t.Fatalf("the scenario changes %q, with %q pending", everything.addresses(), s.settings["pending"])
	}

	plan := site.scopedPlan(selection...)
	must.Equal(t, changesIn(&plan.Plan), expected)
	must.Equal(t, string(site.pull()), string(before))
	if wantFull := s.settings["full"] != nil; wantFull != (plan.Mode == "full") || !wantFull && plan.Slice.Instances >= 50 {
		t.Fatalf("the plan is %s, on %d instances, because %v", plan.Mode, plan.Slice.Instances, plan.Reasons)
	}
	for _, code := range slices.Concat(s.settings["reasons"], s.settings["full"]) {
		if !slices.ContainsFunc(plan.Reasons, func(r reason.Reason) bool { return string(r.Code) == code }) {
			t.Fatalf("%s is not among the reasons %v", code, plan.Reasons)
		}
	}

	site.kl(append([]string{"apply", "--auto-approve", "--allow-outside"}, selection...)...)
	must.Equal(t, site.fullPlan(shared...).addresses(), slices.Sorted(slices.Values(s.settings["pending"])))
	checks := checkStatuses(t, site.pull())
	site.requireBookkeeping(before, shared...)
	if s.settings["pending"] == nil {
		must.Equal(t, checks, checkStatuses(t, site.pull()))
	}
}

func checkStatuses(t *testing.T, state []byte) map[string]string {
	statuses := map[string]string{}
	for _, check := range labtest.Parse(t, state).Checks {
		statuses[check.Name] = gjson.GetBytes(check.Body, "status").Str
	}
	return statuses
}
