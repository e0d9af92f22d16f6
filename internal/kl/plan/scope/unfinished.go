package scope

import (
	"slices"

	"github.com/google/uuid"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Resume takes over the work of the unfinished applies that share a block with the selection, and returns their ids.
// The change that led to the rest of that work may be done, and would then pull in nothing.
// A destroy finds the dependents by itself.
func (s *Scope) Resume(applies []model.Unfinished, destroy bool) (resumed []uuid.UUID) {
	// One apply's work may share a block with another's.
	for before := -1; before < len(resumed); {
		before = len(resumed)
		for _, apply := range applies {
			i := slices.IndexFunc(apply.Writes.Blocks, func(block addr.Block) bool { return s.Selected(block) || s.affected[s.Graph.Declaring(block)] })
			if i < 0 || slices.Contains(resumed, apply.ID) {
				continue
			}
			if resumed = append(resumed, apply.ID); !destroy {
				s.takeOver(apply, apply.Writes.Blocks[i])
			}
		}
	}
	return resumed
}

func (s *Scope) takeOver(apply model.Unfinished, shared addr.Block) {
	var nodes, added []*refgraph.Node
	for _, block := range apply.Writes.Blocks {
		nodes = append(nodes, s.Graph.Declaring(block))
	}
	for _, name := range apply.Writes.Outputs {
		nodes = append(nodes, s.Graph.Root.Lookup(config.OutputSymbol(name)))
	}
	// What this checkout does not declare may be another's work, and is not for it to destroy.
	for _, node := range slices.DeleteFunc(nodes, func(node *refgraph.Node) bool { return node == nil }) {
		if s.affected[node] = true; !s.Has(node) {
			s.include(node, &Cause{Subject: node, Relation: "was part of an unfinished apply of " + shared.String()})
			added = append(added, node)
		}
	}
	if s.settle(); len(added) > 0 {
		s.note(reason.UnfinishedApply, added[0], "nothing; this plan finishes it", "the apply %s ended half-way, and was also to change %s", apply.ID, some(added))
	}
}
