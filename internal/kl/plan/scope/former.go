package scope

import (
	"path"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// selectFormer covers edits that leave nothing behind in the file: a provider
// block or an override that was taken out, a module call with another source.
func (s *Scope) selectFormer(r Request, used usedFiles) {
	for _, origin := range slices.Concat(r.Stored.Origins, r.Former, s.recallOverrides(r)) {
		if !r.Paths.Has(origin.File) {
			continue
		}
		used[origin.File] = true
		node := s.Graph.Find(origin.Symbol)
		switch {
		case node == nil:
			s.vanished = append(s.vanished, origin.Symbol)
		case r.Destroy:
		case node.Decl == nil:
			if _, parts := origin.Symbol.Split(); node.Module.Lookup(addr.Module{}.Symbol(parts...)) == nil {
				s.choose(node, "was configured in "+origin.File, true)
				s.vanished = append(s.vanished, origin.Symbol)
			}
		case config.IsOverrideFile(origin.File):
			s.choose(node, "was overridden in "+origin.File, true)
		}
		if node != nil && node.Opens != nil && s.selected[node] && origin.Source != "" && origin.Source != node.Decl.ModuleSource && !r.Destroy {
			s.follow(node, s.nodes[node], false)
		}
	}
}

// recallOverrides returns what recent commits had in the selected override files of which kld has no record.
// Without git, it says that a block taken out of such a file goes unseen.
func (s *Scope) recallOverrides(r Request) (origins []model.Origin) {
	for _, selected := range r.Paths.List {
		inFile := func(origin model.Origin) bool { return origin.File == selected.Name }
		switch {
		case r.Destroy, !config.IsOverrideFile(selected.Name), !s.isSourceDir(path.Dir(selected.Name)), slices.ContainsFunc(r.Stored.Origins, inFile):
		case r.Stored.Search != nil:
			for _, origin := range r.Stored.Search() {
				if inFile(origin) {
					origins = append(origins, origin)
				}
			}
		case !selected.Missing:
			s.Reasons = append(s.Reasons, reason.Reason{Code: reason.OverrideUnrecorded, File: selected.Name,
				Message: "neither kld nor git knows what this file overrode before, so a block taken out of it is not planned",
				Remedy:  "if you took one out, select that block too; `kl provenance record` prevents this"})
		}
	}
	return origins
}
