package invocation

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func (s *site) lastApply() model.Apply {
	s.t.Helper()
	return must.Get(s.daemon.State(s.name).Applies(s.t.Context(), 1))(s.t).Applies[0]
}

func TestAWrapperThatHidesEveryExitCode(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		s.write("a.tf", block("app", "1"))
		s.iac("init")
		s.wrap(`echo "[command]$*"; "$BINARY" "$@" 2>&1; echo "::set-output name=exitcode::$?"`)

		s.exits(2, "plan", "-f", "a.tf", "-detailed-exitcode")
		s.exits(2, "plan", "--full", "-detailed-exitcode")

		s.write("a.tf", block("app", `tonumber("x")`))
		must.Hold(t, s.exits(1, "plan", "-f", "a.tf"), "Invalid function argument")
		must.Hold(t, s.exits(1, "plan", "--full"), "Invalid function argument")

		s.write("a.tf", "resource \"terraform_data\" \"app\" {\n  provisioner \"local-exec\" { command = \"exit 1\" }\n}\n")
		s.exits(1, "apply", "-f", "a.tf", "-auto-approve")
		must.Equal(t, s.lastApply().Outcome, model.Failed)
	})
}

func TestAProgramThatDoesNotTellItsVersion(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.write("a.tf", block("app", "1"))
	s.iac("init")

	s.wrap(`[ "$1" = version ] && echo "no version is chosen" && exit 1; exec "$BINARY" "$@"`)
	must.Hold(t, s.exits(1, "plan", "-f", "a.tf"), "cannot tell whether", "no version is chosen")
}

// heldApply is a `kl apply` that waits between the resources first and second.
type heldApply struct {
	*exec.Cmd
	site *site
	gate string
}

func (s *site) hold(scope string) heldApply {
	gate := filepath.Join(filepath.Dir(s.Dir), "gate")
	s.write("a.tf", block("first", "1")+`resource "terraform_data" "second" {
  input = terraform_data.first.id
  provisioner "local-exec" {
    command = "touch ../gate.reached; for i in $(seq 1200); do [ -f ../gate.open ] && break; sleep 0.05; done"
  }
}`)
	s.iac("init")

	log := must.Get(os.Create(gate + ".log"))(s.t)
	defer func() { _ = log.Close() }()

	held := heldApply{Cmd: s.Command(s.Kl, "apply", scope, "-auto-approve").Cmd(s.t.Context()), site: s, gate: gate}
	held.Stdout = log
	held.Stderr = log
	must.OK(s.t, held.Start())
	s.t.Cleanup(held.open)

	labtest.Eventually(s.t, func() error {
		_, err := os.Stat(gate + ".reached")
		return err
	})
	return held
}

func (h heldApply) open() { _ = os.WriteFile(h.gate+".open", nil, 0o644) }

// exits waits for kl to end with an exit code, and returns all that it said.
func (h heldApply) exits(want int) string {
	t := h.site.t
	t.Helper()

	_ = h.Wait() // the exit code is checked below
	said := string(must.Get(os.ReadFile(h.gate + ".log"))(t))
	if got := h.ProcessState.ExitCode(); got != want {
		t.Fatalf("kl exited with %d, not %d:\n%s", got, want, said)
	}
	return said
}

func TestAnInterruptSparesAWrapperThatCarriesTheOutput(t *testing.T) {
	withBoth(t, func(t *testing.T, s *site) {
		// Were the reader of the pipe interrupted too, the binary would die of its next line, before it had saved.
		s.wrap(`"$BINARY" "$@" 2>&1 | while IFS= read -r line; do printf '%s\n' "$line"; done`)
		held := s.hold("-f=a.tf")

		must.OK(t, held.Process.Signal(syscall.SIGINT))
		held.exits(130)

		s.requireInput("first", "1")
		must.Equal(t, s.lastApply().Outcome, model.Interrupted)
	})
}

func TestAnApplyOutlivesItsWrapper(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.wrap(`[ "$1" = apply ] || exec "$BINARY" "$@"; "$BINARY" "$@" &`)
	held := s.hold("-f=a.tf")
	must.Equal(t, s.lastApply().Outcome, model.Running)

	held.open()
	held.exits(0)
	must.Hold(t, string(s.pull()), `"second"`)
}

func TestADaemonFromAProvisionerIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.wrap(`"$BINARY" "$@"`)
	s.write("a.tf", `resource "terraform_data" "app" {
  provisioner "local-exec" {
    command = "(for i in $(seq 600); do [ -f ../stop ] && exit; sleep 0.1; done; touch ../gave-up) >/dev/null 2>&1 &"
  }
}`)
	s.iac("init")
	defer s.write("../stop", "")

	s.kl("apply", "-f", "a.tf", "-auto-approve")
	if _, err := os.Stat(filepath.Join(s.Dir, "../gave-up")); err == nil {
		t.Fatal("kl waited for the daemon")
	}
}

func TestAKeptSaveOfASliceIsReported(t *testing.T) {
	t.Parallel()
	s := newSite(t, "terraform")
	held := s.hold("-f=a.tf")

	s.kl("applies", "abort", s.lastApply().ID.String())
	held.open()
	said := held.exits(1)

	kept := must.Get(s.daemon.State(s.name).Status(t.Context()))(t).Recoveries
	must.Hold(t, said, "kl recover "+kept[0].ID.String())
}

func TestWhatAFullApplyLeavesIsReported(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.wrap(`"$BINARY" "$@" 2>&1; exit 0`)
	held := s.hold("--full")

	// Another takes the lock away.
	must.Get(s.daemon.Call("UNLOCK", lab.StatePath(s.name), nil))(t)
	must.Get(s.daemon.Call("LOCK", lab.StatePath(s.name), []byte(`{"ID": "theirs", "Who": "another"}`)))(t)
	held.open()
	said := held.exits(1)

	kept := must.Get(s.daemon.State(s.name).Status(t.Context()))(t).Recoveries
	must.Hold(t, said, "kl recover "+kept[0].ID.String(), "kl recover errored.tfstate")
	must.Hold(t, s.kl("plan", "-f", "a.tf"), "warning: errored.tfstate is left")
}

func TestAnEncryptedApplyPrintsNoToken(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tofu")
	s.daemon = labtest.Daemon(t, labtest.Database(t))
	s.write("backend.tf", lab.Backend(s.daemon.URL+lab.StatePath(s.name)))
	s.write("encryption.tf", encryption)
	s.setenv("TF_VAR_passphrase="+passphrase, "TF_HTTP_RETRY_MAX=0")
	held := s.hold("--full")

	// The binary's errors now quote the address, which holds the token.
	s.daemon.Kill()
	held.open()
	said := held.exits(1)

	must.Hold(t, said, "connection refused", "errored.tfstate")
	if strings.Contains(said, lab.OperatorToken) {
		t.Fatalf("the token was printed:\n%s", said)
	}
}
