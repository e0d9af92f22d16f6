package store_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

const (
	checkedRoot = `
variable "sizes" { type = map(number) }
module "m" {
  source   = "./m"
  for_each = var.sizes
  size     = each.value
}
`
	checkedModule = `
variable "size" {}
resource "terraform_data" "x" {
  count = 2
  lifecycle {
    precondition {
      condition     = var.size > 0
      error_message = "No size."
    }
  }
}
check "small" {
  assert {
    condition     = var.size < 10
    error_message = "Too large."
  }
}
`
)

// checkResults lists the results and their objects, which the binaries write in any order.
func checkResults(file *statefile.File) (lines []string) {
	for _, entry := range file.Checks {
		lines = append(lines, entry.Name+" "+gjson.GetBytes(entry.Body, "status").Str)
		for _, object := range gjson.GetBytes(entry.Body, "objects").Array() {
			lines = append(lines, object.Raw)
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func TestCheckResultsOfAKeyComeOutAsFromAFullApply(t *testing.T) {
	s := newKeyedState(t)

	dir := t.TempDir()
	must.OK(t, os.Mkdir(filepath.Join(dir, "m"), 0o755))
	must.OK(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(checkedRoot), 0o644))
	must.OK(t, os.WriteFile(filepath.Join(dir, "m", "main.tf"), []byte(checkedModule), 0o644))

	binary := must.Get(lab.Tool(lab.AnyBinary()))(t)
	run := func(args ...string) {
		must.Get(lab.Command{Path: binary, Args: args, Dir: dir, Env: labtest.Lab.Environment()}.Output(t.Context()))(t)
	}
	applied := func(sizes string) *statefile.File {
		run("apply", "-auto-approve", "-var=sizes="+sizes)
		return must.Get(statefile.ReadFile(filepath.Join(dir, "terraform.tfstate")))(t)
	}

	run("init")
	s.write(applied("{a=1,b=1}"))

	for _, step := range []struct{ key, slice, whole string }{
		{"a", "{a=99}", "{a=99,b=1}"},
		{"c", "{c=1}", "{a=99,b=1,c=1}"},
		{"a", "{}", "{b=1,c=1}"},
	} {
		claim := s.plan(narrow(t, "module.m", step.key), "module.m.terraform_data.x")
		claim.Checks = []addr.Symbol{addr.Module{}.Child("m").Symbol()}

		must.OK(t, s.begin(claim))
		must.OK(t, s.save(claim, 1, applied(step.slice)))
		must.OK(t, s.end(claim, "succeeded"))
		must.Equal(t, checkResults(s.read()), checkResults(applied(step.whole)))
	}
	must.Equal(t, must.Get(s.db.Check(t.Context(), s.head()))(t), nil)
}
