package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// Status is who is at work on a state, and what waits for a person.
type Status struct {
	// Lock is nil if the state is not locked.
	Lock       *model.Lock
	Applies    []model.Apply
	Recoveries []model.Recovery
}

// Status returns the lock, the running applies and the newest 1,000 unsettled recoveries of a state.
// A state that does not exist has none of them.
func (s *Store) Status(ctx context.Context, name model.StateName) (status Status, err error) {
	err = s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		stateID, err := findStateID(ctx, tx, name)
		if err != nil {
			return err
		}

		status.Lock, err = heldLock(ctx, tx, stateID)
		if err != nil {
			return err
		}
		status.Applies, err = runningApplies(ctx, tx, stateID)
		if err != nil {
			return err
		}
		status.Recoveries, err = collect(ctx, tx, pgx.RowToStructByName[model.Recovery], selectRecoveries+`
			WHERE state_id = $1 AND settled_at IS NULL
			ORDER BY created_at DESC LIMIT 1000`,
			stateID)
		return err
	})
	return status, err
}
