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
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

func awaitOutcome(s *site.Site, want model.Outcome) {
	labtest.Eventually(s.T, func() error {
		outcome := lastApply(s).Outcome
		if outcome != want {
			return fmt.Errorf("the apply is %s", outcome)
		}
		return nil
	})
}

func TestFailureRecordsWhatWasCreated(t *testing.T) {
	t.Parallel()
	s := withHub(site.New(t, "tofu"))
	s.MustWrite("m/main.tf", "\n\nresource \"terraform_data\" \"made\" {\n  provisioner \"local-exec\" { command = \"exit 1\" }\n}\n")
	s.MustWrite("a.tf", `module "m" { source = "./m" }`)
	s.MustIaC("init")

	requireRefusal(s, []string{"on m/main.tf line 4"}, "apply", "-f", "a.tf", "--auto-approve")
	must.Hold(t, storedObjects(s)["module.m.terraform_data.made"], `"status":"tainted"`)
	must.Equal(t, lastApply(s).Outcome, model.Failed)
}

func TestInterruptsAndKills(t *testing.T) {
	t.Parallel()

	cases := map[string]struct {
		stop    func(heldApply) error
		outcome model.Outcome
	}{
		"Ctrl-C twice": {
			stop: func(h heldApply) error {
				group := -h.Process.Pid
				return errors.Join(syscall.Kill(group, syscall.SIGINT), syscall.Kill(group, syscall.SIGINT))
			},
			outcome: model.Interrupted,
		},
		"SIGTERM": {
			stop:    func(h heldApply) error { return h.Process.Signal(syscall.SIGTERM) },
			outcome: model.Interrupted,
		},
		"SIGKILL": {
			// The binary outlives kl, and finishes.
			stop: func(h heldApply) error {
				defer h.open()
				return h.Process.Kill()
			},
			outcome: model.Released,
		},
	}

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := withHub(site.New(t, "tofu"))
			scratch := t.TempDir()
			held := hold(s, "a", "TMPDIR="+scratch)

			must.OK(t, c.stop(held))
			must.Fail(t, held.Wait())
			awaitOutcome(s, c.outcome)

			must.Hold(t, string(s.Pull()), `"a_first"`)
			if c.outcome == model.Interrupted {
				must.Equal(t, must.Get(filepath.Glob(scratch+"/kl-*"))(t), nil)
			}

			// Nothing is left that would keep a plain apply out.
			held.open()
			s.MustIaC("apply", "-auto-approve")
		})
	}
}

func TestExpiredLease(t *testing.T) {
	t.Parallel()
	s := withHub(site.NewOn(t, labtest.Daemon(t, labtest.Database(t), "--lease", "1s"), "tofu"))

	abandon := func(name string) heldApply {
		held := hold(s, name, "TMPDIR="+t.TempDir())
		must.OK(t, held.Process.Kill())
		must.Fail(t, held.Wait())
		awaitOutcome(s, model.Expired)

		return held
	}

	awaitOutput := func(text string, args ...string) (said string) {
		labtest.Eventually(t, func() error {
			said = s.MustKl(args...)
			if !strings.Contains(said, text) {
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
	s.MustWrite("b.tf", `resource "terraform_data" "b_first" { input = "theirs" }`)
	s.MustKl("apply", "-f", "b.tf", "--auto-approve")
	held.open()

	listing := awaitOutput("someone else has changed terraform_data.b_first", "recover")
	id := regexp.MustCompile(`[0-9a-f-]{36}`).FindString(listing)
	must.Hold(t, s.MustKl("recover", id), "restore terraform_data.b_second", "someone else has also changed terraform_data.b_first")
	requireRefusal(s, []string{"--prefer"}, "recover", id, "--apply")

	s.MustKl("recover", id, "--apply", "--prefer", "state")
	must.Hold(t, storedObjects(s)["terraform_data.b_first"], "theirs")
	must.Hold(t, string(s.Pull()), `"b_second"`)
}

func TestAbort(t *testing.T) {
	t.Parallel()
	s := withHub(site.New(t, "tofu"))

	held := hold(s, "a")
	s.MustKl("applies", "abort", lastApply(s).ID.String())
	must.Fail(t, held.Wait())
	must.Equal(t, lastApply(s).Outcome, model.Aborted)

	kept := must.Get(s.Daemon.State(s.Name).Status(t.Context()))(t).Recoveries
	must.Equal(t, len(kept), 1)
	s.MustKl("recover", kept[0].ID.String(), "--apply")
	must.Hold(t, string(s.Pull()), `"a_first"`)
}

func TestOutageOfKld(t *testing.T) {
	t.Parallel()
	daemon := labtest.Daemon(t, labtest.Database(t))
	s := withHub(site.NewOn(t, daemon, "terraform"))

	// A short outage is bridged by the binary's retries.
	held := hold(s, "a")
	daemon.Kill()
	held.open()
	must.OK(t, daemon.Start())
	must.OK(t, held.finish())

	// Too long for the binary: its errored.tfstate is a slice, which can be merged but never pushed.
	held = hold(s, "b", "TF_HTTP_RETRY_MAX=1")
	daemon.Kill()
	must.Fail(t, held.finish(), "kl recover errored-")
	must.OK(t, daemon.Start())

	errored := must.Get(filepath.Glob(s.Dir + "/errored*"))(t)[0]
	s.MustKl("applies", "abort", lastApply(s).ID.String())
	requireRefusal(s, []string{"slice"}, "state", "push", "--force", errored)
	_, err := s.IaC(t.Context(), "state", "push", "-force", errored)
	must.Fail(t, err, fmt.Sprint(http.StatusConflict))

	s.MustKl("recover", errored, "--apply")
	requireConverged(s)
}
