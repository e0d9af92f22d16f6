package scope

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
)

// selectOther handles a selected path beyond its declarations, and reports whether it matters to the configuration.
func (s *Scope) selectOther(r Request, selected Path, readers *fileReaders, used usedFiles) (matters bool, err error) {
	name, isConfig := selected.Name, config.IsConfigFile(selected.Name)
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
	case name == config.LockFile && s.selectUpgrades(r):
		return true, nil
	case name == config.LockFile && !r.Paths.Has("."):
		return fallback(reason.LockFile, "use --changed-since, so that kl can compare it", "nothing says which providers have a new version, which can change any of their resources")
	case matters:
		return true, nil
	case selected.Missing && config.IsOverrideFile(name) && s.isSourceDir(path.Dir(name)):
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
	text, err := os.ReadFile(filepath.Join(r.Dirs.Root, config.LockFile))
	now, nowErr := config.LockedVersions(text)
	before, beforeErr := config.LockedVersions(r.Earlier[config.LockFile])
	// A changed file without an earlier text is new.
	if r.Earlier[config.LockFile] == nil && !r.Paths.OnlyEdits(config.LockFile) || cmp.Or(err, nowErr, beforeErr) != nil {
		return false
	}
	for _, module := range s.Graph.Modules {
		for source, version := range now {
			for _, provider := range module.ProvidersOf(source) {
				if before[source] != version {
					s.choose(provider, "has another version in "+config.LockFile, !r.Destroy)
				}
			}
		}
	}
	return true
}

func (u usedFiles) anyUnder(dir string) bool {
	for file := range u {
		if contains(dir, file) {
			return true
		}
	}
	return false
}

func (s *Scope) isSourceDir(dir string) bool {
	return slices.ContainsFunc(s.Graph.Modules, func(m *refgraph.Module) bool { return m.Source.Path == dir })
}
