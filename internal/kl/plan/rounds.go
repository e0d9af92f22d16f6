package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/kl/config"
	"kld/internal/kl/engine"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// stage is where the rounds of a scoped plan run.
type stage struct {
	mirror *scratch.Mirror
	server *sliceServer
	// destruction is set in a scoped destroy.
	destruction *scope.Destruction
}

func noScratch(err error) error {
	return &reason.Reason{Code: reason.NoScratch, Message: fmt.Sprintf("the scratch directory cannot be set up: %v", err),
		Remedy: "point TMPDIR at a file system with symbolic links; on Windows, turn on Developer Mode"}
}

func (r *run) planSlice(ctx context.Context) (err error) {
	var b stage
	if b.mirror, err = r.result.dir.Mirror(r.Workspace.Root); err != nil {
		return noScratch(err)
	}
	defer func() { err = cmp.Or(err, b.mirror.CopyBack()) }()
	if b.server, err = startSliceServer(); err != nil {
		return noScratch(err)
	}
	defer b.server.stop()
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
	if err := r.scope.PathHazard(r.dirs(), r.Workspace.LinkedCwd()); err != nil {
		return nil, err
	}
	cut, err := CutOf(r.scope, config.Relocation{Dirs: r.dirs(), Mirror: filepath.ToSlash(b.mirror.Top), Volume: filepath.VolumeName(r.Workspace.Root)})
	if err != nil {
		return nil, err
	}
	r.result.ModuleDirs = cut.Dirs
	if !r.graph.Root.Source.BackendIsPlain() {
		cut.Files["kl-backend-"+r.result.Claim.ID.String()[:8]+".tf.json"] = r.Workspace.Backend.BlankBlock()
	}
	dataDir := r.result.dir.Join("data")
	if err := errors.Join(b.mirror.Write(cut.Files), r.Workspace.PrivateDataDir(dataDir, cut.Manifest)); err != nil {
		return nil, noScratch(err)
	}
	b.server.serve(state)
	command := engine.Run{Chdir: b.mirror.Root, Env: map[string]string{
		"TF_DATA_DIR": dataDir, "TF_HTTP_ADDRESS": b.server.url, "TF_HTTP_LOCK_ADDRESS": "", "TF_HTTP_UNLOCK_ADDRESS": "",
	}}
	var extra []string
	if b.destruction != nil {
		if extra, err = r.destroyArgs(b.destruction, state); err != nil {
			return nil, err
		}
	}
	if err := r.runPlan(ctx, command, extra); err != nil {
		return nil, err
	}
	plan, err := r.readPlan(ctx, command)
	if err == nil && engine.ValuesHold(r.result.JSON, filepath.Base(r.result.dir.Path)) {
		err = &reason.Reason{Code: reason.PathSensitive, Message: "a value in the plan holds the path of kl's scratch directory",
			Remedy: "pass path.cwd or abspath(path.root) to what asks for the working directory"}
	}
	return plan, err
}

func changesOf(plan *engine.Plan) (changes []scope.Change) {
	for _, c := range slices.Concat(plan.Changes, plan.Drift) {
		if !c.Matters() {
			continue
		}
		change := scope.Change{Block: c.Address.Resource.Block(), Replaced: c.Does(tfjson.ActionCreate) && len(c.Change.Actions) > 1}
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
