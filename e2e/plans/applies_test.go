package plans

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

func TestSixteenDisjointApplies(t *testing.T) {
	t.Parallel()
	s := withHub(site.New(t, "tofu"))

	// Each waits for all the others to have started, so they cannot have taken turns.
	for i := range 16 {
		addService(s, fmt.Sprint("s", i), fmt.Sprintf("touch ../up-%d; for i in $(seq 1200); do [ $(ls ../up-* | wc -l) -eq 16 ] && exit; sleep 0.1; done; exit 1", i))
	}

	var group errgroup.Group
	for i := range 16 {
		group.Go(func() error {
			_, err := s.Run(t.Context(), "apply", "-f", fmt.Sprintf("s%d.tf", i), "--auto-approve")
			return err
		})
	}
	must.OK(t, group.Wait())

	must.Equal(t, len(storedObjects(s)), 33)
	requireConverged(s)
}

func TestFirstAppliesOnAStateThatDoesNotExist(t *testing.T) {
	t.Parallel()
	for _, binary := range site.Binaries {
		s := site.New(t, binary)
		s.MustWrite("a.tf", `resource "terraform_data" "a" {}`+"\n"+`output "a" { value = terraform_data.a.id }`)
		s.MustWrite("b.tf", `resource "terraform_data" "b" {}`)
		s.MustIaC("init")

		must.Hold(t, s.MustKl("plan", "-f", "a.tf", "-out", "a.plan"), "does not exist yet")
		s.MustKl("apply", "-f", "b.tf", "--auto-approve")
		s.MustKl("apply", "a.plan")
		requireConverged(s)
	}
}

func TestReservationsExcludeEachOtherAndTheLock(t *testing.T) {
	t.Parallel()
	s := withHub(site.New(t, "terraform"))

	first := hold(s, "a")
	requireRefusal(s, []string{"terraform_data.a_", "being changed", "operator", "since 20"}, "apply", "-f", "a.tf", "--auto-approve")
	s.MustWrite("hub.tf", `resource "terraform_data" "hub" { input = 2 }`)
	requireRefusal(s, []string{"terraform_data."}, "apply", "-f", "hub.tf", "--auto-approve")

	// A reservation keeps the plain binary out, and is not its to break.
	_, err := s.IaC(t.Context(), "apply", "-auto-approve", "-no-color")
	must.Fail(t, err, "scoped apply")
	_, err = s.IaC(t.Context(), "force-unlock", "-force", lastApply(s).ID.String())
	must.Fail(t, err)

	must.Hold(t, s.MustKl("status"), "running", "a.tf")

	// It waits, finds its plan stale, and plans again.
	waiter := startWaiting(t, s.Workspace, "hub.tf")
	must.OK(t, errors.Join(first.finish(), waiter.Wait(), waiter.said.holds("stale")))
	requireConverged(s)

	// The lock of a plain apply keeps kl out.
	must.Get(s.Daemon.Call("LOCK", lab.StatePath(s.Name), []byte(`{"ID":"plain","Who":"ci@runner"}`)))(t)
	addService(s, "b", "true")
	requireRefusal(s, []string{"locked", "ci@runner"}, "apply", "-f", "b.tf", "--auto-approve")
}

func TestSavedPlans(t *testing.T) {
	t.Parallel()
	s := withHub(site.New(t, "tofu"))
	s.MustWrite("x.tf", `resource "terraform_data" "x" { input = 1 }`)
	s.MustWrite("y.tf", `resource "terraform_data" "y" { input = 1 }`)
	s.MustWrite("both.tf", `output "both" { value = [terraform_data.x.output, terraform_data.y.output] }`)
	s.Converge()

	save := func(name, text string) {
		s.MustWrite(name+".tf", text)
		s.MustKl("plan", "-f", name+".tf", "--out", name+".plan")
	}

	// Two plans that feed one output: the second must not write what the first has outdated.
	s.MustWrite("x.tf", `resource "terraform_data" "x" { input = 2 }`)
	s.MustKl("plan", "-f", "x.tf", "--out", "x.plan")
	s.MustWrite("x.tf", `resource "terraform_data" "x" { input = 1 }`)
	save("y", `resource "terraform_data" "y" { input = 2 }`)
	s.MustKl("apply", "y.plan")
	requireRefusal(s, []string{"stale", "has changed"}, "apply", "x.plan")
	requireRefusal(s, []string{"applied already"}, "apply", "y.plan")

	// A plan goes stale when what it changes gains a reader.
	save("hub", `resource "terraform_data" "hub" { input = 2 }`)
	s.MustWrite("hub.tf", `resource "terraform_data" "hub" { input = 1 }`)
	save("tap", `output "tap" { value = terraform_data.hub.output }`)
	s.MustKl("apply", "tap.plan")
	requireRefusal(s, []string{"terraform_data.hub has gained the dependent output.tap"}, "apply", "hub.plan")

	addService(s, "late", "echo made > made.txt")
	s.MustKl("plan", "-f", "late.tf", "--out", "late.plan")

	// Another checkout, which has only the backend.
	other := otherCheckout(s)
	must.Get(other.Run(t.Context(), "apply", filepath.Join(s.Dir, "late.plan")))(t)
	must.Equal(t, string(must.Get(os.ReadFile(filepath.Join(other.Dir, "made.txt")))(t)), "made\n")

	requireRefusal(s, []string{"terraform_data.hub has gained the dependent terraform_data.late_"}, "apply", "hub.plan")
	requireConverged(s)
}
