// Package plan makes scoped plans.
//
// It analyses the configuration, chooses a scope, and then runs the real binary
// on a cut configuration and a slice, growing the scope until the plan's
// changes reach nothing outside it. Where that cannot be shown to be complete,
// it plans the whole configuration on the trunk and says why.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// Options say what to plan.
type Options struct {
	Files        []string
	Targets      []addr.Target
	ChangedSince string
	Replace      []addr.Instance
	Destroy      bool
	Strict, Full bool
	// FailOn are the reasons that make a plan a Refusal.
	FailOn []reason.Code
	// TextOnly spares a full plan the time of `show -json`. Its Result may then have neither JSON nor HasChanges.
	TextOnly bool
}

// Planner plans in one workspace.
type Planner struct {
	Workspace  *workspace.Workspace
	Invocation *workspace.Invocation
	Binary     engine.Binary
	State      client.State
	// Announce, if set, hears of a fallback before the slow plan begins.
	Announce func(reason.Reason)
}

// Result is a finished plan. Close removes its files.
type Result struct {
	planfile.Manifest
	Reasons      []reason.Reason
	Slice, Trunk statefile.Size
	HasChanges   bool
	// Text and Diagnostics are the binary's own output; JSON is that of `show -json`.
	Text, Diagnostics, JSON []byte
	// Outside are the changes to what was not selected.
	Outside []Explanation
	// Included explains each block of the slice.
	Included []Explanation
	PlanFile string

	runner   *runner.Runner
	plainWay *reason.Reason
}

// Close removes the plan's scratch directory.
func (r *Result) Close() { r.runner.Close() }

// take makes an outcome of the binary the result.
func (r *Result) take(outcome *runner.Outcome) {
	r.Text = outcome.Text
	r.Diagnostics = outcome.Diagnostics
	r.JSON = outcome.JSON
	r.HasChanges = outcome.HasChanges
	r.PlanFile = outcome.PlanFile
	r.Hosting = outcome.Hosting
	r.plainWay = outcome.PlainWay
}

// run is one call of Plan.
type run struct {
	Planner
	Options
	result *Result
	// graph and scope are nil if the configuration could not be read.
	graph      *refgraph.Graph
	scope      *scope.Scope
	unfinished []model.Unfinished
}

// Plan makes a plan. It changes neither the state nor the user's files.
func (p Planner) Plan(ctx context.Context, options Options) (_ *Result, err error) {
	if err := p.Workspace.RequireInitialised(); err != nil {
		return nil, err
	}
	r := &run{Planner: p, Options: options, result: &Result{}}
	r.result.runner, err = runner.New(runner.Setup{Workspace: p.Workspace, Invocation: p.Invocation, Binary: p.Binary, State: p.State})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.result.Close()
		}
	}()
	r.result.Manifest = planfile.Manifest{State: p.State.Name, Claim: model.Claim{ID: uuid.New(), Scope: options.describe()}}
	if err = r.analyse(ctx); err == nil {
		err = r.planSlice(ctx)
	}
	if fallback, ok := errors.AsType[*reason.Reason](err); ok {
		err = r.fallBack(ctx, *fallback)
	}
	if err != nil {
		return nil, err
	}

	if r.result.plainWay != nil {
		r.result.Reasons = append(r.result.Reasons, *r.result.plainWay)
	}
	if r.result.Claim.Version == 0 {
		r.result.Reasons = append(r.result.Reasons, newState(p.State.Name))
	}
	for _, given := range r.result.Reasons {
		if slices.Contains(options.FailOn, given.Code) {
			return nil, refuseFor(given)
		}
	}

	r.result.Summary = r.result.summary()
	report := api.PlanReport{Mode: r.result.Claim.Mode}
	for _, given := range r.result.Reasons {
		report.Reasons = append(report.Reasons, given.Code)
	}
	p.State.ReportPlan(ctx, report)
	return r.result, nil
}

// Refusal is a plan that kl will not make or will not let stand.
type Refusal struct {
	reason.Reason
	Because string
}

func (r *Refusal) Error() string { return r.Because }

func (r *run) fallBack(ctx context.Context, why reason.Reason) error {
	switch {
	case r.Strict:
		return &Refusal{why, "refused: --strict allows no plan on the whole state"}
	case slices.Contains(r.FailOn, why.Code):
		return refuseFor(why)
	case r.Destroy:
		return &Refusal{why, "refused: a destroy that is not scoped would destroy everything; use the binary's own -destroy if you mean that"}
	case r.Announce != nil:
		r.Announce(why)
	}
	r.result.Reasons = []reason.Reason{why}
	return r.planTrunk(ctx)
}

func refuseFor(given reason.Reason) *Refusal {
	return &Refusal{Reason: given, Because: fmt.Sprintf("refused: --fail-on names %s", given.Code)}
}

// newState warns of a plan against no state, since a mistyped name builds a second copy of everything.
func newState(name model.StateName) reason.Reason {
	return reason.Reason{
		Code:    reason.NewState,
		Message: fmt.Sprintf("warning: the state %s does not exist, so this plan starts from nothing and its apply creates the state", name),
		Remedy:  "if it should exist, check the backend's address; `kl states` lists the names",
	}
}

// replaceArgs are the binary's options for Replace.
func (o Options) replaceArgs() (args []string) {
	for _, instance := range o.Replace {
		args = append(args, "-replace="+instance.String())
	}
	return args
}

func (o Options) describe() []string {
	scope := slices.Clone(o.Files)
	for _, target := range o.Targets {
		scope = append(scope, "--target "+target.String())
	}
	for _, instance := range o.Replace {
		scope = append(scope, "-replace "+instance.String())
	}
	if o.ChangedSince != "" {
		scope = append(scope, "--changed-since "+o.ChangedSince)
	}
	if o.Destroy {
		scope = append(scope, "-destroy")
	}
	if o.Full {
		scope = append(scope, "--full")
	}
	return scope
}

// Selects reports whether the options name anything to plan.
func (o Options) Selects() bool {
	return len(o.Files)+len(o.Targets)+len(o.Replace) > 0 || o.ChangedSince != ""
}
