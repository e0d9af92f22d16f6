package plan

import (
	"context"
	"os"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/runner"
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
	result.ModuleDirs = nil
	// A configuration that kl cannot read may have some.
	result.EphemeralVariables = true
	result.Resumes = nil
	for _, apply := range r.unfinished {
		result.Resumes = append(result.Resumes, apply.ID)
	}
	trunk := runner.Trunk{Args: r.replaceArgs(), TextOnly: r.TextOnly}
	if r.graph != nil {
		result.Provenance, result.EphemeralVariables = Provenance(r.graph), hasEphemeralVariables(r.graph)
		var nodes []*refgraph.Node
		for _, module := range r.graph.Modules {
			nodes = append(nodes, module.Nodes...)
		}
		trunk.Types = typesOf(nodes)
		trunk.Unencrypted = r.graph.Root.Source.Encryption == nil && os.Getenv("TF_ENCRYPTION") == ""
	}
	outcome, err := result.runner.PlanTrunk(ctx, trunk)
	if err != nil {
		return err
	}
	result.take(outcome)
	if outcome.Plan != nil && r.Selects() {
		r.findBeyond(outcome.Plan)
	}
	return nil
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
