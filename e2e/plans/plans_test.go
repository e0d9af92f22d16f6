// Package plans holds kl's plans and applies against those of the real binaries.
package plans

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/attrs"
	"kld/internal/reason"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/statefile"
)

func TestMain(m *testing.M) { labtest.Main(m) }

var binaries = []string{"tofu", "terraform"}

var sharedDaemon = sync.OnceValues(func() (*lab.Daemon, error) {
	postgres, err := labtest.Postgres()
	if err != nil {
		return nil, err
	}
	return labtest.Lab.StartDaemon(postgres.URL("postgres"))
})

// site is a workspace on a state of its own.
type site struct {
	*lab.Workspace
	t      *testing.T
	daemon *lab.Daemon
	name   string
}

var sites atomic.Int64

func newSite(t *testing.T, binary string) *site {
	return newSiteOn(t, must.Get(sharedDaemon())(t), binary)
}

func newSiteOn(t *testing.T, daemon *lab.Daemon, binary string) *site {
	s := &site{t: t, daemon: daemon, name: fmt.Sprintf("site-%d", sites.Add(1))}
	s.Workspace = must.Get(labtest.Lab.NewWorkspace(daemon.URL+lab.StatePath(s.name), binary))(t)
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Dir(s.Dir)) })
	return s
}

func (s *site) write(name, text string) { s.t.Helper(); must.OK(s.t, s.Write(name, text)) }

func (s *site) iac(args ...string) string {
	s.t.Helper()
	return must.Get(s.IaC(s.t.Context(), args...))(s.t)
}

func (s *site) kl(args ...string) string {
	s.t.Helper()
	return must.Get(s.Run(s.t.Context(), args...))(s.t)
}

func (s *site) converge(args ...string) {
	s.t.Helper()
	s.iac("init", "-no-color")
	s.iac(append([]string{"apply", "-auto-approve", "-no-color"}, args...)...)
}

func (s *site) pull() []byte {
	s.t.Helper()
	return must.Get(s.daemon.Call(http.MethodGet, lab.StatePath(s.name), nil))(s.t)
}

// changes maps each address that a plan changes to everything that it says about it.
type changes map[string]string

func (c changes) addresses() []string { return slices.Sorted(maps.Keys(c)) }

func (c changes) without(addresses []string) changes {
	rest := maps.Clone(c)
	maps.DeleteFunc(rest, func(address, _ string) bool { return slices.Contains(addresses, address) })
	return rest
}

func changesIn(plan *tfjson.Plan) changes {
	found := changes{}
	for _, c := range plan.ResourceChanges {
		acts := !c.Change.Actions.NoOp() && !c.Change.Actions.Read() && c.Mode != "ephemeral"
		if acts || c.PreviousAddress != "" || c.Change.Importing != nil {
			found[strings.TrimSpace(c.Address+" "+c.DeposedKey)] = fmt.Sprintf("from %q because %q: %s", c.PreviousAddress, c.ActionReason, labtest.JSON(c.Change))
		}
	}
	for name, c := range plan.OutputChanges {
		if !c.Actions.NoOp() {
			found["output."+name] = string(labtest.JSON(c))
		}
	}
	return found
}

func (s *site) tryFullPlan(args ...string) (changes, error) {
	saved := filepath.Join(filepath.Dir(s.Dir), "full.tfplan")
	if _, err := s.IaC(s.t.Context(), append([]string{"plan", "-no-color", "-out=" + saved}, args...)...); err != nil {
		return nil, err
	}
	var plan tfjson.Plan
	must.OK(s.t, json.Unmarshal([]byte(s.iac("show", "-json", saved)), &plan))
	return changesIn(&plan), nil
}

func (s *site) fullPlan(args ...string) changes {
	s.t.Helper()
	return must.Get(s.tryFullPlan(args...))(s.t)
}

type scopedPlan struct {
	Mode    string
	Reasons []reason.Reason
	Slice   statefile.Size
	Plan    tfjson.Plan
}

func (s *site) scopedPlan(args ...string) (plan scopedPlan) {
	s.t.Helper()
	must.OK(s.t, json.Unmarshal([]byte(s.kl(append([]string{"plan", "--json"}, args...)...)), &plan))
	return plan
}

func objectsOf(t *testing.T, state []byte) map[string]string {
	objects := map[string]string{}
	for _, resource := range labtest.Parse(t, state).Resources {
		for _, object := range resource.Objects {
			objects[resource.Addr.String()+object.Key.String()+object.Deposed] = string(object.Body)
		}
	}
	return objects
}

// requireBookkeeping checks that a full apply would store nothing differently for what a scoped one wrote.
func (s *site) requireBookkeeping(before []byte, args ...string) {
	s.t.Helper()
	fullApply := func() map[string]string {
		s.iac(append([]string{"apply", "-auto-approve", "-no-color"}, args...)...)
		return objectsOf(s.t, s.pull())
	}
	old, applied := objectsOf(s.t, before), objectsOf(s.t, s.pull())
	tidied := fullApply()
	// The binaries' own bookkeeping can take a second run to settle: an update drops an inherited create_before_destroy,
	// and dependencies name what the same run destroyed. Where it differs, the edit is applied in full from the same state.
	repeated := sync.OnceValue(func() map[string]string {
		state := s.daemon.State(s.name)
		must.OK(s.t, state.WithLock(s.t.Context(), "test", "test", func(lock string) error {
			_, err := state.Push(s.t.Context(), labtest.Parse(s.t, before), lock, io.Discard)
			return err
		}))
		return fullApply()
	})
	bookkeeping := func(body string) string { return string(attrs.Bookkeeping([]byte(body))) }
	for address, body := range applied {
		if body == old[address] || body == tidied[address] {
			continue
		}
		if bookkeeping(body) == bookkeeping(tidied[address]) || bookkeeping(body) != bookkeeping(repeated()[address]) {
			s.t.Fatalf("%s is stored as\n%s\nbut a full apply stores\n%s", address, body, tidied[address])
		}
	}
}
