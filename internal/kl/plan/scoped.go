package plan

import (
	"context"
	"fmt"
	"slices"

	"kld/internal/kl/capacity"
	"kld/internal/kl/config"
	"kld/internal/kl/config/values"
	"kld/internal/kl/plan/rounds"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// planSlice makes a scoped plan. It returns a reason, and nothing else, if that turns out not to be possible.
func (p Planner) planSlice(ctx context.Context, work *job, binary *runner.Runner) (*Result, *reason.Reason, error) {
	if p.hasNothingToPlan(work) {
		return emptyResult(work, p.Binary.Version.Number), nil, nil
	}

	last, err := rounds.Run(ctx, rounds.Job{
		Basis:    work.evidence.basis(),
		Values:   work.analysis.Values,
		Seeds:    work.found.Seeds,
		LeftOut:  work.found.LeftOut,
		Reshaped: work.found.Reshaped,
		Destroy:  work.Destroy,
		Lineage:  slice.Lineage(work.id),
	}, p.State, cutRunner{Planner: p, work: work, runner: binary})
	if err != nil || last.Fallback != nil {
		return nil, last.Fallback, err
	}

	if defect := work.findDefect(last); defect != nil {
		return nil, defect, nil
	}
	if err := work.checkTerms(last); err != nil {
		return nil, nil, err
	}

	undone, err := p.findUndone(ctx, work, last)
	if err != nil {
		return nil, nil, err
	}

	result := resultOf(last.Outcome, slices.Concat(work.found.Notes, last.Scope.Notes, work.noteLeftOut(last.Scope), undone))
	result.Slice = last.Slice.Size
	result.Trunk = last.Slice.Trunk
	result.Growth = capacity.GrowthOfData(last.Slice.File, last.Refreshed, p.Binary.Version.Product)
	work.explain(last.Scope, last.Plan, result)
	work.fillManifest(last, result)
	if result.Settlement != nil && !work.TextOnly {
		result.ReadFiles = p.readFiles(work.analysis, last.Scope.Nodes())
	}
	result.Refresh = p.refreshOfSlice(work, last)
	return result, nil, nil
}

func (work *job) noteLeftOut(planned *scope.Scope) []reason.Reason {
	left := slices.DeleteFunc(slices.Clone(work.found.LeftOut), func(orphan addr.Block) bool { return planned.Why(orphan) != nil })
	if len(left) == 0 {
		return nil
	}

	return []reason.Reason{{
		Code:    reason.OrphanLeftOut,
		Message: fmt.Sprintf("no file declares %s, which is not the selection's and is left alone", ui.Some(left, 3)),
		Remedy:  "select the file that it came from, or name it with --target",
	}}
}

// hasNothingToPlan reports whether a plan with no selection has found nothing that differs,
// and whether the binary, were it run, would accept its invocation.
func (p Planner) hasNothingToPlan(work *job) bool {
	hasSeeds := slices.ContainsFunc(work.found.Seeds, func(seed scope.Seed) bool {
		return seed.Role > scope.Needed || !seed.Place.Node.Is(config.Settings)
	})
	if work.Selects() || hasSeeds || work.AlwaysRunsBinary {
		return false
	}

	root := work.analysis.Graph.Root
	setsUndeclared := slices.ContainsFunc(p.Invocation.Variables, func(source workspace.VariableSource) bool {
		return source.Kind == workspace.OptionValue && root.Lookup(config.VariableSymbol(source.Name)) == nil
	})
	return !setsUndeclared && p.backendIsAsInitialised(work.analysis.Values)
}

// backendIsAsInitialised reports whether the backend block is surely what `init` saw. In doubt, the binary must judge.
func (p Planner) backendIsAsInitialised(evaluator *values.Evaluator) bool {
	// The last block counts, since override files come last.
	var backend *config.Item
	for _, node := range evaluator.Graph.Root.Nodes {
		for _, item := range node.Items() {
			if node.Is(config.Settings) && (item.Name == "backend" || item.Name == "cloud") {
				backend = item
			}
		}
	}
	if backend == nil || backend.Facts == nil || backend.Facts.Constant != "http" {
		return false
	}

	settings, known := evaluator.Root.Settings(backend)
	return known && p.Workspace.SurelyAccepts(settings)
}

// emptyPlan is what `show -json` says of a plan with nothing in it.
const emptyPlan = `{"format_version":"1.2","terraform_version":%q,"planned_values":{"root_module":{}},"resource_changes":[],"output_changes":{},"errored":false}`

// emptyResult is the plan for which the binary need not run.
func emptyResult(work *job, binaryVersion string) *Result {
	head := work.evidence.head
	result := &Result{
		Trunk: head.Size,
		Text:  []byte("\nNo changes. Nothing differs from what was last applied.\n"),
		JSON:  fmt.Appendf(nil, emptyPlan, binaryVersion),
		Edits: []Explanation{},
	}

	result.Empty = true
	result.Claim = model.Claim{Mode: model.Reduced, Version: head.Number, Commit: head.Commit, Serial: head.Serial}
	result.Resumes = work.found.Resumes
	result.Settlement = work.scopedSettlement(scope.Close(work.evidence.basis(), nil, scope.Findings{}), nil)
	return result
}
