package plan

import (
	"bytes"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/rounds"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// fillManifest works out what the apply of a scoped plan must reserve, and what it brings up to date.
func (work *job) fillManifest(last rounds.Last, result *Result) {
	written := work.writtenBlocks(last)

	result.Claim = claimFor(last, written)
	result.Claim.Mode = modeOf(last, result.Reasons)
	result.ModuleDirs = last.ModuleDirs
	result.EphemeralVariables = work.analysis.hasEphemeralVariables()
	result.Empty = result.Claim.Writes.Empty() && !result.HasChanges
	result.Settlement = work.scopedSettlement(last.Scope, written)

	if !work.RefreshOnly {
		result.Resumes = work.found.Resumes
	}
	if work.settles() {
		work.noteDeclarations(last, result)
	}
}

func modeOf(last rounds.Last, reasons []reason.Reason) model.Mode {
	widens := func(given reason.Reason) bool { return slices.Contains(reason.Widening, given.Code) }
	if last.Widened || slices.ContainsFunc(reasons, widens) {
		return model.Widened
	}
	return model.Reduced
}

// claimFor reserves exclusively what the apply will write, and shares the rest of its slice.
func claimFor(last rounds.Last, written map[addr.Block]bool) model.Claim {
	claim := model.Claim{Version: last.Slice.Version, Commit: last.Slice.Commit, Serial: last.Slice.File.Header.Serial, Keys: last.Scope.Keys()}
	selection := last.Scope.Selection()

	for _, block := range selection.Blocks {
		if written[block] {
			claim.Writes.Blocks = append(claim.Writes.Blocks, block)
			claim.Checks = append(claim.Checks, block.Symbol())
		} else {
			claim.Reads.Blocks = append(claim.Reads.Blocks, block)
		}
	}

	for _, name := range selection.Outputs {
		if change, isPlanned := last.Plan.Outputs[name]; isPlanned && !change.Actions.NoOp() {
			claim.Writes.Outputs = append(claim.Writes.Outputs, name)
		} else {
			claim.Reads.Outputs = append(claim.Reads.Outputs, name)
		}
	}
	return claim
}

// writtenBlocks returns the blocks whose stored form the apply changes, with or without a change in the plan.
func (work *job) writtenBlocks(last rounds.Last) map[addr.Block]bool {
	written := maps.Clone(last.Changed)

	if work.Destroy {
		// No plan lists the data sources that go.
		for _, block := range last.Scope.Doomed() {
			written[block] = written[block] || block.Mode() == addr.Data
		}
		for _, block := range last.Scope.Selection().Blocks {
			written[block] = written[block] || block.Mode() == addr.Data && last.Scope.Role(work.analysis.Graph.Declaring(block)) == scope.Selected
		}
		return written
	}

	for _, resource := range slices.Concat(last.Slice.File.Resources, last.Refreshed.Resources) {
		block := resource.Addr.Block()
		node := work.analysis.Graph.Declaring(block)
		before, _ := last.Slice.File.Find(resource.Addr)
		after, _ := last.Refreshed.Find(resource.Addr)

		switch {
		case written[block]:
		case node == nil:
			written[block] = true
		case last.Scope.Role(node) >= scope.Reached:
			written[block] = !isStoredAlike(before, after)
		default:
			written[block] = mustBeRewritten(before, after)
		}
	}
	return written
}

func isStoredAlike(before, after statefile.Resource) bool {
	return before.Provider() == after.Provider() &&
		slices.EqualFunc(before.Objects, after.Objects, func(a, b statefile.Object) bool { return bytes.Equal(a.Body, b.Body) })
}

// mustBeRewritten is for a block that is only needed. That stays shared even though the binary tidies it, or
// every apply would queue behind the same hub. The exceptions are what a later plan or destroy would get wrong.
func mustBeRewritten(before, after statefile.Resource) bool {
	sameFlags := slices.EqualFunc(before.Objects, after.Objects, func(a, b statefile.Object) bool {
		return a.Compare(b) == 0 && a.Facts().CreateBeforeDestroy == b.Facts().CreateBeforeDestroy
	})
	if !sameFlags {
		return true
	}

	// With the edges that this apply adds, one that the configuration has dropped could close a cycle.
	kept := after.Dependencies()
	return slices.ContainsFunc(before.Dependencies(), func(old addr.Target) bool { return !slices.Contains(kept, old) })
}

// noteDeclarations lists the check results and origins that the apply brings up to date.
func (work *job) noteDeclarations(last rounds.Last, result *Result) {
	created := map[addr.Block]bool{}
	for _, change := range last.Plan.Changes {
		if change.Does(tfjson.ActionCreate) || change.Change.Importing != nil {
			created[change.Address.Resource.Block()] = true
		}
	}

	provenance := &result.Provenance
	for _, node := range last.Scope.Nodes() {
		symbol, named := node.Symbol()
		role := last.Scope.Role(node)
		creates := slices.ContainsFunc(node.Blocks(), func(block addr.Block) bool { return created[block] })

		// A call stands for all that is in it, so it counts only if all of that was planned.
		if !named || role < scope.Reached || node.Opens != nil && role != scope.Selected {
			continue
		}
		result.Claim.Checks = append(result.Claim.Checks, symbol)
		result.Empty = result.Empty && !node.Decl.Conditions

		origins := originsOf(node.Decl, node.Module.Path)
		provenance.Origins = append(provenance.Origins, origins...)
		if len(origins) == 0 && role == scope.Selected {
			// It may have had an override, or conditions, that are now gone.
			provenance.Forget = append(provenance.Forget, symbol)
		}
		if creates {
			result.Creates = append(result.Creates, origins...)
		}
	}

	if !work.Selects() {
		provenance.Origins = append(provenance.Origins, originsAround(last.Scope)...)
	}

	vanished := work.vanished(last.Scope, result.Settlement)
	provenance.Forget = append(provenance.Forget, vanished...)
	result.Claim.Checks = append(result.Claim.Checks, vanished...)
}

// originsAround returns the origins of the calls and providers in a scope. No edit selects those by itself, but a later -f may have to know their files.
func originsAround(planned *scope.Scope) []model.Origin {
	var origins []model.Origin
	for _, node := range planned.Nodes() {
		if node.Opens != nil || node.Is(config.Provider) {
			origins = append(origins, originsOf(node.Decl, node.Module.Path)...)
		}
	}
	return origins
}

// vanished returns the symbols that will be gone from both configuration and state once a scope is applied.
func (work *job) vanished(planned *scope.Scope, settlement *model.Settlement) []addr.Symbol {
	graph, stored := work.analysis.Graph, work.evidence.Stored

	gone := map[addr.Symbol]bool{}
	for _, symbol := range work.found.Vanished {
		gone[symbol] = true
	}
	for _, name := range stored.OrphanOutputs {
		gone[config.OutputSymbol(name)] = planned.WhyOutput(name) != nil
	}
	if settlement != nil && !work.Selects() {
		for _, unit := range settlement.Forget {
			gone[unit.Symbol] = gone[unit.Symbol] || isUnstored(graph.Find(unit.Symbol))
		}
	}

	// A call that is gone stays on record for as long as any orphan of it does.
	for _, stays := range []bool{false, true} {
		for _, orphan := range stored.Orphans {
			if (planned.Why(orphan) == nil) == stays {
				gone[orphan.Symbol()] = !stays
				gone[seeds.MissingPart(graph, orphan)] = !stays
			}
		}
	}

	maps.DeleteFunc(gone, func(_ addr.Symbol, isGone bool) bool { return !isGone })
	return slices.SortedFunc(maps.Keys(gone), addr.Symbol.Compare)
}

// isUnstored reports whether a declaration is gone, or has lost the conditions whose results the state held.
func isUnstored(node *refgraph.Node) bool { return node == nil || !node.ShowsInPlan() }
