package scope

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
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
		if file == name || slices.Contains(config.LinkChain(filepath.Join(r.Dirs.Root, file)), filepath.Join(r.Dirs.Root, name)) {
			return file
		}
	}
	return ""
}

// selectVariables selects what a variable file assigns, and what it used to: the edit may have been to take an
// assignment out. Without its earlier text, that may be any variable which no later file assigns.
func (s *Scope) selectVariables(r Request, selected string, earlier []byte, onlyEdits bool) error {
	here, elsewhere := map[string]string{}, map[string]bool{}
	before, err := config.Assignments(selected, earlier)
	guess := earlier == nil || err != nil
	for _, file := range r.VarFiles {
		assigned, err := r.assignmentsIn(file)
		if err != nil {
			return err
		}
		if file == selected {
			here = assigned
		}
		for name := range assigned {
			elsewhere[name] = elsewhere[name] || file != selected && r.outranks(file, selected)
		}
	}
	for _, node := range s.Graph.Root.Nodes {
		switch name := node.Decl.Name; {
		case !node.Is(config.Variable), onlyEdits && !guess && here[name] == before[name]:
		case here[name] != "":
			s.choose(node, "is set in "+selected, !r.Destroy)
		case !elsewhere[name] && (guess || before[name] != ""):
			s.choose(node, "may have been set in "+selected, !r.Destroy)
		}
	}
	return nil
}

// assignmentsIn takes a file that is gone to assign nothing.
func (r Request) assignmentsIn(file string) (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(r.Dirs.Root, file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return config.Assignments(file, text)
}

// assignedTexts returns all that the variable files say about each variable of the root module.
func (r Request) assignedTexts(root *refgraph.Module) map[*refgraph.Node]string {
	texts := map[*refgraph.Node]string{}
	for _, file := range r.VarFiles {
		assigned, _ := r.assignmentsIn(file) // the binary reports a file that it cannot read
		for name, text := range assigned {
			if node := root.Lookup(config.VariableSymbol(name)); node != nil {
				texts[node] += text
			}
		}
	}
	return texts
}

func (r Request) outranks(file, other string) bool {
	position := slices.Index(r.VarFiles, other)
	return position >= 0 && slices.Index(r.VarFiles, file) > position
}
