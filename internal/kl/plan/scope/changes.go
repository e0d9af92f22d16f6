package scope

import (
	"slices"

	"kld/internal/api"
	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
)

const nothingToDo = "nothing; a full plan would look at them too"

// Change is what a plan does to one block. Moves, imports, forgets and drift count.
type Change struct {
	Block    addr.Block
	Replaced bool
	// MovedFrom and MovedTo differ if an instance leaves its module instance.
	MovedFrom, MovedTo addr.ModuleInstance
}

// AddChanges includes what the configuration says a plan's changes reach.
// It returns the blocks that it had not seen change before.
func (s *Scope) AddChanges(changes []Change) (fresh []addr.Block) {
	inherited := s.InheritedCreateBeforeDestroy()
	var reached []*refgraph.Node
	var origins []addr.Block
	for _, change := range changes {
		cause, node := s.blocks[change.Block], s.Graph.Declaring(change.Block)
		if cause == nil {
			continue
		}
		if witness := inherited[node]; change.Replaced && witness != nil && !s.witnessed[node] {
			s.witnessed[node] = true
			s.include(witness, &Cause{witness, "passes create_before_destroy to", cause})
			s.note(reason.CreateBeforeDestroy, witness, nothingToDo, "%s is replaced, and inherits create_before_destroy from %s", change.Block, witness)
		}
		if change.MovedFrom != change.MovedTo {
			s.addMovedModules(change, cause)
		}
		if s.changed[change.Block] {
			continue
		}
		s.changed[change.Block], fresh = true, append(fresh, change.Block)
		if module := s.Graph.Module(change.Block.Module()); node == nil && module != nil {
			node = module.Whole()
		}
		if node == nil {
			continue
		}
		s.affected[node] = true
		changed := &Cause{cause.Subject, "changes, and " + cause.Relation, cause.From}
		if added := slices.Concat(s.follow(node, changed, true), s.addWatchers(node, changed)); len(added) > 0 {
			reached, origins = append(reached, added...), append(origins, change.Block)
		}
	}
	if len(reached) > 0 {
		s.note(reason.Dependents, reached[0], nothingToDo, "the change to %s reaches %s", some(origins), some(reached))
	}
	s.settle()
	return fresh
}

// Unprompted reports whether a block's change is its own: it is not selected, and nothing that it reads is selected or changes.
func (s *Scope) Unprompted(block addr.Block) bool {
	prompted := s.Selected(block)
	if node := s.Graph.Declaring(block); node != nil && !prompted {
		refgraph.Walk(node, refgraph.Upstream, map[*refgraph.Node]bool{}, func(above *refgraph.Node) {
			prompted = prompted || s.selected[above] || slices.ContainsFunc(above.Blocks(), func(b addr.Block) bool { return s.changed[b] })
		})
	}
	return !prompted
}

// addWatchers includes the data sources whose read is put off by a change anywhere above them, not only next to them.
func (s *Scope) addWatchers(changed *refgraph.Node, cause *Cause) (added []*refgraph.Node) {
	refgraph.Walk(changed, refgraph.Downstream, s.searched, func(node *refgraph.Node) {
		if node.IsResource(addr.Data) && watchesAncestors(node) {
			waits := &Cause{node, "is not read until after", cause}
			if s.affected[node] = true; !s.Has(node) {
				s.include(node, waits)
				added = append(added, node)
			}
		}
	})
	return added
}

func watchesAncestors(data *refgraph.Node) bool {
	for module := data.Module; module.Call != nil; module = module.Parent {
		if module.Call.Decl.Item("depends_on") != nil {
			return true
		}
	}
	return data.Decl.Conditions || slices.ContainsFunc(data.Reads, func(edge refgraph.Edge) bool { return edge.OrderOnly && !edge.Is(config.Resource) })
}

// addMovedModules takes a moving module whole. The binaries refuse to move a
// module onto one that exists, so the half that was left could never follow.
func (s *Scope) addMovedModules(change Change, cause *Cause) {
	var ends []addr.Module
	if change.MovedFrom.Module() == change.MovedTo.Module() {
		// Only keys differ, which also happens without any moved block when a call gains or loses count.
		ends = append(ends, outermostDifference(change.MovedFrom, change.MovedTo))
	}
	_, moves := s.Graph.Aliases(change.Block, false)
	for _, move := range moves {
		if _, isBlock := move.From.Block(); !isBlock && move.Is(config.Moved) {
			ends = append(ends, move.From.Module(), move.To.Module())
		}
	}
	before := s.Size()
	for _, end := range ends {
		if s.movedWhole[end] {
			continue
		}
		s.movedWhole[end] = true
		for _, block := range s.blocksWithin(end) {
			s.want(block, &Cause{block, "moves with", cause})
		}
	}
	if s.Size() > before {
		s.note(reason.ModuleMove, s.Graph.Nearest(change.MovedTo.Module()).Call, nothingToDo, "%s moves to %s, and a module moves whole", change.MovedFrom, change.MovedTo)
	}
}

func outermostDifference(a, b addr.ModuleInstance) addr.Module {
	for a.Parent() != b.Parent() {
		a, b = a.Parent(), b.Parent()
	}
	return a.Module()
}

func (s *Scope) blocksWithin(path addr.Module) (blocks []addr.Block) {
	if module := s.Graph.Module(path); module != nil {
		for _, inner := range module.Within() {
			for _, node := range inner.Nodes {
				blocks = append(blocks, node.Blocks()...)
			}
		}
	}
	blocks = append(blocks, s.undeclared...)
	return slices.DeleteFunc(blocks, func(block addr.Block) bool { return !path.Contains(block.Module()) || block.Mode() == addr.Ephemeral })
}

// AddRecordedDependents includes the blocks that depend on a changed one by record alone.
// Records are transitive, so those that the configuration explains are left to it: it knows where a change stops.
func (s *Scope) AddRecordedDependents(dependents []api.ClosureBlock) {
	var added []addr.Block
	for _, dependent := range dependents {
		node := s.Graph.Declaring(dependent.Address)
		if s.blocks[dependent.Address] != nil && (node == nil || s.affected[node]) {
			continue
		}
		ancestors := map[*refgraph.Node]bool{}
		if node != nil {
			refgraph.Walk(node, refgraph.Upstream, ancestors, func(*refgraph.Node) {})
		}
		for _, dependency := range dependent.Dependencies {
			block, isBlock := dependency.Block()
			if !isBlock && dependency.Covers(dependent.Via) {
				block = dependent.Via
			}
			if !s.changed[block] || block == dependent.Address || ancestors[s.Graph.Declaring(block)] {
				continue
			}
			if s.blocks[dependent.Address] == nil {
				s.want(dependent.Address, &Cause{dependent.Address, "is recorded as depending on", s.blocks[block]})
				added = append(added, dependent.Address)
			}
			if node != nil {
				s.affected[node] = true
			}
		}
	}
	if len(added) > 0 {
		s.note(reason.RecordedDependents, s.Graph.Declaring(added[0]), nothingToDo, "the state records that %s depended on what changes", some(added))
	}
	s.settle()
}

// InheritedCreateBeforeDestroy maps each resource of the scope that inherits the flag from
// outside the scope to one dependent that passes it on. The cut writes the flag out for these.
// A resource that is replaced gets that dependent instead, so that the binary decides the order itself.
func (s *Scope) InheritedCreateBeforeDestroy() map[*refgraph.Node]*refgraph.Node {
	inherited, seen := map[*refgraph.Node]*refgraph.Node{}, map[*refgraph.Node]bool{}
	for _, module := range s.Graph.Modules {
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
