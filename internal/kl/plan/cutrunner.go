package plan

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"kld/internal/kl/config"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/cut"
	"kld/internal/kl/plan/rounds"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/statefile"
)

// cutRunner is the rounds' binary: it cuts a scope, and has the runner plan that.
type cutRunner struct {
	Planner
	work   *job
	runner sliceRunner
}

// sliceRunner is what a cutRunner needs of a runner.Runner.
type sliceRunner interface {
	MirrorTop() (string, error)
	ProvidersSeeRealDirectory() bool
	PlanSlice(context.Context, runner.Slice) (*runner.Outcome, error)
}

// Plan implements rounds.Binary.
func (c cutRunner) Plan(ctx context.Context, planned *scope.Scope, state *statefile.File) (rounds.Planned, error) {
	use := cut.FilesUsedBy(planned, c.work.analysis.Values)
	if hazard := c.hazardIn(use); hazard != nil {
		return rounds.Planned{Fallback: hazard}, nil
	}

	input, err := c.inputFor(planned, state, use)
	if err != nil {
		return asFallback(err)
	}
	outcome, err := c.runner.PlanSlice(ctx, input)

	// If the provider host has failed meanwhile, the providers have seen the mirror after all.
	if hazard := c.hazardIn(use); hazard != nil && ctx.Err() == nil {
		return rounds.Planned{Fallback: hazard}, nil
	}
	if err != nil {
		return asFallback(err)
	}

	refreshed, err := engine.RefreshedState(outcome.PlanFile)
	if err != nil {
		return rounds.Planned{}, fmt.Errorf("the binary's saved plan cannot be read: %w", err)
	}
	return rounds.Planned{Outcome: outcome, Refreshed: refreshed, ModuleDirs: input.ModuleDirs}, nil
}

func (c cutRunner) hazardIn(use cut.FileUse) *reason.Reason {
	if use.Hazard == nil && use.ProviderHazard != nil && !c.runner.ProvidersSeeRealDirectory() {
		return use.ProviderHazard
	}
	return use.Hazard
}

func (c cutRunner) inputFor(planned *scope.Scope, state *statefile.File, use cut.FileUse) (runner.Slice, error) {
	mirror, err := c.runner.MirrorTop()
	if err != nil {
		return runner.Slice{}, err
	}

	relocation := config.Relocation{Mirror: filepath.ToSlash(mirror), Volume: filepath.VolumeName(c.Workspace.Root), ReadRealFiles: use.ReadRealFiles}

	// With ephemeral variables, the apply is given the real files again, and would find other values there.
	var blanked cut.Blanked
	if analysis := c.work.analysis; !analysis.hasEphemeralVariables() {
		blanked = cut.BlankUnread(planned, analysis.Values, analysis.VarFiles, use)
	}

	written, err := cut.Of(planned, relocation, blanked)
	if err != nil {
		return runner.Slice{}, err
	}

	args := c.work.binaryArgs()
	if c.work.Destroy {
		targets, err := c.work.destroyTargets(planned, state)
		if err != nil {
			return runner.Slice{}, err
		}
		args = append(args, targets...)
	}

	return runner.Slice{
		Files:        written.Files,
		Modules:      written.Modules,
		ModuleDirs:   written.Dirs,
		VarFiles:     blanked.Files,
		State:        state,
		Args:         args,
		Types:        cut.Types(planned.Nodes()),
		Paths:        use.Paths,
		ReadsAnyPath: use.AnyPath,
	}, nil
}

// asFallback turns the runner's errors that a plan on the trunk would not have into reasons.
func asFallback(err error) (rounds.Planned, error) {
	why := &reason.Reason{Message: err.Error()}
	_, isNoScratch := errors.AsType[*runner.NoScratchError](err)

	switch {
	case isNoScratch:
		why.Code = reason.NoScratch
		why.Remedy = "point TMPDIR at a file system with symbolic links; on Windows, turn on Developer Mode"
	case errors.Is(err, runner.ErrScratchInValues):
		why.Code = reason.PathSensitive
		why.Remedy = "pass path.cwd or abspath(path.root) to what asks for the working directory"
	default:
		return rounds.Planned{}, err
	}
	return rounds.Planned{Fallback: why}, nil
}
