// Package cut writes the configuration of a scope, for the binary to plan in a mirror of the file system.
package cut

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
	Files map[string][]byte
	// Modules is its modules.json, and Dirs are the real directories behind that.
	Modules []byte
	Dirs    planfile.ModuleDirs
}

// Of cuts each module call on its own, so that one call's needs pull nothing into another. Equal cuts share a directory.
// The root module keeps all its variables, since a -var for an undeclared one is an error.
func Of(planned *scope.Scope, relocation config.Relocation, blanked Blanked) (Cut, error) {
	cutter := newCutter(planned, relocation, blanked)

	var (
		cut      Cut
		manifest config.Manifest
		numbers  = map[string]int{}
	)
	for _, module := range planned.Modules() {
		files, err := cutter.filesOf(module)
		if err != nil {
			return Cut{}, err
		}

		installed := module.Installed
		if module.Parent == nil {
			cut.Files = files
		} else {
			installed.Dir = cut.addModule(module.Source.Dir, files, numbers)
		}
		manifest.Modules = append(manifest.Modules, installed)
	}

	var err error
	cut.Modules, err = json.Marshal(manifest)
	return cut, err
}

// addModule returns the directory for the files of a called module. numbers holds those in use, by their content.
func (c *Cut) addModule(realDir string, files map[string][]byte, numbers map[string]int) string {
	parts := []string{realDir}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		parts = append(parts, name, string(files[name]))
	}
	content := strings.Join(parts, "\x00")

	if number, known := numbers[content]; known {
		return planfile.CutDir(number)
	}

	dir := planfile.CutDir(len(c.Dirs))
	numbers[content] = len(c.Dirs)
	c.Dirs = append(c.Dirs, realDir)

	for name, text := range files {
		c.Files[dir+"/"+name] = text
	}
	return dir
}

type cutter struct {
	planned    *scope.Scope
	relocation config.Relocation
	blanked    Blanked
	// passed are the provider blocks that a call of the cut names, whether or not anything uses them.
	passed map[*refgraph.Node]bool
	// inheriting are the resources of each module whose create_before_destroy comes from outside the cut.
	inheriting map[*refgraph.Module][]addr.Block
}

func newCutter(planned *scope.Scope, relocation config.Relocation, blanked Blanked) *cutter {
	c := &cutter{
		planned:    planned,
		relocation: relocation,
		blanked:    blanked,
		passed:     map[*refgraph.Node]bool{},
		inheriting: map[*refgraph.Module][]addr.Block{},
	}

	for node := range planned.InheritedCreateBeforeDestroy() {
		c.inheriting[node.Module] = append(c.inheriting[node.Module], node.Decl.Blocks[0])
	}

	for _, module := range planned.Modules()[1:] {
		caller := module.Parent
		for _, passed := range module.Call.Decl.Passed() {
			for _, block := range refgraph.ProviderBlocks(caller.Provider(caller.Source.ProviderID(passed.Outer))) {
				c.passed[block] = true
			}
		}
	}
	return c
}

func (c *cutter) filesOf(module *refgraph.Module) (map[string][]byte, error) {
	narrowed := map[*config.Decl][]string{}
	for _, node := range module.Nodes {
		if keys, isNarrowed := c.planned.Narrowed(node); isNarrowed {
			narrowed[node.Decl] = keys
		}
	}

	return module.Source.Cut(config.Cut{
		IsRoot:              module.Parent == nil,
		Keep:                func(decl *config.Decl) config.Keep { return c.keep(module.NodeOf(decl)) },
		KeepsArgument:       func(call *config.Decl, name string) bool { return c.keepsArgument(module.NodeOf(call), name) },
		Narrowed:            narrowed,
		CreateBeforeDestroy: c.inheriting[module],
		Relocation:          c.relocation,
	})
}

func (c *cutter) keep(node *refgraph.Node) config.Keep {
	isRootVariable := node.Is(config.Variable) && node.Module.Parent == nil

	switch {
	case c.planned.Has(node), node.Is(config.Settings):
		return config.Everything
	case isRootVariable && c.blanked.Variables[node.Decl.Name]:
		return config.Blank
	case isRootVariable, c.passed[node]:
		return config.NameOnly
	}
	return config.Nothing
}

// keepsArgument also keeps one for which the module has no variable, so that the binary reports it.
func (c *cutter) keepsArgument(call *refgraph.Node, name string) bool {
	variable := call.Opens.Lookup(config.VariableSymbol(name))
	return config.MetaArgument(name) || variable == nil || c.planned.Has(variable)
}

// Types returns, sorted and never nil, the types of resources and their kin that some declarations name.
func Types(nodes []*refgraph.Node) []string {
	types := map[string]bool{}
	add := func(block addr.Block) {
		_, resourceType, _ := block.Parts()
		types[resourceType] = true
	}

	for _, node := range nodes {
		for _, block := range node.Decl.Blocks {
			add(block)
		}

		switch node.Decl.Kind {
		case config.Moved, config.Removed, config.Import:
			for _, end := range []addr.Target{node.Decl.From(), node.Decl.To()} {
				if block, isBlock := end.Block(); isBlock {
					add(block)
				}
			}
		case config.Action:
			types[node.Decl.Pieces[0].Labels[0]] = true
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(types))...)
}
