// Package site gives a test a workspace with a state of its own on a real kld, and ways to compare plans there.
package site

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/reason"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// Binaries are the programs that kl must agree with.
var Binaries = []string{"tofu", "terraform"}

// SharedDaemon serves the tests of a package that do not stop it. The package's TestMain must be labtest.Main.
var SharedDaemon = sync.OnceValues(func() (*lab.Daemon, error) {
	postgres, err := labtest.Postgres()
	if err != nil {
		return nil, err
	}

	return labtest.Lab.StartDaemon(postgres.URL("postgres"))
})

// Site is a workspace on a state of its own. Its methods fail the test on an error, unless they return one.
type Site struct {
	*lab.Workspace
	T      *testing.T
	Daemon *lab.Daemon
	// Name is the name of the state.
	Name string
}

var sites atomic.Int64

// New returns a site on the shared daemon.
func New(t *testing.T, binary string) *Site {
	return NewOn(t, must.Get(SharedDaemon())(t), binary)
}

// NewOn returns a site on a daemon. Its files are removed when the test ends.
func NewOn(t *testing.T, daemon *lab.Daemon, binary string) *Site {
	s := &Site{T: t, Daemon: daemon, Name: fmt.Sprintf("site-%d", sites.Add(1))}
	s.Workspace = must.Get(labtest.Lab.NewWorkspace(s.StateURL(), binary))(t)
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Dir(s.Dir)) })

	return s
}

// StateURL returns the address of the site's backend.
func (s *Site) StateURL() string { return s.Daemon.URL + lab.StatePath(s.Name) }

// Beside returns the path of a file next to the root module, where no plan sees it.
func (s *Site) Beside(name string) string { return filepath.Join(filepath.Dir(s.Dir), name) }

// MustWrite writes a file of the root module.
func (s *Site) MustWrite(name, text string) {
	s.T.Helper()
	must.OK(s.T, s.Write(name, text))
}

// MustRemove deletes a file of the root module.
func (s *Site) MustRemove(name string) {
	s.T.Helper()
	must.OK(s.T, os.Remove(filepath.Join(s.Dir, name)))
}

// MustIaC runs the binary and returns its output.
func (s *Site) MustIaC(args ...string) string {
	s.T.Helper()
	return must.Get(s.IaC(s.T.Context(), args...))(s.T)
}

// MustKl runs kl and returns its output.
func (s *Site) MustKl(args ...string) string {
	s.T.Helper()
	return must.Get(s.Run(s.T.Context(), args...))(s.T)
}

// Converge initialises the workspace and applies it with the plain binary.
func (s *Site) Converge(args ...string) {
	s.T.Helper()
	s.MustIaC("init", "-no-color")
	s.MustIaC(append([]string{"apply", "-auto-approve", "-no-color"}, args...)...)
}

// Pull returns the state file.
func (s *Site) Pull() []byte {
	s.T.Helper()
	return must.Get(s.Daemon.Call(http.MethodGet, lab.StatePath(s.Name), nil))(s.T)
}

// TryFullPlan returns the changes of a plan by the plain binary.
func (s *Site) TryFullPlan(args ...string) (Changes, error) {
	s.T.Helper()
	saved := s.Beside("full.tfplan")

	_, err := s.IaC(s.T.Context(), append([]string{"plan", "-no-color", "-lock=false", "-out=" + saved}, args...)...)
	if err != nil {
		return nil, err
	}

	var plan tfjson.Plan
	must.OK(s.T, json.Unmarshal([]byte(s.MustIaC("show", "-json", saved)), &plan))

	return ChangesIn(&plan), nil
}

// FullPlan is TryFullPlan for a plan that must succeed.
func (s *Site) FullPlan(args ...string) Changes {
	s.T.Helper()
	return must.Get(s.TryFullPlan(args...))(s.T)
}

// Plan is the output of `kl plan --json`.
type Plan struct {
	Mode         model.Mode
	Reasons      []reason.Reason
	Slice, Trunk statefile.Size
	Plan         tfjson.Plan
}

// Changes returns what the plan would change.
func (p *Plan) Changes() Changes { return ChangesIn(&p.Plan) }

// TryKlPlan returns a plan by kl.
func (s *Site) TryKlPlan(args ...string) (*Plan, error) {
	s.T.Helper()

	output, err := s.Run(s.T.Context(), append([]string{"plan", "--json"}, args...)...)
	if err != nil {
		return nil, err
	}

	var plan Plan
	must.OK(s.T, json.Unmarshal([]byte(output), &plan))

	return &plan, nil
}

// KlPlan is TryKlPlan for a plan that must succeed.
func (s *Site) KlPlan(args ...string) *Plan {
	s.T.Helper()
	return must.Get(s.TryKlPlan(args...))(s.T)
}
