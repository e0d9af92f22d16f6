// Package repair compares versions of a state, rolls them back, merges saves that were kept,
// removes and renames instances, and moves them to another state (move.go).
//
// Its unit is the instance: the current object of an address together with its deposed objects.
// A side is an instance as one version has it, and a step takes an instance from one side to
// another. Every repair goes the same way:
//
//  1. Read the parts of the versions that matter (rollback.go, merge.go).
//  2. Work out the steps (step.go), and what about them may surprise the user (warnings.go).
//  3. Turn the steps into a report and an edit of the store (report.go, edit.go).
//  4. Unless it is a preview, commit the edit. The store refuses it if what it touches has changed meanwhile.
package repair

import (
	"context"

	"github.com/cenkalti/backoff/v5"

	"kld/internal/api"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

// maxAttempts is how often a repair is worked out before it gives up on a state that keeps changing.
const maxAttempts = 5

// Service repairs states.
type Service struct {
	Store  *store.Store
	Graphs *graphcache.Cache

	// memory is set by Within.
	memory *memory
}

// proposal is a repair that has been worked out and not committed.
type proposal struct {
	report api.Repair
	// edit is nil if there is nothing to write.
	edit *store.Edit
}

// onHead runs a repair on the head, and starts again if another writer's commit overtakes it.
// If expected is set, the head must be that version.
func (s Service) onHead(ctx context.Context, name model.StateName, expected *int64, repair func(head model.Snapshot) (api.Repair, error)) (api.Repair, error) {
	return untilNotOvertaken(ctx, func() (api.Repair, error) {
		// An attempt that was overtaken leaves nothing in memory.
		defer s.memory.rewind(s.memory.inUse())

		head, err := s.Store.Head(ctx, name)
		if err != nil {
			return api.Repair{}, err
		}

		if err := requireVersion(name, head.Number, expected); err != nil {
			return api.Repair{}, err
		}
		return repair(head)
	})
}

// requireVersion checks that a state is at the version that was previewed, if the caller has named one.
func requireVersion(name model.StateName, version int64, expected *int64) error {
	if expected == nil || *expected == version {
		return nil
	}
	return model.Errorf(model.Conflict, model.CodeMoved, "%s is at version %d, not %d; preview again", name, version, *expected)
}

// untilNotOvertaken repeats an attempt that fails because a state has moved on, up to maxAttempts times.
func untilNotOvertaken[Report any](ctx context.Context, attempt func() (Report, error)) (Report, error) {
	operation := func() (Report, error) {
		report, err := attempt()
		if model.HasCode(err, model.CodeMoved) {
			return report, err
		}
		return report, backoff.Permanent(err)
	}

	// The other writer has committed already, so there is nothing to wait for.
	return backoff.Retry(ctx, operation, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(maxAttempts))
}

// commit writes the edit of a proposal, and returns its report with the new version.
func (s Service) commit(ctx context.Context, p proposal) (api.Repair, error) {
	written, err := s.Store.Edit(ctx, *p.edit)
	if err != nil {
		return api.Repair{}, err
	}

	p.report.Applied = true
	p.report.NewVersion = written.Number
	return p.report, nil
}
