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
	"sync"
)

// Record is an entry of the modules.json that `init` writes.
type Record struct {
	Key     string
	Source  string
	Version string `json:",omitempty"`
	Dir     string
}

// Manifest is modules.json.
type Manifest struct {
	Modules []Record
}

// ErrNeedsInit is wrapped when the installed modules do not match the configuration.
var ErrNeedsInit = errors.New("run `init` first")

// Loader reads the configuration of one root module.
type Loader struct {
	// Root is the root module's directory, absolute and without symbolic links.
	Root    string
	DataDir string
	// IsOpenTofu is asked only when a .tofu file turns up.
	IsOpenTofu func() bool

	records map[string]Record
	sources map[string]*Source
}

// Load reads the root module and all that it calls. A *reason.Reason says that only the binary can read them.
func (l Loader) Load() (*Module, error) {
	l.records, l.sources = map[string]Record{}, map[string]*Source{}
	var manifest Manifest
	text, err := os.ReadFile(filepath.Join(l.DataDir, "modules", "modules.json"))
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the list of installed modules cannot be read (%w): %w", err, ErrNeedsInit)
	}
	for _, record := range manifest.Modules {
		l.records[record.Key] = record
	}
	root := &Module{Record: Record{Dir: "."}}
	return root, l.loadModule(root)
}

func (l Loader) loadModule(m *Module) (err error) {
	if m.Source = l.sources[m.Record.Dir]; m.Source == nil {
		if m.Source, err = l.loadSource(m.Record.Dir); errors.Is(err, fs.ErrNotExist) && !m.Path.IsRoot() {
			return fmt.Errorf("the files of %s are missing from %s: %w", m.Path, m.Record.Dir, ErrNeedsInit)
		} else if err != nil {
			return err
		}
		l.sources[m.Record.Dir] = m.Source
	}
	for _, decl := range m.Source.Decls {
		if decl.Kind != Call {
			continue
		}
		child := &Module{Path: m.Path.Child(decl.Name)}
		record, installed := l.records[strings.TrimPrefix(m.Record.Key+"."+decl.Name, ".")]
		if !installed || IsLocalSource(decl.ModuleSource) && cleanSource(decl.ModuleSource) != cleanSource(record.Source) {
			return fmt.Errorf("%s (%s:%d) is not installed, or its source has changed: %w", child.Path, decl.Pieces[0].File.Path, decl.Pieces[0].Line, ErrNeedsInit)
		}
		if child.Record = record; m.Children == nil {
			m.Children = map[string]*Module{}
		}
		m.Children[decl.Name] = child
		if err := l.loadModule(child); err != nil {
			return err
		}
	}
	return nil
}

func cleanSource(source string) string { return path.Clean(strings.ReplaceAll(source, `\`, "/")) }

// IsLocalSource reports whether a module's source is a directory of the same checkout.
func IsLocalSource(source string) bool {
	source = strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// RelativePath returns the name by which kl knows a file or directory: relative to
// the root module, with slashes, and with the links above it resolved. It need not exist.
func RelativePath(root, absolute string) string {
	dir, rest := filepath.Dir(absolute), filepath.Base(absolute)
	if info, err := os.Stat(absolute); err == nil && info.IsDir() {
		dir, rest = absolute, ""
	}
	for ; dir != filepath.Dir(dir); dir, rest = filepath.Dir(dir), filepath.Join(filepath.Base(dir), rest) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
			break
		}
	}
	if relative, err := filepath.Rel(root, filepath.Join(dir, rest)); err == nil {
		return filepath.ToSlash(relative)
	}
	return filepath.ToSlash(absolute)
}

func (l Loader) loadSource(dir string) (*Source, error) {
	absolute := filepath.FromSlash(dir)
	if !filepath.IsAbs(absolute) {
		absolute = filepath.Join(l.Root, absolute)
	}
	entries, err := os.ReadDir(absolute)
	if err != nil {
		return nil, err
	}
	entries = l.loadable(entries)
	s := &Source{Dir: filepath.ToSlash(dir), Path: RelativePath(l.Root, absolute), Files: make([]*File, len(entries))}
	// Collected by position, so that the same error comes first every time.
	problems := make([]error, len(entries))
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < len(entries); i += workers {
				s.Files[i], problems[i] = l.loadFile(s, absolute, entries[i])
			}
		})
	}
	group.Wait()
	if err := cmp.Or(problems...); err != nil {
		return nil, err
	}
	return assemble(s)
}

func (l Loader) loadable(entries []fs.DirEntry) []fs.DirEntry {
	ignored := map[string]bool{}
	for _, entry := range entries {
		if shadowed := Shadowed(entry.Name()); shadowed != "" && l.IsOpenTofu() {
			ignored[shadowed] = true
		} else if shadowed != "" {
			ignored[entry.Name()] = true
		}
	}
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return entry.IsDir() || !IsConfigFile(entry.Name()) || ignored[entry.Name()]
	})
}

func (l Loader) loadFile(s *Source, dir string, entry fs.DirEntry) (*File, error) {
	absolute := filepath.Join(dir, entry.Name())
	text, err := os.ReadFile(absolute)
	if err != nil {
		return nil, err
	}
	file, err := parseFile(path.Join(s.Path, entry.Name()), text)
	if err == nil && entry.Type() == fs.ModeSymlink {
		for _, target := range LinkChain(absolute) {
			file.Targets = append(file.Targets, RelativePath(l.Root, target))
		}
	}
	return file, err
}
