package scope

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"kld/internal/model"
	"kld/internal/reason"
	"kld/internal/refgraph"
	"kld/internal/tfconfig"
	"kld/pkg/addr"
)

// Request is what the user selected, and what is known about its past.
type Request struct {
	Paths   Paths
	Targets []addr.Target
	Dirs    tfconfig.Dirs
	// VarFiles are the variable files that the binary loads, in its order, relative to the root module.
	VarFiles []string
	// Destroy selects the blocks in the files, not what their values reach.
	Destroy bool
	// Former is what edited files declared before, by git. Earlier holds their texts, by name.
	Former  []model.Origin
	Earlier map[string][]byte
	Stored  Stored
}

// Select fills the scope with a selection and what it depends on.
// A *reason.Reason says that the selection's reach cannot be shown; the scope then holds what could.
func (s *Scope) Select(r Request) error {
	defer s.settle()
	s.noteUndeclared(r.Stored.Orphans)
	used := s.selectDeclarations(r)
	s.selectFormer(r, used)
	s.selectTouched(r)
	targetErr := s.selectTargets(r)
	s.selectOrphans(r, used)
	var fallback error
	readers := newFileReaders(s.Graph, r)
	var ignored []string
	anyMatters := len(r.Targets) > 0
	for _, selected := range r.Paths.List {
		matters, err := s.selectOther(r, selected, readers, used)
		if _, isReason := errors.AsType[*reason.Reason](err); err != nil && !isReason {
			return err
		}
		anyMatters = anyMatters || matters || selected.Incidental || r.Earlier[selected.Name] != nil
		if fallback = cmp.Or(fallback, err); !matters && err == nil && !selected.Implied {
			ignored = append(ignored, selected.Name)
		}
	}
	// Beside others, a missing file is as likely to have been renamed or emptied into them as mistyped.
	if len(ignored) > 0 && !anyMatters {
		return fmt.Errorf("%s does not exist, and nothing in the state is known to come from it; check the name", ignored[0])
	}
	if len(ignored) > 0 {
		s.Reasons = append(s.Reasons, reason.Reason{Code: reason.FileIgnored, File: ignored[0], Remedy: "check the name, and select what reads it with --target, if anything does",
			Message: fmt.Sprintf("neither the configuration nor the state is known to use %d of the selected files, such as this one", len(ignored))})
	}
	return cmp.Or(targetErr, fallback)
}

// usedFiles holds the selected files that are, or were, part of the configuration.
type usedFiles map[string]bool

func (s *Scope) selectDeclarations(r Request) usedFiles {
	used, chosen, earlier := usedFiles{}, map[*tfconfig.Source][]*tfconfig.File{}, map[*tfconfig.File]tfconfig.Earlier{}
	for _, module := range s.Graph.Modules {
		files, known := chosen[module.Source]
		if !known {
			files = slices.DeleteFunc(slices.Clone(module.Source.Files), func(f *tfconfig.File) bool { return !r.Paths.Has(f.Path) })
			chosen[module.Source] = files
		}
		for _, file := range files {
			if !used[file.Path] && r.Paths.OnlyEdits(file.Path) {
				earlier[file] = tfconfig.ParseEarlier(file.Path, r.Earlier[file.Path])
			}
			used[file.Path] = true
			used[file.Target] = true
			s.selectFile(r, module, file, earlier[file])
		}
	}
	return used
}

func (s *Scope) selectFile(r Request, module *refgraph.Module, file *tfconfig.File, earlier tfconfig.Earlier) {
	for _, piece := range file.Pieces {
		node := module.NodeOf(piece.Decl)
		if s.choose(node, fmt.Sprintf("is declared in %s:%d", file.Path, piece.Line), !r.Destroy && !earlier.Had(piece)); node.Opens != nil && r.editsWithin(node.Opens) {
			s.follow(node, s.nodes[node], false)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Requires)) {
		for _, provider := range module.ProvidersOf(module.Source.ProviderID(tfconfig.ProviderRef{Name: name}).Source) {
			s.choose(provider, "is required in "+file.Path, !r.Destroy && !earlier.Required(file, name))
		}
	}
}

// editsWithin reports whether git shows an edit to the files of a module, which may have wired its outputs anew.
func (r Request) editsWithin(module *refgraph.Module) bool {
	return !r.Destroy && len(r.Earlier) > 0 && slices.ContainsFunc(module.Within(), func(inner *refgraph.Module) bool {
		return slices.ContainsFunc(inner.Source.Files, func(file *tfconfig.File) bool { return r.Earlier[file.Path] != nil && !r.Paths.Has(file.Path) })
	})
}

func (s *Scope) selectTargets(r Request) error {
	for _, target := range r.Targets {
		keyless := target.Module().Target()
		if block, ok := target.Block(); ok {
			keyless = block.Target()
		}
		if node := s.nodeOf(keyless); node != nil {
			// Nothing says which of a module's files were edited.
			if s.choose(node, "is a target", !r.Destroy); node.Opens != nil && !r.Destroy {
				s.follow(node, s.nodes[node], false)
			}
		} else if s.chooseTarget(keyless, "is a target"); !r.Stored.Unknown && !slices.ContainsFunc(r.Stored.Orphans, target.Covers) {
			return fmt.Errorf("%s is neither in the configuration nor in the state; `kl query resources` lists the addresses", target)
		}
		if target.Keyed() && r.Destroy {
			return fmt.Errorf("a scoped destroy takes whole blocks, and %s names only some instances; edit count or for_each instead", target)
		}
		if target.Keyed() {
			s.note(reason.WholeBlock, s.nodeOf(keyless), "", "%s is planned with all other instances of %s", target, keyless)
		}
	}
	return nil
}

// selectOther handles a selected path beyond its declarations, and reports whether it matters to the configuration.
func (s *Scope) selectOther(r Request, selected Path, readers *fileReaders, used usedFiles) (matters bool, err error) {
	name, isConfig := selected.Name, tfconfig.IsConfigFile(selected.Name)
	fallback := func(code reason.Code, remedy, message string) (bool, error) {
		return true, &reason.Reason{Code: code, File: name, Message: message, Remedy: remedy}
	}
	matters = used[name] || selected.IsDir || selected.Missing && used.anyUnder(name)
	if file := r.varFile(name); file != "" {
		return true, s.selectVariables(r, file, r.Earlier[name], r.Paths.OnlyEdits(name))
	}
	if !selected.IsDir && !r.Destroy {
		for _, node := range readers.of(name, isConfig) {
			s.choose(node, "reads "+name, true)
			matters = true
		}
	}
	switch {
	case name == tfconfig.LockFile && s.selectUpgrades(r):
		return true, nil
	case name == tfconfig.LockFile && !r.Paths.Has("."):
		return fallback(reason.LockFile, "use --changed-since, so that kl can compare it", "nothing says which providers have a new version, which can change any of their resources")
	case matters:
		return true, nil
	case selected.Missing && tfconfig.IsOverrideFile(name) && s.isSourceDir(path.Dir(name)):
		return fallback(reason.HistoryUnknown, "select the files that it overrode, or run `kl provenance record` before such a change",
			"this override file is gone, and neither kld nor git knows what it overrode")
	case selected.Incidental, selected.Missing:
		return false, nil
	case isConfig:
		return false, fmt.Errorf("%s is not loaded by this root module or by any module that it calls; run kl in its root module, or use -chdir", name)
	case IsVarFile(name):
		return false, fmt.Errorf("%s is not loaded by itself; add -var-file=%[1]s", name)
	}
	return fallback(reason.FileNotReferenced, "select the file that reads it", "no expression names this file, so kl cannot tell what reads it")
}

// selectUpgrades selects the providers whose locked version has changed, and reports whether it could tell.
func (s *Scope) selectUpgrades(r Request) bool {
	text, err := os.ReadFile(filepath.Join(r.Dirs.Root, tfconfig.LockFile))
	now, nowErr := tfconfig.LockedVersions(text)
	before, beforeErr := tfconfig.LockedVersions(r.Earlier[tfconfig.LockFile])
	// A changed file without an earlier text is new.
	if r.Earlier[tfconfig.LockFile] == nil && !r.Paths.OnlyEdits(tfconfig.LockFile) || cmp.Or(err, nowErr, beforeErr) != nil {
		return false
	}
	for _, module := range s.Graph.Modules {
		for source, version := range now {
			for _, provider := range module.ProvidersOf(source) {
				if before[source] != version {
					s.choose(provider, "has another version in "+tfconfig.LockFile, !r.Destroy)
				}
			}
		}
	}
	return true
}

func (u usedFiles) anyUnder(dir string) bool {
	for file := range u {
		if file != "" && contains(dir, file) {
			return true
		}
	}
	return false
}

func (s *Scope) isSourceDir(dir string) bool {
	return slices.ContainsFunc(s.Graph.Modules, func(m *refgraph.Module) bool { return m.Source.Path == dir })
}
