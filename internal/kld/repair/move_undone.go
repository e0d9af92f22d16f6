package repair

// A rollback or a merge changes one state. Where it undoes one side of a move, an object ends up in both states or in neither.

import (
	"context"
	"fmt"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

// warningsSince is warningsFor for steps that go back to what was known at a version. It adds the later moves that they undo.
func (s Service) warningsSince(ctx context.Context, head model.Snapshot, version int64, steps []step) ([]string, error) {
	warnings, err := s.warningsFor(ctx, head, steps)
	if err != nil {
		return nil, err
	}

	// A step that keeps the same object at its address changes nothing about which state has it.
	var comeOrGo []addr.Instance
	for _, s := range steps {
		if s.from.exists() != s.to.exists() || s.from.exists() && s.from.facts().ID != s.to.facts().ID {
			comeOrGo = append(comeOrGo, s.address)
		}
	}

	undone, err := s.Store.StateMovesOf(ctx, head.StateID, version, comeOrGo, maxNamed+1)
	return append(undoneMoveWarnings(head, undone), warnings...), err
}

// movesAfter lists a state's newest moves after a version: one more than a report names.
func (s Service) movesAfter(ctx context.Context, head model.Snapshot, version int64) (moves []store.LoggedMove, err error) {
	err = s.memory.forList(ctx, func(ctx context.Context) error {
		moves, err = s.Store.StateMoves(ctx, head.StateID, version, maxNamed+1)
		return err
	})
	return moves, err
}

// undoneMoveWarnings describes up to maxNamed moves, and says if there are more. The list is never nil.
func undoneMoveWarnings(head model.Snapshot, undone []store.LoggedMove) []string {
	warnings := []string{}

	for _, logged := range undone[:min(len(undone), maxNamed)] {
		// Roles hold for whole environments, so only within this one is the caller known to see the other state.
		other := stateElsewhere
		if logged.Other.Environment == head.Environment {
			other = logged.Other.String()
		}

		addresses := make([]string, len(logged.Addresses))
		for i, address := range logged.Addresses {
			addresses[i] = describeAddress(address)
		}

		format := "version %d moved %s to %s; undoing only this side leaves those objects in both states, so use `kl state move` to move them back"
		if logged.Incoming {
			format = "version %d moved objects into %s from %s; undoing only this side leaves them in neither state, so use `kl state move` to move them back"
		}
		warnings = append(warnings, fmt.Sprintf(format, logged.Version, some(addresses), other))
	}

	if len(undone) > maxNamed {
		warnings = append(warnings, "this undoes earlier moves between states too; `kl versions` lists them")
	}
	return warnings
}
