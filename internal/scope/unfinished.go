package scope

import (
	"slices"

	"kld/internal/model"
	"kld/internal/reason"
	"kld/internal/refgraph"
	"kld/internal/tfconfig"
	"kld/pkg/addr"
)

// Resume takes over what an unfinished apply was to write, if the selection shares a block with it.
// The change that led to the rest may be done, and would then pull in nothing.
func (s *Scope) Resume(apply model.Unfinished) bool {
	i := slices.IndexFunc(apply.Writes.Blocks, func(block addr.Block) bool { return s.Selected(block) || s.affected[s.Graph.Declaring(block)] })
	if i < 0 {
		return false
	}
	var nodes, added []*refgraph.Node
	for _, block := range apply.Writes.Blocks {
		nodes = append(nodes, s.Graph.Declaring(block))
	}
	for _, name := range apply.Writes.Outputs {
		nodes = append(nodes, s.Graph.Root.Lookup(tfconfig.OutputSymbol(name)))
	}
	// What this checkout does not declare may be another's work, and is not for it to destroy.
	for _, node := range slices.DeleteFunc(nodes, func(node *refgraph.Node) bool { return node == nil }) {
		if s.affected[node] = true; !s.Has(node) {
			s.include(node, &Cause{Subject: node, Relation: "was part of an unfinished apply of " + apply.Writes.Blocks[i].String()})
			added = append(added, node)
		}
	}
	if s.settle(); len(added) > 0 {
		s.note(reason.UnfinishedApply, added[0], "nothing; this plan finishes it", "the apply %s ended half-way, and was also to change %s", apply.ID, some(added))
	}
	return true
}
