package providers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

func TestEachConfigurationHasAProcessOfItsOwn(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		labels := []string{"a", "b", "c", "d"}
		var text string
		for _, label := range labels {
			text += fmt.Sprintf("provider \"probe\" {\n  alias = %[1]q\n  label = %[1]q\n}\n", label) + probe(label, "tell", "provider = probe."+label)
		}
		s.MustWrite("a.tf", text)
		installProbe(s)
		s.Env = append(s.Env, "KL_CACHE_DIR="+s.Beside("cache"))

		// The first fills the cache.
		for _, selection := range []string{"--file=a.tf", "--file=a.tf", "--full"} {
			plan := s.KlPlan(selection)
			must.Equal(t, wentPlain(plan), "")

			for _, label := range labels {
				process := plannedInput(t, plan, label).(map[string]any)
				must.Equal(t, process["labels"].(string), label)
				must.OK(t, running(process["pid"].(string)))
			}
		}
	})
}

func TestTheSchemaFollowsTheEnvironmentAndOutlastsDamage(t *testing.T) {
	t.Parallel()
	s := site.New(t, "tofu")
	s.MustWrite("a.tf", probe("a", "tell", ""))
	installProbe(s)
	s.Env = append(s.Env, "KL_CACHE_DIR="+s.Beside("cache"))

	beta := func() any {
		plan := s.KlPlan("-f", "a.tf")
		must.Equal(t, wentPlain(plan), "")
		return plannedInput(t, plan, "a").(map[string]any)["beta"]
	}
	must.Equal(t, beta(), nil)
	s.Env = append(s.Env, "PROBE_BETA=1")
	must.Equal(t, beta(), "on")

	entries := must.Get(filepath.Glob(s.Beside("cache/providers/*")))(t)
	must.Equal(t, len(entries) >= 2, true)
	for _, entry := range entries {
		must.OK(t, os.Truncate(entry, 40))
	}
	must.Equal(t, beta(), "on")
}

func TestProvidersRunAsTheyWouldWithoutKl(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		s.MustWrite("a.tf", shell("look", `pwd -P; ls *.tf; env | grep -E '^(TF_|KL_TOKEN)' | sort; printf built >../package; printf made >made`, "")+`
resource "terraform_data" "seen" { input = data.local_command.look.stdout }
resource "terraform_data" "written" { input = data.local_command.look.exit_code == 0 ? [file("made"), file("../package")] : [] }
`)
		s.MustWrite("b.tf", `resource "terraform_data" "other" {}`)
		s.MustIaC("init")

		plan := s.KlPlan("-f", "a.tf")
		must.Equal(t, plan.Mode, model.Reduced)
		must.Equal[any](t, plannedInput(t, plan, "written"), []any{"made", "built"})
		must.Equal(t, plan.Changes()["terraform_data.seen"], s.FullPlan()["terraform_data.seen"])
	})
}

func TestAnOrphanIsPlannedAndAppliedThroughTheHost(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		const stays = "resource \"random_pet\" \"stays\" {}\n"
		s.MustWrite("a.tf", stays+"resource \"random_id\" \"goes\" { byte_length = 2 }\nresource \"null_resource\" \"goes\" {}\n")
		s.Converge()
		s.MustKl("provenance", "record")
		s.MustWrite("a.tf", stays)

		for _, selection := range []string{"--full", "--file=a.tf"} {
			plan := s.KlPlan(selection)
			must.Equal(t, wentPlain(plan), "")
			must.Equal(t, plan.Changes(), s.FullPlan())
		}

		s.MustKl("apply", "-f", "a.tf", "--auto-approve")
		must.Equal(t, len(s.FullPlan()), 0)
	})
}

func TestWhatTheBinaryWouldRefuseIsRefused(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		s.MustWrite("a.tf", `resource "random_pet" "a" {}`)
		s.MustIaC("init")
		s.MustKl("plan", "-f", "a.tf", "--out", s.Beside("saved"))

		s.MustWrite("versions.tf", "terraform {\n  required_providers {\n    random = { version = \"< 1\" }\n  }\n}\n")
		for _, selection := range []string{"--file=a.tf", "--full"} {
			_, err := s.TryKlPlan(selection)
			must.Fail(t, err, "Inconsistent dependency lock file")
		}
		s.MustRemove("versions.tf")

		// The package is a link into the tools, so the lock file is what gets changed.
		s.MustWrite(".terraform.lock.hcl", strings.ReplaceAll(read(s, ".terraform.lock.hcl"), `"h1:`, `"h1:A`)+"\n")
		_, err := s.TryKlPlan("-f", "a.tf")
		must.Fail(t, err, "checksums")
		_, err = s.Run(t.Context(), "apply", s.Beside("saved"))
		must.Fail(t, err, "[no-provider-host]", "matches no checksum")
	})
}

func TestThePlainWay(t *testing.T) {
	t.Parallel()
	s := site.New(t, "tofu")
	s.MustWrite("a.tf", shell("where", "pwd -P", "")+`resource "terraform_data" "a" { input = trimspace(data.local_command.where.stdout) }`)
	s.MustWrite("not-a-directory", "")
	s.MustIaC("init")
	realDir := must.Get(filepath.EvalSymlinks(s.Dir))(t)
	base := s.Env

	for _, c := range []struct {
		variable, doctor, reason string
		hosted                   bool
	}{
		{variable: "KL_PROVIDER_HOST=on", doctor: "through the provider host", hosted: true},
		{variable: "KL_PROVIDER_HOST=off", doctor: "KL_PROVIDER_HOST is off"},
		{variable: "TF_REATTACH_PROVIDERS={}", doctor: "TF_REATTACH_PROVIDERS is set"},
		{variable: "KL_CACHE_DIR=" + filepath.Join(s.Dir, "not-a-directory"), doctor: "KL_CACHE_DIR", reason: "KL_CACHE_DIR"},
	} {
		s.Env = append(base[:len(base):len(base)], c.variable)

		said, _ := s.Run(t.Context(), "doctor") // it fails where there is a reason
		must.Hold(t, said, c.doctor)

		// In the mirror, the provider finds a directory that a plan must not hold, and kl falls back to the trunk.
		plan := s.KlPlan("-f", "a.tf")
		must.Equal[any](t, plannedInput(t, plan, "a"), realDir)
		must.Equal(t, plan.Mode == model.Reduced, c.hosted)
		must.Hold(t, wentPlain(plan), c.reason)
		must.Equal(t, wentPlain(plan) != "", c.reason != "")
	}
}
