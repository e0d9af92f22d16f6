// Package refgraph is the graph of references in a configuration.
//
// It has a node for each declaration in each module call, and mirrors the
// graph that the binaries build, because their dependency lists and
// create_before_destroy follow from it. A module is entered through its
// variables and left through its outputs, never taken whole unless a
// reference takes it whole.
package refgraph

import (
	"kld/internal/kl/config"
	"kld/pkg/addr"
)

// Node is a declaration in one module call.
type Node struct {
	Module *Module
	// Decl is nil for a module as a whole, and for a module's view of a provider configuration.
	Decl *config.Decl
	// Reads are the nodes that it depends on, and Readers the reverse.
	Reads, Readers []Edge
	// Needs must be in any cut that holds the node, though it does not depend on them.
	Needs []*Node
	// Argument is the caller's argument for a variable.
	Argument *config.Item
	// Opens is the module that a call opens.
	Opens *Module

	label string
}

// Edge is a dependency.
type Edge struct {
	*Node
	// OrderOnly is set when no value flows along the edge, as with depends_on.
	OrderOnly bool
}

// Is reports whether the node is a declaration of the given kind.
func (n *Node) Is(kind config.Kind) bool { return n.Decl != nil && n.Decl.Kind == kind }

// IsResource reports whether the node is a resource of the given mode.
func (n *Node) IsResource(mode addr.Mode) bool {
	return n.Is(config.Resource) && n.Decl.Blocks[0].Mode() == mode
}

// IsRootOutput reports whether the node is an output that the state stores.
func (n *Node) IsRootOutput() bool { return n.Is(config.Output) && n.Module.Parent == nil }

// Blocks returns what the state may hold for the node.
func (n *Node) Blocks() []addr.Block {
	if n.Decl == nil {
		return nil
	}
	blocks := make([]addr.Block, len(n.Decl.Blocks))
	for i, block := range n.Decl.Blocks {
		blocks[i] = block.Under(n.Module.Path)
	}
	return blocks
}

// Symbol returns the full symbol of the node, if its declaration has one.
func (n *Node) Symbol() (addr.Symbol, bool) {
	if n.Decl == nil || n.Decl.Symbol == (addr.Symbol{}) {
		return addr.Symbol{}, false
	}
	return n.Decl.Symbol.Under(n.Module.Path), true
}

// Position returns where the node is declared, if anywhere.
func (n *Node) Position() (file string, line int) {
	if n.Decl == nil {
		return "", 0
	}
	return n.Decl.Pieces[0].File.Path, n.Decl.Pieces[0].Line
}

func (n *Node) String() string {
	if symbol, ok := n.Symbol(); ok {
		return symbol.String()
	}
	return n.label
}

// Module is a module call, or the root.
type Module struct {
	Path   addr.Module
	Source *config.Source
	Record config.Record
	Parent *Module
	// Call is the node in Parent that opens this module.
	Call *Node
	// Nodes has one node for each of Source.Decls.
	Nodes []*Node

	providers map[config.ProviderID]*Node
	whole     *Node
	dangling  []Dangling
}

// Dangling is a reference to something that a module does not declare.
type Dangling struct {
	From *Node
	// To is local to the module. It is zero for a provider configuration, and for the target of an import.
	To addr.Symbol
}

// Dangling returns the module's references to nothing.
func (m *Module) Dangling() []Dangling { return m.dangling }

// Whole returns the node that stands for the module as a whole, or nil if nothing refers to it so.
// In the binaries it also waits for the module's orphans.
func (m *Module) Whole() *Node { return m.whole }

// NodeOf returns the node of one of the module's declarations.
func (m *Module) NodeOf(decl *config.Decl) *Node { return m.Nodes[decl.Index] }

// Lookup returns the node of a symbol as the module writes it, or nil.
func (m *Module) Lookup(symbol addr.Symbol) *Node {
	if decl := m.Source.Lookup(symbol); decl != nil {
		return m.NodeOf(decl)
	}
	return nil
}

// Graph is the reference graph of a root module.
type Graph struct {
	Root *Module
	// Modules lists every module, parents first.
	Modules []*Module

	byPath map[addr.Module]*Module
	moves  moveIndex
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
	if m := g.byPath[block.Module()]; m != nil {
		return m.Lookup(block.Local().Symbol())
	}
	return nil
}

// Find returns the node of a full symbol, or nil. A provider configuration always has one, if its module exists.
func (g *Graph) Find(symbol addr.Symbol) *Node {
	path, parts := symbol.Split()
	switch m := g.byPath[path]; {
	case m == nil:
		return nil
	case len(parts) == 0:
		return m.Call
	case parts[0] == "provider" && len(parts) > 1:
		return m.Provider(m.Source.ProviderID(config.ProviderRef{Name: parts[1], Alias: append(parts, "")[2]}))
	default:
		return m.Lookup(addr.Module{}.Symbol(parts...))
	}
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

// Walk visits the nodes that can be reached from start, not start itself, and skips those in seen.
func Walk(start *Node, edges func(*Node) []Edge, seen map[*Node]bool, visit func(*Node)) {
	for queue := []*Node{start}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range edges(queue[0]) {
			if !seen[edge.Node] {
				seen[edge.Node] = true
				visit(edge.Node)
				queue = append(queue, edge.Node)
			}
		}
	}
}

// Upstream returns what a node reads.
func Upstream(n *Node) []Edge { return n.Reads }

// Downstream returns the readers of a node.
func Downstream(n *Node) []Edge { return n.Readers }
