package providers

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// start runs kl in the background.
func start(s *site.Site, args ...string) *exec.Cmd {
	kl := s.Command(s.Kl, args...).Cmd(s.T.Context())
	must.OK(s.T, kl.Start())
	return kl
}

func TestACrashAndLogsReachTheUser(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		s.MustWrite("a.tf", probe("a", "crash", ""))
		installProbe(s)

		_, err := s.Run(t.Context(), "plan", "-f", "a.tf")
		must.Fail(t, err, "Plugin did not respond", "panic: the probe was told to crash", "terraform-provider-probe_v1.0.0 plugin crashed")

		// A data source that waits for a resource is read during the apply.
		s.MustWrite("a.tf", probe("a", "crash", "depends_on = [terraform_data.first]")+`resource "terraform_data" "first" {}`)
		s.Env = append(s.Env, "TF_LOG_PROVIDER=info")
		_, err = s.Run(t.Context(), "apply", "-f", "a.tf", "--auto-approve")
		must.Fail(t, err, `the probe reads with action "crash"`, "plugin crashed")

		s.MustWrite("a.tf", probe("a", "tell", ""))
		var said bytes.Buffer
		kl := s.Command(s.Kl, "plan", "--target", "terraform_data.a").Cmd(t.Context())
		kl.Stderr = &said
		must.OK(t, kl.Run())
		must.Hold(t, said.String(), `provider.terraform-provider-probe_v1.0.0`, `the probe reads with action "tell"`)

		s.Env = append(s.Env, "TF_LOG_PATH=provider.log")
		s.MustKl("plan", "--target", "terraform_data.a")
		must.Hold(t, read(s, "provider.log"), `the probe reads with action "tell"`)
	})
}

func TestAnInterruptStopsTheProvider(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		s.MustWrite("a.tf", probe("a", "wait", ""))
		installProbe(s)

		kl := start(s, "plan", "-f", "a.tf")
		awaitFile(s, "waiting")
		host := parentOf(t, read(s, "waiting"))
		must.OK(t, kl.Process.Signal(os.Interrupt))
		must.Fail(t, kl.Wait(), "exit status 130")

		must.Get(os.Stat(filepath.Join(s.Dir, "stopped")))(t)
		must.OK(t, errors.Join(running(read(s, "waiting")), running(host)))
	})
}

func TestAnApplyKeepsItsProvidersWhenKlIsKilled(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		s.MustWrite("a.tf", shell("gate", "echo $PPID >reached; for i in $(seq 600); do [ -f open ] && break; sleep 0.1; done; printf x", "depends_on = [random_pet.early]")+`
resource "random_pet" "early" {}
resource "random_pet" "late" { prefix = data.local_command.gate.stdout }
`)
		s.MustIaC("init")

		kl := start(s, "apply", "-f", "a.tf", "--auto-approve")
		awaitFile(s, "reached")
		provider := read(s, "reached")
		host := parentOf(t, provider)
		must.Equal(t, parentOf(t, host), strconv.Itoa(kl.Process.Pid))
		must.Hold(t, commandOf(t, host), "--provider-host")

		must.OK(t, kl.Process.Kill())
		must.Fail(t, kl.Wait(), "killed")
		s.MustWrite("open", "")

		labtest.Eventually(t, func() error { return errors.Join(running(provider), running(host)) })
		must.Hold(t, string(s.Pull()), `"late"`)
	})
}

func TestAPlanOutlivesItsHost(t *testing.T) {
	t.Parallel()
	s := site.New(t, "tofu")
	s.MustWrite("a.tf", shell("gate", "[ -f reached ] || { echo $PPID >reached; sleep 60; }", "")+`resource "terraform_data" "a" { input = data.local_command.gate.exit_code }`)
	s.MustIaC("init")

	var said bytes.Buffer
	kl := s.Command(s.Kl, "plan", "-f", "a.tf", "--json").Cmd(t.Context())
	kl.Stdout = &said
	must.OK(t, kl.Start())

	awaitFile(s, "reached")
	provider := read(s, "reached")
	host := parentOf(t, provider)
	must.Hold(t, commandOf(t, host), "--provider-host")
	must.OK(t, syscall.Kill(must.Get(strconv.Atoi(host))(t), syscall.SIGKILL))

	must.OK(t, kl.Wait())
	must.Hold(t, said.String(), "no-provider-host", "terraform_data.a")
	must.OK(t, running(provider))
}

func TestProvisionersInheritNothingOfTheHost(t *testing.T) {
	withEachBinary(t, func(t *testing.T, s *site.Site) {
		const record = `command = "echo \"[$TF_REATTACH_PROVIDERS]\" >>inherited"`
		s.MustWrite("a.tf", `module "m" { source = "./m" }`)
		s.MustWrite("b.tf", `resource "random_pet" "b" {}`)
		s.MustWrite("m/a.tf", "resource \"random_pet\" \"a\" {\n  provisioner \"local-exec\" { "+record+" }\n}\n")
		s.MustIaC("init")

		s.MustKl("plan", "-f", "a.tf", "-f", "b.tf", "--out", s.Beside("saved"))
		s.MustKl("apply", s.Beside("saved"))
		must.Equal(t, read(s, "inherited"), "[]")

		// The plan's JSON does not show a provisioner in a removed block.
		s.MustWrite("b.tf", "removed {\n  from = random_pet.b\n  lifecycle { destroy = true }\n  provisioner \"local-exec\" {\n    when = destroy\n    "+record+"\n  }\n}\n")
		s.MustKl("apply", "-f", "b.tf", "--auto-approve")
		must.Equal(t, strings.Fields(read(s, "inherited")), []string{"[]", "[]"})
	})
}
