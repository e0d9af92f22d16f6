package plan

// This file holds what a plan has to do with drift: it takes in what is known, and its refresh counts as a check.

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"kld/internal/api"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/rounds"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// askForDrift asks kld in the background what has drifted, if the record is to choose the scope. The function waits for the answer.
func (p Planner) askForDrift(ctx context.Context, options Options) func() (api.Drift, error) {
	if options.Selects() || options.fallback() != nil {
		return func() (api.Drift, error) { return api.Drift{}, nil }
	}

	answer := sync.OnceValues(func() (api.Drift, error) {
		drift, err := p.State.Drift(ctx)
		if model.HasCode(err, model.CodeNoState) || model.HasCode(err, model.CodeNoRoute) {
			// Neither a new state nor an older kld has any findings.
			return api.Drift{}, nil
		}
		return drift, err
	})

	go func() { _, _ = answer() }() // whoever needs it sees its error
	return answer
}

// refreshOfSlice returns what the apply of a scoped plan reports as checked, or nil.
func (p Planner) refreshOfSlice(work *job, last rounds.Last) *planfile.Refresh {
	if work.Destroy || !p.refreshes() {
		return nil
	}

	parts := map[addr.Instance]bool{}
	for _, resource := range last.Refreshed.Resources {
		for _, object := range resource.Objects {
			parts[model.PartOf(addr.Instance{Resource: resource.Addr, Key: object.Key})] = true
		}
	}
	// These add what the refresh has found gone, and what the apply creates.
	for _, change := range slices.Concat(last.Plan.Drift, last.Plan.Changes) {
		parts[model.PartOf(change.Address)] = true
	}

	maps.DeleteFunc(parts, func(part addr.Instance, _ bool) bool { return !model.CanDrift(part.Resource.Block()) })
	if len(parts) == 0 {
		return nil
	}

	checked := slices.SortedFunc(maps.Keys(parts), addr.Instance.Compare)
	return &planfile.Refresh{Began: work.began, Refresh: model.Refresh{Checked: checked, Mended: mendedBy(last.Plan)}}
}

// refreshOfTrunk is refreshOfSlice for a full plan, which is nil if it is only shown.
func (p Planner) refreshOfTrunk(work *job, plan *engine.Plan) *planfile.Refresh {
	if plan == nil || work.Destroy || !p.refreshes() {
		return nil
	}

	// The state may be encrypted, and its addresses are then none of kld's business.
	refresh := &planfile.Refresh{Began: work.began, Refresh: model.Refresh{Whole: true}}
	if work.analysis.Fallback == nil {
		refresh.Mended = mendedBy(plan)
	}
	return refresh
}

// mendedBy returns the instances that a plan has found to differ from the state, and changes.
func mendedBy(plan *engine.Plan) []addr.Instance {
	differs := map[addr.Instance]bool{}
	for _, drift := range plan.Drift {
		differs[drift.Address] = true
	}

	var mended []addr.Instance
	for _, change := range plan.Changes {
		if differs[change.Address] && change.Matters() {
			mended = append(mended, change.Address)
		}
	}
	return mended
}

// refreshes reports whether the binary will ask the providers. Of several -refresh options, the last counts.
func (p Planner) refreshes() bool {
	for _, option := range slices.Backward(p.Invocation.PlanOptions) {
		name, value, hasValue := strings.Cut(strings.TrimLeft(option, "-"), "=")
		if name == "refresh" {
			isOn, _ := strconv.ParseBool(value) // the binary refuses anything else
			return isOn || !hasValue
		}
	}
	return true
}
