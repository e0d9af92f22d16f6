package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
)

// Cut is the configuration of a scope, ready to be written.
type Cut struct {
	// Files are named relative to the root module.
	Files    map[string][]byte
	Manifest []byte
	Dirs     planfile.ModuleDirs
}

// CutOf cuts each module call on its own, so that one call's needs pull nothing into another. Equal cuts share a directory.
func CutOf(s *scope.Scope, relocation config.Relocation) (Cut, error) {
	inherited := map[*refgraph.Module][]addr.Block{}
	for node := range s.InheritedCreateBeforeDestroy() {
		inherited[node.Module] = append(inherited[node.Module], node.Decl.Blocks[0])
	}
	var (
		cut      Cut
		manifest config.Manifest
		numbers  = map[string]int{}
	)
	for _, module := range s.Modules() {
		files := module.Source.Cut(config.Cut{
			IsRoot: module.Parent == nil, Relocation: relocation, CreateBeforeDestroy: inherited[module],
			Keeps: func(decl *config.Decl) bool { return s.Has(module.NodeOf(decl)) },
			KeepsArgument: func(call *config.Decl, name string) bool {
				variable := module.NodeOf(call).Opens.Lookup(config.VariableSymbol(name))
				return config.MetaArgument(name) || variable == nil || s.Has(variable)
			},
		})
		record := module.Record
		if module.Parent == nil {
			cut.Files = files
		} else {
			key := fingerprint(module.Source.Dir, files)
			number, known := numbers[key]
			if !known {
				number, cut.Dirs = len(cut.Dirs), append(cut.Dirs, module.Source.Dir)
				numbers[key] = number
				for name, text := range files {
					cut.Files[planfile.CutDir(number)+"/"+name] = text
				}
			}
			record.Dir = planfile.CutDir(number)
		}
		manifest.Modules = append(manifest.Modules, record)
	}
	var err error
	cut.Manifest, err = json.Marshal(manifest)
	return cut, err
}

func fingerprint(dir string, files map[string][]byte) string {
	parts := []string{dir}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		parts = append(parts, name, string(files[name]))
	}
	return strings.Join(parts, "\x00")
}
