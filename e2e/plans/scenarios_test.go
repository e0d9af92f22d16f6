package plans

import (
	"flag"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"kld/internal/reason"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

var bothBinaries = flag.Bool("both", false, "run each scenario with both binaries, not with one of them")

// Every state holds some unrelated instances, and a slice must be smaller than they are.
const (
	ballast      = `resource "terraform_data" "ballast" { count = 60 }`
	largestSlice = 49
)

// scenario is a txtar archive whose header holds "key: value, value" settings. testdata/README.md lists them.
type scenario struct {
	// converged are the files before the edit, and edited those that it writes.
	converged, edited map[string]string
	settings          map[string][]string
}

func readScenario(t *testing.T, path string) scenario {
	archive := must.Get(txtar.ParseFile(path))(t)
	sc := scenario{converged: map[string]string{}, edited: map[string]string{}, settings: map[string][]string{}}

	for line := range strings.Lines(string(archive.Comment)) {
		key, values, isSetting := strings.Cut(strings.TrimSpace(line), ": ")
		if isSetting {
			sc.settings[key] = strings.Split(values, ", ")
		}
	}

	for _, file := range archive.Files {
		name, isEdit := strings.CutPrefix(file.Name, "after/")
		if isEdit {
			sc.edited[name] = string(file.Data)
		} else {
			sc.converged[name] = string(file.Data)
		}
	}

	return sc
}

func TestScenarios(t *testing.T) {
	paths := must.Get(filepath.Glob(labtest.Testdata("scenarios/*.txtar")))(t)
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}

	for _, path := range paths {
		sc := readScenario(t, path)

		name := strings.TrimSuffix(filepath.Base(path), ".txtar")

		for _, binary := range sc.binaries(name) {
			t.Run(name+"/"+binary, func(t *testing.T) {
				t.Parallel()
				s := site.New(t, binary)

				sc.converge(s)
				sc.edit(s)
				sc.checkPlan(s)
				sc.checkApply(s)
			})
		}
	}
}

// binaries goes by the scenario's name, so that adding one does not give the others another binary.
func (sc scenario) binaries(name string) []string {
	switch {
	case sc.settings["only"] != nil:
		return sc.settings["only"]
	case *bothBinaries:
		return site.Binaries
	}

	turn := crc32.ChecksumIEEE([]byte(name)) % uint32(len(site.Binaries))
	return []string{site.Binaries[turn]}
}

// isBare reports whether kl must find the edit by itself.
func (sc scenario) isBare() bool { return sc.settings["select"] == nil }

func (sc scenario) converge(s *site.Site) {
	s.MustWrite("ballast.tf", ballast)
	for name, text := range sc.converged {
		s.MustWrite(name, text)
	}

	args := sc.settings["args-before-edit"]
	if args == nil {
		args = sc.settings["args"]
	}

	plainEnv := s.Env
	s.Env = slices.Concat(plainEnv, sc.settings["env-before-edit"])
	defer func() { s.Env = plainEnv }()

	s.Converge(args...)
	if sc.isBare() {
		// It changes nothing, and writes the record.
		s.MustKl(append([]string{"apply", "--auto-approve"}, args...)...)
	}

	for _, command := range sc.settings["before-edit"] {
		s.MustIaC(strings.Fields(command)...)
	}
	if sc.settings["provenance"] != nil {
		s.MustKl("provenance", "record")
	}
}

func (sc scenario) edit(s *site.Site) {
	for name, text := range sc.edited {
		s.MustWrite(name, text)
	}
	for _, name := range sc.settings["delete"] {
		s.MustRemove(name)
	}

	s.Env = slices.Concat(s.Env, sc.settings["env-after-edit"])
	s.MustIaC("init", "-no-color")
}

// klArgs returns the arguments of kl's plan and apply.
func (sc scenario) klArgs() []string {
	args := slices.Clone(sc.settings["args"])
	for _, file := range sc.settings["select"] {
		args = append(args, "-f", file)
	}

	return args
}

func (sc scenario) checkPlan(s *site.Site) {
	pending := sc.settings["pending"]
	everything := s.FullPlan(sc.settings["args"]...)
	expected := everything.Without(pending)
	if len(expected) == 0 || len(everything)-len(expected) != len(pending) {
		s.T.Fatalf("the scenario changes %q, with %q pending", everything.Addresses(), pending)
	}

	before := s.Pull()
	plan := s.KlPlan(sc.klArgs()...)
	must.Equal(s.T, plan.Changes(), expected)
	must.Equal(s.T, string(s.Pull()), string(before))

	wantFull := sc.settings["full"] != nil
	if wantFull != (plan.Mode == model.Full) || !wantFull && plan.Slice.Instances > largestSlice {
		s.T.Fatalf("the plan is %s, on %d instances, because %v", plan.Mode, plan.Slice.Instances, plan.Reasons)
	}

	for _, code := range slices.Concat(sc.settings["reasons"], sc.settings["full"]) {
		if !slices.ContainsFunc(plan.Reasons, func(r reason.Reason) bool { return string(r.Code) == code }) {
			s.T.Fatalf("%s is not among the reasons %v", code, plan.Reasons)
		}
	}
}

func (sc scenario) checkApply(s *site.Site) {
	args := sc.settings["args"]
	pending := sc.settings["pending"]

	before := s.Pull()
	apply := append([]string{"apply", "--auto-approve"}, sc.klArgs()...)
	if !sc.isBare() {
		apply = append(apply, "--allow-outside")
	}
	s.MustKl(apply...)
	must.Equal(s.T, s.FullPlan(args...).Addresses(), slices.Sorted(slices.Values(pending)))

	// requireBookkeeping runs a full apply, which must store the same results of checks.
	checks := checkStatuses(s)
	requireBookkeeping(s, before, args...)
	if pending == nil {
		must.Equal(s.T, checks, checkStatuses(s))
	}
}

func checkStatuses(s *site.Site) map[string]string {
	statuses := map[string]string{}
	for _, check := range labtest.Parse(s.T, s.Pull()).Checks {
		statuses[check.Name] = gjson.GetBytes(check.Body, "status").Str
	}

	return statuses
}
