// Package plan makes scoped plans. A plan is a pipeline, in which each stage hands a value to the next:
//
//	workspace and options → analysis → seeds → rounds → verified plan, with its claim
//
// The analysis (analysis.go) reads the configuration. With what kld and git know (evidence.go), package seeds
// turns the selection into seeds. Package rounds plans their scope on a cut configuration and a slice, and grows
// it until the plan's changes reach nothing outside it. That plan is then verified, explained and given its claim.
//
// Any stage may find that it cannot show a slice to be complete. It then returns a reason, and the whole
// configuration is planned on the trunk (trunk.go).
package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/seeds"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/pkg/model"
)

// Planner plans in one workspace.
type Planner struct {
	Workspace  *workspace.Workspace
	Invocation *workspace.Invocation
	Binary     engine.Binary
	State      client.State
	// Announce, if set, hears of a fallback before the slow plan begins.
	Announce func(reason.Reason)
}

// Refusal is a plan that kl will not make or will not let stand.
type Refusal struct {
	reason.Reason
	Because string
}

func (r *Refusal) Error() string { return r.Because }

// job is a plan whose seeds are known. Nothing changes it once the binary has been run.
type job struct {
	Options
	id       uuid.UUID
	began    time.Time
	analysis *Analysis
	paths    seeds.Paths
	evidence evidence
	drift    api.Drift
	found    seeds.Found
	// readers are the states that read this one. An Inspection does not ask for them.
	readers api.Readers
	// lendsToken is set if the binary may have kl's token for its remote states.
	lendsToken bool
	// fallback is set if it is already clear that only the trunk will do.
	fallback *reason.Reason
}

// Plan makes a plan. It changes neither the state nor the user's files. The caller must Close the result.
func (p Planner) Plan(ctx context.Context, options Options) (*Result, error) {
	if err := p.Workspace.RequireInitialised(); err != nil {
		return nil, err
	}

	tracing, err := p.startTracing(ctx, options)
	if err != nil {
		return nil, err
	}
	defer tracing.stop()

	usage := p.askForUsage(ctx)
	knownReaders := p.askForReaders(ctx)

	work, err := p.prepare(ctx, options)
	if err != nil {
		return nil, err
	}
	work.readers, err = knownReaders()
	if err != nil {
		return nil, err
	}

	binary, err := runner.New(p.runnerSetup(work))
	if err != nil {
		return nil, err
	}

	result, err := p.carryOut(ctx, work, binary)
	if err == nil {
		err = p.addTrace(ctx, work, tracing, result)
	}
	if err == nil {
		err = p.addSize(usage, result)
	}
	if err == nil {
		err = p.finish(ctx, work, result)
	}
	if err != nil {
		binary.Close()
		return nil, err
	}

	result.runner = binary
	return result, nil
}

func (p Planner) runnerSetup(work *job) runner.Setup {
	setup := runner.Setup{Workspace: p.Workspace, Invocation: p.Invocation, Binary: p.Binary, State: p.State}
	if work.lendsToken {
		setup.Env = p.State.RemoteStateLogin()
	}
	return setup
}

// prepare runs the stages that come before the binary.
func (p Planner) prepare(ctx context.Context, options Options) (*job, error) {
	selected, err := p.resolveSelection(ctx, options)
	if err != nil {
		return nil, err
	}

	// Neither question needs the configuration, so git and kld answer them while it is read.
	early := p.askEarly(ctx, selected)
	defer early.wait()
	knownDrift := p.askForDrift(ctx, options)

	work := &job{Options: options, id: uuid.New(), began: time.Now()}
	work.analysis, err = p.analyse()
	if err != nil {
		return nil, err
	}

	work.lendsToken = mayLendToken(work.analysis, p.State.Config)

	paths, notes, err := selected.complete(ctx, work.analysis)
	if err != nil {
		return nil, err
	}
	work.paths = paths

	work.evidence, err = p.gatherEvidence(ctx, work.analysis, selected, paths, early)
	if err != nil {
		return nil, err
	}
	work.drift, err = knownDrift()
	if err != nil {
		return nil, err
	}

	work.fallback = cmp.Or(options.fallback(), work.analysis.Fallback, work.evidence.fallback)
	if !options.Selects() && work.evidence.Record == nil {
		work.fallback = cmp.Or(work.fallback, &noRecord)
	}
	if work.analysis.Unreadable || !options.Selects() && work.fallback != nil {
		return work, nil
	}

	selection := seeds.Selection{
		Edits:            !options.Selects(),
		Drift:            work.drift.Drift,
		InstalledModules: options.ChangedSince != "",
		Paths:            paths,
		Targets:          options.targets(),
		Destroy:          options.Destroy,
	}
	work.found, err = seeds.Find(selection, work.evidence.Evidence)
	work.found.Notes = append(notes, work.found.Notes...)
	work.fallback = cmp.Or(work.fallback, work.found.Fallback)
	return work, err
}

var noRecord = reason.Reason{
	Code:    reason.NoRecord,
	Message: "kld has no record of what was last applied, so kl cannot tell what has been edited",
	Remedy:  "apply this plan, even if it is empty; if you know that it is, `kl provenance record --converged` is quicker",
}

// fallback returns the reason, if the options themselves ask for the trunk.
func (o Options) fallback() *reason.Reason {
	switch {
	case o.Full:
		return &reason.Reason{Code: reason.Requested, Message: "--full was given"}
	case o.Destroy && !o.Selects():
		return &reason.Reason{Code: reason.Requested, Message: "-destroy with no selection destroys everything"}
	case o.RefreshOnly && !o.Selects():
		return &reason.Reason{Code: reason.Requested, Message: "-refresh-only with no selection refreshes everything"}
	}
	return nil
}

// carryOut plans on a slice if it can, and else on the trunk.
func (p Planner) carryOut(ctx context.Context, work *job, binary *runner.Runner) (*Result, error) {
	fallback := work.fallback
	if fallback == nil {
		result, why, err := p.planSlice(ctx, work, binary)
		if why == nil {
			return result, err
		}
		fallback = why
	}

	switch {
	case work.Strict:
		return nil, &Refusal{Reason: *fallback, Because: "refused: --strict allows no plan on the whole state"}
	case slices.Contains(work.FailOn, fallback.Code):
		return nil, refusalFor(*fallback)
	case work.Destroy && work.Selects():
		return nil, &Refusal{Reason: *fallback, Because: "refused: a destroy that is not scoped would destroy everything; give -destroy no selection if you mean that"}
	case p.Announce != nil:
		p.Announce(*fallback)
	}
	return p.planTrunk(ctx, work, binary, *fallback)
}

func refusalFor(given reason.Reason) *Refusal {
	return &Refusal{Reason: given, Because: fmt.Sprintf("refused: --fail-on names %s", given.Code)}
}

// finish adds what every plan has, holds it to --fail-on, and reports it for the metrics.
func (p Planner) finish(ctx context.Context, work *job, result *Result) error {
	result.State = p.State.Name
	result.Claim.ID = work.id
	result.Claim.Scope = work.describe()
	if !p.refreshes() {
		result.Claim.Scope = append(result.Claim.Scope, "-refresh=false")
	}
	result.Summary = result.summary()
	result.Coverage = work.drift.Coverage

	if result.Claim.Version == 0 {
		result.Reasons = append(result.Reasons, newState(p.State.Name))
	}

	result.Reasons = append(result.Reasons, work.analysis.noteWorkspace()...)
	work.addReaders(result)
	p.addRemoteStates(work, result)

	report := api.PlanReport{Mode: result.Claim.Mode}
	for _, given := range result.Reasons {
		if slices.Contains(work.FailOn, given.Code) {
			return refusalFor(given)
		}
		report.Reasons = append(report.Reasons, given.Code)
	}

	p.State.ReportPlan(ctx, report)
	return nil
}

// newState warns of a plan against no state, since a mistyped name builds a second copy of everything.
func newState(name model.StateName) reason.Reason {
	return reason.Reason{
		Code:    reason.NewState,
		Message: fmt.Sprintf("warning: the state %s does not exist, so this plan starts from nothing and its apply creates the state", name),
		Remedy:  "if it should exist, check the backend's address; `kl states` lists the names",
	}
}
