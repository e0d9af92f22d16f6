package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/internal/model"
	"kld/pkg/addr"
)

// Event is one change to an instance. Before is nil for a creation and After
// for a deletion. Both are nil if only its deposed objects changed.
type Event struct {
	Version       int64
	At            time.Time
	Actor         string
	Kind          model.VersionKind
	Before, After []byte
}

// History lists the changes to an instance below a version, newest first.
// Each is the start or the end of one of its ranged rows.
func (s *Store) History(ctx context.Context, stateID int64, instance addr.Instance, below int64, limit int) ([]Event, error) {
	const sameInstance = `state_id = $1 AND block = $2 AND module_key = $3 AND slot = $4`
	return list(ctx, s, pgx.RowToStructByPos[Event], `
		WITH spans AS MATERIALIZED (
			SELECT CASE deposed WHEN '' THEN ctid END AS location, from_version, to_version FROM kld.instances WHERE `+sameInstance+` AND to_version IS NULL
			UNION ALL
			SELECT CASE deposed WHEN '' THEN ctid END, from_version, to_version FROM kld.instances WHERE `+sameInstance+` AND to_version IS NOT NULL
		), events AS (
			SELECT version, max(before) AS before, max(after) AS after FROM (
				SELECT from_version, NULL::tid, location FROM spans
				UNION ALL
				SELECT to_version, location, NULL FROM spans) ends (version, before, after)
			WHERE version < $5 GROUP BY version ORDER BY version DESC LIMIT $6
		)
		SELECT e.version, v.created_at, v.actor, v.kind,
			(SELECT body FROM kld.instances WHERE ctid = e.before), (SELECT body FROM kld.instances WHERE ctid = e.after)
		FROM events e CROSS JOIN LATERAL (SELECT * FROM kld.versions WHERE state_id = $1 AND version = e.version OFFSET 0) v
		ORDER BY e.version DESC`,
		stateID, instance.Resource.Block().String(), moduleKey(instance.Resource), slot(instance.Key), below, limit)
}
