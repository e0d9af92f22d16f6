// Package scope decides what belongs in a slice. It does no I/O but for reading the selected files.
//
// A scope only grows. It holds nodes of the configuration and blocks of the
// state, and keeps the two in step: a block in the cut state but not in the
// cut configuration would be destroyed, and one the other way round created.
package scope

import (
	"fmt"
	"maps"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/slice"
)

// Cause is one link of the chain that brought something into a scope.
type Cause struct {
	Subject fmt.Stringer
	// Relation leads from Subject to From, or stands alone at the end of a chain.
	Relation string
	From     *Cause
}

// Chain spells out a cause, one link on each line.
func (c *Cause) Chain() (links []string) {
	for ; c.From != nil; c = c.From {
		links = append(links, fmt.Sprintf("%s %s %s", c.Subject, c.Relation, c.From.Subject))
	}
	return append(links, fmt.Sprintf("%s %s", c.Subject, c.Relation))
}

// Scope is the part of a configuration and of its state that a plan covers.
type Scope struct {
	Graph *refgraph.Graph
	// Reasons are what the user should know about the scope.
	Reasons []reason.Reason

	nodes  map[*refgraph.Node]*Cause
	blocks map[addr.Block]*Cause
	// pending are included nodes whose own needs are not yet.
	pending []*refgraph.Node
	// selected is what the user asked for; affected adds what that or a change reaches.
	selected, affected map[*refgraph.Node]bool
	selectedBlocks     map[addr.Block]bool
	// The nodes that a value, or a change, has been followed from.
	valueFollowed, changeFollowed, searched map[*refgraph.Node]bool
	// witnessed are replaced resources whose create_before_destroy comes from a dependent in the scope.
	witnessed map[*refgraph.Node]bool
	changed   map[addr.Block]bool
	// movedWhole are the modules at either end of a move, whose blocks are all in the scope.
	movedWhole map[addr.Module]bool
	orphans
}

// New returns an empty scope.
func New(graph *refgraph.Graph) *Scope {
	type nodeSet = map[*refgraph.Node]bool
	return &Scope{
		Graph: graph, nodes: map[*refgraph.Node]*Cause{}, blocks: map[addr.Block]*Cause{},
		selected: nodeSet{}, affected: nodeSet{}, valueFollowed: nodeSet{}, changeFollowed: nodeSet{}, searched: nodeSet{}, witnessed: nodeSet{},
		selectedBlocks: map[addr.Block]bool{}, changed: map[addr.Block]bool{}, movedWhole: map[addr.Module]bool{},
	}
}

// Has reports whether a node is in the scope.
func (s *Scope) Has(node *refgraph.Node) bool { return s.nodes[node] != nil }

// Why returns the cause of a block, or nil if it is not in the scope.
func (s *Scope) Why(block addr.Block) *Cause { return s.blocks[block] }

// WhyOutput is Why for a root output.
func (s *Scope) WhyOutput(name string) *Cause {
	if node := s.Graph.Root.Lookup(config.OutputSymbol(name)); node != nil {
		return s.nodes[node]
	}
	return s.orphanOutputs[name]
}

// Selected reports whether the user asked for a block, rather than it being pulled in.
func (s *Scope) Selected(block addr.Block) bool {
	return s.selectedBlocks[block] || s.selected[s.Graph.Declaring(block)]
}

// SelectedOutput is Selected for a root output.
func (s *Scope) SelectedOutput(name string) bool {
	return s.selected[s.Graph.Root.Lookup(config.OutputSymbol(name))] || s.orphanOutputs[name] != nil
}

// Chosen is Selected for a node.
func (s *Scope) Chosen(node *refgraph.Node) bool { return s.selected[node] }

// Affected reports whether a node was selected or reached, rather than merely being needed.
func (s *Scope) Affected(node *refgraph.Node) bool { return s.affected[node] }

// Size grows whenever the scope does.
func (s *Scope) Size() int { return len(s.nodes) + len(s.blocks) }

// Nodes returns the nodes of the scope, in the order of the configuration.
func (s *Scope) Nodes() (nodes []*refgraph.Node) {
	for _, module := range s.Modules() {
		for _, node := range module.Nodes {
			if s.Has(node) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// Modules returns the root and the modules whose calls are in the scope, parents first.
func (s *Scope) Modules() []*refgraph.Module {
	return slices.DeleteFunc(slices.Clone(s.Graph.Modules), func(m *refgraph.Module) bool { return m.Call != nil && !s.Has(m.Call) })
}

// Selection returns the part of the state that the scope needs.
func (s *Scope) Selection() slice.Selection {
	selection := slice.Selection{Blocks: slices.SortedFunc(maps.Keys(s.blocks), addr.Block.Compare), Outputs: slices.Sorted(maps.Keys(s.orphanOutputs))}
	for _, node := range s.Graph.Root.Nodes {
		if node.IsRootOutput() && s.Has(node) {
			selection.Outputs = append(selection.Outputs, node.Decl.Name)
		}
	}
	return selection
}

func (s *Scope) include(node *refgraph.Node, cause *Cause) {
	if !s.Has(node) {
		s.nodes[node], s.pending = cause, append(s.pending, node)
	}
}

// settle includes what the included nodes need. Going breadth first keeps the chains short.
func (s *Scope) settle() {
	for ; len(s.pending) > 0; s.pending = s.pending[1:] {
		node := s.pending[0]
		cause := s.nodes[node]
		for _, block := range node.Blocks() {
			if block.Mode() != addr.Ephemeral {
				s.want(block, cause)
			}
		}
		if node == node.Module.Whole() {
			for _, orphan := range s.undeclaredIn[node.Module.Path] {
				s.want(orphan, &Cause{orphan, "is waited for by", cause})
			}
		}
		for _, edge := range node.Reads {
			if !s.Has(edge.Node) {
				s.include(edge.Node, &Cause{edge.Node, "is needed by", cause})
			}
		}
		for _, needed := range node.Needs {
			s.include(needed, &Cause{needed, "is needed by", cause})
		}
	}
}

// want adds a block of the state, with its declaration and every address that moves tie it to.
func (s *Scope) want(block addr.Block, cause *Cause) {
	if s.blocks[block] != nil {
		return
	}
	s.wantOnly(block, cause)
	aliases, moves := s.Graph.Aliases(block, false)
	for _, move := range moves {
		s.include(move.Node, &Cause{move.Node, "concerns", cause})
	}
	for _, alias := range aliases {
		if s.blocks[alias] == nil {
			s.wantOnly(alias, &Cause{alias, "is moved to or from", cause})
		}
		if s.Selected(block) && s.Graph.Declaring(alias) == nil {
			s.selectedBlocks[alias] = true
		}
	}
}

func (s *Scope) wantOnly(block addr.Block, cause *Cause) {
	s.blocks[block] = cause
	if node := s.Graph.Declaring(block); node != nil {
		s.include(node, cause)
	} else if call := s.Graph.Nearest(block.Module()).Call; call != nil {
		s.include(call, &Cause{call, "holds", cause})
	}
}

// AddBackend adds the locals that a backend block refers to. The binary evaluates it, to see whether it still matches `init`.
func (s *Scope) AddBackend() {
	for _, node := range s.Graph.Root.Nodes {
		for _, ref := range node.Decl.BackendRefs {
			if local := s.Graph.Root.Lookup(ref.Symbol); local != nil && local.Is(config.Local) {
				s.include(local, &Cause{Subject: local, Relation: "is read by the backend block"})
			}
		}
	}
	s.settle()
}

// AddRecorded adds a block that the state records as a dependency of one in the scope.
func (s *Scope) AddRecorded(block, dependent addr.Block) {
	s.want(block, &Cause{block, "is recorded as a dependency of", s.blocks[dependent]})
	s.settle()
}

// AddProvider adds the provider configuration that the state records for a block.
// The configuration may no longer name it, but destroying the block's objects needs it.
func (s *Scope) AddProvider(block addr.Block, provider addr.Provider) {
	if module := s.Graph.Module(provider.Module); module != nil {
		node := module.Provider(config.NewProviderID(provider.Source, provider.Alias))
		s.include(node, &Cause{node, "is recorded as the provider of", s.blocks[block]})
		s.settle()
	}
}

func (s *Scope) note(code reason.Code, at *refgraph.Node, remedy, format string, args ...any) {
	found := reason.Reason{Code: code, Message: fmt.Sprintf(format, args...), Remedy: remedy}
	if at != nil {
		found.File, found.Line = at.Position()
	}
	s.Reasons = append(s.Reasons, found)
}

func some[T fmt.Stringer](items []T) string { return ui.Some(items, 3) }
