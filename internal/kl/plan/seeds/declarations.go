package seeds

import (
	"fmt"
	"path"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// selectDeclarations selects what the selected configuration files declare, in every call of their modules.
func (s *sower) selectDeclarations() {
	if len(s.Paths.List) == 0 {
		return
	}

	selectedIn := map[*config.Source][]selectedFile{}
	for _, module := range s.graph.Modules {
		files, known := selectedIn[module.Source]
		if !known {
			files = s.selectedFilesOf(module.Source)
			selectedIn[module.Source] = files
		}

		for _, file := range files {
			s.selectFile(module, file)
		}
	}
}

// selectedFile is a file with what it declared before, where only its edits are meant.
type selectedFile struct {
	*config.File
	earlier *config.Source
}

func (s *sower) selectedFilesOf(source *config.Source) []selectedFile {
	var files []selectedFile
	for _, file := range source.Files {
		if !s.Paths.Has(file.Path) {
			continue
		}

		s.used[file.Path] = true
		for _, target := range file.Targets {
			s.used[target] = true
		}

		var earlierText []byte
		if s.Paths.OnlyEdits(file.Path) {
			earlierText = s.Git.Earlier[file.Path]
		}
		files = append(files, selectedFile{File: file, earlier: config.ParseText(file.Path, earlierText)})
	}
	return files
}

func (s *sower) selectFile(module *refgraph.Module, file selectedFile) {
	how := s.editOf(file.Path)

	for _, piece := range file.Pieces {
		place := whole(module.NodeOf(piece.Decl()))
		relation := fmt.Sprintf("is declared in %s:%d", file.Path, piece.Line)

		switch {
		case s.asksRecord(how) && place.Node.IsProvider() && file.earlier.Has(piece):
			// Following it would take all its resources, whatever the record says.
		case s.asksRecord(how), !file.earlier.Has(piece):
			s.choose(place, relation, how)
		default:
			s.choose(place, relation, unedited)
			if place.Node.Opens != nil && !s.Destroy && s.gitShowsEditsWithin(place.Node.Opens) {
				s.follow(place, because(place, relation), scope.Reached, edited)
			}
		}
	}

	for _, required := range file.Requirements() {
		if s.Destroy || file.earlier.Requires(required) {
			continue
		}
		source := module.Source.ProviderID(config.ProviderRef{Name: required.Name}).Source
		s.chooseProviders(module, source, "is required in "+file.Path)
	}
}

// chooseProviders selects the users of a provider in and below a module. The record knows its source and version.
func (s *sower) chooseProviders(module *refgraph.Module, source, relation string) {
	for _, view := range module.Providers {
		if view.ProviderID().Source == source {
			s.follow(whole(view), because(view, relation), scope.Fed, editedAsRecorded)
		}
	}
}

// selectFormer covers edits that leave nothing behind in the file: a provider
// block or an override that was taken out, and a module call with another source.
func (s *sower) selectFormer() {
	for _, origin := range slices.Concat(s.Stored.Origins, s.Git.Former, s.recallOverrides()) {
		if !s.Paths.Has(origin.File) {
			continue
		}
		s.used[origin.File] = true

		node := s.graph.Find(origin.Symbol)
		switch {
		case node == nil:
			s.found.Vanished = append(s.found.Vanished, origin.Symbol)
			s.selectFormerProvider(origin)
		case s.Destroy:
		case config.IsOverrideFile(origin.File):
			s.choose(whole(node), "was overridden in "+origin.File, s.editOf(origin.File))
		}

		hasOtherSource := node != nil && node.Opens != nil && origin.Source != "" && origin.Source != node.Decl.Constant("source")
		if hasOtherSource && s.best[node] == scope.Selected && !s.Destroy {
			s.follow(whole(node), because(node, "had another source in "+origin.File), scope.Reached, editedAsRecorded)
		}
	}
}

// selectFormerProvider selects what a provider block used to configure, if the origin is that of one.
func (s *sower) selectFormerProvider(origin model.Origin) {
	modulePath, parts := origin.Symbol.Split()
	module := s.graph.Module(modulePath)
	if module == nil || s.Destroy || len(parts) < 2 || parts[0] != "provider" {
		return
	}

	ref := config.ProviderRef{Name: parts[1]}
	if len(parts) > 2 {
		ref.Alias = parts[2]
	}

	for _, view := range module.Providers {
		if view.ProviderID() == module.Source.ProviderID(ref) {
			s.choose(whole(view), "was configured in "+origin.File, edited)
		}
	}
}

// recallOverrides returns what recent commits had in the selected override files of which kld has no origins.
// Without git, it says that a block taken out of such a file goes unseen.
func (s *sower) recallOverrides() []model.Origin {
	var recalled []model.Origin

	for _, selected := range s.Paths.List {
		isInFile := func(origin model.Origin) bool { return origin.File == selected.Name }
		if s.Destroy || !s.isOverrideOfSource(selected.Name) || slices.ContainsFunc(s.Stored.Origins, isInFile) {
			continue
		}

		if s.Git.Search != nil {
			for _, origin := range s.Git.Search() {
				if isInFile(origin) {
					recalled = append(recalled, origin)
				}
			}
		} else if !selected.Missing {
			s.note(reason.Reason{
				Code: reason.OverrideUnrecorded, File: selected.Name,
				Message: "neither kld nor git knows what this file overrode before, so a block taken out of it is not planned",
				Remedy:  "if you took one out, select that block too; `kl provenance record` prevents this",
			})
		}
	}
	return recalled
}

func (s *sower) isOverrideOfSource(name string) bool {
	return config.IsOverrideFile(name) && slices.ContainsFunc(s.graph.Modules, func(module *refgraph.Module) bool {
		return module.Source.Path == path.Dir(name)
	})
}

// selectDangling covers what may have been taken out of a selected file without a trace in the state: a local,
// a variable, an output of a module. What still refers to it joins the scope, so that the binary reports it.
func (s *sower) selectDangling() {
	if s.Destroy || len(s.Paths.List) == 0 {
		return
	}

	fileIn := map[string]string{}
	for _, selected := range s.Paths.List {
		if config.IsConfigFile(selected.Name) {
			fileIn[path.Dir(selected.Name)] = selected.Name
		}
	}

	for _, module := range s.graph.Modules {
		file := fileIn[module.Source.Path]
		if file == "" && s.Paths.HasDir(module.Source.Path) {
			file = module.Source.Path
		}
		if file == "" {
			continue
		}

		s.sowDangling(module, "refers to something that "+file+" may have declared")

		// An argument for a variable that is gone is an error of the call.
		if module.Call != nil && len(module.Call.Items()) > countMetaArguments(module.Call) {
			s.sow(whole(module.Call), scope.Needed, because(module.Call, "loads "+file))
		}
		if module.Whole != nil {
			s.follow(whole(module.Whole), because(module.Whole, "may have lost an output in "+file), scope.Reached, s.editOf(file))
		}
	}
}

func countMetaArguments(call *refgraph.Node) (count int) {
	for _, item := range call.Decl.Items {
		if config.MetaArgument(item.Name) {
			count++
		}
	}
	return count
}

func (s *sower) sowDangling(module *refgraph.Module, relation string) {
	for _, ref := range module.Dangling {
		if s.mayHaveBeenDeclared(ref.To, module) {
			s.sow(whole(ref.From), scope.Needed, because(ref.From, relation))
		}
	}
}

// mayHaveBeenDeclared asks the state about what looks like a resource, since other names have that form too: an iterator in JSON, a provider.
func (s *sower) mayHaveBeenDeclared(symbol addr.Symbol, in *refgraph.Module) bool {
	call, parts := symbol.Split()
	looksLikeResource := call.IsRoot() && len(parts) == 2 && parts[0] != "var" && parts[0] != "local"

	return !looksLikeResource || slices.Contains(s.Stored.Orphans, in.Path.Block(addr.Managed, parts[0], parts[1]))
}
