package refgraph

import (
	"slices"

	"kld/internal/kl/config"
	"kld/pkg/addr"
)

// Build expands a configuration into its graph.
func Build(root *config.Module) *Graph {
	graph := &Graph{byPath: map[addr.Module]*Module{}}
	graph.Root = graph.expand(root, nil)

	for _, module := range graph.Modules {
		for _, node := range module.Nodes {
			graph.link(node)
		}
	}
	return graph
}

// Empty returns the graph of a configuration that declares nothing.
func Empty() *Graph { return Build(&config.Module{Source: &config.Source{}}) }

// expand adds the nodes of a module, and of all that it calls. call is nil for the root.
func (g *Graph) expand(loaded *config.Module, call *Node) *Module {
	decls := loaded.Source.Decls
	module := &Module{Path: loaded.Path, Source: loaded.Source, Installed: loaded.Installed, Call: call, Nodes: make([]*Node, len(decls))}
	if call != nil {
		module.Parent = call.Module
		module.Depth = call.Module.Depth + 1
	}

	g.Modules = append(g.Modules, module)
	g.byPath[module.Path] = module

	// One allocation for all, since an estate has tens of thousands.
	nodes := make([]Node, len(decls))
	for i, decl := range decls {
		node := &nodes[i]
		node.Module = module
		node.Decl = decl
		module.Nodes[i] = node

		if decl.Kind == config.Call {
			node.Opens = g.expand(loaded.Children[decl.Name], node)
		}
	}
	return module
}

// read adds an edge from n to edge.Node, for a reference that is written in a module.
func (n *Node) read(edge Edge, writtenIn *Module) {
	edge.depth = uint16(writtenIn.Depth)

	isRepeat := len(n.Reads) > 0 && n.Reads[len(n.Reads)-1] == edge
	if edge.Node == n || isRepeat {
		return
	}
	n.Reads = append(n.Reads, edge)

	read := edge.Node
	edge.Node = n
	read.Readers = append(read.Readers, edge)
}

// link gives a node its edges.
func (g *Graph) link(node *Node) {
	module, decl := node.Module, node.Decl
	node.Reads = slices.Grow(node.Reads, expectedReads(node))

	if module.Call != nil && isEvaluatedPerInstance(node) {
		node.read(Edge{Node: module.Call}, module)
	} else if module.Call != nil {
		node.Needs = append(node.Needs, module.Call)
	}

	switch {
	case decl.Kind == config.Provider:
		module.viewOf(module.Source.ProviderID(decl.Provider))
	case decl.Provider.Name != "":
		node.read(Edge{Node: module.providerFor(node, decl.Provider)}, module)
	}

	for _, item := range decl.Items {
		reader := node
		if variable := node.variableFor(item); variable != nil {
			variable.Argument = item
			reader = variable
		}
		module.linkItem(reader, item)
	}

	switch decl.Kind {
	case config.Call:
		linkPassedProviders(node)
	case config.Import:
		g.linkImport(node)
	case config.Moved, config.Removed:
		g.Moves = append(g.Moves, MoveOf(node))
	}
}

// expectedReads spares most nodes the copying of a list of edges that grows one by one.
func expectedReads(node *Node) int {
	expected := min(node.Module.Depth, 1)
	if node.Is(config.Resource) {
		expected++
	}

	if node.Opens == nil {
		for _, item := range node.Decl.Items {
			expected += len(item.Refs)
		}
	}
	return expected
}

// isEvaluatedPerInstance is false for what does not wait for its module's call.
// If a provider did, the module could not be destroyed.
func isEvaluatedPerInstance(node *Node) bool {
	switch node.Decl.Kind {
	case config.Settings, config.Provider, config.Moved, config.Removed:
		return false
	}
	return true
}

// linkItem links a reader to what an item of m refers to. A reference to nothing is the binary's to report.
func (m *Module) linkItem(reader *Node, item *config.Item) {
	for _, ref := range item.Refs {
		if ref.IsEach() {
			continue
		}

		named := m.Lookup(ref.Symbol())
		switch {
		case named == nil:
			m.Dangling = append(m.Dangling, Dangling{From: reader, To: ref.Symbol()})
		case named.Is(config.Action):
			reader.Needs = append(reader.Needs, named)
		default:
			m.linkRef(reader, item, named, ref)
		}
	}

	for _, provider := range item.ProviderFunctions() {
		reader.read(Edge{Node: m.viewOf(m.Source.ProviderID(provider))}, m)
	}
}

func (m *Module) linkRef(reader *Node, item *config.Item, named *Node, ref config.Ref) {
	reading := ReadingOf(named, ref)
	edge := Edge{Node: named, Kind: kindOf(item), Counts: item == item.Decl().Repetition()}

	// Elsewhere, as in an import block, each.key is the key of no level.
	part := reading.Part
	part.SameKey = part.SameKey && (item.Decl().Kind == config.Resource || item.Decl().Kind == config.Call)
	part.SameKey = part.SameKey || edge.Counts && reader.KeySource() == named
	if part != (Part{}) && edge.Kind != Order {
		edge.Part = &part
	}

	switch {
	case reading.Output != nil:
		edge.Node = reading.Output
	case named.Opens != nil:
		edge.Node = named.Opens.asWhole()
	}
	reader.read(edge, m)

	if reading.Output != nil && reading.waitsForAll {
		reader.read(Edge{Node: named.Opens.asEnd(), Kind: Implied, Part: edge.Part}, m)
	}

	// The binaries put off such a read while any key of the resource has any change pending.
	isRead := reader.Is(config.Check) || reader.Is(config.Resource) && !reader.IsResource(addr.Managed)
	if isRead && named.IsResource(addr.Managed) {
		reader.read(Edge{Node: named, Kind: Order}, m)
	}
}

func kindOf(item *config.Item) EdgeKind {
	kind := item.Decl().Kind
	switch {
	case item.Name == "depends_on" && kind != config.Local:
		return Order
	case item.Name == "validation" && kind == config.Variable, item.Name == "precondition" && kind == config.Output:
		return Condition
	}
	return Value
}

// asWhole returns the node that waits for everything in a module, and has its outputs as its value.
func (m *Module) asWhole() *Node {
	if m.Whole == nil {
		m.Whole = m.gather((*Module).asWhole, Order, Value)
	}
	return m.Whole
}

// asEnd returns a node that waits for everything in a module, but needs none of its values.
func (m *Module) asEnd() *Node {
	if m.end == nil {
		m.end = m.gather((*Module).asEnd, Implied, Implied)
	}
	return m.end
}

// gather makes a node with an edge to each node of a module, and to the like node of each module that it calls.
func (m *Module) gather(likeNodeOf func(*Module) *Node, toOthers, toOutputs EdgeKind) *Node {
	gathered := &Node{Module: m}
	gathered.read(Edge{Node: m.Call, Kind: toOutputs}, m)

	for _, node := range m.Nodes {
		switch {
		case !isEvaluatedPerInstance(node):
		case node.Opens != nil:
			gathered.read(Edge{Node: likeNodeOf(node.Opens), Kind: toOthers}, m)
		case node.Is(config.Output):
			gathered.read(Edge{Node: node, Kind: toOutputs}, m)
		default:
			gathered.read(Edge{Node: node, Kind: toOthers}, m)
		}
	}
	return gathered
}

func (g *Graph) linkImport(node *Node) {
	block, isBlock := node.Decl.To().Block()
	if !isBlock {
		return
	}

	resource := g.Declaring(block.Under(node.Module.Path))
	if resource == nil {
		node.Module.Dangling = append(node.Module.Dangling, Dangling{From: node})
		return
	}
	resource.read(Edge{Node: node}, node.Module)
	node.Needs = append(node.Needs, resource)
}

// linkPassedProviders gives a call no edge to the providers that it passes: a cut can declare those by name alone.
// Only one with for_each is needed in earnest, since the call picks among its keys.
func linkPassedProviders(call *Node) {
	for _, passed := range call.Decl.Passed() {
		for _, block := range ProviderBlocks(call.Module.providerFor(call, passed.Outer)) {
			if block.Decl.Item("for_each") != nil {
				call.Needs = append(call.Needs, block)
			}
		}
	}
}

// ProviderBlocks returns the provider blocks behind a module's view of a configuration, in it and above it.
func ProviderBlocks(view *Node) []*Node {
	var blocks []*Node
	for _, edge := range view.Reads {
		if edge.Node.Decl != nil {
			blocks = append(blocks, edge.Node)
		} else {
			blocks = append(blocks, ProviderBlocks(edge.Node)...)
		}
	}
	return blocks
}

// providerFor returns the configuration that a node names. Only a default one exists without being declared or passed.
func (m *Module) providerFor(user *Node, ref config.ProviderRef) *Node {
	view := m.viewOf(m.Source.ProviderID(ref))
	if ref.Alias != "" && len(view.Reads) == 0 {
		m.Dangling = append(m.Dangling, Dangling{From: user})
	}
	return view
}

// viewOf returns the module's node for a provider configuration, and makes it if need be.
// It reads the module's own block, or what the caller passes, or the caller's default.
func (m *Module) viewOf(id config.ProviderID) *Node {
	if view := m.ownProvider(id); view != nil {
		return view
	}

	// A copy, so that the common case above allocates nothing.
	own := id
	view := &Node{Module: m, provider: &own}
	m.Providers = append(m.Providers, view)

	// Two local names may share one source. Both are kept, rather than guess which is meant.
	for _, decl := range m.Source.Providers {
		if m.Source.ProviderID(decl.Provider) == id {
			view.read(Edge{Node: m.NodeOf(decl)}, m)
		}
	}

	if outer, inherits := m.inheritedProvider(id); inherits {
		view.read(Edge{Node: m.Parent.viewOf(outer)}, m.Parent)
	}
	return view
}
