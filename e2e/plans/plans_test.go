// Package plans holds kl's plans and applies against those of the real binaries, one situation at a time.
// Package differential does the same on generated configurations.
package plans

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// withHub converges a site with one more resource, which every service reads.
func withHub(s *site.Site) *site.Site {
	s.MustWrite("hub.tf", `resource "terraform_data" "hub" { input = 1 }`)
	s.Converge()

	return s
}

// addService writes NAME.tf: NAME_first is created at once, and then NAME_second runs a command.
func addService(s *site.Site, name, command string) {
	s.MustWrite(name+".tf", fmt.Sprintf(`resource "terraform_data" "%s_first" { input = terraform_data.hub.id }
resource "terraform_data" "%[1]s_second" {
  input = terraform_data.%[1]s_first.id
  provisioner "local-exec" { command = %q }
}`, name, command))
}

// otherCheckout returns a second directory on the site's state, which holds only the backend.
func otherCheckout(s *site.Site) *lab.Workspace {
	other := must.Get(labtest.Lab.NewWorkspace(s.StateURL(), "tofu"))(s.T)
	must.Get(other.IaC(s.T.Context(), "init"))(s.T)

	return other
}

// heldApply is a `kl apply` of a service that waits between its two resources until its gate opens.
type heldApply struct {
	*exec.Cmd
	gate, log string
}

// hold adds a service, starts its apply, and returns once that is waiting.
func hold(s *site.Site, name string, env ...string) heldApply {
	gate := s.Beside(name)
	addService(s, name, fmt.Sprintf("touch %s.reached; for i in $(seq 1200); do [ -f %[1]s.open ] && break; sleep 0.1; done", gate))

	held := heldApply{
		Cmd:  s.Command(s.Kl, "apply", "-f", name+".tf", "-auto-approve").Cmd(s.T.Context()),
		gate: gate,
		log:  gate + ".log",
	}

	// A file, not a pipe: the binary may outlive a killed kl, and Wait would wait for it.
	log := must.Get(os.Create(held.log))(s.T)
	held.Stdout = log
	held.Stderr = log
	held.Env = slices.Concat(held.Env, env)
	// In a group of its own, it can be sent a terminal's Ctrl-C.
	held.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	must.OK(s.T, errors.Join(held.Start(), log.Close()))
	s.T.Cleanup(held.open)

	labtest.Eventually(s.T, func() error {
		_, err := os.Stat(gate + ".reached")
		return err
	})

	return held
}

func (h heldApply) open() { _ = os.WriteFile(h.gate+".open", nil, 0o644) }

// finish lets the apply end. It returns the error of a failed one with all that it said.
func (h heldApply) finish() error {
	h.open()

	err := h.Wait()
	if err != nil {
		said, _ := os.ReadFile(h.log)
		return fmt.Errorf("%w: %s", err, said)
	}

	return nil
}

// waitingApply is a `kl apply` that has met another's reservation.
type waitingApply struct {
	*exec.Cmd
	said *lockedBuffer
}

// startWaiting starts an apply of a file, and returns once it says that it waits.
func startWaiting(t *testing.T, workspace *lab.Workspace, file string) waitingApply {
	waiter := waitingApply{
		Cmd:  workspace.Command(workspace.Kl, "apply", "-f", file, "--auto-approve", "-lock-timeout=2m").Cmd(t.Context()),
		said: &lockedBuffer{},
	}
	waiter.Stderr = waiter.said

	must.OK(t, waiter.Start())
	labtest.Eventually(t, func() error { return waiter.said.holds("waiting:") })

	return waiter
}

// lockedBuffer can be read while a process writes to it.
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

// requireRefusal checks that kl fails, and says all of some texts.
func requireRefusal(s *site.Site, texts []string, args ...string) {
	s.T.Helper()

	_, err := s.Run(s.T.Context(), args...)
	must.Fail(s.T, err, texts...)
}

func requireConverged(s *site.Site) {
	s.T.Helper()
	must.Equal(s.T, s.FullPlan().Addresses(), nil)
}

func lastApply(s *site.Site) model.Apply {
	return must.Get(s.Daemon.State(s.Name).Applies(s.T.Context(), 1))(s.T).Applies[0]
}

func storedObjects(s *site.Site) site.Objects { return site.ObjectsIn(s.T, s.Pull()) }

// requireBookkeeping checks that a full apply would store nothing differently for what kl
// has written since the state was before. It leaves the site fully applied.
func requireBookkeeping(s *site.Site, before []byte, args ...string) {
	s.T.Helper()

	fullApply := func() site.Objects {
		s.MustIaC(append([]string{"apply", "-auto-approve", "-no-color"}, args...)...)
		return storedObjects(s)
	}

	inPlaceOfKl := sync.OnceValue(func() site.Objects {
		state := s.Daemon.State(s.Name)
		must.OK(s.T, state.WithLock(s.T.Context(), "test", "test", func(lock string) error {
			_, err := state.Push(s.T.Context(), labtest.Parse(s.T, before), lock, io.Discard)
			return err
		}))

		return fullApply()
	})

	written := storedObjects(s).WrittenSince(site.ObjectsIn(s.T, before))
	must.OK(s.T, site.CheckBookkeeping(written, fullApply(), inPlaceOfKl))
}
