package refgraph

import (
	"slices"

	"kld/internal/kl/config"
	"kld/pkg/addr"
)

// Node is a declaration in one module call.
type Node struct {
	Module *Module
	// Decl is nil for a module as a whole, and for a module's view of a provider configuration.
	Decl *config.Decl
	// Reads are the edges to what it depends on, and Readers the same edges from their other end.
	Reads, Readers []Edge
	// Needs must be in any cut that holds the node, though it does not depend on them.
	Needs []*Node
	// Argument is the caller's argument for a variable.
	Argument *config.Item
	// Opens is the module that a call opens.
	Opens *Module

	// provider is set for a view of a provider configuration.
	provider *config.ProviderID
}

// Is reports whether the node is a declaration of the given kind.
func (n *Node) Is(kind config.Kind) bool { return n.Decl != nil && n.Decl.Kind == kind }

// IsResource reports whether the node is a resource of the given mode.
func (n *Node) IsResource(mode addr.Mode) bool {
	return n.Is(config.Resource) && n.Decl.Blocks[0].Mode() == mode
}

// IsStoredResource reports whether the node is a managed resource or a data source.
func (n *Node) IsStoredResource() bool { return n.Is(config.Resource) && !n.IsResource(addr.Ephemeral) }

// IsRootOutput reports whether the node is an output that the state stores.
func (n *Node) IsRootOutput() bool { return n.Is(config.Output) && n.Module.Parent == nil }

// ShowsInPlan reports whether the node has an effect of its own, rather than only passing values on.
func (n *Node) ShowsInPlan() bool {
	return n.IsStoredResource() || n.IsRootOutput() || n.Decl != nil && n.Decl.Conditions
}

// IsProvider reports whether the node is a provider block or a module's view of one.
func (n *Node) IsProvider() bool { return n.provider != nil || n.Is(config.Provider) }

// ProviderID returns the configuration of which the node is a module's view, or the zero ProviderID.
func (n *Node) ProviderID() config.ProviderID {
	if n.provider == nil {
		return config.ProviderID{}
	}
	return *n.provider
}

// Blocks returns what the state may hold for the node. An ephemeral resource has nothing there.
func (n *Node) Blocks() []addr.Block {
	if n.Decl == nil || n.IsResource(addr.Ephemeral) {
		return nil
	}

	blocks := make([]addr.Block, len(n.Decl.Blocks))
	for i, block := range n.Decl.Blocks {
		blocks[i] = block.Under(n.Module.Path)
	}
	return blocks
}

// Symbol returns the full symbol of the node, if its declaration has one.
func (n *Node) Symbol() (symbol addr.Symbol, named bool) {
	if n.Decl == nil || n.Decl.Symbol == (addr.Symbol{}) {
		return addr.Symbol{}, false
	}
	return n.Decl.Symbol.Under(n.Module.Path), true
}

// Target returns the address of a resource or a call, and for any other node that of its module.
func (n *Node) Target() addr.Target {
	switch {
	case n.Is(config.Resource):
		return n.Decl.Blocks[0].Under(n.Module.Path).Target()
	case n.Opens != nil:
		return n.Opens.Path.Target()
	}
	return n.Module.Path.Target()
}

// Levels returns the nodes that may give this one a key: the calls around it,
// outermost first, and then the node itself if it is a resource or a call.
func (n *Node) Levels() []*Node {
	var levels []*Node
	if n.Is(config.Resource) || n.Opens != nil {
		levels = append(levels, n)
	}
	for module := n.Module; module.Call != nil; module = module.Parent {
		levels = append(levels, module.Call)
	}

	slices.Reverse(levels)
	return levels
}

// Items returns what is evaluated for the node: its own items, except that a call's
// arguments belong to the variables that they set. Those are in Argument.
func (n *Node) Items() []*config.Item {
	if n.Decl == nil {
		return nil
	}
	if n.Opens == nil {
		return n.Decl.Items
	}
	return slices.DeleteFunc(slices.Clone(n.Decl.Items), func(item *config.Item) bool { return n.variableFor(item) != nil })
}

// variableFor returns the variable that an argument of a call sets, or nil.
func (n *Node) variableFor(argument *config.Item) *Node {
	if n.Opens == nil || config.MetaArgument(argument.Name) {
		return nil
	}
	return n.Opens.Lookup(config.VariableSymbol(argument.Name))
}

// Position returns where the node is declared, if anywhere.
func (n *Node) Position() (file string, line int) {
	if n.Decl == nil {
		return "", 0
	}
	return n.Decl.Pieces[0].File().Path, n.Decl.Pieces[0].Line
}

func (n *Node) String() string {
	if symbol, named := n.Symbol(); named {
		return symbol.String()
	}

	switch {
	case n.provider != nil:
		return "the provider " + n.provider.Source
	case n.Decl == nil:
		return n.Module.Path.String() + " as a whole"
	case n.Is(config.Moved):
		return "the move of " + MoveOf(n).From.Keyless().String()
	case n.Is(config.Removed):
		return "the removal of " + MoveOf(n).From.Keyless().String()
	case n.Is(config.Import):
		return "the import of " + n.Decl.To().String()
	}
	return "a terraform block"
}
