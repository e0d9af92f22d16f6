package cut

import (
	"path"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/values"
	"kld/internal/kl/plan/scope"
)

// Blanked are large values of root variables that a scope does not read. The binary would parse and copy each
// several times, in every round, so the cut gives those variables null instead.
type Blanked struct {
	// Variables holds their names.
	Variables map[string]bool
	// Files holds the text of each variable file without them, by its absolute path.
	Files map[string][]byte
}

// BlankUnread finds the large values that a scope can do without.
func BlankUnread(planned *scope.Scope, evaluator *values.Evaluator, varFiles []*config.VarFile, use FileUse) Blanked {
	blanked := Blanked{Variables: map[string]bool{}, Files: map[string][]byte{}}
	root := evaluator.Graph.Root

	isLargeAndUnread := func(name string, value *config.Item) bool {
		variable := root.Lookup(config.VariableSymbol(name))
		return variable != nil && !planned.Has(variable) && value != nil && value.Size() >= config.LargeValue
	}

	for _, node := range root.Nodes {
		if node.Is(config.Variable) && isLargeAndUnread(node.Decl.Name, node.Decl.Item("default")) {
			blanked.Variables[node.Decl.Name] = true
		}
	}

	for _, file := range varFiles {
		var names []string
		for name, assignment := range file.Assignments {
			if isLargeAndUnread(name, assignment) {
				names = append(names, name)
			}
		}

		// In the mirror, the new text takes the file's own place.
		mayBeRead := use.AnyPath || slices.ContainsFunc(use.reads, func(read values.FileRead) bool {
			return read.MayRead(path.Join(evaluator.Dirs.Root, file.Path))
		})
		if len(names) == 0 || mayBeRead {
			continue
		}

		blanked.Files[file.Absolute()] = file.WithNull(names)
		for _, name := range names {
			blanked.Variables[name] = true
		}
	}
	return blanked
}
