package plan

// This file gives a plan its source, its marks and its moves, and the warnings of package trace.

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"kld/internal/api"
	"kld/internal/kl/config"
	"kld/internal/kl/config/fingerprint"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/trace"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// tracing is what git and kld are asked while the plan is made. Each function waits for its answer.
type tracing struct {
	variableFiles []string
	source        func() *model.Source
	precedents    func() (api.Precedents, error)
	// stop ends the questions that are still open, and waits for them.
	stop func()
}

func (p Planner) startTracing(ctx context.Context, options Options) (*tracing, error) {
	message, err := trace.Message(options.Message)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(ctx)
	started := &tracing{variableFiles: trace.VariableFiles(p.Workspace, p.Invocation)}

	started.precedents = sync.OnceValues(func() (api.Precedents, error) { return p.askPrecedents(ctx, nil) })
	started.source = sync.OnceValue(func() *model.Source {
		if options.Untraced {
			return nil
		}
		return trace.SourceOf(ctx, p.Workspace, started.variableFiles, message)
	})

	var background sync.WaitGroup
	background.Go(func() { started.source() })
	background.Go(func() { _, _ = started.precedents() }) // addTrace sees the error

	started.stop = func() {
		cancel()
		background.Wait()
	}
	return started, nil
}

// askPrecedents takes a kld that is too old to know the question for one that has no precedents.
func (p Planner) askPrecedents(ctx context.Context, units []model.MarkedUnit) (api.Precedents, error) {
	precedents, err := p.State.Precedents(ctx, api.PrecedentsRequest{Units: units})
	if model.KindOf(err) == model.NotFound {
		return api.Precedents{}, nil
	}
	return precedents, err
}

// addTrace completes a result.
func (p Planner) addTrace(ctx context.Context, work *job, asked *tracing, result *Result) error {
	precedents, err := asked.precedents()
	if err != nil {
		return err
	}
	result.Reasons = append(result.Reasons, trace.CheckVariableFiles(asked.variableFiles, precedents.Last)...)

	changed := changedSymbols(result.outline)
	if !work.Untraced {
		result.Claim.Source = asked.source()
		result.Claim.Moves = movesIn(result.outline)
		p.addMarks(work.analysis, result.Settlement)

		// Beside an encrypted plan, the digests would let anyone test guesses.
		if work.analysis.Fallback == nil {
			result.Declarations = trace.Declarations(work.analysis.Graph, slices.Collect(maps.Keys(changed)))
		}
	}

	if precedents.Last == nil || !work.settles() || work.analysis.Fallback != nil {
		return nil
	}
	reversals, err := p.findReversals(ctx, p.plannedMarks(work, result, changed))
	if err != nil {
		return err
	}
	result.Reasons = append(result.Reasons, trace.CheckReversals(ctx, p.Workspace.Root, work.analysis.Graph, reversals)...)
	return ctx.Err()
}

// changedSymbols returns the managed resources and root outputs that a plan changes. The plan may be nil.
// An instance that only moves counts at its new address.
func changedSymbols(plan *engine.Plan) map[addr.Symbol]bool {
	changed := map[addr.Symbol]bool{}
	if plan == nil {
		return changed
	}

	for _, change := range plan.Changes {
		block := change.Address.Resource.Block()
		if change.Matters() && block.Mode() == addr.Managed {
			changed[block.Symbol()] = true
		}
	}
	for name, change := range plan.Outputs {
		if !change.Actions.NoOp() {
			changed[config.OutputSymbol(name)] = true
		}
	}
	return changed
}

// movesIn returns as many of a plan's moves as kld takes. It finds the others by their ids.
func movesIn(plan *engine.Plan) []model.Move {
	if plan == nil {
		return nil
	}

	var moves []model.Move
	for _, change := range plan.Changes {
		if change.Moved() && len(moves) < api.MaxMoves {
			moves = append(moves, model.Move{From: change.Previous, To: change.Address})
		}
	}
	return moves
}

// addMarks gives each fingerprint of a settlement, which may be nil, its mark.
func (p Planner) addMarks(analysis *Analysis, settlement *model.Settlement) {
	if settlement == nil {
		return
	}

	units := make([]model.Unit, len(settlement.Fingerprints))
	for i, settled := range settlement.Fingerprints {
		units[i] = settled.Unit
	}

	marks := fingerprint.Marks(analysis.Values, p.State.Name, units)
	for i, unit := range units {
		settlement.Fingerprints[i].Mark = marks[unit]
	}
}

// plannedMarks returns the units that a plan may change, as it would leave them.
func (p Planner) plannedMarks(work *job, result *Result, changed map[addr.Symbol]bool) []model.MarkedUnit {
	isFull := result.Claim.Mode == model.Full
	// A full plan that is only shown does not say what it changes.
	mayChangeAny := isFull && result.outline == nil

	var (
		planned []model.MarkedUnit
		gone    []model.Unit
	)
	switch {
	case result.Settlement != nil:
		var units []model.Unit
		for _, settled := range result.Settlement.Fingerprints {
			if changed[settled.Symbol] {
				units = append(units, settled.Unit)
			}
		}

		marks := fingerprint.Marks(work.analysis.Values, p.State.Name, units)
		for _, unit := range units {
			planned = append(planned, model.MarkedUnit{Unit: unit, Mark: marks[unit]})
		}
		gone = slices.Clone(result.Settlement.Forget)

	case isFull:
		planned = fingerprint.AllMarks(work.analysis.Values, p.State.Name)
	}

	if isFull && work.evidence.Record != nil {
		for _, stray := range work.evidence.Record.Strays {
			gone = append(gone, stray.Unit)
		}
	}
	for _, unit := range gone {
		planned = append(planned, model.MarkedUnit{Unit: unit, Mark: model.Absent})
	}

	return slices.DeleteFunc(planned, func(unit model.MarkedUnit) bool { return !mayChangeAny && !changed[unit.Symbol] })
}

func (p Planner) findReversals(ctx context.Context, planned []model.MarkedUnit) ([]model.Reversal, error) {
	// This stays well below kld's limit on the addresses in one request.
	const unitsPerRequest = 5000

	var reversals []model.Reversal
	for units := range slices.Chunk(planned, unitsPerRequest) {
		precedents, err := p.askPrecedents(ctx, units)
		if err != nil {
			return nil, err
		}
		reversals = append(reversals, precedents.Reversals...)
	}
	return reversals, nil
}

// CompareCheckout warns if the configuration here is not the one that a saved plan was made from, for what the plan changes.
func (p Planner) CompareCheckout(saved planfile.Saved) []reason.Reason {
	if len(saved.Declarations) == 0 {
		return nil
	}

	analysis, err := p.analyse()
	switch {
	case err != nil:
		return []reason.Reason{trace.CheckoutDiffers("this checkout cannot be compared with the plan: " + ui.OneLine(err))}
	case analysis.Unreadable:
		unreadable := analysis.Fallback
		return []reason.Reason{trace.CheckoutDiffers("kl cannot read " + cmp.Or(unreadable.File, "this checkout") + " in order to compare it with the plan")}
	}
	return trace.CheckDeclarations(analysis.Graph, saved.Declarations)
}
