package plan

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/engine/providerhost"
	"kld/internal/kl/plan/rounds"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/pkg/slice"
)

// Inspection is a configuration that has been read once, so that many slices of it can be planned and looked at.
// None of those plans can be applied.
//
// Evaluating a configuration is not safe for concurrent use. So whoever uses an Inspection from several
// goroutines must hold its lock for everything, and Inspector.Plan lets go of that while the binary runs.
type Inspection struct {
	sync.Mutex

	Basis  scope.Basis
	Values *values.Evaluator
	// Record is nil if the state has none.
	Record *seeds.Record
	// Selection is the scope of what the options select. It is nil if that is everything.
	Selection *scope.Scope

	planner Planner
	work    *job
	host    *providerhost.Host
}

// Inspect reads the configuration, and what kld knows of it. Of the options, only those that select count.
func (p Planner) Inspect(ctx context.Context, options Options) (*Inspection, error) {
	if err := p.Workspace.RequireInitialised(); err != nil {
		return nil, err
	}

	work, err := p.prepare(ctx, Options{Files: options.Files, Targets: options.Targets, ChangedSince: options.ChangedSince})
	if err != nil {
		return nil, err
	}
	if why := cmp.Or(work.analysis.Fallback, work.evidence.fallback); why != nil {
		return nil, &Refusal{Reason: *why, Because: "refused: this configuration cannot be sliced; `kl plan --full` shows its drift"}
	}

	// They are as large as the configuration, and only an apply needs them.
	work.evidence.prints = nil

	inspection := &Inspection{
		Basis:   work.evidence.basis(),
		Values:  work.analysis.Values,
		Record:  work.evidence.Record,
		planner: p,
		work:    work,
		host:    providerhost.New(p.Workspace.Root, p.Workspace.DataDir),
	}

	// A selection whose reach cannot be shown may reach anything.
	if work.Selects() && work.found.Fallback == nil {
		inspection.Selection = scope.Close(inspection.Basis, work.found.Seeds, scope.Findings{})
	}
	return inspection, nil
}

// Inspector plans one slice of an Inspection at a time. Several can work side by side.
type Inspector struct {
	inspection *Inspection
	runner     *runner.Runner
}

// NewInspector returns an Inspector, which the caller must Close.
func (i *Inspection) NewInspector() (*Inspector, error) {
	setup := i.planner.runnerSetup(i.work)
	setup.Host = i.host

	binary, err := runner.New(setup)
	if err != nil {
		return nil, err
	}
	return &Inspector{inspection: i, runner: binary}, nil
}

// Close removes the scratch directory.
func (i *Inspector) Close() { i.runner.Close() }

// Plan plans some seeds, what they need, and the readers of data sources with a new result. It follows no other change.
// Among its errors are *runner.Failure and, for a scope that cannot be planned on a slice, *Refusal.
func (i *Inspector) Plan(ctx context.Context, chosen []scope.Seed) (rounds.Last, error) {
	inspection := i.inspection
	work := inspection.work

	last, err := rounds.Run(ctx, rounds.Job{
		Basis:       inspection.Basis,
		Values:      inspection.Values,
		Seeds:       slices.Concat(chosen, settingsOf(inspection.Basis.Graph)),
		OnlyNewData: true,
		Lineage:     slice.Lineage(work.id),
	}, inspection.planner.State, cutRunner{Planner: inspection.planner, work: work, runner: yieldingRunner{Runner: i.runner, lock: inspection}})
	if err != nil {
		return rounds.Last{}, err
	}

	why := last.Fallback
	if why == nil {
		why = work.findDefect(last)
	}
	if why != nil {
		return rounds.Last{}, &Refusal{Reason: *why, Because: "only a full plan can check this: " + why.Message}
	}
	return last, nil
}

// settingsOf returns the root module's terraform blocks, which every cut needs for the sake of its backend.
func settingsOf(graph *refgraph.Graph) []scope.Seed {
	var settings []scope.Seed
	for _, node := range graph.Root.Nodes {
		if node.Is(config.Settings) {
			cause := &scope.Cause{Subject: node, Relation: "is part of every plan"}
			settings = append(settings, scope.Seed{Place: refgraph.Place{Node: node}, Role: scope.Needed, Cause: cause})
		}
	}
	return settings
}

// yieldingRunner lets go of a lock for as long as the binary runs.
type yieldingRunner struct {
	*runner.Runner
	lock sync.Locker
}

func (r yieldingRunner) PlanSlice(ctx context.Context, cut runner.Slice) (*runner.Outcome, error) {
	r.lock.Unlock()
	defer r.lock.Lock()

	// With -refresh=false in TF_CLI_ARGS, everything would look clean.
	cut.Args = append(cut.Args, "-refresh=true")
	return r.Runner.PlanSlice(ctx, cut)
}
