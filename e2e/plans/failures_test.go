package plans

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func TestFailureRecordsWhatWasCreated(t *testing.T) {
	t.Parallel()
	s := hubSite(newSite(t, "tofu"))
	s.write("m/main.tf", "\n\nresource \"terraform_data\" \"made\" {\n  provisioner \"local-exec\" { command = \"exit 1\" }\n}\n")
	s.write("a.tf", `module "m" { source = "./m" }`)
	s.iac("init")
	s.refuses([]string{"on m/main.tf line 4"}, "apply", "-f", "a.tf", "--auto-approve")
	must.Hold(t, objectsOf(t, s.pull())["module.m.terraform_data.made"], `"status":"tainted"`)
	must.Equal(t, s.lastApply().Outcome, model.Failed)
}

func TestInterruptsAndKills(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stop    func(heldApply) error
		outcome model.Outcome
	}{
		"Ctrl-C twice": {func(h heldApply) error {
			return errors.Join(syscall.Kill(-h.Process.Pid, syscall.SIGINT), syscall.Kill(-h.Process.Pid, syscall.SIGINT))
		}, model.Interrupted},
		"SIGTERM": {func(h heldApply) error { return h.Process.Signal(syscall.SIGTERM) }, model.Interrupted},
		"SIGKILL": {func(h heldApply) error { defer h.open(); return h.Process.Kill() }, model.Released},
	} {
		t.Run(name, func(t *testing.T) {
			s, scratch := hubSite(newSite(t, "tofu")), t.TempDir()
			held := s.hold("a", "TMPDIR="+scratch)
			must.OK(t, c.stop(held))
			must.Fail(t, held.Wait())
			labtest.Eventually(t, func() error {
				if outcome := s.lastApply().Outcome; outcome != c.outcome {
					return fmt.Errorf("the apply is %s", outcome)
				}
				return nil
			})
			must.Hold(t, string(s.pull()), `"a_first"`)
			if c.outcome == model.Interrupted {
				must.Equal(t, must.Get(filepath.Glob(scratch+"/kl-*"))(t), nil)
			}
			held.open()
			s.iac("apply", "-auto-approve")
		})
	}
}

func TestExpiredLease(t *testing.T) {
	t.Parallel()
	s := hubSite(newSiteOn(t, labtest.Daemon(t, labtest.Database(t), "--lease", "1s"), "tofu"))
	abandon := func(name string) heldApply {
		held := s.hold(name, "TMPDIR="+t.TempDir())
		must.OK(t, held.Process.Kill())
		must.Fail(t, held.Wait())
		labtest.Eventually(t, func() error {
			if s.lastApply().Outcome != model.Expired {
				return errors.New("the lease has not expired")
			}
			return nil
		})
		return held
	}
	awaitOutput := func(text string, args ...string) (said string) {
		labtest.Eventually(t, func() error {
			if said = s.kl(args...); !strings.Contains(said, text) {
				return errors.New(said)
			}
			return nil
		})
		return said
	}

	// Nobody has taken its rows, so it still commits.
	abandon("a").open()
	awaitOutput("a_second", "query", "resources")

	// Someone has, so its save is kept and theirs stands.
	held := abandon("b")
	s.write("b.tf", `resource "terraform_data" "b_first" { input = "theirs" }`)
	s.kl("apply", "-f", "b.tf", "--auto-approve")
	held.open()
	id := regexp.MustCompile(`[0-9a-f-]{36}`).FindString(awaitOutput("someone else has changed terraform_data.b_first", "recover"))
	must.Hold(t, s.kl("recover", id), "restore terraform_data.b_second", "someone else has also changed terraform_data.b_first")
	s.refuses([]string{"--prefer"}, "recover", id, "--apply")
	s.kl("recover", id, "--apply", "--prefer", "state")
	must.Hold(t, objectsOf(t, s.pull())["terraform_data.b_first"], "theirs")
	must.Hold(t, string(s.pull()), `"b_second"`)
}

func TestAbort(t *testing.T) {
	t.Parallel()
	s := hubSite(newSite(t, "tofu"))
	held := s.hold("a")
	s.kl("applies", "abort", s.lastApply().ID.String())
	must.Fail(t, held.Wait())
	must.Equal(t, s.lastApply().Outcome, model.Aborted)
	kept := must.Get(s.daemon.State(s.name).Status(t.Context()))(t).Recoveries
	must.Equal(t, len(kept), 1)
	s.kl("recover", kept[0].ID.String(), "--apply")
	must.Hold(t, string(s.pull()), `"a_first"`)
}

func TestOutageOfKld(t *testing.T) {
	t.Parallel()
	daemon := labtest.Daemon(t, labtest.Database(t))
	s := hubSite(newSiteOn(t, daemon, "terraform"))
	held := s.hold("a")
	daemon.Kill()
	held.open()
	must.OK(t, daemon.Start())
	must.OK(t, held.finish())

	// Too long for the binary: its errored.tfstate is a slice, which can be merged but never pushed.
	held = s.hold("b", "TF_HTTP_RETRY_MAX=1")
	daemon.Kill()
	must.Fail(t, held.finish(), "kl recover errored-")
	must.OK(t, daemon.Start())
	errored := must.Get(filepath.Glob(s.Dir + "/errored*"))(t)[0]
	s.kl("applies", "abort", s.lastApply().ID.String())
	s.refuses([]string{"slice"}, "state", "push", "--force", errored)
	_, err := s.IaC(t.Context(), "state", "push", "-force", errored)
	must.Fail(t, err, fmt.Sprint(http.StatusConflict))
	s.kl("recover", errored, "--apply")
	s.requireConverged()
}
