package plan

import (
	"bytes"
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// claim works out what the apply must reserve: exclusively what it will write, shared the rest.
func (r *run) claim(state *statefile.File, plan *engine.Plan) error {
	refreshed, err := engine.RefreshedState(r.result.PlanFile)
	if err != nil {
		return fmt.Errorf("the binary's saved plan cannot be read: %w", err)
	}
	written, created := map[addr.Block]bool{}, map[addr.Block]bool{}
	if !r.Destroy {
		r.markRewritten(state, refreshed, written)
	}
	for _, change := range changesOf(plan) {
		written[change.Block] = true
	}
	for _, c := range plan.Changes {
		if c.Does(tfjson.ActionCreate) || c.Change.Importing != nil {
			created[c.Address.Resource.Block()] = true
		}
	}
	claim, selection := &r.result.Claim, r.scope.Selection()
	for _, block := range selection.Blocks {
		if written[block] || r.Destroy && block.Mode() == addr.Data && r.scope.Affected(r.graph.Declaring(block)) {
			claim.Writes.Blocks = append(claim.Writes.Blocks, block)
			claim.Checks = append(claim.Checks, block.Symbol())
		} else {
			claim.Reads.Blocks = append(claim.Reads.Blocks, block)
		}
	}
	for _, name := range selection.Outputs {
		if change, planned := plan.Outputs[name]; planned && !change.Actions.NoOp() {
			claim.Writes.Outputs = append(claim.Writes.Outputs, name)
		} else {
			claim.Reads.Outputs = append(claim.Reads.Outputs, name)
		}
	}
	r.result.Empty = claim.Writes.Empty() && !r.result.HasChanges
	r.noteDeclarations(created)
	return nil
}

func hasEphemeralVariables(graph *refgraph.Graph) bool {
	return slices.ContainsFunc(graph.Root.Nodes, func(node *refgraph.Node) bool { return node.Decl.Ephemeral })
}

// noteDeclarations lists the check results and origins that the apply brings up to date.
func (r *run) noteDeclarations(created map[addr.Block]bool) {
	result := r.result
	result.EphemeralVariables = hasEphemeralVariables(r.graph)
	if r.Destroy {
		return
	}
	for _, node := range r.scope.Nodes() {
		symbol, named := node.Symbol()
		// A call stands for all that is in it, so it counts only if all of that was planned.
		if !named || !r.scope.Affected(node) || node.Opens != nil && !r.scope.Chosen(node) {
			continue
		}
		result.Claim.Checks = append(result.Claim.Checks, symbol)
		result.Empty = result.Empty && !node.Decl.Conditions
		origins := originsOf(node.Decl, node.Module.Path)
		if result.Provenance.Origins = append(result.Provenance.Origins, origins...); len(origins) == 0 && r.scope.Chosen(node) {
			// It may have had an override, or conditions, that are now gone.
			result.Provenance.Forget = append(result.Provenance.Forget, symbol)
		}
		if slices.ContainsFunc(node.Blocks(), func(block addr.Block) bool { return created[block] }) {
			result.Creates = append(result.Creates, origins...)
		}
	}
	vanished := r.scope.Vanished()
	result.Provenance.Forget, result.Claim.Checks = append(result.Provenance.Forget, vanished...), append(result.Claim.Checks, vanished...)
}

// markRewritten finds the blocks whose stored form changes without a change in the plan.
//
// A block that is only needed stays shared, even though the binary re-reads or
// tidies it; otherwise every apply would queue behind the same hub. The
// exceptions are what a later plan could get wrong if it were not recorded.
func (r *run) markRewritten(stored, refreshed *statefile.File, written map[addr.Block]bool) {
	for _, resource := range slices.Concat(stored.Resources, refreshed.Resources) {
		block := resource.Addr.Block()
		before, _ := stored.Find(resource.Addr)
		after, _ := refreshed.Find(resource.Addr)
		node := r.graph.Declaring(block)
		same := func(a, b statefile.Object) bool {
			return a.Compare(b) == 0 && a.Facts().CreateBeforeDestroy == b.Facts().CreateBeforeDestroy
		}
		if r.scope.Affected(node) {
			same = func(a, b statefile.Object) bool {
				return bytes.Equal(a.Body, b.Body) && before.Provider() == after.Provider()
			}
		}
		if node == nil || !slices.EqualFunc(before.Objects, after.Objects, same) {
			written[block] = true
		}
	}
}
