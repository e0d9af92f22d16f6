package cut_test

import (
	"strings"
	"testing"

	"kld/internal/kl/plan/cut"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
)

func describeUse(use cut.FileUse, root string) string {
	var parts []string
	for _, path := range use.Paths {
		parts = append(parts, strings.TrimPrefix(path, root+"/"))
	}

	if use.AnyPath {
		parts = append(parts, "any path")
	}
	if len(use.ReadRealFiles) > 0 {
		parts = append(parts, "past the mirror")
	}
	if use.Hazard != nil {
		parts = append(parts, "hazard")
	}
	if use.ProviderHazard != nil {
		parts = append(parts, "hazard to a provider")
	}
	return strings.Join(parts, ", ")
}

func TestWhatAScopeAsksOfTheMirror(t *testing.T) {
	for _, c := range []struct{ dir, body, want string }{
		{body: `v = [file("b"), file("a"), fileset("texts", "*")]`, want: "a, b, texts"},
		{body: `v = file("main.tf")`, want: "past the mirror"},
		{body: `v = fileset(".", "*.tf")`, want: "past the mirror"},
		{body: `v = file(t.b.path)`, want: "past the mirror"},
		{body: `v = templatefile(t.b.path, {})`, want: "any path, past the mirror"},
		{body: `v = templatefile("own.tpl", {})`, want: "own.tpl, hazard"},
		{body: `v = templatefile("absolute.tpl", {})`, want: "absolute.tpl, hazard"},
		{body: `v = file("absolute.tpl")`, want: "absolute.tpl"},
		{body: `source_dir = "texts"`, want: ""},
		{body: `source_dir = path.module`, want: "hazard to a provider"},
		{body: `filename = "main.tf"`, want: "hazard to a provider"},
		{dir: "/infra[prod]", body: `v = fileset("texts", "*")`, want: "texts"},
		{dir: "/infra[prod]", body: `v = fileset(".", "*.tf")`, want: "past the mirror, hazard"},
	} {
		t.Run(c.dir+" "+c.body, func(t *testing.T) {
			root := configtest.Files{}.Write(t) + c.dir
			configtest.Files{
				"main.tf":      "resource \"t\" \"a\" {\n" + c.body + "\n}\n" + `resource "t" "unplanned" { v = file("unread") }`,
				"own.tpl":      `${file("main.tf")}`,
				"absolute.tpl": `${abspath(".")}`,
			}.WriteTo(t, root)

			loaded, _ := configtest.Read(t, configtest.LoaderFor(t, root, nil))
			must.Equal(t, describeUse(cut.FilesUsedBy(scopeOfTargets(t, loaded, "t.a"), loaded.Values), root), c.want)
		})
	}
}
