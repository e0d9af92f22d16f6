package plan

import (
	"fmt"

	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/runner"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// Result is a finished plan. Close removes its files.
type Result struct {
	planfile.Manifest
	Reasons      []reason.Reason
	Slice, Trunk statefile.Size
	HasChanges   bool

	// Text and Diagnostics are the binary's own output, and JSON is that of `show -json`.
	Text, Diagnostics, JSON []byte
	// PlanFile is the binary's saved plan. It is "" if there was nothing to plan.
	PlanFile string

	// Outside are the changes to what was not selected.
	Outside []Explanation
	// Included explains each block of the slice.
	Included []Explanation
	// Edits is nil unless the record has chosen the scope. It then explains what was found to differ, and what that changes.
	Edits []Explanation
	// Coverage then says how old the checks for drift are.
	Coverage model.Coverage
	// Readers are the outputs that the plan changes and other states read.
	Readers []planfile.ReadOutput

	runner *runner.Runner
	// outline is nil if the binary has given no JSON.
	outline *engine.Plan
}

// Close removes the plan's scratch directory.
func (r *Result) Close() { r.runner.Close() }

// resultOf returns a result that holds a plan of the binary.
func resultOf(outcome *runner.Outcome, reasons []reason.Reason) *Result {
	result := &Result{
		Reasons:     reasons,
		HasChanges:  outcome.HasChanges,
		Text:        outcome.Text,
		Diagnostics: outcome.Diagnostics,
		JSON:        outcome.JSON,
		PlanFile:    outcome.PlanFile,
		outline:     outcome.Plan,
	}
	result.Hosting = outcome.Hosting

	if outcome.PlainWay != nil {
		result.Reasons = append(result.Reasons, *outcome.PlainWay)
	}
	return result
}

func (r *Result) summary() string {
	mode := r.Claim.Mode

	switch {
	case mode == model.Full && r.Trunk.Instances == 0:
		// An encrypted state has no count.
		return "full: the whole state, " + ui.Bytes(r.Trunk.Bytes)
	case mode == model.Full:
		return fmt.Sprintf("full: all %s, %s", ui.Plural(r.Trunk.Instances, "instance"), ui.Bytes(r.Trunk.Bytes))
	case r.Claim.Version == 0:
		return fmt.Sprintf("%s: the state does not exist yet", mode)
	}
	return fmt.Sprintf("%s: %s of %s, %s of %s", mode,
		ui.Count(r.Slice.Instances), ui.Plural(r.Trunk.Instances, "instance"), ui.Bytes(r.Slice.Bytes), ui.Bytes(r.Trunk.Bytes))
}
