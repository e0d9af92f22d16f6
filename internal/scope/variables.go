package scope

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"kld/internal/tfconfig"
)

// IsVarFile reports whether a file is named like a variable file.
func IsVarFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
}

// IsAutoVarFile reports whether the binaries load a file of the root module without being told.
func IsAutoVarFile(name string) bool {
	stem := strings.TrimSuffix(name, ".json")
	return path.Dir(name) == "." && (stem == "terraform.tfvars" || strings.HasSuffix(stem, ".auto.tfvars"))
}

// varFile returns the variable file that a path is, or is the target of, or "".
func (r Request) varFile(name string) string {
	if IsAutoVarFile(name) {
		return name
	}
	for _, file := range r.VarFiles {
		if target, err := filepath.EvalSymlinks(filepath.Join(r.Dirs.Root, file)); file == name || err == nil && target == filepath.Join(r.Dirs.Root, name) {
			return file
		}
	}
	return ""
}

// selectVariables selects what a variable file assigns, and what it used to: the edit may have been to take an
// assignment out. Without its earlier text, that may be any variable which no later file assigns.
func (s *Scope) selectVariables(r Request, selected string, earlier []byte) error {
	here, elsewhere := map[string]bool{}, map[string]bool{}
	before, err := tfconfig.AssignedVariables(selected, earlier)
	guess := earlier == nil || err != nil
	for _, file := range r.VarFiles {
		text, err := os.ReadFile(filepath.Join(r.Dirs.Root, file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		names, err := tfconfig.AssignedVariables(file, text)
		if err != nil {
			return err
		}
		for _, name := range names {
			here[name] = here[name] || file == selected
			elsewhere[name] = elsewhere[name] || file != selected && r.outranks(file, selected)
		}
	}
	for _, node := range s.Graph.Root.Nodes {
		switch {
		case !node.Is(tfconfig.Variable):
		case here[node.Decl.Name]:
			s.choose(node, "is set in "+selected, !r.Destroy)
		case !elsewhere[node.Decl.Name] && (guess || slices.Contains(before, node.Decl.Name)):
			s.choose(node, "may have been set in "+selected, !r.Destroy)
		}
	}
	return nil
}

func (r Request) outranks(file, other string) bool {
	position := slices.Index(r.VarFiles, other)
	return position >= 0 && slices.Index(r.VarFiles, file) > position
}
