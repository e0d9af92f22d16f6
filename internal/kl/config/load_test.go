package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kld/internal/kl/cachedir"
	"kld/internal/kl/config"
	"kld/internal/reason"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
)

// itemsIn lists each item of a declaration with its file.
func itemsIn(decl *config.Decl) []string {
	var items []string
	for _, item := range decl.Items {
		file, _ := item.Position()
		items = append(items, item.Name+" "+file)
	}
	return items
}

func TestOverridesMergeLastAndInTheOrderOfTheirNames(t *testing.T) {
	loaded := configtest.Files{
		"main.tf": `resource "t" "a" {
  kept       = 1
  size       = 1
  depends_on = [t.b]
  rule {}
  rule {}
  lifecycle { create_before_destroy = true }
}`,
		"a_override.tf": `resource "t" "a" {
  size       = 2
  depends_on = []
  dynamic "rule" { for_each = [] }
  lifecycle { prevent_destroy = true }
}`,
		"b_override.tf.json": `{"resource": {"t": {"a": {"size": 3, "provider": "t.east"}}}}`,
	}.Load(t)

	decl := loaded.Node(t, "t.a").Decl
	must.Equal(t, itemsIn(decl), []string{
		"kept main.tf", "depends_on main.tf", "lifecycle main.tf",
		"depends_on a_override.tf", "rule a_override.tf", "lifecycle a_override.tf",
		"size b_override.tf.json", "provider b_override.tf.json",
	})
	must.Equal(t, decl.CreateBeforeDestroy, true)
	must.Equal(t, decl.Provider, config.ProviderRef{Name: "t", Alias: "east"})
}

func TestAnOverrideReplacesALocalWhateverItsName(t *testing.T) {
	for _, name := range []string{"size", "lifecycle", "dynamic", "providers", "depends_on"} {
		loaded := configtest.Files{"main.tf": "locals { " + name + " = 1 }", "override.tf": "locals { " + name + " = 2 }"}.Load(t)
		must.Equal(t, itemsIn(loaded.Node(t, "local."+name).Decl), []string{name + " override.tf"})
	}
}

func rootOf(t *testing.T, loader config.Loader) *config.Source {
	t.Helper()
	loaded, unreadable := configtest.Read(t, loader)
	must.Equal(t, unreadable, nil)
	return loaded.Graph.Root.Source
}

func TestEachBinaryLoadsItsOwnFiles(t *testing.T) {
	root := configtest.Files{"a.tf": "", "a.tofu": "", "a.tf.json": "{}", "b.tofu.json": "{}", ".hidden.tf": "", "c.tf~": "", "d.tf/e": ""}.Write(t)

	for isOpenTofu, want := range map[bool][]string{true: {"a.tf.json", "a.tofu", "b.tofu.json"}, false: {"a.tf", "a.tf.json"}} {
		var names []string
		for _, file := range rootOf(t, config.Loader{Root: root, DataDir: t.TempDir(), IsOpenTofu: isOpenTofu}).Files {
			names = append(names, file.Path)
		}
		must.Equal(t, names, want)
	}
}

func TestModulesThatInitHasNotInstalled(t *testing.T) {
	root := configtest.Files{"main.tf": `module "m" { source = "./m" }`, "m/main.tf": ""}.Write(t)

	for name, installed := range map[string][]config.Installed{
		"never":          nil,
		"another source": {{Key: "m", Source: "./other", Dir: "m"}},
		"removed since":  {{Key: "m", Source: "./m", Dir: "gone"}},
	} {
		_, _, err := configtest.LoaderFor(t, root, installed).Load()
		if !errors.Is(err, config.ErrNeedsInit) {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestALinkedFileKnowsWhatItLeadsThrough(t *testing.T) {
	root := configtest.Files{"../library/real.tf": "locals { a = 1 }"}.Write(t)
	must.OK(t, os.Symlink("real.tf", filepath.Join(root, "../library/current.tf")))
	must.OK(t, os.Symlink("../library/current.tf", filepath.Join(root, "linked.tf")))

	must.Equal(t, rootOf(t, configtest.LoaderFor(t, root, nil)).Files[0].Targets, []string{"../library/current.tf", "../library/real.tf"})
}

func TestAFileThatIsEditedDuringAPlanIsNotCut(t *testing.T) {
	loaded := configtest.Files{"main.tf": "locals { a = 1 }"}.Load(t)
	configtest.Files{"main.tf": "locals { a = 2 }"}.WriteTo(t, loaded.Root)

	_, err := loaded.Graph.Root.Source.Cut(config.Cut{Keep: func(*config.Decl) config.Keep { return config.Everything }})
	must.Fail(t, err, "main.tf was edited while kl was planning")
}

var cachedFiles = configtest.Files{
	"main.tf":      "resource \"t\" \"a\" {\n  for_each = var.keys\n  text = file(t.b[each.key].path)\n  lifecycle { create_before_destroy = false }\n}",
	"twin.tf.json": `{"moved": {"from": "t.b", "to": "t.a"}}`,
	"same.tf.json": `{"moved": {"from": "t.b", "to": "t.a"}}`,
}

// cachingLoader returns a loader that has filled its cache, and the one entry there.
func cachingLoader(t *testing.T) (loader config.Loader, entry string) {
	loader = configtest.LoaderFor(t, cachedFiles.Write(t), nil)
	loader.Cache = &cachedir.Dir{Path: t.TempDir()}
	rootOf(t, loader)

	entries := must.Get(filepath.Glob(filepath.Join(loader.Cache.Path, "[0-9a-f]*")))(t)
	must.Equal(t, len(entries), 1)
	return loader, entries[0]
}

func requireSameAsUncached(t *testing.T, loader config.Loader) {
	t.Helper()
	cached := rootOf(t, loader)

	loader.Cache = nil
	must.Equal(t, cached.Files, rootOf(t, loader).Files)
}

func TestTheCacheChangesNothingAndIsOnlyReadIfNothingIsNew(t *testing.T) {
	loader, entry := cachingLoader(t)
	before := must.Get(os.Stat(entry))(t)

	requireSameAsUncached(t, loader)
	must.Equal(t, os.SameFile(before, must.Get(os.Stat(entry))(t)), true)
}

func TestTheCacheSeesAnEditThatKeepsSizeAndTime(t *testing.T) {
	loader, _ := cachingLoader(t)
	file := filepath.Join(loader.Root, "twin.tf.json")
	written := must.Get(os.Stat(file))(t).ModTime()

	must.OK(t, os.WriteFile(file, []byte(`{"moved": {"from": "t.c", "to": "t.a"}}`), 0o644))
	must.OK(t, os.Chtimes(file, written, written))
	requireSameAsUncached(t, loader)
}

func TestADamagedEntryOfTheCacheIsReplaced(t *testing.T) {
	loader, entry := cachingLoader(t)
	whole := must.Get(os.Stat(entry))(t).Size()

	must.OK(t, os.Truncate(entry, whole/2))
	requireSameAsUncached(t, loader)
	must.Equal(t, must.Get(os.Stat(entry))(t).Size(), whole)
}

func loadVarFile(t *testing.T, name, text string) (*config.VarFile, *reason.Reason) {
	root := configtest.Files{name: text}.Write(t)

	file, unreadable, err := config.Loader{Root: root}.LoadVarFile(filepath.Join(root, name))
	must.OK(t, err)
	return file, unreadable
}

func TestVariableFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"no-last-line-break.tfvars": "size = 2\nzone = \"a\"",
		"notepad.tfvars":            "\xef\xbb\xbfsize = 2\r\nzone = \"a\"\r\n",
		"comments.tfvars":           "# size = 1\nsize = 2 // two\n/* zone = \"b\" */ zone = \"a\"\n",
		"plain.tfvars.json":         `{"size": 2, "//": "a comment", "zone": "a"}`,
		"json-by-its-looks":         "\n" + `{"size": 2, "zone": "a"}`,
	} {
		t.Run(name, func(t *testing.T) {
			file, unreadable := loadVarFile(t, name, text)
			must.Equal(t, unreadable, nil)

			assigned := map[string]string{}
			for variable, item := range file.Assignments {
				value, _ := must.Get(item.Value())(t).Value(nil)
				assigned[variable] = fmt.Sprintf("%#v", value)
			}
			must.Equal(t, assigned, map[string]string{"size": "cty.NumberIntVal(2)", "zone": `cty.StringVal("a")`})
		})
	}
}

func TestVariableFilesThatOnlyTheBinaryCanJudge(t *testing.T) {
	for text, want := range map[string]string{"\xff\xfes\x00": "UTF-16", "size = ": "does not parse", "a = 1\na = 2": "does not parse"} {
		_, unreadable := loadVarFile(t, "prod.tfvars", text)
		if unreadable == nil {
			t.Fatalf("%q is taken for readable", text)
		}
		must.Equal(t, unreadable.File, "prod.tfvars")
		must.Hold(t, unreadable.Message, want)
	}
}
