package seeds

import (
	"slices"

	"kld/internal/kl/config"
)

// selectVarFile selects the variables of a path that is, leads to or was a variable file. It reports whether it is one.
func (s *sower) selectVarFile(name string) bool {
	position := slices.IndexFunc(s.VarFiles, func(file *config.VarFile) bool {
		return file.Path == name || slices.Contains(file.Targets, name)
	})
	if position < 0 && !config.IsAutoVarFile(name) {
		return false
	}

	// A file that is gone assigns nothing, and nobody knows which others it outranked.
	var now map[string]*config.Item
	var later []*config.VarFile
	if position >= 0 {
		now = s.VarFiles[position].Assignments
		later = s.VarFiles[position+1:]
	}

	var before *config.VarFile
	if text := s.Git.Earlier[name]; text != nil {
		before = config.ParseVarText(name, text)
	}

	if !s.Destroy {
		s.selectVariables(name, now, before, later)
	}
	return true
}

// selectVariables selects what a variable file assigns, and what it used to: the edit may have been to take an
// assignment out. Without its earlier text, that may be any variable which no later file assigns.
func (s *sower) selectVariables(file string, now map[string]*config.Item, before *config.VarFile, later []*config.VarFile) {
	how := s.editOf(file)

	for _, node := range s.graph.Root.Nodes {
		if !node.Is(config.Variable) {
			continue
		}

		name := node.Decl.Name
		isOutranked := slices.ContainsFunc(later, func(other *config.VarFile) bool { return other.Assignments[name] != nil })

		switch {
		case how == editedAsRecorded && before != nil && isSameAssignment(now[name], before.Assignments[name]):
		case now[name] != nil:
			s.choose(whole(node), "is set in "+file, how)
		case isOutranked:
		case before == nil:
			s.choose(whole(node), "may have been set in "+file, editedAsRecorded)
		case before.Assignments[name] != nil:
			s.choose(whole(node), "was set in "+file, how)
		}
	}
}

func isSameAssignment(a, b *config.Item) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Digest == b.Digest
}
