//go:build unix

package providerhost_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"kld/internal/kl/engine/providerhost"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestMain(m *testing.M) {
	providerhost.RunIfAsked()
	labtest.Main(m)
}

// root is an initialised root module with a local state.
type root struct {
	dir, binary string
}

func newRoot(t *testing.T, binary, configuration string) root {
	r := root{binary: must.Get(lab.Tool(binary))(t), dir: t.TempDir()}
	for _, entry := range labtest.Lab.Environment() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}

	must.OK(t, os.WriteFile(filepath.Join(r.dir, "main.tf"), []byte(configuration), 0o600))
	must.Get(lab.Command{Path: r.binary, Dir: r.dir, Args: []string{"init"}}.Output(t.Context()))(t)
	return r
}

func (r root) host() *providerhost.Host {
	return providerhost.New(r.dir, filepath.Join(r.dir, ".terraform"))
}

// run runs the binary through a session, or the plain way if that is nil.
func (r root) run(session *providerhost.Session, args ...string) (output string, report providerhost.Report) {
	var said bytes.Buffer
	cmd := exec.Command(r.binary, args...)
	cmd.Dir = r.dir
	cmd.Env = os.Environ()
	cmd.Stdout = &said
	cmd.Stderr = &said

	if session == nil {
		_ = cmd.Run() // its output tells
		return said.String(), report
	}

	session.Attach(cmd)
	failed := cmd.Run() != nil
	return said.String(), session.Detach(failed, said.String())
}

func (r root) plannedChanges(session *providerhost.Session, planFile string) string {
	r.run(session, "plan", "-lock=false", "-out="+planFile)
	plan, _ := r.run(session, "show", "-json", planFile)
	return gjson.Get(plan, "resource_changes").Raw
}

const twoProviders = `
terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}
resource "random_pet" "a" { prefix = provider::local::direxists(".") ? "here" : "gone" }
resource "local_file" "b" {
  filename = "b.txt"
  content  = random_pet.a.id
}
`

func TestSessionsSideBySideGiveThePlainPlan(t *testing.T) {
	for _, binary := range []string{"tofu", "terraform"} {
		t.Run(binary, func(t *testing.T) {
			r := newRoot(t, binary, twoProviders)
			plain := r.plannedChanges(nil, "plain")
			must.Hold(t, plain, "random_pet.a", `"prefix":"here"`)

			host := r.host()
			var group sync.WaitGroup
			for name, types := range map[string][]string{"cut": {"random_pet", "local_file"}, "whole": nil} {
				group.Go(func() {
					session, err := host.Start(t.Context(), providerhost.Job{Packages: host.Packages(), Types: types})
					if err != nil {
						t.Error(err)
						return
					}
					defer session.Close()

					if got := r.plannedChanges(session, name); got != plain {
						t.Errorf("%s: the changes are\n%s\nnot\n%s", name, got, plain)
					}
				})
			}
			group.Wait()
		})
	}
}

func TestOnlyAFailureThatTheCutHasCausedIsTrouble(t *testing.T) {
	for _, binary := range []string{"tofu", "terraform"} {
		t.Run(binary, func(t *testing.T) {
			r := newRoot(t, binary, twoProviders)
			plan := func(types ...string) (string, providerhost.Report) {
				host := r.host()
				session := must.Get(host.Start(t.Context(), providerhost.Job{Packages: host.Packages(), Types: types}))(t)
				defer session.Close()
				return r.run(session, "plan")
			}

			_, report := plan("local_file")
			must.Hold(t, report.Trouble, "random_pet", "cut")

			must.OK(t, os.WriteFile(filepath.Join(r.dir, "typo.tf"), []byte(`resource "random_pets" "c" {}`), 0o600))
			plain, _ := r.run(nil, "plan")
			said, report := plan("local_file", "random_pet", "random_pets")
			must.Hold(t, said, "Did you mean")
			must.Equal(t, said, plain)
			must.Equal(t, report, providerhost.Report{})
		})
	}
}

func TestAnInterruptedStartLeavesNothing(t *testing.T) {
	r := newRoot(t, "tofu", twoProviders)
	temporary := must.Get(os.MkdirTemp("", "host"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(temporary) })
	t.Setenv("TMPDIR", temporary)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	host := r.host()
	_, err := host.Start(ctx, providerhost.Job{Packages: host.Packages()})

	must.Fail(t, err, "canceled")
	must.Equal(t, len(must.Get(os.ReadDir(temporary))(t)), 0)
}

func TestSettingsThatCallForThePlainWay(t *testing.T) {
	config := filepath.Join(t.TempDir(), "cli.tfrc")
	must.OK(t, os.WriteFile(config, []byte("provider_installation {\n  dev_overrides { \"a/b\" = \"/c\" }\n}\n"), 0o600))

	for _, c := range []struct {
		name, value, says string
		declined          bool
	}{
		{name: "KL_PROVIDER_HOST", value: "off", says: "is off", declined: true},
		{name: "KL_PROVIDER_HOST", value: "of", says: "neither on nor off"},
		{name: "TF_REATTACH_PROVIDERS", value: "{}", says: "TF_REATTACH_PROVIDERS", declined: true},
		{name: "TF_CLI_CONFIG_FILE", value: config, says: "development overrides", declined: true},
	} {
		t.Run(c.says, func(t *testing.T) {
			t.Setenv(c.name, c.value)
			_, err := providerhost.New(t.TempDir(), "").Start(t.Context(), providerhost.Job{})

			must.Fail(t, err, c.says)
			must.Equal(t, providerhost.IsDeclined(err), c.declined)
		})
	}
}
