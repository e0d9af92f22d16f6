package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// recentApplies is how far back an unfinished apply is remembered.
const recentApplies = 1000

// Unfinished lists the scoped applies that did part of their work and ended without success, until another resumes them.
func (s *Store) Unfinished(ctx context.Context, stateID int64) ([]model.Unfinished, error) {
	ids, err := list(ctx, s, pgx.RowTo[uuid.UUID], `
		SELECT a.id FROM (SELECT id, mode FROM kld.applies WHERE state_id = $1 ORDER BY number DESC LIMIT $2) a
		CROSS JOIN LATERAL (SELECT bool_or(event IN ('succeeded', 'resumed')) AS done, bool_or(event = 'saved') AS saved
			FROM kld.apply_events WHERE apply_id = a.id) e
		WHERE a.mode <> 'full' AND e.done IS NOT TRUE
			AND (e.saved OR a.id IN (SELECT apply_id FROM kld.recoveries WHERE state_id = $1))
			AND NOT EXISTS (SELECT FROM kld.leases WHERE apply_id = a.id AND expires_at > clock_timestamp())`, stateID, recentApplies)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	found := make([]model.Unfinished, len(ids))
	return found, s.patiently(ctx, func(ctx context.Context) error {
		for i, id := range ids {
			found[i].ID = id
			if found[i].Writes, _, err = reserved(ctx, s.pool, id); err != nil {
				return err
			}
		}
		return nil
	})
}

const markResumed = `INSERT INTO kld.apply_events (apply_id, event, actor)
	SELECT id, 'resumed', $3 FROM kld.applies WHERE id = ANY ($1) AND state_id + 0 = $2`
