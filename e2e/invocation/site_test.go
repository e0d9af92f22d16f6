// Package invocation checks that kl does what the binary would, however the binary is set up.
package invocation

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"kld/internal/kl/engine"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestMain(m *testing.M) { labtest.Main(m) }

var sharedDaemon = sync.OnceValues(func() (*lab.Daemon, error) {
	postgres, err := labtest.Postgres()
	if err != nil {
		return nil, err
	}
	database, err := postgres.NewDatabase()
	if err != nil {
		return nil, err
	}
	return labtest.Lab.StartDaemon(database)
})

var sites atomic.Int64

// site is a root module with a state of its own.
type site struct {
	*lab.Workspace
	t      *testing.T
	daemon *lab.Daemon
	name   string
	url    string
}

func newSite(t *testing.T, binary string) *site {
	daemon := must.Get(sharedDaemon())(t)
	name := fmt.Sprint("site-", sites.Add(1))
	url := daemon.URL + lab.StatePath(name)

	workspace := must.Get(labtest.Lab.NewWorkspace(url, binary))(t)
	return &site{Workspace: workspace, t: t, daemon: daemon, name: name, url: url}
}

// withBoth runs a test on a new site of each binary.
func withBoth(t *testing.T, test func(t *testing.T, s *site)) {
	t.Parallel()
	for _, binary := range []string{"tofu", "terraform"} {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, binary))
		})
	}
}

func block(name, input string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q { input = %s }\n", name, input)
}

func (s *site) write(name, text string) {
	s.t.Helper()
	must.OK(s.t, s.Write(name, text))
}

func (s *site) setenv(assignments ...string) { s.Env = append(s.Env, assignments...) }

func (s *site) unsetenv(prefix string) {
	s.Env = slices.DeleteFunc(s.Env, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
}

func (s *site) iac(args ...string) {
	s.t.Helper()
	must.Get(s.IaC(s.t.Context(), args...))(s.t)
}

// exits runs kl, which must end with an exit code. It returns both of kl's streams.
func (s *site) exits(want int, args ...string) string {
	s.t.Helper()

	var said bytes.Buffer
	cmd := s.Command(s.Kl, args...).Cmd(s.t.Context())
	cmd.Stdout = &said
	cmd.Stderr = &said

	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must.OK(s.t, err)
	}
	if got := cmd.ProcessState.ExitCode(); got != want {
		s.t.Fatalf("kl %v exited with %d, not %d:\n%s", args, got, want, &said)
	}
	return said.String()
}

func (s *site) kl(args ...string) string {
	s.t.Helper()
	return s.exits(0, args...)
}

func (s *site) pull() []byte {
	s.t.Helper()
	return must.Get(s.daemon.Call("GET", lab.StatePath(s.name), nil))(s.t)
}

// requireInput checks the stored input of a resource, given as JSON.
func (s *site) requireInput(name, want string) {
	s.t.Helper()
	path := fmt.Sprintf(`resources.#(name==%q).instances.0.attributes.input.value|@ugly`, name)
	must.Equal(s.t, gjson.GetBytes(s.pull(), path).Raw, want)
}

// requireNotSaved checks that no part of the plan in the file "saved" holds a secret.
func (s *site) requireNotSaved(secret string) {
	s.t.Helper()
	content := must.Get(os.ReadFile(filepath.Join(s.Dir, "saved")))(s.t)
	archive := must.Get(zip.NewReader(bytes.NewReader(content), int64(len(content))))(s.t)
	inner := must.Get(fs.ReadFile(archive, "plan.tfplan"))(s.t)

	if engine.Holds(content, secret) || engine.Holds(inner, secret) {
		s.t.Fatalf("the saved plan holds %q", secret)
	}
}

// wrap puts the binary behind a shell script, in which $BINARY stands for it.
func (s *site) wrap(script string) {
	path := filepath.Join(filepath.Dir(s.Dir), "wrapper")
	text := "#!/bin/sh\nBINARY=" + s.Binary + "\n" + script + "\n"

	// Written by another process: a file that this one has open while it forks cannot be run.
	write := exec.Command("sh", "-c", `cat > "$0" && chmod +x "$0"`, path)
	write.Stdin = strings.NewReader(text)
	must.OK(s.t, write.Run())
	s.setenv("KL_IAC_BIN=" + path)
}

const encryption = `variable "passphrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}
`

const passphrase = "a passphrase for this test"
