package plans

import (
	"os"
	"path/filepath"
	"testing"

	"kld/internal/reason"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestAWaitingApplyDoesNotUndoTheOneBeforeIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, text, undone string }{
		"what it reads":                     {"app.tf", `resource "terraform_data" "app" { input = terraform_data.a_first.id }`, "terraform_data.a_first"},
		"a dependent that it does not know": {"hub.tf", `resource "terraform_data" "hub" { input = 2 }`, "terraform_data.a_"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const oldService = `resource "terraform_data" "a_first" { input = "old" }`
			s := newSite(t, "tofu")
			s.write("a.tf", oldService)
			hubSite(s)
			older := must.Get(labtest.Lab.NewWorkspace(s.daemon.URL+lab.StatePath(s.name), "tofu"))(t)
			for _, file := range [][2]string{{"hub.tf", `resource "terraform_data" "hub" { input = 1 }`}, {"a.tf", oldService}, {c.file, c.text}} {
				must.OK(t, older.Write(file[0], file[1]))
			}
			must.Get(older.IaC(t.Context(), "init"))(t)

			newer := s.hold("a")
			waiter := older.Command(older.Kl, "apply", "-f", c.file, "--auto-approve", "-lock-timeout=2m").Cmd(t.Context())
			var said lockedBuffer
			waiter.Stderr = &said
			must.OK(t, waiter.Start())
			labtest.Eventually(t, func() error { return said.holds("waiting:") })
			must.OK(t, newer.finish())
			must.Fail(t, waiter.Wait())
			must.OK(t, said.holds("refused: the new plan changes "+c.undone))
			s.requireConverged()
		})
	}
}

func TestARetryFinishesAFailedApply(t *testing.T) {
	t.Parallel()
	for _, binary := range binaries {
		s := newSite(t, binary)
		s.write("a.tf", `resource "terraform_data" "a" { triggers_replace = 1 }`)
		s.write("other.tf", `resource "terraform_data" "other" {}`)
		s.write("b.tf", `resource "terraform_data" "b" {
  triggers_replace = terraform_data.a.id
  provisioner "local-exec" { command = "test ! -e outage" }
}
resource "terraform_data" "c" { input = terraform_data.b.id }
output "c" { value = terraform_data.c.output }`)
		s.converge()
		s.write("a.tf", `resource "terraform_data" "a" { triggers_replace = 2 }`)
		s.write("outage", "")
		for range 2 {
			s.refuses([]string{"local-exec"}, "apply", "-f", "a.tf", "--auto-approve")
		}
		must.Equal(t, s.scopedPlan("-f", "other.tf").Slice.Instances, 1)

		must.OK(t, os.Remove(filepath.Join(s.Dir, "outage")))
		retry := s.scopedPlan("-f", "a.tf")
		must.Equal(t, changesIn(&retry.Plan), s.fullPlan())
		must.Equal(t, retry.Mode, "widened")
		must.Equal(t, retry.Reasons[0].Code, reason.UnfinishedApply)
		s.kl("apply", "-f", "a.tf", "--auto-approve")
		s.requireConverged()
		must.Equal(t, s.scopedPlan("-f", "a.tf").Slice.Instances, 1)
		must.Hold(t, s.kl("applies"), "failed", "succeeded")
	}
}

func TestAnOlderCheckoutIsNoticed(t *testing.T) {
	t.Parallel()
	for _, binary := range binaries {
		s := hubSite(newSite(t, binary))
		edit := func(file, text string) {
			s.write(file, text)
			s.kl("apply", "-f", file, "--auto-approve", "--strict")
		}
		edit("app.tf", `resource "terraform_data" "app" { input = terraform_data.hub.output }`)
		edit("hub.tf", `resource "terraform_data" "hub" { input = 2 }`)

		s.write("hub.tf", `resource "terraform_data" "hub" { input = 3 }`)
		must.Equal(t, len(s.scopedPlan("-f", "app.tf", "--strict").Reasons), 0)
		s.write("hub.tf", `resource "terraform_data" "hub" { input = 1 }`)
		must.Equal(t, s.scopedPlan("-f", "app.tf").Reasons[0].Code, reason.UndoesApply)
		s.refuses([]string{"hub.tf:1: terraform_data.hub is not selected", "version 3"}, "plan", "-f", "app.tf", "--strict")
		s.kl("apply", "-f", "hub.tf", "--auto-approve", "--strict")

		edit("late.tf", `resource "terraform_data" "late" { input = terraform_data.hub.id }`)
		must.OK(t, os.Remove(filepath.Join(s.Dir, "late.tf")))
		s.write("hub.tf", `resource "terraform_data" "hub" { input = 4 }`)
		s.refuses([]string{"terraform_data.late is not selected"}, "plan", "-f", "hub.tf", "--strict")
	}
}
