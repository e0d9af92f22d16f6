// Package refgraph is the graph of references in a configuration.
//
// It has a node for each declaration in each module call, and mirrors the graph that the binaries
// build, because their dependency lists and create_before_destroy follow from it. A module is entered
// through its variables and left through its outputs, never taken whole unless a reference takes it whole.
//
// An edge knows which key and which attribute it reads. A Place is a node under some for_each keys,
// and edges lead from places to places.
//
// A graph does not change once Build has returned it.
package refgraph

import (
	"kld/internal/kl/config"
	"kld/pkg/addr"
)

// Graph is the reference graph of a root module.
type Graph struct {
	Root *Module
	// Modules lists every module, parents first.
	Modules []*Module
	// Moves are the moved and removed blocks of all modules.
	Moves []*Move

	byPath map[addr.Module]*Module
}

// Module returns the module at a path, or nil.
func (g *Graph) Module(path addr.Module) *Module { return g.byPath[path] }

// Nearest returns the module at a path or, if that is no longer called, the closest one above it.
func (g *Graph) Nearest(path addr.Module) *Module {
	for g.byPath[path] == nil {
		path, _ = path.Parent()
	}
	return g.byPath[path]
}

// Declaring returns the node that declares a block, or nil for an orphan.
func (g *Graph) Declaring(block addr.Block) *Node {
	module := g.byPath[block.Module()]
	if module == nil {
		return nil
	}
	return module.Lookup(block.Local().Symbol())
}

// At returns the resource or the call that a target names, whatever its keys, or nil.
func (g *Graph) At(target addr.Target) *Node {
	if block, isBlock := target.Block(); isBlock {
		return g.Declaring(block)
	}
	if module := g.byPath[target.Module()]; module != nil {
		return module.Call
	}
	return nil
}

// Find returns the node that declares a full symbol, or nil.
func (g *Graph) Find(symbol addr.Symbol) *Node {
	path, parts := symbol.Split()
	module := g.byPath[path]

	switch {
	case module == nil:
		return nil
	case len(parts) == 0:
		return module.Call
	}
	return module.Lookup(addr.Module{}.Symbol(parts...))
}

// Module is a module call, or the root.
type Module struct {
	Path      addr.Module
	Source    *config.Source
	Installed config.Installed
	Parent    *Module
	// Call is the node in Parent that opens this module.
	Call *Node
	// Depth is the number of calls that lead to it.
	Depth int
	// Nodes has one node for each of Source.Decls.
	Nodes []*Node

	// Whole stands for the module as a value, or as something to wait for. It is nil if nothing refers to it so.
	// In the binaries it also waits for the module's orphans.
	Whole *Node
	// Providers are the provider configurations as the module sees them, as far as it declares or uses any.
	Providers []*Node
	// Dangling are the module's references to nothing.
	Dangling []Dangling

	// end is what the binaries wait for on behalf of a reader such as module.m[each.key].id.
	end *Node
}

// Dangling is a reference to something that a module does not declare.
type Dangling struct {
	From *Node
	// To is local to the module. It is zero for a provider configuration, and for the target of an import.
	To addr.Symbol
}

// NodeOf returns the node of one of the module's declarations.
func (m *Module) NodeOf(decl *config.Decl) *Node { return m.Nodes[decl.Index] }

// Lookup returns the node of a symbol as the module writes it, or nil.
func (m *Module) Lookup(symbol addr.Symbol) *Node {
	if decl := m.Source.Lookup(symbol); decl != nil {
		return m.NodeOf(decl)
	}
	return nil
}

// Within returns m and every module below it.
func (m *Module) Within() []*Module {
	found := []*Module{m}
	for i := 0; i < len(found); i++ {
		for _, node := range found[i].Nodes {
			if node.Opens != nil {
				found = append(found, node.Opens)
			}
		}
	}
	return found
}

// Provider returns the node of a provider configuration as the module sees it. If the module neither
// declares nor uses it, that is the node which it would inherit. It is nil if no module above has one.
func (m *Module) Provider(id config.ProviderID) *Node {
	if own := m.ownProvider(id); own != nil {
		return own
	}

	outer, inherits := m.inheritedProvider(id)
	if !inherits {
		return nil
	}
	return m.Parent.Provider(outer)
}

func (m *Module) ownProvider(id config.ProviderID) *Node {
	for _, node := range m.Providers {
		if node.ProviderID() == id {
			return node
		}
	}
	return nil
}

// inheritedProvider returns the caller's configuration that stands behind one of the module's.
func (m *Module) inheritedProvider(id config.ProviderID) (outer config.ProviderID, inherits bool) {
	if m.Parent == nil {
		return config.ProviderID{}, false
	}

	for _, passed := range m.Call.Decl.Passed() {
		if m.Source.ProviderID(passed.Inner) == id {
			return m.Parent.Source.ProviderID(passed.Outer), true
		}
	}
	return id, id.Alias == "" && !m.configuresProvider(id)
}

// configuresProvider is false for a block that only declares a name.
func (m *Module) configuresProvider(id config.ProviderID) bool {
	for _, decl := range m.Source.Providers {
		for _, item := range decl.Items {
			if m.Source.ProviderID(decl.Provider) == id && item.Name != "alias" && item.Name != "version" {
				return true
			}
		}
	}
	return false
}
