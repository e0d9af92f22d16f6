// Package providers holds the provider host to what the binaries do when they start providers themselves.
package providers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"kld/internal/reason"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// withEachBinary runs a test on a new site for each binary.
func withEachBinary(t *testing.T, test func(*testing.T, *site.Site)) {
	t.Parallel()
	for _, binary := range site.Binaries {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			test(t, site.New(t, binary))
		})
	}
}

// probeMirror builds the probe, and returns a directory from which `init` can install it.
var probeMirror = sync.OnceValues(func() (string, error) {
	mirror := filepath.Join(labtest.Lab.Dir, "probe-mirror")
	program := filepath.Join(mirror, "example.com/test/probe/1.0.0", runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-probe_v1.0.0")

	_, err := lab.Command{Path: "go", Args: []string{"build", "-o", program, "kld/e2e/providers/probe"}}.Output(context.Background())
	return mirror, err
})

// installProbe initialises a site with the probe as its only provider.
func installProbe(s *site.Site) {
	s.MustWrite("versions.tf", "terraform {\n  required_providers {\n    probe = { source = \"example.com/test/probe\" }\n  }\n}\n")
	s.MustIaC("init", "-plugin-dir="+must.Get(probeMirror())(s.T))
}

// probe declares a probe_process, and a resource of the same name that holds its result.
func probe(name, action, more string) string {
	return fmt.Sprintf(`
data "probe_process" %[1]q {
  action = %[2]q
  %[3]s
}
resource "terraform_data" %[1]q { input = data.probe_process.%[1]s }
`, name, action, more)
}

// shell declares a data source that runs a script inside the local provider.
func shell(name, script, more string) string {
	return fmt.Sprintf("data \"local_command\" %q {\n  command   = \"sh\"\n  arguments = [\"-c\", %q]\n  %s\n}\n", name, script, more)
}

// plannedInput returns the input that a plan gives to a terraform_data.
func plannedInput(t *testing.T, plan *site.Plan, name string) any {
	t.Helper()
	for _, change := range plan.Plan.ResourceChanges {
		if change.Address == "terraform_data."+name {
			return change.Change.After.(map[string]any)["input"]
		}
	}

	t.Fatalf("the plan lacks terraform_data.%s", name)
	return nil
}

// wentPlain returns the message with which a plan says that it unexpectedly went the plain way, or "".
func wentPlain(plan *site.Plan) string {
	i := slices.IndexFunc(plan.Reasons, func(given reason.Reason) bool { return given.Code == reason.NoProviderHost })
	if i < 0 {
		return ""
	}
	return plan.Reasons[i].Message
}

func read(s *site.Site, name string) string {
	s.T.Helper()
	return strings.TrimSpace(string(must.Get(os.ReadFile(filepath.Join(s.Dir, name)))(s.T)))
}

func awaitFile(s *site.Site, name string) {
	s.T.Helper()
	labtest.Eventually(s.T, func() error {
		text, err := os.ReadFile(filepath.Join(s.Dir, name))
		if err == nil && len(text) == 0 {
			return fmt.Errorf("%s is still empty", name)
		}
		return err
	})
}

// running returns an error while a process exists. One that has ended, but that nobody has waited for, does not.
func running(pid string) error {
	state, _ := lab.Command{Path: "ps", Args: []string{"-o", "stat=", "-p", pid}}.Output(context.Background()) // it fails if there is none
	if state = strings.TrimSpace(state); state != "" && state[0] != 'Z' {
		return fmt.Errorf("process %s is still running", pid)
	}
	return nil
}

func parentOf(t *testing.T, pid string) string {
	return strings.TrimSpace(must.Get(lab.Command{Path: "ps", Args: []string{"-o", "ppid=", "-p", pid}}.Output(t.Context()))(t))
}

func commandOf(t *testing.T, pid string) string {
	return must.Get(lab.Command{Path: "ps", Args: []string{"-ww", "-o", "args=", "-p", pid}}.Output(t.Context()))(t)
}
