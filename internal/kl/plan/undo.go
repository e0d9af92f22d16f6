package plan

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/rounds"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// maxUndoQuestions is how many blocks findUndone asks about. Each costs a request, and an old checkout shows in its first few.
const maxUndoQuestions = 20

// findUndone looks for the mark of a checkout that is older than the state: a change that
// the selection has not caused, and that reverses what a scoped apply last did.
func (p Planner) findUndone(ctx context.Context, work *job, last rounds.Last) ([]reason.Reason, error) {
	if !work.Selects() || !work.settles() {
		return nil, nil
	}

	var undone []reason.Reason
	for _, change := range work.unpromptedChanges(last) {
		past, err := p.State.History(ctx, change.Address, 1)
		if err != nil && model.KindOf(err) != model.NotFound {
			return nil, err
		}
		if len(past.History) == 0 || past.History[0].Kind != model.KindApply || !reverses(change, past.History[0]) {
			continue
		}

		event := past.History[0]
		given := reason.Reason{
			Code:    reason.UndoesApply,
			Message: fmt.Sprintf("%s is not selected, and its change undoes what %s applied in version %d", change.Address, event.Actor, event.Version),
			Remedy:  "bring this checkout up to date; if you mean it, select that block too",
		}
		if node := work.analysis.Graph.Declaring(change.Address.Resource.Block()); node != nil {
			given.File, given.Line = node.Position()
		}

		if work.Strict {
			return nil, &Refusal{Reason: given, Because: "refused: --strict undoes no apply outside the selection"}
		}
		undone = append(undone, given)
	}
	return undone, nil
}

// unpromptedChanges returns the first change of each block whose change is its own.
func (work *job) unpromptedChanges(last rounds.Last) []engine.Change {
	// What an unfinished apply left is not what anyone meant.
	seen := map[addr.Block]bool{}
	for _, apply := range work.evidence.Stored.Unfinished {
		for _, block := range apply.Writes.Blocks {
			seen[block] = true
		}
	}

	var changes []engine.Change
	for _, change := range last.Plan.Changes {
		block := change.Address.Resource.Block()
		if len(changes) == maxUndoQuestions || seen[block] || block.Mode() != addr.Managed || change.Change.Actions.NoOp() {
			continue
		}

		seen[block] = true
		if last.Scope.IsUnprompted(block) {
			changes = append(changes, change)
		}
	}
	return changes
}

func reverses(change engine.Change, last api.HistoryEvent) bool {
	switch actions := change.Change.Actions; {
	case actions.Create():
		return last.Change == api.Delete
	case actions.Delete():
		return last.Change == api.Create
	}

	done := map[string]attrs.Change{}
	for _, attribute := range last.Attributes {
		done[attribute.Path] = attribute
	}

	planned := attrs.DiffPlanned(change.Address.Resource, change.Change.Before, change.Change.After)
	return slices.ContainsFunc(planned, func(attribute attrs.Change) bool {
		// A value that is absent from a plan may only be unknown.
		earlier := done[attribute.Path]
		return attribute.After != nil && bytes.Equal(attribute.After, earlier.Before) && bytes.Equal(attribute.Before, earlier.After)
	})
}
