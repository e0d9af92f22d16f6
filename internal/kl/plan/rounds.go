package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// stage is where the rounds of a scoped plan run.
type stage struct {
	mirrorTop string
	// destruction is set in a scoped destroy.
	destruction *scope.Destruction
}

// asFallback turns the runner's errors that a plan on the trunk would not have into reasons.
func asFallback(err error) error {
	if _, ok := errors.AsType[*runner.NoScratchError](err); ok {
		return &reason.Reason{Code: reason.NoScratch, Message: err.Error(),
			Remedy: "point TMPDIR at a file system with symbolic links; on Windows, turn on Developer Mode"}
	}
	if errors.Is(err, runner.ErrScratchInValues) {
		return &reason.Reason{Code: reason.PathSensitive, Message: err.Error(),
			Remedy: "pass path.cwd or abspath(path.root) to what asks for the working directory"}
	}
	return err
}

func (r *run) planSlice(ctx context.Context) (err error) {
	var b stage
	if b.mirrorTop, err = r.result.runner.MirrorTop(); err != nil {
		return asFallback(err)
	}
	r.scope.AddBackend()
	if r.result.Claim.Mode = model.Reduced; slices.ContainsFunc(r.scope.Reasons, func(given reason.Reason) bool { return given.Code == reason.UnfinishedApply }) {
		r.result.Claim.Mode = model.Widened
	}
	if r.Destroy {
		b.destruction = r.scope.Destroy()
	}
	for {
		state, err := r.fetchSlice(ctx)
		if err != nil {
			return err
		}
		if grew, err := r.doomRecordedDependents(ctx, b); err != nil {
			return err
		} else if grew {
			continue
		}
		plan, err := r.round(ctx, b, state)
		if err != nil {
			return err
		}
		before := r.scope.Size()
		if !r.Destroy {
			dependents, err := r.recordedDependents(ctx, r.scope.AddChanges(changesOf(plan)), 1)
			if err != nil {
				return err
			}
			r.scope.AddRecordedDependents(dependents)
		}
		if r.scope.Size() == before {
			return r.conclude(ctx, b, state, plan)
		}
		r.result.Claim.Mode = model.Widened
	}
}

// round plans the present scope on its slice.
func (r *run) round(ctx context.Context, b stage, state *statefile.File) (*engine.Plan, error) {
	if err := r.pathHazard(); err != nil {
		return nil, err
	}
	cut, err := CutOf(r.scope, config.Relocation{Dirs: r.dirs(), Mirror: filepath.ToSlash(b.mirrorTop), Volume: filepath.VolumeName(r.Workspace.Root)})
	if err != nil {
		return nil, err
	}
	r.result.ModuleDirs = cut.Dirs
	args := r.replaceArgs()
	if b.destruction != nil {
		if args, err = r.destroyArgs(b.destruction, state); err != nil {
			return nil, err
		}
	}
	sawRealDirectory := r.result.runner.ProvidersSeeRealDirectory()
	outcome, err := r.result.runner.PlanSlice(ctx, runner.Slice{
		Files: cut.Files, Modules: cut.Manifest, ModuleDirs: cut.Dirs, State: state, Args: args, Types: typesOf(r.scope.Nodes()),
		ReadsAnyPath: true,
	})
	// If the provider host has failed meanwhile, the providers have seen the mirror after all.
	if sawRealDirectory != r.result.runner.ProvidersSeeRealDirectory() {
		err = cmp.Or(r.pathHazard(), err)
	}
	if err != nil {
		return nil, asFallback(err)
	}
	r.result.take(outcome)
	return outcome.Plan, nil
}

func (r *run) pathHazard() error {
	return r.scope.PathHazard(r.dirs(), r.Workspace.LinkedCwd(), r.result.runner.ProvidersSeeRealDirectory())
}

// typesOf returns, sorted and never nil, the types of resources and their kin that some nodes name.
func typesOf(nodes []*refgraph.Node) []string {
	types := []string{}
	for _, node := range nodes {
		decl := node.Decl
		if decl == nil {
			continue
		}
		blocks := slices.Clone(decl.Blocks)
		for _, end := range []addr.Target{decl.From, decl.To} {
			if block, isBlock := end.Block(); isBlock {
				blocks = append(blocks, block)
			}
		}
		for _, block := range blocks {
			_, resourceType, _ := block.Parts()
			types = append(types, resourceType)
		}
		if decl.Kind == config.Action {
			// Its symbol is action.TYPE.NAME.
			types = append(types, strings.Split(decl.Symbol.String(), ".")[1])
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}

func changesOf(plan *engine.Plan) (changes []scope.Change) {
	for _, c := range slices.Concat(plan.Changes, plan.Drift) {
		if !c.Matters() {
			continue
		}
		change := scope.Change{Block: c.Address.Resource.Block(), Replaced: c.Replaces()}
		if c.Moved() {
			change.MovedFrom, change.MovedTo = c.Previous.Resource.Module(), c.Address.Resource.Module()
			changes = append(changes, scope.Change{Block: c.Previous.Resource.Block()})
		}
		changes = append(changes, change)
	}
	return changes
}

// verify is the last line of defence: the cut must not have caused any change of its own.
func (r *run) verify(b stage, plan *engine.Plan) error {
	failed := func(address addr.Instance, problem string) error {
		return &reason.Reason{Code: reason.CheckFailed, Message: fmt.Sprintf("on the slice, %s %s", address, problem), Remedy: "this is a defect of kl; please report it"}
	}
	for _, c := range plan.Changes {
		block, deleted := c.Address.Resource.Block(), c.Change.Actions.Delete()
		node := r.graph.Declaring(block)
		switch {
		case block.Mode() == addr.Ephemeral:
		case r.scope.Why(block) == nil:
			return failed(c.Address, "is planned although its state was not fetched")
		case node != nil && (!r.scope.Has(node) || c.Reason == "delete_because_no_resource_config" && !r.Destroy):
			return failed(c.Address, "lost its configuration")
		case deleted && b.destruction != nil && block.Mode() == addr.Managed && !b.destruction.Dooms(block):
			return failed(c.Address, "would be destroyed although it does not depend on the selection")
		case deleted && r.Strict && r.scope.UnknownOrigin(block):
			return &Refusal{reason.Reason{Code: reason.OrphanUnknownOrigin, Message: fmt.Sprintf("no file declares %s, and nobody knows which did", block),
				Remedy: "name it with --target if it should go"}, "refused: --strict destroys no orphan of unknown origin"}
		}
	}
	return nil
}

func (r *run) conclude(ctx context.Context, b stage, state *statefile.File, plan *engine.Plan) error {
	if err := r.verify(b, plan); err != nil {
		return err
	}
	if b.destruction != nil && b.destruction.Report() {
		r.result.Claim.Mode = model.Widened
	}
	r.scope.ReportLeftOut()
	r.result.Reasons = r.scope.Reasons
	if !r.Destroy {
		if err := r.noteUndone(ctx, plan); err != nil {
			return err
		}
	}
	r.explain(plan)
	return r.claim(state, plan)
}
