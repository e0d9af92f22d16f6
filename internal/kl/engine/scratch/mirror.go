package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kld/internal/kl/config"
)

// ModulesDir holds the cut copies of modules, inside the mirrored root.
const ModulesDir = ".kl-cut"

// Mirror is a view of the file system in which only the root module's configuration files differ.
// The root and each directory above it are real directories full of links, so any relative path finds its file.
type Mirror struct {
	// Top stands for the root of the file system, and Root for the root module.
	Top, Root string

	realRoot string
	written  map[string]bool
}

// Mirror builds the mirror of a root module, whose path must be free of symbolic links.
func (d Dir) Mirror(root string) (*Mirror, error) {
	m := &Mirror{Top: d.Join("fs"), realRoot: root, written: map[string]bool{}}
	m.Root = m.pathOf(root)
	if err := os.MkdirAll(m.Root, 0o700); err != nil {
		return nil, err
	}
	return m, m.levels(func(dir, below string) error {
		entries, err := os.ReadDir(dir)
		if err != nil && dir == root {
			return err
		}
		for _, entry := range entries {
			name := entry.Name()
			if name == below || dir == root && (name == ModulesDir || config.IsConfigFile(name) && !entry.IsDir()) {
				continue
			}
			if err := os.Symlink(filepath.Join(dir, name), filepath.Join(m.pathOf(dir), name)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (m *Mirror) pathOf(dir string) string {
	return filepath.Join(m.Top, strings.TrimPrefix(dir, filepath.VolumeName(dir)))
}

// levels visits the real root and each directory above it, with the name of the level below.
func (m *Mirror) levels(visit func(dir, below string) error) error {
	for dir, below := m.realRoot, ""; ; dir, below = filepath.Dir(dir), filepath.Base(dir) {
		if err := visit(dir, below); err != nil || dir == filepath.Dir(dir) {
			return err
		}
	}
}

// Write replaces the configuration in the mirror with files, named relative to its root.
func (m *Mirror) Write(files map[string][]byte) error {
	for name := range m.written {
		if err := os.RemoveAll(filepath.Join(m.Root, name)); err != nil {
			return err
		}
	}
	clear(m.written)
	for name, text := range files {
		top, _, nested := strings.Cut(name, "/")
		path := filepath.Join(m.Root, filepath.FromSlash(name))
		if m.written[top] = true; nested {
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
		}
		// Exclusive, so that nothing can ever be written through a link into the user's files.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(text)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// CopyBack puts what providers created while planning, such as an archive, where a plain run would have left it.
// What they wrote to existing files and directories went through the links already.
func (m *Mirror) CopyBack() error {
	return m.levels(func(dir, below string) error {
		entries, err := os.ReadDir(m.pathOf(dir))
		for _, entry := range entries {
			name := entry.Name()
			if entry.Type() != fs.ModeSymlink && name != below && (dir != m.realRoot || !m.written[name] && !config.IsConfigFile(name)) {
				err = errors.Join(err, copyTree(filepath.Join(m.pathOf(dir), name), filepath.Join(dir, name)))
			}
		}
		return err
	})
}

func copyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, info.Mode().Perm())
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(link, target))
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(target, content, info.Mode().Perm())
	})
}
