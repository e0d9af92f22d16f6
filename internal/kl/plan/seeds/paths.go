package seeds

import (
	"path"
	"slices"
	"strings"
)

// Path is a selected file or directory, relative to the root module.
type Path struct {
	Name string
	// Incidental is set when the user did not name the file itself, so it may well not matter.
	Incidental bool
	// Implied is set when it comes with another path, so the user need not hear of it.
	Implied bool
	// OnlyEdits is set when it is selected only because it has changed, or may have.
	OnlyEdits bool

	IsDir   bool
	Missing bool
}

// mayBeDir is true of a missing path that the user named, which may have been either.
func (p Path) mayBeDir() bool { return p.IsDir || p.Missing && !p.Incidental }

// Paths is a set of selected paths. Its zero value is empty.
type Paths struct {
	List []Path

	files map[string]bool
	dirs  []Path
	// inEarnest holds the files that are selected for more than their edits.
	inEarnest map[string]bool
}

// NewPaths indexes a list.
func NewPaths(list []Path) Paths {
	paths := Paths{List: list, files: map[string]bool{}, inEarnest: map[string]bool{}}

	for _, selected := range list {
		if selected.mayBeDir() {
			paths.dirs = append(paths.dirs, selected)
		}
		if !selected.IsDir {
			paths.files[selected.Name] = true
		}
		if !selected.OnlyEdits {
			paths.inEarnest[selected.Name] = true
		}
	}
	return paths
}

// Has reports whether a file is selected, by itself or with a directory.
func (p Paths) Has(file string) bool { return file != "" && (p.files[file] || p.HasDir(file)) }

// HasDir reports whether a selected directory is, or contains, a path.
func (p Paths) HasDir(name string) bool {
	return slices.ContainsFunc(p.dirs, func(dir Path) bool { return contains(dir.Name, name) })
}

// OnlyEdits reports whether just the edits to a selected path are meant, so that what is as it was has no new value to pass on.
func (p Paths) OnlyEdits(name string) bool {
	inNamedDir := slices.ContainsFunc(p.dirs, func(dir Path) bool { return !dir.OnlyEdits && contains(dir.Name, name) })
	return !p.inEarnest[name] && !inNamedDir
}

// contains compares relative paths. "." and ".." contain whatever does not climb above them.
func contains(dir, file string) bool {
	if dir == "." || path.Base(dir) == ".." {
		return !strings.HasPrefix(file+"/", path.Join(dir, "..")+"/")
	}
	return file == dir || strings.HasPrefix(file, dir+"/")
}
