package plans

import (
	"testing"

	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

func TestAWaitingApplyDoesNotUndoTheOneBeforeIt(t *testing.T) {
	t.Parallel()

	cases := map[string]struct{ file, text, undone string }{
		"what it reads": {
			file:   "app.tf",
			text:   `resource "terraform_data" "app" { input = terraform_data.a_first.id }`,
			undone: "terraform_data.a_first",
		},
		"a dependent that it does not know": {
			file:   "hub.tf",
			text:   `resource "terraform_data" "hub" { triggers_replace = 2 }`,
			undone: "terraform_data.a_",
		},
	}

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const oldService = `resource "terraform_data" "a_first" { input = "old" }`
			s := site.New(t, "tofu")
			s.MustWrite("a.tf", oldService)
			withHub(s)

			older := otherCheckout(s)
			must.OK(t, older.Write("hub.tf", `resource "terraform_data" "hub" { input = 1 }`))
			must.OK(t, older.Write("a.tf", oldService))
			must.OK(t, older.Write(c.file, c.text))

			newer := hold(s, "a")
			waiter := startWaiting(t, older, c.file)
			must.OK(t, newer.finish())

			must.Fail(t, waiter.Wait())
			must.OK(t, waiter.said.holds("refused: the new plan changes "+c.undone))
			requireConverged(s)
		})
	}
}

func TestARetryFinishesAFailedApply(t *testing.T) {
	t.Parallel()

	for _, binary := range site.Binaries {
		s := site.New(t, binary)
		s.MustWrite("a.tf", `resource "terraform_data" "a" { triggers_replace = 1 }`)
		s.MustWrite("other.tf", `resource "terraform_data" "other" {}`)
		s.MustWrite("b.tf", `resource "terraform_data" "b" {
  triggers_replace = terraform_data.a.id
  provisioner "local-exec" { command = "test ! -e outage" }
}
resource "terraform_data" "c" { input = terraform_data.b.id }
output "c" { value = terraform_data.c.output }`)
		s.Converge()

		s.MustWrite("a.tf", `resource "terraform_data" "a" { triggers_replace = 2 }`)
		s.MustWrite("outage", "")
		for range 2 {
			requireRefusal(s, []string{"local-exec"}, "apply", "-f", "a.tf", "--auto-approve")
		}
		must.Equal(t, s.KlPlan("-f", "other.tf").Slice.Instances, 1)

		s.MustRemove("outage")
		retry := s.KlPlan("-f", "a.tf")
		must.Equal(t, retry.Changes(), s.FullPlan())
		must.Equal(t, retry.Mode, "widened")
		must.Equal(t, retry.Reasons[0].Code, reason.UnfinishedApply)

		s.MustKl("apply", "-f", "a.tf", "--auto-approve")
		requireConverged(s)
		must.Equal(t, s.KlPlan("-f", "a.tf").Slice.Instances, 1)
		must.Hold(t, s.MustKl("applies"), "failed", "succeeded")
	}
}

func TestAnOlderCheckoutIsNoticed(t *testing.T) {
	t.Parallel()

	for _, binary := range site.Binaries {
		s := withHub(site.New(t, binary))
		edit := func(file, text string) {
			s.MustWrite(file, text)
			s.MustKl("apply", "-f", file, "--auto-approve", "--strict")
		}

		edit("app.tf", `resource "terraform_data" "app" { input = terraform_data.hub.output }`)
		edit("hub.tf", `resource "terraform_data" "hub" { input = 2 }`)

		s.MustWrite("hub.tf", `resource "terraform_data" "hub" { input = 3 }`)
		must.Equal(t, len(s.KlPlan("-f", "app.tf", "--strict").Reasons), 0)

		s.MustWrite("hub.tf", `resource "terraform_data" "hub" { input = 1 }`)
		must.Equal(t, s.KlPlan("-f", "app.tf").Reasons[0].Code, reason.UndoesApply)
		requireRefusal(s, []string{"hub.tf:1: terraform_data.hub is not selected", "version 3"}, "plan", "-f", "app.tf", "--strict")
		s.MustKl("apply", "-f", "hub.tf", "--auto-approve", "--strict")

		edit("late.tf", `resource "terraform_data" "late" { input = terraform_data.hub.id }`)
		s.MustRemove("late.tf")
		s.MustWrite("hub.tf", `resource "terraform_data" "hub" { input = 4 }`)
		s.MustKl("plan", "-f", "hub.tf", "--strict")

		// An update has left the reader that this checkout lacks alone. A replacement cannot.
		s.MustWrite("hub.tf", `resource "terraform_data" "hub" { triggers_replace = 4 }`)
		requireRefusal(s, []string{"terraform_data.late is not selected"}, "plan", "-f", "hub.tf", "--strict")
	}
}
