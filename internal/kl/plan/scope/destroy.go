package scope

import (
	"maps"
	"slices"

	"kld/internal/api"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
)

// Destruction is the set of blocks that a scoped destroy removes: the selected ones and all that depend on them.
// The rest of the scope is only needed to evaluate them.
type Destruction struct {
	scope  *Scope
	doomed map[addr.Block]bool
	seen   map[*refgraph.Node]bool
	added  []addr.Block
}

// Destroy starts from the selected blocks.
func (s *Scope) Destroy() *Destruction {
	d := &Destruction{scope: s, doomed: map[addr.Block]bool{}, seen: map[*refgraph.Node]bool{}}
	for _, block := range s.Selection().Blocks {
		// A selected data source alone dooms nothing that reads it.
		if s.Selected(block) && block.Mode() == addr.Managed {
			d.doom(block, s.blocks[block])
		}
	}
	s.settle()
	return d
}

func (d *Destruction) doom(block addr.Block, cause *Cause) {
	s := d.scope
	if d.doomed[block] {
		return
	}
	s.want(block, cause)
	aliases, _ := s.Graph.Aliases(block, true)
	for _, address := range append(aliases, block) {
		d.doomed[address] = true
	}
	if !s.Selected(block) && block.Mode() == addr.Managed {
		d.added = append(d.added, block)
	}
	for _, address := range append(aliases, block) {
		if node := s.Graph.Declaring(address); node != nil {
			d.doomDependents(node, cause)
		}
	}
}

func (d *Destruction) doomDependents(node *refgraph.Node, cause *Cause) {
	d.scope.affected[node] = true
	refgraph.Walk(node, refgraph.Downstream, d.seen, func(dependent *refgraph.Node) {
		depends := &Cause{dependent, "depends on", cause}
		if dependent.IsRootOutput() {
			d.scope.include(dependent, depends)
		}
		if dependent.IsResource(addr.Managed) || dependent.IsResource(addr.Data) {
			d.doom(dependent.Blocks()[0], depends)
		}
	})
}

// AddRecordedDependents dooms what the state records as depending on a doomed block, and reports whether any was new.
func (d *Destruction) AddRecordedDependents(dependents []api.ClosureBlock) bool {
	before := len(d.doomed)
	for _, dependent := range dependents {
		if dependent.Why == api.Dependent {
			d.doom(dependent.Address, &Cause{dependent.Address, "is recorded as depending on", d.scope.blocks[dependent.Via]})
		}
	}
	d.scope.settle()
	return len(d.doomed) > before
}

// Blocks returns the doomed blocks, sorted.
func (d *Destruction) Blocks() []addr.Block {
	return slices.SortedFunc(maps.Keys(d.doomed), addr.Block.Compare)
}

// Dooms reports whether a block is to be destroyed.
func (d *Destruction) Dooms(block addr.Block) bool { return d.doomed[block] }

// Report notes the dependents among the scope's reasons, and says whether there are any.
func (d *Destruction) Report() bool {
	if len(d.added) > 0 {
		d.scope.note(reason.DestroyDependents, d.scope.Graph.Declaring(d.added[0]), "remove their references first if they should stay",
			"destroying the selection also destroys its dependents: %s", some(d.added))
	}
	return len(d.added) > 0
}
