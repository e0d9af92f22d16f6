package scope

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
	Implied        bool
	IsDir, Missing bool
	// OnlyEdits is set when the file is selected only because git shows that it has changed.
	OnlyEdits bool
}

// Paths is a set of selected paths.
type Paths struct {
	List             []Path
	files, onlyEdits map[string]bool
	dirs             []string
}

// NewPaths indexes a list.
func NewPaths(list []Path) Paths {
	p := Paths{List: list, files: map[string]bool{}, onlyEdits: map[string]bool{}}
	for _, item := range list {
		// What is missing may have been either.
		if item.IsDir || item.Missing && !item.Incidental {
			p.dirs = append(p.dirs, item.Name)
		}
		_, named := p.files[item.Name]
		p.files[item.Name], p.onlyEdits[item.Name] = !item.IsDir, item.OnlyEdits && (!named || p.onlyEdits[item.Name])
	}
	return p
}

// Has reports whether a file is selected, by itself or with a directory.
func (p Paths) Has(file string) bool {
	return file != "" && (p.files[file] || p.HasDir(file))
}

// HasDir reports whether a selected directory is, or contains, a path.
func (p Paths) HasDir(name string) bool {
	return slices.ContainsFunc(p.dirs, func(dir string) bool { return contains(dir, name) })
}

// OnlyEdits reports whether just the edits to a file are meant, so that what is as it was has no new value to pass on.
func (p Paths) OnlyEdits(file string) bool { return p.onlyEdits[file] && !p.HasDir(file) }

// contains compares relative paths. "." and ".." contain whatever does not climb above them.
func contains(dir, file string) bool {
	if dir == "." || path.Base(dir) == ".." {
		return !strings.HasPrefix(file+"/", path.Join(dir, "..")+"/")
	}
	return file == dir || strings.HasPrefix(file, dir+"/")
}
