package scope

import (
	"fmt"
	"maps"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
)

func (s *Scope) selectDeclarations(r Request) usedFiles {
	used, chosen, earlier := usedFiles{}, map[*config.Source][]*config.File{}, map[*config.File]config.Earlier{}
	for _, module := range s.Graph.Modules {
		files, known := chosen[module.Source]
		if !known {
			files = slices.DeleteFunc(slices.Clone(module.Source.Files), func(f *config.File) bool { return !r.Paths.Has(f.Path) })
			chosen[module.Source] = files
		}
		for _, file := range files {
			if !used[file.Path] && r.Paths.OnlyEdits(file.Path) {
				earlier[file] = config.ParseEarlier(file.Path, r.Earlier[file.Path])
			}
			used[file.Path] = true
			for _, target := range file.Targets {
				used[target] = true
			}
			s.selectFile(r, module, file, earlier[file])
		}
	}
	return used
}

func (s *Scope) selectFile(r Request, module *refgraph.Module, file *config.File, earlier config.Earlier) {
	for _, piece := range file.Pieces {
		node := module.NodeOf(piece.Decl)
		s.choose(node, fmt.Sprintf("is declared in %s:%d", file.Path, piece.Line), !r.Destroy && !earlier.Had(piece))
		if node.Opens != nil && r.editsWithin(node.Opens) {
			s.follow(node, s.nodes[node], false)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Requires)) {
		for _, provider := range module.ProvidersOf(module.Source.ProviderID(config.ProviderRef{Name: name}).Source) {
			s.choose(provider, "is required in "+file.Path, !r.Destroy && !earlier.Required(file, name))
		}
	}
}

// editsWithin reports whether git shows an edit to the files of a module, which may have wired its outputs anew.
func (r Request) editsWithin(module *refgraph.Module) bool {
	return !r.Destroy && len(r.Earlier) > 0 && slices.ContainsFunc(module.Within(), func(inner *refgraph.Module) bool {
		return slices.ContainsFunc(inner.Source.Files, func(file *config.File) bool { return r.Earlier[file.Path] != nil && !r.Paths.Has(file.Path) })
	})
}
