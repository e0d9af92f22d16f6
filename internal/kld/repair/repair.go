// Package repair compares versions of a state, rolls them back, and merges saves that were kept.
//
// Its unit is the instance: the current object of an address together with
// its deposed objects. A repair is worked out on one version and committed
// only if what it touches is unchanged.
package repair

import (
	"context"
	"slices"

	"kld/internal/api"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

const (
	notice = "This changes the state's bookkeeping only. No cloud resource is created, changed or destroyed; run a plan afterwards."
	// maxListed bounds the changes and the warnings in one reply.
	maxListed = 2000
)

// Service repairs states.
type Service struct {
	Store  *store.Store
	Graphs *graphcache.Cache
}

// mostImportant cuts a long list of steps short, removals first and no-ops last.
func mostImportant(steps []step) []step {
	if len(steps) <= maxListed {
		return steps
	}
	byAction := map[api.Action][]step{}
	for _, s := range steps {
		byAction[s.action()] = append(byAction[s.action()], s)
	}
	return slices.Concat(byAction[api.Remove], byAction[api.Replace], byAction[api.Restore], byAction[api.NoOp])[:maxListed]
}

func newReport(head model.Snapshot, steps []step, outputs []outputStep) api.Repair {
	report := api.Repair{CurrentVersion: head.Number, Changes: []api.RepairChange{}, Warnings: []string{}, Notice: notice}
	for _, s := range mostImportant(steps) {
		report.Changes = append(report.Changes, s.change())
	}
	for _, s := range outputs[:min(len(outputs), maxListed)] {
		report.Changes = append(report.Changes, s.change())
	}
	report.Omitted = len(steps) + len(outputs) - len(report.Changes)
	return report
}

// onHead runs a repair on the head. Unless the caller expects one version, it starts again if a commit overtakes it.
func (s Service) onHead(ctx context.Context, name model.StateName, expect *int64, do func(model.Snapshot) (api.Repair, error)) (api.Repair, error) {
	for attempt := 1; ; attempt++ {
		head, err := s.Store.Head(ctx, name)
		if err != nil {
			return api.Repair{}, err
		}
		if expect != nil && *expect != head.Number {
			return api.Repair{}, model.Errorf(model.Conflict, model.CodeMoved, "%s is at version %d, not %d; preview again", name, head.Number, *expect)
		}
		if report, err := do(head); !model.HasCode(err, model.CodeMoved) || attempt == 5 {
			return report, err
		}
	}
}

func (s Service) commit(ctx context.Context, report api.Repair, edit store.Edit) (api.Repair, error) {
	written, err := s.Store.Edit(ctx, edit)
	report.Applied, report.NewVersion = err == nil, written.Number
	return report, err
}
