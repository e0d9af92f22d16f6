package plans

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

// hubSite has one resource, which every service reads.
func hubSite(s *site) *site {
	s.write("hub.tf", `resource "terraform_data" "hub" { input = 1 }`)
	s.converge()
	return s
}

// addService writes NAME.tf: NAME_first is created at once, and then NAME_second runs a command.
func (s *site) addService(name, command string) {
	s.write(name+".tf", fmt.Sprintf(`resource "terraform_data" "%s_first" { input = terraform_data.hub.id }
resource "terraform_data" "%[1]s_second" {
  input = terraform_data.%[1]s_first.id
  provisioner "local-exec" { command = %q }
}`, name, command))
}

// heldApply is a `kl apply` that waits between its two resources.
type heldApply struct {
	*exec.Cmd
	gate, log string
}

func (s *site) hold(name string, env ...string) heldApply {
	gate := filepath.Join(filepath.Dir(s.Dir), name)
	s.addService(name, fmt.Sprintf("touch %s.reached; for i in $(seq 1200); do [ -f %[1]s.open ] && break; sleep 0.1; done", gate))
	h := heldApply{s.Command(s.Kl, "apply", "-f", name+".tf", "-auto-approve").Cmd(s.t.Context()), gate, gate + ".log"}
	log := must.Get(os.Create(h.log))(s.t)
	h.Stdout, h.Stderr, h.Env, h.SysProcAttr = log, log, slices.Concat(h.Env, env), &syscall.SysProcAttr{Setpgid: true}
	must.OK(s.t, errors.Join(h.Start(), log.Close()))
	s.t.Cleanup(h.open)
	labtest.Eventually(s.t, func() error { _, err := os.Stat(gate + ".reached"); return err })
	return h
}

func (h heldApply) open() { _ = os.WriteFile(h.gate+".open", nil, 0o644) }

// finish returns the error of a failed apply with all that it said.
func (h heldApply) finish() error {
	h.open()
	if err := h.Wait(); err != nil {
		said, _ := os.ReadFile(h.log)
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

func (s *site) refuses(texts []string, args ...string) {
	s.t.Helper()
	_, err := s.Run(s.t.Context(), args...)
	must.Fail(s.t, err, texts...)
}

func (s *site) requireConverged() { s.t.Helper(); must.Equal(s.t, s.fullPlan().addresses(), nil) }

func (s *site) lastApply() model.Apply {
	return must.Get(s.daemon.State(s.name).Applies(s.t.Context(), 1))(s.t).Applies[0]
}

func TestSixteenDisjointApplies(t *testing.T) {
	t.Parallel()
	s := hubSite(newSite(t, "tofu"))
	// Each waits for all the others to have started, so they cannot have taken turns.
	for i := range 16 {
		s.addService(fmt.Sprint("s", i), fmt.Sprintf("touch ../up-%d; for i in $(seq 1200); do [ $(ls ../up-* | wc -l) -eq 16 ] && exit; sleep 0.1; done; exit 1", i))
	}
	var group errgroup.Group
	for i := range 16 {
		group.Go(func() error {
			_, err := s.Run(t.Context(), "apply", "-f", fmt.Sprintf("s%d.tf", i), "--auto-approve")
			return err
		})
	}
	must.OK(t, group.Wait())
	must.Equal(t, len(objectsOf(t, s.pull())), 33)
	s.requireConverged()
}

func TestFirstAppliesOnAStateThatDoesNotExist(t *testing.T) {
	t.Parallel()
	for _, binary := range binaries {
		s := newSite(t, binary)
		s.write("a.tf", `resource "terraform_data" "a" {}`+"\n"+`output "a" { value = terraform_data.a.id }`)
		s.write("b.tf", `resource "terraform_data" "b" {}`)
		s.iac("init")
		must.Hold(t, s.kl("plan", "-f", "a.tf", "-out", "a.plan"), "does not exist yet")
		s.kl("apply", "-f", "b.tf", "--auto-approve")
		s.kl("apply", "a.plan")
		s.requireConverged()
	}
}

func TestReservationsExcludeEachOtherAndTheLock(t *testing.T) {
	t.Parallel()
	s := hubSite(newSite(t, "terraform"))
	first := s.hold("a")
	s.refuses([]string{"terraform_data.a_", "being changed", "operator", "since 20"}, "apply", "-f", "a.tf", "--auto-approve")
	s.write("hub.tf", `resource "terraform_data" "hub" { input = 2 }`)
	s.refuses([]string{"terraform_data."}, "apply", "-f", "hub.tf", "--auto-approve")
	_, err := s.IaC(t.Context(), "apply", "-auto-approve", "-no-color")
	must.Fail(t, err, "scoped apply")
	_, err = s.IaC(t.Context(), "force-unlock", "-force", s.lastApply().ID.String())
	must.Fail(t, err)
	must.Hold(t, s.kl("status"), "running", "a.tf")

	// It waits, finds its plan stale, and plans again.
	waiter := s.Command(s.Kl, "apply", "-f", "hub.tf", "--auto-approve", "-lock-timeout=2m").Cmd(t.Context())
	var said lockedBuffer
	waiter.Stderr = &said
	must.OK(t, waiter.Start())
	labtest.Eventually(t, func() error { return said.holds("waiting:") })
	must.OK(t, errors.Join(first.finish(), waiter.Wait(), said.holds("stale")))
	s.requireConverged()

	must.Get(s.daemon.Call("LOCK", lab.StatePath(s.name), []byte(`{"ID":"plain","Who":"ci@runner"}`)))(t)
	s.addService("b", "true")
	s.refuses([]string{"locked", "ci@runner"}, "apply", "-f", "b.tf", "--auto-approve")
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *lockedBuffer) holds(text string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !strings.Contains(b.text.String(), text) {
		return fmt.Errorf("%q is missing from %s", text, b.text.String())
	}
	return nil
}

func TestSavedPlans(t *testing.T) {
	t.Parallel()
	s := hubSite(newSite(t, "tofu"))
	s.write("x.tf", `resource "terraform_data" "x" { input = 1 }`)
	s.write("y.tf", `resource "terraform_data" "y" { input = 1 }`)
	s.write("both.tf", `output "both" { value = [terraform_data.x.output, terraform_data.y.output] }`)
	s.converge()
	save := func(name, text string) {
		s.write(name+".tf", text)
		s.kl("plan", "-f", name+".tf", "--out", name+".plan")
	}

	// Two plans that feed one output: the second must not write what the first has outdated.
	s.write("x.tf", `resource "terraform_data" "x" { input = 2 }`)
	s.kl("plan", "-f", "x.tf", "--out", "x.plan")
	s.write("x.tf", `resource "terraform_data" "x" { input = 1 }`)
	save("y", `resource "terraform_data" "y" { input = 2 }`)
	s.kl("apply", "y.plan")
	s.refuses([]string{"stale", "has changed"}, "apply", "x.plan")
	s.refuses([]string{"applied already"}, "apply", "y.plan")

	save("hub", `resource "terraform_data" "hub" { input = 2 }`)
	s.write("hub.tf", `resource "terraform_data" "hub" { input = 1 }`)
	save("tap", `output "tap" { value = terraform_data.hub.output }`)
	s.kl("apply", "tap.plan")
	s.refuses([]string{"terraform_data.hub has gained the dependent output.tap"}, "apply", "hub.plan")
	s.addService("late", "echo made > made.txt")
	s.kl("plan", "-f", "late.tf", "--out", "late.plan")

	// Another checkout, which has only the backend.
	other := must.Get(labtest.Lab.NewWorkspace(s.daemon.URL+lab.StatePath(s.name), "tofu"))(t)
	must.Get(other.IaC(t.Context(), "init"))(t)
	must.Get(other.Run(t.Context(), "apply", filepath.Join(s.Dir, "late.plan")))(t)
	must.Equal(t, string(must.Get(os.ReadFile(filepath.Join(other.Dir, "made.txt")))(t)), "made\n")
	s.refuses([]string{"terraform_data.hub has gained the dependent terraform_data.late_"}, "apply", "hub.plan")
	s.requireConverged()
}
