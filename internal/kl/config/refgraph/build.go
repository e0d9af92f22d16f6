package refgraph

import (
	"slices"

	"kld/internal/kl/config"
	"kld/pkg/addr"
)

// Build expands a configuration into its graph.
func Build(root *config.Module) *Graph {
	g := &Graph{byPath: map[addr.Module]*Module{}, moves: moveIndex{}}
	g.Root = g.expand(root, nil, nil)
	for _, m := range g.Modules {
		for _, node := range m.Nodes {
			g.link(node)
		}
	}
	return g
}

// Empty returns the graph of a configuration that declares nothing.
func Empty() *Graph { return Build(&config.Module{Source: &config.Source{}}) }

func (g *Graph) expand(loaded *config.Module, parent *Module, call *Node) *Module {
	decls := loaded.Source.Decls
	m := &Module{Path: loaded.Path, Source: loaded.Source, Record: loaded.Record, Parent: parent, Call: call, Nodes: make([]*Node, len(decls))}
	g.Modules, g.byPath[m.Path] = append(g.Modules, m), m
	nodes := make([]Node, len(decls))
	for i, decl := range decls {
		nodes[i], m.Nodes[i] = Node{Module: m, Decl: decl}, &nodes[i]
		if decl.Kind == config.Call {
			nodes[i].Opens = g.expand(loaded.Children[decl.Name], m, &nodes[i])
		}
	}
	return m
}

func (n *Node) read(other *Node, orderOnly bool) {
	if other == n || len(n.Reads) > 0 && n.Reads[len(n.Reads)-1] == (Edge{other, orderOnly}) {
		return
	}
	n.Reads, other.Readers = append(n.Reads, Edge{other, orderOnly}), append(other.Readers, Edge{n, orderOnly})
}

func (g *Graph) link(n *Node) {
	m, d := n.Module, n.Decl
	switch d.Kind {
	case config.Settings, config.Provider:
		// A provider does not wait for its module's call, or the module could not be destroyed.
		n.needCall()
		if d.Kind == config.Provider {
			m.Provider(m.Source.ProviderID(d.Provider))
		}
	case config.Moved, config.Removed:
		n.needCall()
		g.moves.add(n)
	default:
		if m.Call != nil {
			n.read(m.Call, false)
		}
		if d.Provider.Name != "" {
			n.read(m.providerFor(n, d.Provider), false)
		}
	}
	for _, item := range d.Items {
		reader := n
		if d.Kind == config.Call && !config.MetaArgument(item.Name) {
			if variable := n.Opens.Lookup(config.VariableSymbol(item.Name)); variable != nil {
				reader, variable.Argument = variable, item
			}
		}
		m.linkItem(reader, item)
	}
	switch d.Kind {
	case config.Call:
		// The map is kept whole, so each provider in it must be declared.
		for _, passed := range d.Passed {
			n.Needs = append(n.Needs, m.providerFor(n, passed))
		}
	case config.Import:
		g.linkImport(n)
	}
}

func (n *Node) needCall() {
	if n.Module.Call != nil {
		n.Needs = append(n.Needs, n.Module.Call)
	}
}

// linkItem links a reader to what an item of m refers to. A reference to nothing is the binary's to report.
func (m *Module) linkItem(reader *Node, item *config.Item) {
	for _, ref := range item.Refs {
		switch target := m.resolve(ref); {
		case target == nil:
			m.dangling = append(m.dangling, Dangling{reader, ref.Symbol})
		case target.Is(config.Action):
			reader.Needs = append(reader.Needs, target)
		default:
			reader.read(target, item.Name == "depends_on")
		}
	}
	for _, provider := range item.Functions {
		reader.read(m.Provider(m.Source.ProviderID(provider)), false)
	}
}

func (m *Module) resolve(ref config.Ref) *Node {
	target := m.Lookup(ref.Symbol)
	if target == nil || target.Opens == nil {
		return target
	}
	// After a call with for_each, a bare name is a key rather than an output. After a single call, a key is an output.
	repeated := target.Decl.Item("count") != nil || target.Decl.Item("for_each") != nil
	if ref.Output != "" && ref.Indexed == repeated {
		if output := target.Opens.Lookup(config.OutputSymbol(ref.Output)); output != nil {
			return output
		}
	}
	return target.Opens.asWhole()
}

// asWhole returns the node that waits for everything in a module, and has its outputs as its value.
func (m *Module) asWhole() *Node {
	if m.whole != nil {
		return m.whole
	}
	m.whole = &Node{Module: m, label: m.Path.String() + " as a whole"}
	m.whole.read(m.Call, false)
	for _, node := range m.Nodes {
		switch node.Decl.Kind {
		case config.Settings, config.Provider, config.Moved, config.Removed:
		case config.Call:
			m.whole.read(node.Opens.asWhole(), true)
		default:
			m.whole.read(node, node.Decl.Kind != config.Output)
		}
	}
	return m.whole
}

func (g *Graph) linkImport(n *Node) {
	n.label = "the import of " + n.Decl.To.String()
	if block, ok := n.Decl.To.Block(); ok {
		if resource := g.Declaring(block.Under(n.Module.Path)); resource != nil {
			resource.read(n, false)
			n.Needs = append(n.Needs, resource)
		} else {
			n.Module.dangling = append(n.Module.dangling, Dangling{From: n})
		}
	}
}

// providerFor returns the configuration that a node names. Only a default one exists without being declared or passed.
func (m *Module) providerFor(user *Node, ref config.ProviderRef) *Node {
	provider := m.Provider(m.Source.ProviderID(ref))
	if ref.Alias != "" && len(provider.Reads) == 0 {
		m.dangling = append(m.dangling, Dangling{From: user})
	}
	return provider
}

// Provider returns the node of a provider configuration as a module sees it:
// its own block, or what its caller passes, or the caller's default.
func (m *Module) Provider(id config.ProviderID) *Node {
	if node := m.providers[id]; node != nil {
		return node
	}
	node, configured := &Node{Module: m, label: "the provider " + id.Source}, false
	for _, decl := range m.Source.Providers {
		if m.Source.ProviderID(decl.Provider) != id {
			continue
		}
		// Two local names may share one source. Both are kept, rather than guess which is meant.
		node.read(m.NodeOf(decl), false)
		configured = configured || slices.ContainsFunc(decl.Items, func(item *config.Item) bool { return item.Name != "alias" && item.Name != "version" })
	}
	if m.providers == nil {
		m.providers = map[config.ProviderID]*Node{}
	}
	m.providers[id] = node
	if m.Parent == nil {
		return node
	}
	for inner, outer := range m.Call.Decl.Passed {
		if m.Source.ProviderID(inner) == id {
			node.read(m.Parent.Provider(m.Parent.Source.ProviderID(outer)), false)
			return node
		}
	}
	if !configured && id.Alias == "" {
		node.read(m.Parent.Provider(id), false)
	}
	return node
}

// ProvidersOf returns the configurations of one provider that a module uses.
func (m *Module) ProvidersOf(source string) (nodes []*Node) {
	for id, node := range m.providers {
		if id.Source == source {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
