package plans

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"kld/internal/testkit/must"
)

var (
	cases     = flag.Int("cases", 36, "generated configurations to compare")
	firstSeed = flag.Int("first-seed", 1, "seed of the first one")
)

// TestDifferential edits generated configurations, selects some of the edits, and holds
// the scoped plan and apply against what the binary does on the whole configuration.
func TestDifferential(t *testing.T) {
	must.Get(sharedDaemon())(t) // here, so that -short leaves out the count of the cases too

	var compared atomic.Int64
	t.Cleanup(func() {
		t.Logf("compared %d of %d cases; in the others the binary itself refused an edit, or none had an effect", compared.Load(), *cases)
		if !t.Failed() && compared.Load() < int64(*cases/2) && !strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
			t.Error("too few cases were compared")
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*cases; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			check := compare
			if seed%3 == 0 {
				check = compareBranch
			}
			if check(t, newSite(t, binaries[seed%2]), newGenerator(uint64(seed))) {
				compared.Add(1)
			}
		})
	}
}

// replace swaps one rendering of a configuration for another, and returns the files that differ.
func (s *site) replace(before, after map[string]string) (changed []string) {
	for name := range before {
		if _, stays := after[name]; !stays {
			must.OK(s.t, os.Remove(filepath.Join(s.Dir, name)))
			changed = append(changed, name)
		}
	}
	for name, text := range after {
		if before[name] != text {
			s.write(name, text)
			changed = append(changed, name)
		}
	}
	return slices.Sorted(slices.Values(changed))
}

func compare(t *testing.T, site *site, g *generator) (compared bool) {
	original := g.files()
	site.replace(nil, original)
	site.converge()
	if g.IntN(2) == 0 {
		site.kl("provenance", "record")
	}
	for range 1 + g.IntN(3) {
		g.edit()
	}
	selected := g.files()
	files := site.replace(original, selected)
	site.iac("init", "-no-color")
	required, err := site.tryFullPlan()
	for range g.IntN(3) {
		g.edit()
	}
	final, everything := g.files(), required
	if err == nil && len(site.replace(selected, final)) > 0 {
		site.iac("init", "-no-color")
		everything, err = site.tryFullPlan()
	}
	if err != nil || len(everything) == 0 || len(files) == 0 {
		return false
	}
	showOnFailure(t, files, original, final)
	var selection []string
	for _, file := range files {
		// -f refuses a file that is no part of the configuration, unless the state came from it.
		if _, exists := final[file]; exists && g.calls(filepath.Dir(file)) {
			selection = append(selection, "-f", file)
		} else if _, err := site.Run(t.Context(), "plan", "-f", file); err == nil {
			selection = append(selection, "-f", file)
		}
	}
	if selection == nil {
		return false
	}
	checkScoped(t, site, selection, required, everything)
	return true
}

// compareBranch lets git select. Every edit is then selected, so the plan must be the whole of a full one.
func compareBranch(t *testing.T, site *site, g *generator) (compared bool) {
	original := g.files()
	site.replace(nil, original)
	site.write(".gitignore", ".terraform\n")
	site.converge()
	for _, command := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -m base"} {
		must.Get(site.Command("git", strings.Fields(command)...).Output(t.Context()))(t)
	}
	for range 1 + g.IntN(4) {
		g.edit()
	}
	final := g.files()
	files := site.replace(original, final)
	site.iac("init", "-no-color")
	everything, err := site.tryFullPlan()
	if err != nil || len(everything) == 0 {
		return false
	}
	showOnFailure(t, files, original, final)
	checkScoped(t, site, []string{"--changed-since", "HEAD", "--strict"}, everything, everything)
	return true
}

func showOnFailure(t *testing.T, selected []string, before, after map[string]string) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("as a scenario:\n" + asScenario(selected, before, after))
		}
	})
}

func checkScoped(t *testing.T, site *site, selection []string, required, everything changes) {
	plan := site.scopedPlan(selection...)
	if plan.Mode == "full" {
		t.Fatalf("fell back: %v", plan.Reasons)
	}
	planned := changesIn(&plan.Plan)
	left := everything.without(planned.addresses())
	must.Equal(t, planned, everything.without(left.addresses()))
	for address, change := range left {
		if required[address] == change {
			t.Fatalf("the selected edits change %s, and the plan leaves it out", address)
		}
	}

	before := site.pull()
	if _, err := site.Run(t.Context(), append([]string{"apply", "--auto-approve"}, selection...)...); err != nil {
		// Some plans cannot be ordered. That must be the binary's own failing.
		if _, plain := site.IaC(t.Context(), "apply", "-auto-approve"); plain == nil {
			t.Fatal(err)
		}
		return
	}
	must.Equal(t, site.fullPlan().addresses(), left.addresses())
	if len(left) == 0 {
		site.requireBookkeeping(before)
	}
}

func asScenario(selected []string, before, after map[string]string) string {
	text := "select: " + strings.Join(selected, ", ") + "\n"
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[name]; !stays {
			text = "delete: " + name + "\n" + text
		}
		text += "-- " + name + " --\n" + before[name]
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] {
			text += "-- after/" + name + " --\n" + after[name]
		}
	}
	return text
}
