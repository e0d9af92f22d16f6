package plan

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kl/engine"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// noteUndone looks for the mark of a checkout that is older than the state: a change that
// the selection has not caused, and that reverses what a scoped apply last did.
func (r *run) noteUndone(ctx context.Context, plan *engine.Plan) error {
	// Each block costs a request, and an old checkout shows in its first few.
	const maxAsked = 20
	seen, asked := map[addr.Block]bool{}, 0
	// What an unfinished apply left is not what anyone meant.
	for _, apply := range r.unfinished {
		for _, block := range apply.Writes.Blocks {
			seen[block] = true
		}
	}
	for _, c := range plan.Changes {
		block := c.Address.Resource.Block()
		if asked == maxAsked || seen[block] || block.Mode() != addr.Managed || c.Change.Actions.NoOp() {
			continue
		}
		if seen[block] = true; !r.scope.Unprompted(block) {
			continue
		}
		asked++
		past, err := r.State.History(ctx, c.Address, 1)
		if err != nil && model.KindOf(err) != model.NotFound {
			return err
		}
		if len(past.History) == 0 || past.History[0].Kind != model.KindApply || !reverses(c, past.History[0]) {
			continue
		}
		found := reason.Reason{Code: reason.UndoesApply, Remedy: "bring this checkout up to date; if you mean it, select that block too",
			Message: fmt.Sprintf("%s is not selected, and its change undoes what %s applied in version %d", c.Address, past.History[0].Actor, past.History[0].Version)}
		if node := r.graph.Declaring(block); node != nil {
			found.File, found.Line = node.Position()
		}
		if r.Strict {
			return &Refusal{found, "refused: --strict undoes no apply outside the selection"}
		}
		r.result.Reasons = append(r.result.Reasons, found)
	}
	return nil
}

func reverses(c engine.Change, last api.HistoryEvent) bool {
	switch actions := c.Change.Actions; {
	case actions.Create():
		return last.Change == api.Delete
	case actions.Delete():
		return last.Change == api.Create
	}
	done := map[string]attrs.Change{}
	for _, change := range last.Attributes {
		done[change.Path] = change
	}
	return slices.ContainsFunc(attrs.DiffPlanned(c.Address.Resource, c.Change.Before, c.Change.After), func(planned attrs.Change) bool {
		// A value that is absent from a plan may only be unknown.
		return planned.After != nil && bytes.Equal(planned.After, done[planned.Path].Before) && bytes.Equal(planned.Before, done[planned.Path].After)
	})
}
