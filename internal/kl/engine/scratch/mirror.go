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
// The root and each directory above it, its levels, are real directories. Links in them lead to all else.
type Mirror struct {
	// Top stands for the root of the file system, and Root for the root module.
	Top, Root string

	realRoot string
	written  map[string]bool
}

// Mirror makes the levels of the mirror of a root module, whose path must be free of symbolic links.
// They are empty until Write and Link.
func (d Dir) Mirror(root string) (*Mirror, error) {
	top := d.Join("fs")
	m := &Mirror{Top: top, Root: mirrored(top, root), realRoot: root, written: map[string]bool{}}
	return m, os.MkdirAll(m.Root, 0o700)
}

// mirrored returns the place of a real directory in the mirror with a top.
func mirrored(top, dir string) string {
	return filepath.Join(top, strings.TrimPrefix(dir, filepath.VolumeName(dir)))
}

// level is the real root module, or a directory above it.
type level struct {
	dir string
	// below is the name of the next level down, and "" in the root module.
	below string
}

func levelsOf(root string) []level {
	levels := []level{{dir: root}}
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		levels = append(levels, level{dir: filepath.Dir(dir), below: filepath.Base(dir)})
	}
	return levels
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
		m.written[top] = true

		path := filepath.Join(m.Root, filepath.FromSlash(name))
		if nested {
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
		}

		// An earlier round may have linked the real file here.
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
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

// CopyBack puts what providers that ran in the mirror have created, such as an archive, where a plain run would have left it.
// What they wrote to existing files and directories went through the links already.
func (m *Mirror) CopyBack() error {
	var failures []error
	for _, level := range levelsOf(m.realRoot) {
		dir := mirrored(m.Top, level.dir)
		entries, err := os.ReadDir(dir)
		failures = append(failures, err)

		for _, entry := range entries {
			name := entry.Name()
			isCut := level.dir == m.realRoot && (m.written[name] || config.IsConfigFile(name))
			if entry.Type() != fs.ModeSymlink && name != level.below && !isCut {
				failures = append(failures, copyTree(filepath.Join(dir, name), filepath.Join(level.dir, name)))
			}
		}
	}
	return errors.Join(failures...)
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
			// An earlier round may have copied it back already.
			if existing, _ := os.Readlink(target); err == nil && existing == link {
				return nil
			}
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
