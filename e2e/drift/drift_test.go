// Package drift runs `kl drift` with the real binaries, on files that the tests change behind their back.
package drift

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// outcome is what one `kl drift --json -detailed-exitcode` has said.
type outcome struct {
	code    int
	Checked int
	Drift   []struct {
		Address, Change string
	}
	NotChecked []struct{ Addresses []string } `json:"not_checked"`
}

func look(s *site.Site, args ...string) outcome {
	s.T.Helper()

	var out, errs bytes.Buffer
	cmd := s.Command(s.Kl, append([]string{"drift", "--json", "-detailed-exitcode"}, args...)...).Cmd(s.T.Context())
	cmd.Stdout = &out
	cmd.Stderr = &errs
	_ = cmd.Run() // the exit code is part of the outcome

	result := outcome{code: cmd.ProcessState.ExitCode()}
	if err := json.Unmarshal(out.Bytes(), &result); err != nil {
		s.T.Fatalf("kl drift exited with %d: %s", result.code, &errs)
	}
	return result
}

func (o outcome) findings() []string {
	var found []string
	for _, finding := range o.Drift {
		found = append(found, finding.Change+" "+finding.Address)
	}
	return found
}

func (o outcome) notChecked() []string {
	var addresses []string
	for _, failure := range o.NotChecked {
		addresses = append(addresses, failure.Addresses...)
	}
	return slices.Sorted(slices.Values(addresses))
}

// applied returns a site whose main.tf kl has applied, so that it has a record.
func applied(s *site.Site, text string) *site.Site {
	s.MustWrite("main.tf", text)
	s.MustIaC("init")
	s.MustKl("apply", "--auto-approve")
	return s
}

func file(name, content string) string {
	return fmt.Sprintf("resource \"local_file\" %q {\n  filename = \"out/%[1]s\"\n  content = %s\n}\n", name, content)
}

func TestShortRunsCoverAForEachKeyByKey(t *testing.T) {
	t.Parallel()
	s := applied(site.New(t, "terraform"), `resource "local_file" "keyed" {
  for_each = toset(["a", "b", "c", "d"])
  filename = "out/${each.key}"
  content  = each.key
}`)
	must.Hold(t, s.MustKl("drift", "--list"), "Drift is known in 0 of 4 instances. The oldest check for drift was")

	s.MustRemove("out/a")
	s.MustRemove("out/d")
	s.Env = append(s.Env, "TF_CLI_ARGS_plan=-refresh=false")

	first := look(s, "--limit", "2", "--slice-size", "1", "--jobs", "2")
	must.Equal(t, []int{first.code, first.Checked}, []int{2, 2})
	must.Equal(t, first.findings(), []string{`delete local_file.keyed["a"]`})
	must.Equal(t, look(s, "--budget", "1ms", "--slice-size", "2").findings(), []string{`delete local_file.keyed["d"]`})
	must.Hold(t, s.MustKl("status"), "Drift was found in 2 instances")

	// A plan that does not refresh is no check.
	must.Hold(t, s.MustKl("apply", "-refresh=false", "--auto-approve"), "Not refreshed: 4 of 4 instances")
	must.Equal(t, len(look(s, "--list").Drift), 2)

	s.Env = s.Env[:len(s.Env)-1]
	must.Equal(t, s.KlPlan().Changes(), s.FullPlan())
	must.Hold(t, s.MustKl("apply", "--auto-approve"), `local_file.keyed["a"] was found to be gone`, "The oldest check for drift was")
	must.Equal(t, look(s, "--list").code, 0)
}

func TestAReadThatIsPutOffClearsNoFinding(t *testing.T) {
	t.Parallel()
	text := func(content string) string {
		return file("above", content) + file("reader", "data.local_file.in.content") + `data "local_file" "in" {
  filename   = "in"
  depends_on = [local_file.above]
}`
	}

	s := site.New(t, "tofu")
	s.MustWrite("in", "old")
	applied(s, text(`"one"`))

	s.MustWrite("in", "new")
	must.Equal(t, look(s).findings(), []string{"update data.local_file.in"})

	s.MustWrite("main.tf", text(`"two"`))
	must.Equal(t, look(s).code, 0)
	must.Equal(t, look(s, "--list").findings(), []string{"update data.local_file.in"})
}

func TestNewResultsAreFindingsAndEditsAreNot(t *testing.T) {
	t.Parallel()
	other := applied(site.New(t, "tofu"), `output "image" { value = "one" }`)

	s := site.New(t, "tofu")
	for _, name := range []string{"used", "ignored", "asked", "asked-next"} {
		s.MustWrite("in/"+name, name)
	}
	text := func(asked, content string) string {
		return fmt.Sprintf(`data "terraform_remote_state" "other" {
  backend = "http"
  config  = { address = %q }
}
data "local_file" "used" { filename = "in/used" }
data "local_file" "ignored" { filename = "in/ignored" }
data "local_file" "asked" { filename = %q }
resource "terraform_data" "image" { input = data.terraform_remote_state.other.outputs.image }
resource "terraform_data" "used" { input = data.local_file.used.content }
resource "terraform_data" "asked" { input = data.local_file.asked.content }
resource "terraform_data" "ignored" {
  input = data.local_file.ignored.content
  lifecycle { ignore_changes = [input] }
}
`, other.StateURL(), asked) + file("edited", content)
	}
	applied(s, text("in/asked", `"before"`)+file("removed", `""`))

	s.MustWrite("main.tf", text("in/asked-next", `"after"`))
	s.MustWrite("in/used", "new")
	s.MustWrite("in/ignored", "new")
	other.MustWrite("main.tf", `output "image" { value = "two" }`)
	other.MustKl("apply", "--auto-approve")

	found := look(s)
	must.Equal(t, found.findings(), []string{"update data.local_file.used", "update data.terraform_remote_state.other"})
	must.Equal(t, []int{found.code, found.Checked}, []int{2, 6})

	s.MustKl("apply", "-refresh-only", "--target", "data.local_file.used", "--auto-approve")
	must.Equal(t, look(s, "--list").findings(), []string{"update data.terraform_remote_state.other"})
	must.Equal(t, s.KlPlan().Changes(), s.FullPlan())
}

func TestWhatFailsIsNotCheckedAndHidesNothingElse(t *testing.T) {
	t.Parallel()
	s := site.New(t, "tofu")
	s.MustWrite("in/named", "text")
	s.MustWrite("in/unnamed", "text")
	applied(s, `data "local_file" "broken" { filename = "in/named" }
`+file("below", "data.local_file.broken.content")+file("unnamed", `file("in/unnamed")`)+file("gone", `""`))

	// The binary names the block in the first error, and not in the second.
	s.MustRemove("in/named")
	s.MustRemove("in/unnamed")
	s.MustRemove("out/gone")

	found := look(s)
	must.Equal(t, []int{found.code, found.Checked}, []int{1, 1})
	must.Equal(t, found.findings(), []string{"delete local_file.gone"})
	must.Equal(t, found.notChecked(), []string{"data.local_file.broken", "local_file.below", "local_file.unnamed"})

	selected := look(s, "--target", "local_file.gone")
	must.Equal(t, []int{selected.code, selected.Checked}, []int{2, 1})

	_, err := s.Run(t.Context(), "drift", "--limit", "0")
	must.Fail(t, err, "above zero")
	_, err = s.Run(t.Context(), "drift", "--list", "--limit", "3")
	must.Fail(t, err, "does not go with --limit")
}
