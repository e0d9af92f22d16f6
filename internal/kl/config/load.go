package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"kld/internal/kl/cachedir"
	"kld/internal/reason"
)

// Installed is an entry of the modules.json that `init` writes.
type Installed struct {
	Key     string
	Source  string
	Version string `json:",omitempty"`
	Dir     string
}

// Manifest is modules.json.
type Manifest struct {
	Modules []Installed
}

// ErrNeedsInit is wrapped when the installed modules do not match the configuration.
var ErrNeedsInit = errors.New("run `init` first")

// Loader reads the configuration of one root module.
type Loader struct {
	// Root is the root module's directory, absolute and without symbolic links.
	Root    string
	DataDir string
	// IsOpenTofu decides whether .tofu files count.
	IsOpenTofu bool
	// Cache holds summaries between runs. It may be nil.
	Cache *cachedir.Dir
}

// Load reads the root module and all that it calls. The reason, if any, says why only the binary can read them.
func (l Loader) Load() (*Module, *reason.Reason, error) {
	installed, err := l.readManifest()
	if err != nil {
		return nil, nil, err
	}

	tree := &treeLoader{Loader: l, installed: installed, sources: map[string]*Source{}}
	root := &Module{Installed: Installed{Dir: "."}}
	if err := tree.load(root); err != nil {
		return nil, nil, err
	}

	if tree.unreadable != nil {
		return nil, tree.unreadable, nil
	}
	return root, nil, nil
}

// readManifest returns the installed modules by their keys.
func (l Loader) readManifest() (map[string]Installed, error) {
	var manifest Manifest
	text, err := os.ReadFile(filepath.Join(l.DataDir, "modules", "modules.json"))
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the list of installed modules cannot be read (%w): %w", err, ErrNeedsInit)
	}

	byKey := make(map[string]Installed, len(manifest.Modules))
	for _, module := range manifest.Modules {
		byKey[module.Key] = module
	}
	return byKey, nil
}

// treeLoader is one call of Load.
type treeLoader struct {
	Loader
	installed map[string]Installed
	// sources holds each directory once, by the value of path.module.
	sources map[string]*Source
	// unreadable is set by the first file that kl cannot read, and ends the loading.
	unreadable *reason.Reason
}

func (t *treeLoader) load(module *Module) error {
	source, err := t.sourceAt(module.Installed.Dir)
	if errors.Is(err, fs.ErrNotExist) && !module.Path.IsRoot() {
		return fmt.Errorf("the files of %s are missing from %s: %w", module.Path, module.Installed.Dir, ErrNeedsInit)
	}
	if err != nil {
		return err
	}
	module.Source = source

	for _, decl := range source.Decls {
		if decl.Kind != Call || t.unreadable != nil {
			continue
		}

		child, err := t.childOf(module, decl)
		if err != nil {
			return err
		}
		if err := t.load(child); err != nil {
			return err
		}
	}
	return nil
}

func (t *treeLoader) childOf(parent *Module, call *Decl) (*Module, error) {
	key := strings.TrimPrefix(parent.Installed.Key+"."+call.Name, ".")
	installed, found := t.installed[key]
	child := &Module{Path: parent.Path.Child(call.Name), Installed: installed}

	source := call.Constant("source")
	if !found || IsLocalSource(source) && cleanSource(source) != cleanSource(installed.Source) {
		piece := call.Pieces[0]
		return nil, fmt.Errorf("%s (%s:%d) is not installed, or its source has changed: %w", child.Path, piece.file.Path, piece.Line, ErrNeedsInit)
	}

	if parent.Children == nil {
		parent.Children = map[string]*Module{}
	}
	parent.Children[call.Name] = child
	return child, nil
}

func cleanSource(source string) string { return path.Clean(strings.ReplaceAll(source, `\`, "/")) }

// IsLocalSource reports whether a module's source is a directory of the same checkout.
func IsLocalSource(source string) bool {
	source = strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

func (t *treeLoader) sourceAt(dir string) (*Source, error) {
	if known := t.sources[dir]; known != nil {
		return known, nil
	}

	absolute := filepath.FromSlash(dir)
	if !filepath.IsAbs(absolute) {
		absolute = filepath.Join(t.Root, absolute)
	}

	source := &Source{Dir: filepath.ToSlash(dir), Path: RelativePath(t.Root, absolute)}
	if err := t.readFiles(source, absolute); err != nil {
		return nil, err
	}
	source.assemble()

	t.sources[dir] = source
	return source, nil
}

func (t *treeLoader) readFiles(source *Source, dir string) error {
	entries, err := t.loadableIn(dir)
	if err != nil {
		return err
	}

	// Results are collected by position, so that the same problem comes first every time.
	source.Files = make([]*File, len(entries))
	unreadable := make([]*reason.Reason, len(entries))
	failures := make([]error, len(entries))
	cache := t.openCache(dir)

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, entry := range entries {
		group.Go(func() error {
			source.Files[i], unreadable[i], failures[i] = t.readFile(cache, source, dir, entry)
			return nil
		})
	}
	_ = group.Wait() // see failures

	cache.save()
	t.unreadable = cmp.Or(unreadable...)
	return cmp.Or(failures...)
}

// loadableIn lists the files of a directory that the binary loads.
func (l Loader) loadableIn(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.IsDir() || !IsConfigFile(entry.Name()) })

	ignored := map[string]bool{}
	for _, entry := range entries {
		shadowed := Shadowed(entry.Name())
		switch {
		case shadowed == "":
		case l.IsOpenTofu:
			ignored[shadowed] = true
		default:
			ignored[entry.Name()] = true
		}
	}
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return ignored[entry.Name()] }), nil
}

func (l Loader) readFile(cache *summaryCache, source *Source, dir string, entry fs.DirEntry) (*File, *reason.Reason, error) {
	absolute := filepath.Join(dir, entry.Name())
	text, err := os.ReadFile(absolute)
	if err != nil {
		return nil, nil, err
	}

	content := DigestOf(text)
	summary := cache.summaryOf(entry.Name(), content, text, format{JSON: strings.HasSuffix(entry.Name(), ".json")})

	file := newFile(path.Join(source.Path, entry.Name()), summary)
	file.absolute = absolute
	file.content = content
	if entry.Type() == fs.ModeSymlink {
		for _, target := range LinkChain(absolute) {
			file.Targets = append(file.Targets, RelativePath(l.Root, target))
		}
	}

	if summary.Problem != nil {
		return file, summary.Problem.in(file.Path), nil
	}
	return file, nil, nil
}
