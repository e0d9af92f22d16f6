// Package rounds plans a scope, and grows it until the plan's changes reach nothing outside it.
//
// Each round fetches the scope's slice from kld and has the binary plan it. What both tell becomes
// findings, from which package scope makes the next scope. When a round's changes have reached
// further, the next one looks ahead, so that a chain of any length takes three rounds.
package rounds

import (
	"context"
	"errors"
	"slices"

	"kld/internal/api"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// State is what the rounds ask of kld.
type State interface {
	Slice(context.Context, api.ClosureRequest) (api.Slice, error)
	Closure(context.Context, api.ClosureRequest) (api.Closure, error)
	Presence(context.Context, api.PresenceRequest) (api.Presence, error)
}

// Binary plans a scope on its slice. Among its errors is *runner.Failure.
type Binary interface {
	Plan(ctx context.Context, planned *scope.Scope, slice *statefile.File) (Planned, error)
}

// Planned is one plan of the binary.
type Planned struct {
	*runner.Outcome
	// Refreshed is the slice as the plan has found it.
	Refreshed  *statefile.File
	ModuleDirs planfile.ModuleDirs
	// Fallback is set, and nothing else, if the scope cannot be planned on a slice.
	Fallback *reason.Reason
}

// Job is what to plan.
type Job struct {
	Basis  scope.Basis
	Values *values.Evaluator
	Seeds  []scope.Seed
	// LeftOut and Reshaped are as in seeds.Found.
	LeftOut  []addr.Block
	Reshaped []*refgraph.Node
	Destroy  bool
	// OnlyNewData lets the scope grow by nothing but the new results of data sources. Such a plan must not be applied.
	OnlyNewData bool
	// Lineage is given to the slice.
	Lineage string
}

// Last is the round whose changes reach nothing outside its scope.
type Last struct {
	Planned
	Scope *scope.Scope
	Slice Slice
	// Changed holds the blocks that its plan changes, or finds changed.
	Changed map[addr.Block]bool
	// Widened is set if the first round's scope did not suffice.
	Widened bool
}

// Run plans a job. If the result has a Fallback, it has nothing else.
func Run(ctx context.Context, job Job, state State, binary Binary) (Last, error) {
	k := newKnowledge(job, state)
	ahead := lookAhead{limit: -1}
	widened := false

	for {
		last, err := k.round(ctx, binary, ahead.seeds)

		// What lies ahead may have an error, or need the trunk, although no change will reach it.
		_, isRefused := errors.AsType[*runner.Failure](err)
		if len(ahead.seeds) > 0 && (isRefused || last.Fallback != nil) {
			ahead.fail()
			continue
		}
		if err != nil || last.Fallback != nil {
			return last, err
		}

		exact, err := k.scope(ctx, nil)
		if err != nil {
			return Last{}, err
		}
		if exact.Equal(last.Scope) {
			last.Scope = exact
			last.Widened = widened
			return last, nil
		}

		widened = true
		ahead.take(exact.LookAhead(last.Scope, k.findings))
	}
}

// round plans the scope of the job's seeds and some more, and adds the plan's changes to the findings.
func (k *knowledge) round(ctx context.Context, binary Binary, more []scope.Seed) (Last, error) {
	planned, slice, err := k.fetch(ctx, more)
	if err != nil {
		return Last{}, err
	}

	outcome, err := binary.Plan(ctx, planned, slice.File)
	if err != nil || outcome.Fallback != nil {
		return Last{Planned: outcome}, err
	}

	k.noteSharedFacts(planned, slice.File, outcome.Refreshed)
	changed, err := k.noteChanges(ctx, slice, outcome)
	return Last{Planned: outcome, Scope: planned, Slice: slice, Changed: changed}, err
}

// lookAhead holds the seeds that the next round adds on a guess, nearest first.
type lookAhead struct {
	seeds []scope.Seed
	// limit is how many it may hold, or negative if there is none.
	limit int
}

func (a *lookAhead) take(seeds []scope.Seed) {
	a.seeds = seeds
	if a.limit >= 0 && len(seeds) > a.limit {
		a.seeds = slices.Clip(seeds[:a.limit])
	}
}

// fail makes the next round go without a guess, since the error may be the scope's own, and later ones look half as far.
func (a *lookAhead) fail() {
	a.limit = len(a.seeds) / 2
	a.seeds = nil
}
