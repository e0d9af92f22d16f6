package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

// recentApplies is how far back an unfinished apply is remembered.
const recentApplies = 1000

// An apply has done part of its work if it has written a version, or if a save of it was kept.
const selectUnfinished = `
	SELECT a.id
	FROM (SELECT id, mode FROM kld.applies WHERE state_id = $1 ORDER BY number DESC LIMIT $2) a
	CROSS JOIN LATERAL (
		SELECT bool_or(event IN ('succeeded', 'resumed')) AS done, bool_or(event = 'saved') AS saved
		FROM kld.apply_events WHERE apply_id = a.id) events
	WHERE a.mode <> 'full'
		AND events.done IS NOT TRUE
		AND (events.saved OR a.id IN (SELECT apply_id FROM kld.recoveries WHERE state_id = $1))
		AND NOT EXISTS (SELECT FROM kld.leases WHERE apply_id = a.id AND expires_at > clock_timestamp())`

// markResumed takes the applies $1 off that list. "+ 0" leaves the primary key as the only index that fits.
const markResumed = `
	INSERT INTO kld.apply_events (apply_id, event, actor)
	SELECT id, 'resumed', $3 FROM kld.applies WHERE id = ANY ($1) AND state_id + 0 = $2`

// Unfinished lists the scoped applies that did part of their work and ended without success,
// until another resumes them. It looks at the last 1,000 applies of the state.
func (s *Store) Unfinished(ctx context.Context, stateID int64) ([]model.Unfinished, error) {
	var found []model.Unfinished
	err := s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		ids, err := collect(ctx, conn, pgx.RowTo[uuid.UUID], selectUnfinished, stateID, recentApplies)
		if err != nil {
			return err
		}

		for _, id := range ids {
			reserved, err := readReservations(ctx, conn, id)
			if err != nil {
				return err
			}
			found = append(found, model.Unfinished{ID: id, Writes: reserved.writes, Keys: reserved.keys})
		}
		return nil
	})
	return found, err
}
