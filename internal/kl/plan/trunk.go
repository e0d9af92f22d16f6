package plan

import (
	"context"

	"kld/internal/kl/plan/cut"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/rounds"
	"kld/internal/kl/plan/runner"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/model"
)

// planTrunk is a plain plan: the real directory, the whole state, and the lock when it is applied.
func (p Planner) planTrunk(ctx context.Context, work *job, binary *runner.Runner, why reason.Reason) (*Result, error) {
	status, err := p.State.Status(ctx)
	if err != nil {
		return nil, err
	}

	// The fingerprints come first: an edit during a long plan must not pass for applied.
	analysis := work.analysis
	var settlement *model.Settlement
	var readFiles planfile.ReadFiles
	if work.settles() && !work.TextOnly && analysis.Fallback == nil {
		settlement = p.wholeSettlement(ctx, analysis)
		readFiles = p.readFiles(analysis, analysis.nodes())
	}

	// Only the JSON tells which outputs change.
	textOnly := work.TextOnly && len(work.Targets) == 0 && !work.mayBeRead()

	trunk := runner.Trunk{Args: work.binaryArgs(), TextOnly: textOnly, Unencrypted: analysis.Fallback == nil}
	if !analysis.Unreadable {
		trunk.Types = cut.Types(analysis.nodes())
	}
	outcome, err := binary.PlanTrunk(ctx, trunk)
	if err != nil {
		return nil, err
	}

	result := resultOf(outcome, []reason.Reason{why})
	result.Claim.Mode = model.Full
	result.Settlement = settlement
	result.ReadFiles = readFiles
	result.Refresh = p.refreshOfTrunk(work, outcome.Plan)
	result.EphemeralVariables = analysis.hasEphemeralVariables()

	if head := status.Head; head != nil && head.Exists() {
		result.Claim.Version = head.Number
		result.Claim.Commit = head.Commit
		result.Slice = head.Size
		result.Trunk = head.Size
	}

	if work.settles() {
		result.Provenance = provenanceOf(analysis.Graph)
	}
	if !work.RefreshOnly {
		for _, apply := range work.evidence.Stored.Unfinished {
			result.Resumes = append(result.Resumes, apply.ID)
		}
	}

	if outcome.Plan == nil || !work.Selects() {
		return result, nil
	}
	work.findBeyond(outcome, result)
	return result, work.spareSiblings(outcome.Plan)
}

// findBeyond sorts a full plan's changes into those that the selection is known to reach, and the rest.
func (work *job) findBeyond(outcome *runner.Outcome, result *Result) {
	reached := scope.Close(work.evidence.basis(), work.found.Seeds, rounds.FindingsOf(outcome.Plan))

	result.Outside = work.changesOutside(reached, outcome.Plan)
	for _, change := range result.Outside {
		if len(change.Chain) == 0 {
			result.Beyond = append(result.Beyond, change.Address)
		}
	}
}
