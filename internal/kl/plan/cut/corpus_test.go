package cut_test

import (
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/cut"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/internal/reason"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
)

var corpus = flag.String("corpus", "", "a directory of real configurations to cut, in place of the scenarios")

// TestEveryFileCutsToACompleteConfiguration selects each file of each root module in turn.
// It needs no `init`: local modules are found by their paths, and others are taken to be empty.
func TestEveryFileCutsToACompleteConfiguration(t *testing.T) {
	top := *corpus
	if top == "" {
		top = unpackScenarios(t)
	}
	top = must.Get(filepath.EvalSymlinks(must.Get(filepath.Abs(top))(t)))(t)

	cuts := 0
	fallbacks := map[reason.Code]int{}
	for _, root := range rootsIn(t, top) {
		t.Run(strings.TrimPrefix(root, top+"/"), func(t *testing.T) {
			whole, unreadable := configtest.Read(t, configtest.LoaderFor(t, root, configtest.Installed(t, root)))
			if unreadable != nil {
				fallbacks[unreadable.Code]++
				t.Logf("%s:%d: %s", unreadable.File, unreadable.Line, unreadable.Message)
				return
			}

			for _, file := range filesOf(whole.Graph) {
				planned := scopeOf(t, whole, seeds.Selection{Paths: seeds.NewPaths([]seeds.Path{{Name: file}})})
				requireComplete(t, whole, planned, file)
				cuts++
			}
		})
	}

	t.Logf("%d files were cut; root modules that kl cannot read: %v", cuts, fallbacks)
	if cuts == 0 {
		t.Error("no configuration was found")
	}
}

// unpackScenarios writes each scenario as it is after its edit.
func unpackScenarios(t *testing.T) string {
	top := t.TempDir()

	for _, path := range must.Get(filepath.Glob("../../../../testdata/scenarios/*.txtar"))(t) {
		converged, edited := configtest.Files{}, configtest.Files{}
		for _, file := range must.Get(txtar.ParseFile(path))(t).Files {
			if name, isEdit := strings.CutPrefix(file.Name, "after/"); isEdit {
				edited[name] = string(file.Data)
			} else {
				converged[name] = string(file.Data)
			}
		}

		// Some have files beside their root module.
		converged.With(edited).WriteTo(t, filepath.Join(top, filepath.Base(path), "root"))
	}
	return top
}

// rootsIn returns, sorted, the directories with configuration files that no other calls.
func rootsIn(t *testing.T, top string) []string {
	dirs := map[string]bool{}
	must.OK(t, filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && config.IsConfigFile(entry.Name()) {
			dirs[filepath.Dir(file)] = true
		}
		return err
	}))

	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		for _, module := range configtest.Installed(t, dir) {
			delete(dirs, filepath.Join(dir, module.Dir))
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

// filesOf returns, sorted, the files of a root module and of all that it calls.
func filesOf(graph *refgraph.Graph) []string {
	files := map[string]bool{}
	for _, module := range graph.Modules {
		for _, file := range module.Source.Files {
			files[file.Path] = true
		}
	}
	return slices.Sorted(maps.Keys(files))
}

// requireComplete reads a cut anew. It must hold the scope, and whatever it refers to that the whole configuration has.
func requireComplete(t *testing.T, whole *configtest.Config, planned *scope.Scope, file string) {
	graph := readAnew(t, cutOf(t, whole, planned))

	for _, node := range planned.Nodes() {
		if symbol, named := node.Symbol(); named && graph.Find(symbol) == nil {
			t.Errorf("the cut of %s lacks %s, which is in its scope", file, node)
		}
	}

	for _, module := range graph.Modules {
		original := whole.Graph.Module(module.Path)
		for _, node := range module.Nodes {
			for _, item := range node.Decl.Items {
				for _, ref := range item.Refs {
					if was := resolve(original, ref); was != "" && resolve(module, ref) != was {
						t.Errorf("the cut of %s lacks %s, which %s refers to", file, was, node)
					}
				}
			}
		}

		// These are the providers, and the targets of imports.
		if len(module.Dangling) > len(original.Dangling) {
			t.Errorf("the cut of %s has more references to nothing than the whole: %v", file, module.Dangling)
		}
	}
}

// resolve returns what a reference finds: a declaration, the output of a call, or "".
func resolve(in *refgraph.Module, ref config.Ref) string {
	named := in.Lookup(ref.Symbol())
	if named == nil {
		return ""
	}
	if output := refgraph.ReadingOf(named, ref).Output; output != nil {
		return output.String()
	}
	return named.String()
}

func readAnew(t *testing.T, written cut.Cut) *refgraph.Graph {
	files := configtest.Files{}
	for name, text := range written.Files {
		files[name] = string(text)
	}

	// A large corpus would otherwise fill the disk before its test ends.
	root := files.Write(t)
	defer func() { must.OK(t, os.RemoveAll(root)) }()

	var manifest config.Manifest
	must.OK(t, json.Unmarshal(written.Modules, &manifest))

	loaded, unreadable := configtest.Read(t, configtest.LoaderFor(t, root, manifest.Modules))
	must.Equal(t, unreadable, nil)
	return loaded.Graph
}
