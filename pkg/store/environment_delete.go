package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// DeleteEnvironment removes an empty environment, with its grants and its automation tokens. Its audit trail stays.
//
// An environment is empty if none of its states has a version, a lock, a running apply or a kept save
// that waits. A deleted state still has its versions, until it is purged.
func (s *Store) DeleteEnvironment(ctx context.Context, name, actor string) error {
	return s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		// This first look spares an environment that is in use the locks.
		if err := requireEmpty(ctx, tx, name); err != nil {
			return err
		}

		unwritten, err := lockEnvironment(ctx, tx, name)
		if err != nil {
			return err
		}
		if err := requireEmpty(ctx, tx, name); err != nil {
			return err
		}

		if _, err := tx.Exec(ctx, `SET LOCAL kld.maintenance = on`); err != nil {
			return err
		}
		for _, stateID := range unwritten {
			if err := new(Removal).deleteRemains(ctx, tx, stateID); err != nil {
				return err
			}
		}

		grants, err := tx.Exec(ctx, `DELETE FROM kld.grants WHERE environment = $1`, name)
		if err != nil {
			return err
		}
		tokens, err := tx.Exec(ctx, `DELETE FROM kld.tokens WHERE environment = $1`, name)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM kld.environments WHERE name = $1`, name); err != nil {
			return err
		}

		detail := fmt.Sprintf("with %d grants and %d tokens", grants.RowsAffected(), tokens.RowsAffected())
		return audit(ctx, tx, actor, "environment.delete", model.StateName{Environment: name}, detail)
	})
}

// lockEnvironment waits for all that is being added to an environment, and keeps anything more out.
// It returns the ids of its states, whose rows it has locked too.
func lockEnvironment(ctx context.Context, tx pgx.Tx, name string) ([]int64, error) {
	// FOR UPDATE holds up the foreign key of a new state, grant or token, which then finds the environment gone.
	found, err := tx.Exec(ctx, `SELECT FROM kld.environments WHERE name = $1 FOR UPDATE`, name)
	if err != nil {
		return nil, err
	}
	if found.RowsAffected() == 0 {
		return nil, noEnvironment(name)
	}

	// A state that has only been locked has its row already, so its first write checks no foreign key.
	return collect(ctx, tx, pgx.RowTo[int64], `SELECT id FROM kld.states WHERE environment = $1 ORDER BY id FOR UPDATE`, name)
}

// selectOccupant finds the first state that keeps the environment $1 from being empty, and says how it does.
const selectOccupant = `
	SELECT name, obstacle FROM (
		SELECT name, CASE
			WHEN head > 0 AND NOT deleted THEN 'exists; ' || $2
			WHEN head > 0 THEN 'was deleted, but has its history; ' || $2
			WHEN EXISTS (SELECT FROM kld.locks WHERE state_id = s.id AND released_at IS NULL) THEN 'is locked'
			WHEN EXISTS (SELECT FROM kld.leases WHERE state_id = s.id AND expires_at > clock_timestamp()) THEN 'has a running apply'
			WHEN EXISTS (SELECT FROM kld.recoveries WHERE state_id = s.id AND settled_at IS NULL) THEN 'has a kept save'
		END AS obstacle
		FROM kld.states s WHERE environment = $1) states
	WHERE obstacle IS NOT NULL ORDER BY name LIMIT 1`

func requireEmpty(ctx context.Context, q querier, environment string) error {
	const remedy = "`kld purge` removes a state for good"

	var state, obstacle string
	err := q.QueryRow(ctx, selectOccupant, environment, remedy).Scan(&state, &obstacle)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}

	return model.Errorf(model.Conflict, "environment_not_empty", "the environment %q is not empty: its state %s %s", environment, state, obstacle)
}
