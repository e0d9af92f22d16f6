// Package configtest reads configurations as kl's planner does, with no binary and no `init`.
package configtest

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

// Files holds texts by their names, which are relative to a root module.
type Files map[string]string

// With returns a copy in which some files are added or replaced.
func (f Files) With(others Files) Files {
	all := maps.Clone(f)
	maps.Copy(all, others)
	return all
}

// Write puts the files into a new root module, and returns its directory. Their names may climb a few levels.
func (f Files) Write(t testing.TB) string {
	t.Helper()
	root := filepath.Join(must.Get(filepath.EvalSymlinks(t.TempDir()))(t), "checkout", "live", "root")
	f.WriteTo(t, root)
	return root
}

// WriteTo puts the files into a directory.
func (f Files) WriteTo(t testing.TB, root string) {
	t.Helper()
	must.OK(t, os.MkdirAll(root, 0o755))

	for name, text := range f {
		file := filepath.Join(root, name)
		must.OK(t, os.MkdirAll(filepath.Dir(file), 0o755))
		must.OK(t, os.WriteFile(file, []byte(text), 0o644))
	}
}

// Load writes the files and reads them. kl must be able to.
func (f Files) Load(t testing.TB) *Config {
	t.Helper()
	root := f.Write(t)

	loaded, unreadable := Read(t, LoaderFor(t, root, Installed(t, root)))
	if unreadable != nil {
		t.Fatalf("%s:%d: %s", unreadable.File, unreadable.Line, unreadable.Message)
	}
	return loaded
}

// Config is a configuration with the variable files and the lock file of its root module.
type Config struct {
	Root     string
	Graph    *refgraph.Graph
	Values   *values.Evaluator
	VarFiles []*config.VarFile
	Locked   map[string]string
}

// Node returns the declaration of a full symbol, which must exist.
func (c *Config) Node(t must.T, symbol string) *refgraph.Node {
	t.Helper()
	node := c.Graph.Find(must.Get(addr.ParseSymbol(symbol))(t))
	if node == nil {
		t.Fatalf("%s is not declared", symbol)
	}
	return node
}

// Installed returns what `init` would install. Local modules are found by their paths, and others are taken to be empty.
func Installed(t testing.TB, root string) []config.Installed {
	t.Helper()
	return installedBelow(t, root, config.Installed{Dir: "."})
}

func installedBelow(t testing.TB, root string, caller config.Installed) []config.Installed {
	var all []config.Installed

	sources := sourcesOfCalls(t, filepath.Join(root, caller.Dir))
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		module := config.Installed{Key: strings.TrimPrefix(caller.Key+"."+name, "."), Source: source, Dir: path.Join(caller.Dir, source)}

		_, err := os.Stat(filepath.Join(root, module.Dir))
		if err == nil && config.IsLocalSource(source) {
			all = append(all, installedBelow(t, root, module)...)
		} else {
			module.Dir = t.TempDir()
		}
		all = append(all, module)
	}
	return all
}

// sourcesOfCalls returns the source of each module call in a directory, by the call's name.
func sourcesOfCalls(t testing.TB, dir string) map[string]string {
	sources := map[string]string{}

	for _, entry := range must.Get(os.ReadDir(dir))(t) {
		if entry.IsDir() || !config.IsConfigFile(entry.Name()) {
			continue
		}

		text := must.Get(os.ReadFile(filepath.Join(dir, entry.Name())))(t)
		for _, decl := range config.ParseText(entry.Name(), text).Decls {
			_, isKnown := sources[decl.Name]
			if decl.Kind == config.Call && decl.Item("source") != nil && (!isKnown || config.IsOverrideFile(entry.Name())) {
				sources[decl.Name] = decl.Constant("source")
			}
		}
	}
	return sources
}

// LoaderFor returns OpenTofu's loader for a root module with some installed modules. It writes nothing into the root.
func LoaderFor(t testing.TB, root string, modules []config.Installed) config.Loader {
	t.Helper()
	dataDir := t.TempDir()

	manifest := must.Get(json.Marshal(config.Manifest{Modules: modules}))(t)
	Files{"modules/modules.json": string(manifest)}.WriteTo(t, dataDir)
	return config.Loader{Root: root, DataDir: dataDir, IsOpenTofu: true}
}

// Read reads a configuration, or says why only the binary can.
func Read(t testing.TB, loader config.Loader) (*Config, *reason.Reason) {
	t.Helper()
	module, unreadable, err := loader.Load()
	must.OK(t, err)
	if unreadable != nil {
		return nil, unreadable
	}

	loaded := &Config{Root: loader.Root, Graph: refgraph.Build(module)}
	inputs := values.Inputs{Dirs: config.Dirs{Root: loader.Root, Cwd: loader.Root}, Working: loader.Root, Given: map[string]values.Given{}}

	for _, name := range autoVarFiles(t, loader.Root) {
		file, unreadable, err := loader.LoadVarFile(filepath.Join(loader.Root, name))
		must.OK(t, err)
		if unreadable != nil {
			return nil, unreadable
		}

		loaded.VarFiles = append(loaded.VarFiles, file)
		for variable, assignment := range file.Assignments {
			inputs.Given[variable] = values.Given{Assignment: assignment}
		}
	}
	loaded.Values = values.New(loaded.Graph, inputs)

	lockFile, err := os.ReadFile(filepath.Join(loader.Root, config.LockFile))
	if !errors.Is(err, fs.ErrNotExist) {
		must.OK(t, err)
	}
	loaded.Locked, _ = config.LockedVersions(lockFile)
	return loaded, nil
}

// autoVarFiles lists the variable files of a root module in the order of the binaries.
func autoVarFiles(t testing.TB, root string) []string {
	var first, rest []string
	for _, entry := range must.Get(os.ReadDir(root))(t) {
		switch name := entry.Name(); {
		case !config.IsAutoVarFile(name):
		case strings.HasPrefix(name, "terraform.tfvars"):
			first = append(first, name)
		default:
			rest = append(rest, name)
		}
	}
	return append(first, rest...)
}
