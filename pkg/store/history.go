package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// Event is one change to an instance.
type Event struct {
	Version int64
	At      time.Time
	Actor   string
	Kind    model.VersionKind

	// Before and After are the JSON of the instance's current object. Before is nil for a creation
	// and After for a deletion. Both are nil if only its deposed objects changed.
	Before, After []byte

	// Opaque is set if kld cannot see inside this version or the one before it,
	// so that the instance only seems to come or go.
	Opaque bool
}

// selectHistory finds the versions in which a row of one instance begins or ends.
//
// spans reads live and past rows apart, because each has its own index. It carries the ctid of a row
// in place of its body, so that only the bodies of the page are read. A deposed object has no
// location, so it makes an event but shows in neither side. The lookups of versions are fenced.
const selectHistory = `
	WITH spans AS MATERIALIZED (
		SELECT CASE deposed WHEN '' THEN ctid END AS location, from_version, to_version FROM kld.instances
		WHERE state_id = $1 AND block = $2 AND module_key = $3 AND slot = $4 AND to_version IS NULL
		UNION ALL
		SELECT CASE deposed WHEN '' THEN ctid END, from_version, to_version FROM kld.instances
		WHERE state_id = $1 AND block = $2 AND module_key = $3 AND slot = $4 AND to_version IS NOT NULL
	), events AS (
		SELECT version, max(before) AS before, max(after) AS after
		FROM (
			SELECT from_version, NULL::tid, location FROM spans
			UNION ALL
			SELECT to_version, location, NULL FROM spans) ends (version, before, after)
		WHERE version < $5
		GROUP BY version
		ORDER BY version DESC LIMIT $6
	)
	SELECT e.version, v.created_at AS at, v.actor, v.kind,
		(SELECT body FROM kld.instances WHERE ctid = e.before) AS before,
		(SELECT body FROM kld.instances WHERE ctid = e.after) AS after,
		v.format <> 'v4' OR coalesce(parent.format <> 'v4', false) AS opaque
	FROM events e
	CROSS JOIN LATERAL (SELECT * FROM kld.versions WHERE state_id = $1 AND version = e.version OFFSET 0) v
	LEFT JOIN LATERAL (SELECT format FROM kld.versions WHERE state_id = $1 AND version = e.version - 1 OFFSET 0) parent ON true
	WHERE e.version = 1 OR parent.format IS NOT NULL
	ORDER BY e.version DESC`

// History lists the changes to an instance below a version, newest first.
// A version whose parent was pruned has none, since nothing says what it changed.
func (s *Store) History(ctx context.Context, stateID int64, instance addr.Instance, below int64, limit int) ([]Event, error) {
	return list(ctx, s, pgx.RowToStructByName[Event], selectHistory,
		stateID, instance.Resource.Block().String(), moduleKey(instance.Resource), slot(instance.Key), below, limit)
}
