package scope

import (
	"maps"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/slice"
)

// Scope is the part of a configuration and of its state that a plan covers. It does not change once it is made.
type Scope struct {
	// Notes say why the scope is wider than its seeds and what those need.
	Notes []reason.Reason
	// AwaitsDependents are the blocks whose recorded dependents the findings lacked. The scope is not complete while there are any.
	AwaitsDependents []addr.Block

	graph   *refgraph.Graph
	nodes   map[*refgraph.Node]*member
	blocks  map[addr.Block]*member
	outputs map[string]*Cause
	// keys holds what is in play of each resource and call that has count or for_each.
	keys map[*refgraph.Node]*keySet

	// keyedCauses holds why each place with keys was first included.
	keyedCauses map[refgraph.Place]*Cause
	// inside are the places whose changes are the selection's own.
	inside placeSet
	// changed are the blocks whose changes have counted.
	changed map[addr.Block]bool
	// reached are the places that those have brought in.
	reached []refgraph.Place
	// witnessed are the replaced resources whose create_before_destroy comes from a dependent in the scope.
	witnessed map[*refgraph.Node]bool
	// doomed is what a scoped destroy removes.
	doomed map[addr.Block][]refgraph.Keys
}

// member is a node or a block of a scope.
type member struct {
	cause *Cause
	role  Role
}

// Has reports whether a cut must declare a node.
func (s *Scope) Has(node *refgraph.Node) bool { return s.nodes[node] != nil }

// Role returns how a node came into the scope, or zero.
func (s *Scope) Role(node *refgraph.Node) Role {
	if found := s.nodes[node]; found != nil {
		return found.role
	}
	return 0
}

// Why returns the cause of a block, or nil if it is not in the scope.
func (s *Scope) Why(block addr.Block) *Cause {
	found := s.blocks[block]
	if found == nil {
		return nil
	}

	// The node's cause is the better one if it was selected after it was needed.
	if declared := s.nodes[s.graph.Declaring(block)]; declared != nil {
		return declared.cause
	}
	return found.cause
}

// WhyAt is Why for an instance. It tells of that instance's own key, where that came in for a cause of its own.
func (s *Scope) WhyAt(instance addr.Instance) *Cause {
	block := instance.Resource.Block()
	return s.whyUnder(block, refgraph.KeysOf(instance.Target()))
}

func (s *Scope) whyUnder(block addr.Block, keys refgraph.Keys) *Cause {
	if node := s.graph.Declaring(block); node != nil {
		for level := node.Module.Depth + 1; level > 0; level-- {
			if cause := s.keyedCauses[refgraph.Place{Node: node, Keys: keys.Above(level)}]; cause != nil {
				return cause
			}
		}
	}
	return s.Why(block)
}

// WhyOutput is Why for a root output.
func (s *Scope) WhyOutput(name string) *Cause {
	if declared := s.nodes[s.graph.Root.Lookup(config.OutputSymbol(name))]; declared != nil {
		return declared.cause
	}
	return s.outputs[name]
}

// IsInside reports whether a change to an instance is the selection's own, rather than that of something pulled in.
func (s *Scope) IsInside(instance addr.Instance) bool {
	block := instance.Resource.Block()
	if node := s.graph.Declaring(block); node != nil {
		return s.inside.covers(refgraph.Place{Node: node, Keys: refgraph.KeysOf(instance.Target())})
	}
	return s.blocks[block] != nil && s.blocks[block].role == Selected
}

// IsOutputInside is IsInside for a root output.
func (s *Scope) IsOutputInside(name string) bool {
	return s.Role(s.graph.Root.Lookup(config.OutputSymbol(name))) >= Fed || s.outputs[name] != nil
}

// Modules returns the root and the modules whose calls are in the scope, parents first.
func (s *Scope) Modules() []*refgraph.Module {
	var modules []*refgraph.Module
	for _, module := range s.graph.Modules {
		if module.Call == nil || s.Has(module.Call) {
			modules = append(modules, module)
		}
	}
	return modules
}

// Nodes returns the declarations of the scope, in the order of the configuration.
func (s *Scope) Nodes() []*refgraph.Node {
	var nodes []*refgraph.Node
	for _, module := range s.Modules() {
		for _, node := range module.Nodes {
			if s.Has(node) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// Selection returns the part of the state that the scope needs. Keys narrows its blocks.
func (s *Scope) Selection() slice.Selection {
	selection := slice.Selection{
		Blocks:  slices.SortedFunc(maps.Keys(s.blocks), addr.Block.Compare),
		Outputs: slices.Sorted(maps.Keys(s.outputs)),
	}

	for _, node := range s.graph.Root.Nodes {
		if node.IsRootOutput() && s.Has(node) {
			selection.Outputs = append(selection.Outputs, node.Decl.Name)
		}
	}
	return selection
}

// Equal reports whether two scopes of one graph give the same cut and the same slice.
func (s *Scope) Equal(other *Scope) bool {
	anyMember := func(_, _ *member) bool { return true }
	return maps.EqualFunc(s.nodes, other.nodes, anyMember) &&
		maps.EqualFunc(s.blocks, other.blocks, anyMember) &&
		maps.EqualFunc(s.keys, other.keys, (*keySet).equal) &&
		maps.Equal(s.witnessed, other.witnessed)
}

// InheritedCreateBeforeDestroy maps each resource of the scope that inherits the flag from
// outside the scope to one dependent that passes it on. The cut writes the flag out for these.
// A resource that is replaced gets that dependent instead, so that the binary decides the order itself.
func (s *Scope) InheritedCreateBeforeDestroy() map[*refgraph.Node]*refgraph.Node {
	inherited := map[*refgraph.Node]*refgraph.Node{}
	seen := map[*refgraph.Node]bool{}

	for _, module := range s.graph.Modules {
		for _, witness := range module.Nodes {
			if !witness.Decl.CreateBeforeDestroy || s.Has(witness) {
				continue
			}

			refgraph.Walk(witness, refgraph.Upstream, seen, func(node *refgraph.Node) {
				if s.Has(node) && node.IsResource(addr.Managed) && !node.Decl.CreateBeforeDestroy && !s.witnessed[node] {
					inherited[node] = witness
				}
			})
		}
	}
	return inherited
}

// IsUnprompted reports whether a block's change is its own: it is not selected, and nothing that it reads is selected or changes.
func (s *Scope) IsUnprompted(block addr.Block) bool {
	node := s.graph.Declaring(block)
	if node == nil {
		return s.blocks[block] == nil || s.blocks[block].role != Selected
	}

	prompted := s.Role(node) >= Fed
	refgraph.Walk(node, refgraph.Upstream, map[*refgraph.Node]bool{}, func(above *refgraph.Node) {
		changes := slices.ContainsFunc(above.Blocks(), func(read addr.Block) bool { return s.changed[read] })
		prompted = prompted || s.Role(above) == Selected || changes
	})
	return !prompted
}
