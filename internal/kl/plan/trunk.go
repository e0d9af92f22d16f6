package plan

import (
	"context"
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/scope"
	"kld/pkg/model"
)

// planTrunk is a plain plan: the real directory, the whole state, and the lock when it is applied.
func (r *run) planTrunk(ctx context.Context) error {
	status, err := r.State.Status(ctx)
	if err != nil {
		return err
	}
	result := r.result
	result.Claim = model.Claim{ID: result.Claim.ID, Scope: result.Claim.Scope, Mode: model.Full}
	if status.Head != nil && status.Head.Exists() {
		result.Claim.Version, result.Claim.Commit, result.Slice, result.Trunk = status.Head.Number, status.Head.Commit, status.Head.Size, status.Head.Size
	}
	result.ModuleDirs, result.ReadsRemoteState, result.EphemeralVariables = nil, r.graph == nil, false
	result.Resumes = nil
	for _, apply := range r.unfinished {
		result.Resumes = append(result.Resumes, apply.ID)
	}
	if r.graph != nil {
		r.noteWholeConfiguration()
	}
	command := engine.Run{Chdir: r.Workspace.Chdir, Env: r.State.BackendEnv(r.State.URL(), "", r.State.Token, result.ReadsRemoteState && r.Workspace.Backend.PasswordFromEnv)}
	command.Env["TF_DATA_DIR"] = result.dir.Join("data")
	if err := r.Workspace.PrivateDataDir(command.Env["TF_DATA_DIR"], nil); err != nil {
		return err
	}
	if err := r.runPlan(ctx, command, nil); err != nil || r.TextOnly {
		return err
	}
	plan, err := r.readPlan(ctx, command)
	if err == nil && r.Selects() {
		r.findBeyond(plan)
	}
	return err
}

func (r *run) noteWholeConfiguration() {
	r.result.Provenance, r.result.EphemeralVariables = Provenance(r.graph), hasEphemeralVariables(r.graph)
	for _, module := range r.graph.Modules {
		for _, node := range module.Nodes {
			r.result.ReadsRemoteState = r.result.ReadsRemoteState || slices.ContainsFunc(node.Decl.Blocks, isRemoteState)
		}
	}
}

// findBeyond sorts a full plan's changes into those that the selection is known to reach, and the rest.
func (r *run) findBeyond(plan *engine.Plan) {
	if r.scope == nil {
		r.scope = scope.New(refgraph.Empty())
	}
	for changes, size := changesOf(plan), -1; size != r.scope.Size(); {
		size = r.scope.Size()
		r.scope.AddChanges(changes)
	}
	r.explain(plan)
	r.result.Included = nil
	for _, change := range r.result.Outside {
		if len(change.Chain) == 0 {
			r.result.Beyond = append(r.result.Beyond, change.Address)
		}
	}
}
