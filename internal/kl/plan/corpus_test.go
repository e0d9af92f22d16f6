package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/internal/testkit/must"
)

var corpus = flag.String("corpus", "", "directory of real configurations to analyse instead of the scenarios")

// TestEveryFileCutsToACompleteConfiguration selects each file of each root module in turn.
// It needs no `init`: local modules are found by their paths, and others are taken to be empty.
func TestEveryFileCutsToACompleteConfiguration(t *testing.T) {
	top := *corpus
	if top == "" {
		top = t.TempDir()
		for _, file := range must.Get(filepath.Glob("../../../testdata/scenarios/*.txtar"))(t) {
			must.OK(t, txtar.Write(withoutEscapes(must.Get(txtar.ParseFile(file))(t)), filepath.Join(top, filepath.Base(file))))
		}
	}
	outcomes, files := map[reason.Code]int{}, 0
	roots := rootsIn(t, must.Get(filepath.EvalSymlinks(top))(t))
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		graph, err := load(t, root, installed(t, root, "", "."))
		for _, file := range roots[root] {
			files++
			if fallback, ok := errors.AsType[*reason.Reason](cmp.Or(err, checkCut(t, graph, root, file))); ok {
				outcomes[fallback.Code]++
				t.Logf("%s/%s: %s:%d: %s", root, file, fallback.File, fallback.Line, fallback.Message)
			} else {
				must.OK(t, err)
			}
		}
	}
	t.Logf("%d files of %d root modules; fallbacks: %v", files, len(roots), outcomes)
	if files == 0 {
		t.Error("no configuration was found")
	}
}

func withoutEscapes(archive *txtar.Archive) *txtar.Archive {
	archive.Files = slices.DeleteFunc(archive.Files, func(f txtar.File) bool { return strings.HasPrefix(f.Name, "..") || strings.HasPrefix(f.Name, "after/") })
	return archive
}

// rootsIn returns the configuration files of each directory that no other calls.
func rootsIn(t *testing.T, top string) map[string][]string {
	dirs := map[string][]string{}
	must.OK(t, filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && config.IsConfigFile(entry.Name()) {
			dirs[filepath.Dir(file)] = append(dirs[filepath.Dir(file)], entry.Name())
		}
		return err
	}))
	for _, dir := range slices.Collect(maps.Keys(dirs)) {
		for _, record := range installed(t, dir, "", ".") {
			delete(dirs, filepath.Join(dir, record.Dir))
		}
	}
	return dirs
}

// installed returns the records that `init` would write.
func installed(t *testing.T, root, key, dir string) (records []config.Record) {
	entries, _ := os.ReadDir(filepath.Join(root, dir))
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(root, dir, entry.Name()))
		if err != nil || !config.IsConfigFile(entry.Name()) {
			continue
		}
		decls, _ := config.Declarations(entry.Name(), text)
		for _, call := range slices.DeleteFunc(decls, func(d *config.Decl) bool { return d.Kind != config.Call || d.Item("source") == nil }) {
			record := config.Record{Key: strings.TrimPrefix(key+"."+call.Name, "."), Source: call.ModuleSource, Dir: path.Join(dir, call.ModuleSource)}
			if _, err := os.Stat(filepath.Join(root, record.Dir)); err == nil && config.IsLocalSource(call.ModuleSource) {
				records = append(records, installed(t, root, record.Key, record.Dir)...)
			} else {
				record.Dir = t.TempDir()
			}
			records = append(records, record)
		}
	}
	return records
}

func load(t *testing.T, root string, records []config.Record) (*refgraph.Graph, error) {
	dataDir := t.TempDir()
	writeFiles(t, dataDir, map[string][]byte{"modules/modules.json": must.Get(json.Marshal(config.Manifest{Modules: records}))(t)})
	config, err := config.Loader{Root: root, DataDir: dataDir, IsOpenTofu: func() bool { return true }}.Load()
	if err != nil {
		return nil, err
	}
	return refgraph.Build(config), nil
}

func writeFiles(t *testing.T, dir string, files map[string][]byte) {
	for name, text := range files {
		must.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must.OK(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
}

// checkCut loads the cut anew: whatever a reference finds in the whole configuration, it must find there too.
func checkCut(t *testing.T, whole *refgraph.Graph, root, file string) error {
	if whole == nil {
		return nil
	}
	s, dirs := scope.New(whole), config.Dirs{Root: root, Cwd: root}
	if err := cmp.Or(s.Select(scope.Request{Paths: scope.NewPaths([]scope.Path{{Name: file, Incidental: true}}), Dirs: dirs}), s.PathHazard(dirs, false, true)); err != nil {
		return err
	}
	cut, dir := must.Get(CutOf(s, config.Relocation{Dirs: dirs, Mirror: "/scratch"}))(t), t.TempDir()
	defer func() { must.OK(t, os.RemoveAll(dir)) }()
	writeFiles(t, dir, cut.Files)
	var manifest config.Manifest
	must.OK(t, json.Unmarshal(cut.Manifest, &manifest))
	for _, module := range must.Get(load(t, dir, manifest.Modules))(t).Modules {
		original := whole.Module(module.Path)
		for _, node := range module.Nodes {
			for _, item := range node.Decl.Items {
				for _, ref := range item.Refs {
					was, is := original.Lookup(ref.Symbol), module.Lookup(ref.Symbol)
					if output := config.OutputSymbol(ref.Output); is != nil && is.Opens != nil {
						was, is = was.Opens.Lookup(output), is.Opens.Lookup(output)
					}
					if was != nil && is == nil {
						t.Errorf("%s/%s: the cut lacks %s, which %s refers to", root, file, was, node)
					}
				}
			}
		}
	}
	return nil
}
