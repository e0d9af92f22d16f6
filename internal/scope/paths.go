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
}

// Paths is a set of selected paths.
type Paths struct {
	List  []Path
	files map[string]bool
	dirs  []string
}

// NewPaths indexes a list.
func NewPaths(list []Path) Paths {
	p := Paths{List: list, files: map[string]bool{}}
	for _, item := range list {
		// What is missing may have been either.
		if item.IsDir || item.Missing && !item.Incidental {
			p.dirs = append(p.dirs, item.Name)
		}
		p.files[item.Name] = !item.IsDir
	}
	return p
}

// Has reports whether a file is selected, by itself or with a directory.
func (p Paths) Has(file string) bool {
	return file != "" && (p.files[file] || slices.ContainsFunc(p.dirs, func(dir string) bool { return contains(dir, file) }))
}

// contains compares relative paths. "." and ".." contain whatever does not climb above them.
func contains(dir, file string) bool {
	if dir == "." || path.Base(dir) == ".." {
		return !strings.HasPrefix(file+"/", path.Join(dir, "..")+"/")
	}
	return file == dir || strings.HasPrefix(file, dir+"/")
}
