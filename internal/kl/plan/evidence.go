package plan

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"kld/internal/api"
	"kld/internal/kl/config"
	"kld/internal/kl/config/fingerprint"
	"kld/internal/kl/config/git"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// evidence is what kld and git know that bears on a plan.
type evidence struct {
	seeds.Evidence
	// head is the version that was surveyed. It is zero if there is no state.
	head model.Version
	// finished are the moves with nothing left to move.
	finished refgraph.MoveIndex
	// prints is nil if the state has no record.
	prints *prints
	// fallback is set if kld cannot see inside the state.
	fallback *reason.Reason
}

func (e evidence) basis() scope.Basis {
	return scope.Basis{Graph: e.Values.Graph, Orphans: e.Stored.Orphans, Pending: e.Pending, Finished: e.finished, KnowsKeys: e.Values.KnowsKeys}
}

// earlyAnswers are being worked out in the background. Each function waits for its own.
type earlyAnswers struct {
	edits  func() []git.Past
	record func() (api.Record, error)
}

func (p Planner) askEarly(ctx context.Context, selected *selection) earlyAnswers {
	early := earlyAnswers{
		edits: sync.OnceValue(func() []git.Past { return selected.beforeEdits(ctx) }),
		record: sync.OnceValues(func() (api.Record, error) {
			return p.State.CompareRecord(ctx, api.RecordRequest{Scheme: fingerprint.Scheme})
		}),
	}

	go early.edits()
	go early.wait()
	return early
}

func (e earlyAnswers) wait() {
	_, _ = e.record() // whoever needs it sees its error
	e.edits()
}

func (p Planner) gatherEvidence(ctx context.Context, analysis *Analysis, selected *selection, paths seeds.Paths, early earlyAnswers) (evidence, error) {
	found := evidence{Evidence: seeds.Evidence{Values: analysis.Values, VarFiles: analysis.VarFiles, Locked: analysis.Locked, BinaryVersion: p.Binary.Version.Number}}

	// The two fill in different fields, and only the second evaluates anything.
	var group errgroup.Group
	group.Go(func() error { return p.survey(ctx, analysis.Graph, paths, &found) })
	group.Go(func() error {
		record, err := early.record()
		if err != nil || !record.Exists || analysis.Fallback != nil {
			return err
		}
		found.prints, found.Record, err = p.compareRecord(ctx, analysis, record.Salt)
		return err
	})
	if err := group.Wait(); err != nil {
		return evidence{}, err
	}

	found.Git = selected.gitEvidence(ctx, analysis, early.edits())
	return found, nil
}

// survey asks kld what the state holds beyond the configuration, and which moves are pending.
func (p Planner) survey(ctx context.Context, graph *refgraph.Graph, paths seeds.Paths, into *evidence) error {
	reply, err := p.State.Survey(ctx, surveyRequest(graph, paths))

	switch {
	case model.HasCode(err, model.CodeOpaqueState):
		into.Stored.Opaque = true
		into.fallback = &reason.Reason{Code: reason.OpaqueState, Message: err.Error(), Remedy: "slices need a state in format 4 that is not encrypted"}
		into.Pending = refgraph.IndexMoves(graph.Moves)
		return nil
	case model.HasCode(err, model.CodeNoState):
		into.finished = refgraph.IndexMoves(graph.Moves)
		return nil
	case err != nil:
		return err
	}

	into.head = reply.Head
	into.Stored = seeds.Stored{Orphans: reply.Orphans, OrphanOutputs: reply.OrphanOutputs, Origins: reply.Origins, Unfinished: reply.Unfinished}

	stored, err := p.storedSources(ctx, graph, reply.Orphans)
	into.Pending, into.finished = refgraph.SortMoves(graph.Moves, func(from addr.Target) bool { return stored[from] })
	return err
}

// surveyRequest describes each module's declarations once.
func surveyRequest(graph *refgraph.Graph, paths seeds.Paths) api.SurveyRequest {
	// The root comes first, but is described last.
	request := api.SurveyRequest{Modules: make([]api.DeclaredModule, 1)}
	root := describeModule(graph.Root, &request, map[string]int{})
	request.Modules[0] = root

	for _, node := range graph.Root.Nodes {
		if node.IsRootOutput() {
			request.Outputs = append(request.Outputs, node.Decl.Name)
		}
	}

	for _, selected := range paths.List {
		comesWithDir := selected.Implied && paths.HasDir(selected.Name)
		if !comesWithDir && (!selected.Implied || config.IsConfigFile(selected.Name)) {
			request.Paths = append(request.Paths, selected.Name)
		}
	}
	return request
}

// describeModule adds the modules that one calls to a request. positions holds those that it has already.
func describeModule(module *refgraph.Module, request *api.SurveyRequest, positions map[string]int) api.DeclaredModule {
	declared := api.DeclaredModule{Blocks: make([]addr.Block, 0, len(module.Nodes))}

	for _, node := range module.Nodes {
		declared.Blocks = append(declared.Blocks, node.Decl.Blocks...)
		if node.Opens == nil {
			continue
		}

		// Calls of one directory can still differ, in the versions installed below them.
		child := describeModule(node.Opens, request, positions)
		key := node.Opens.Source.Dir
		if len(child.Calls) > 0 {
			key += fmt.Sprint(child.Calls)
		}

		if positions[key] == 0 {
			positions[key] = len(request.Modules)
			request.Modules = append(request.Modules, child)
		}
		if declared.Calls == nil {
			declared.Calls = map[string]int{}
		}
		declared.Calls[node.Decl.Name] = positions[key]
	}
	return declared
}

// storedSources tells at which sources of moves the state holds anything.
func (p Planner) storedSources(ctx context.Context, graph *refgraph.Graph, orphans []addr.Block) (map[addr.Target]bool, error) {
	// This stays well below kld's limit on the addresses in one request.
	const addressesPerRequest = 5000

	holdsOrphans := map[addr.Target]bool{}
	for _, orphan := range orphans {
		holdsOrphans[orphan.Target()] = true
		for module := orphan.Module(); !module.IsRoot(); module, _ = module.Parent() {
			holdsOrphans[module.Target()] = true
		}
	}

	// The orphans settle the question for most: a source that is no longer declared.
	stored := map[addr.Target]bool{}
	var open []addr.Target
	for _, move := range graph.Moves {
		switch mayHoldAny := graph.At(move.From) != nil || holdsOrphans[move.From.Keyless()]; {
		case mayHoldAny && (move.From.Keyed() || graph.At(move.From) != nil):
			open = append(open, move.From)
		case mayHoldAny:
			stored[move.From] = true
		}
	}

	for addresses := range slices.Chunk(open, addressesPerRequest) {
		reply, err := p.State.Presence(ctx, api.PresenceRequest{Addresses: addresses})
		if err != nil {
			return nil, err
		}
		for _, present := range reply.Addresses {
			stored[present] = true
		}
	}
	return stored, nil
}

// beforeEdits returns what the configuration's kinds of file held before the present edits.
// For -f, git is only evidence: when it cannot answer there is less of it, and kl says what it then has to guess.
func (s *selection) beforeEdits(ctx context.Context) []git.Past {
	if s.base == "" {
		return nil
	}

	past, _ := s.repo.Before(ctx, s.base, func(file string) bool {
		name := filepath.Base(file)
		return config.IsConfigFile(name) || config.IsVarFile(name) || name == config.LockFile
	})
	return past
}

func (s *selection) gitEvidence(ctx context.Context, analysis *Analysis, edits []git.Past) seeds.Git {
	if s.base == "" {
		return seeds.Git{}
	}

	found := seeds.Git{Earlier: map[string][]byte{}, Former: s.originsIn(edits, analysis)}
	for _, old := range edits {
		if !old.IsLink {
			found.Earlier[s.relative(old.Path)] = old.Text
		}
	}

	found.Search = sync.OnceValue(func() []model.Origin {
		served, links := servedModules(analysis.Graph), analysis.links()
		recent, _ := s.repo.Recent(ctx, func(file string) bool {
			if !config.IsConfigFile(filepath.Base(file)) {
				return false
			}
			name := s.relative(file)
			return served[path.Dir(name)] != nil || links[name] != nil
		})
		return s.originsIn(recent, analysis)
	})
	return found
}

// servedModules returns the modules that each directory is the source of.
func servedModules(graph *refgraph.Graph) map[string][]addr.Module {
	served := map[string][]addr.Module{}
	for _, module := range graph.Modules {
		served[module.Source.Path] = append(served[module.Source.Path], module.Path)
	}
	return served
}

// originsIn returns what earlier texts declared, in every module that their directory now serves.
func (s *selection) originsIn(past []git.Past, analysis *Analysis) []model.Origin {
	if len(past) == 0 {
		return nil
	}
	served, links := servedModules(analysis.Graph), analysis.links()

	var origins []model.Origin
	for _, old := range past {
		name := s.relative(old.Path)

		for _, file := range append([]string{name}, links[name]...) {
			modules := served[path.Dir(file)]
			if len(modules) == 0 || !config.IsConfigFile(file) {
				continue
			}

			// A text that never parsed was never applied, and declares nothing.
			for _, decl := range config.ParseText(file, old.Text).Decls {
				for _, module := range modules {
					origins = append(origins, originsOf(decl, module)...)
				}
			}
		}
	}
	return origins
}
