package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// Event is one change to an instance. Before is nil for a creation and After
// for a deletion. Both are nil if only its deposed objects changed.
type Event struct {
	Version       int64
	At            time.Time
	Actor         string
	Kind          model.VersionKind
	Before, After []byte
	// Opaque is set if kld cannot see inside this version or the one before it, so that the instance only seems to come or go.
	Opaque bool
}

// History lists the changes to an instance below a version, newest first.
// Each is the start or the end of one of its ranged rows. A version whose parent was pruned has none, since nothing says what it changed.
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
			(SELECT body FROM kld.instances WHERE ctid = e.before), (SELECT body FROM kld.instances WHERE ctid = e.after),
			v.format <> 'v4' OR coalesce(parent.format <> 'v4', false)
		FROM events e CROSS JOIN LATERAL (SELECT * FROM kld.versions WHERE state_id = $1 AND version = e.version OFFSET 0) v
		LEFT JOIN LATERAL (SELECT format FROM kld.versions WHERE state_id = $1 AND version = e.version - 1 OFFSET 0) parent ON true
		WHERE e.version = 1 OR parent.format IS NOT NULL
		ORDER BY e.version DESC`,
		stateID, instance.Resource.Block().String(), moduleKey(instance.Resource), slot(instance.Key), below, limit)
}

// OldestVersion returns the first version of a state that has not been pruned.
func (s *Store) OldestVersion(ctx context.Context, stateID int64) (oldest int64, err error) {
	err = s.quickly(ctx, func(ctx context.Context) error {
		return s.pool.QueryRow(ctx, `SELECT coalesce(min(version), 0) FROM kld.versions WHERE state_id = $1`, stateID).Scan(&oldest)
	})
	return oldest, err
}

// FormerBlocks lists the blocks of the rows that ended last, for suggestions. Some may still be in the state.
func (s *Store) FormerBlocks(ctx context.Context, stateID int64, rows int) ([]addr.Block, error) {
	names, err := list(ctx, s, pgx.RowTo[string], `SELECT DISTINCT block FROM (
		SELECT block FROM kld.resources WHERE state_id = $1 AND to_version > 1 ORDER BY to_version DESC LIMIT $2) r`, stateID, rows)
	if err != nil {
		return nil, err
	}
	return parseAll(names, addr.ParseBlock)
}
