package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// Event is one change to an instance or a root output.
type Event struct {
	Version int64
	At      time.Time
	Actor   string
	Kind    model.VersionKind
	// Apply made the version, and Source is that apply's. Either may be nil.
	Apply  *uuid.UUID
	Source *model.Source

	// Before and After are the JSON of the instance's current object. Before is nil for a creation
	// and After for a deletion. Both are nil if only its deposed objects changed.
	Before, After []byte

	// Opaque is set if kld cannot see inside this version or the one before it,
	// so that the instance only seems to come or go.
	Opaque bool
}

// EventSize is what reading an Event would take.
type EventSize struct {
	Version int64
	// Before and After are 0 where the Event has nil.
	Before, After int64
	Source        int64
}

// eventColumns are those of an Event, whose rows are in a table.
func eventColumns(table string) string {
	return `e.version, v.created_at AS at, v.actor, v.kind, v.apply_id AS apply, ` + sourceOfVersion + ` AS source,
		(SELECT body FROM ` + table + ` WHERE ctid = e.before) AS before,
		(SELECT body FROM ` + table + ` WHERE ctid = e.after) AS after,
		v.format <> 'v4' OR coalesce(parent.format <> 'v4', false) AS opaque`
}

// eventSizeColumns are those of an EventSize.
func eventSizeColumns(table string) string {
	return `e.version, coalesce(octet_length(` + sourceOfVersion + `::text), 0) AS source,
		coalesce((SELECT octet_length(body) FROM ` + table + ` WHERE ctid = e.before), 0) AS before,
		coalesce((SELECT octet_length(body) FROM ` + table + ` WHERE ctid = e.after), 0) AS after`
}

// selectEvents finds the versions below $2 in which a row of one instance or output begins or ends.
//
// spans reads live and past rows apart, because each has its own index. It carries the ctid of a row
// in place of its body, so that only the bodies of the page are read. A row whose location is null
// makes an event but shows in neither side. The lookups of versions are fenced.
func selectEvents(columnsOf func(table string) string, table, location, condition string) string {
	rows := `SELECT ` + location + ` AS location, from_version, to_version FROM ` + table + ` WHERE state_id = $1 AND ` + condition

	return `
	WITH spans AS MATERIALIZED (
		` + rows + ` AND to_version IS NULL
		UNION ALL
		` + rows + ` AND to_version IS NOT NULL
	), events AS (
		SELECT version, max(before) AS before, max(after) AS after
		FROM (
			SELECT from_version, NULL::tid, location FROM spans
			UNION ALL
			SELECT to_version, location, NULL FROM spans) ends (version, before, after)
		WHERE version < $2
		GROUP BY version
		ORDER BY version DESC LIMIT $3
	)
	SELECT ` + columnsOf(table) + `
	FROM events e
	CROSS JOIN LATERAL (SELECT * FROM kld.versions WHERE state_id = $1 AND version = e.version OFFSET 0) v
	LEFT JOIN LATERAL (SELECT format FROM kld.versions WHERE state_id = $1 AND version = e.version - 1 OFFSET 0) parent ON true
	WHERE e.version = 1 OR parent.format IS NOT NULL
	ORDER BY e.version DESC`
}

const (
	// A deposed object has no location.
	currentLocation = `CASE deposed WHEN '' THEN ctid END`

	isInstance = `block = $4 AND module_key = $5 AND slot = $6`
	isOutput   = `kind = 'output' AND name = $4`
)

var (
	selectHistory            = selectEvents(eventColumns, `kld.instances`, currentLocation, isInstance)
	selectHistorySizes       = selectEvents(eventSizeColumns, `kld.instances`, currentLocation, isInstance)
	selectOutputHistory      = selectEvents(eventColumns, `kld.entries`, `ctid`, isOutput)
	selectOutputHistorySizes = selectEvents(eventSizeColumns, `kld.entries`, `ctid`, isOutput)
)

// History lists the changes to an instance below a version, newest first.
// A version whose parent was pruned has none, since nothing says what it changed.
func (s *Store) History(ctx context.Context, stateID int64, instance addr.Instance, below int64, limit int) ([]Event, error) {
	return list(ctx, s, pgx.RowToStructByName[Event], selectHistory,
		stateID, below, limit, instance.Resource.Block().String(), moduleKey(instance.Resource), slot(instance.Key))
}

// OutputHistory is History for a root output.
func (s *Store) OutputHistory(ctx context.Context, stateID int64, name string, below int64, limit int) ([]Event, error) {
	return list(ctx, s, pgx.RowToStructByName[Event], selectOutputHistory, stateID, below, limit, name)
}

// HistorySizes measures the events that History would list.
func (s *Store) HistorySizes(ctx context.Context, stateID int64, instance addr.Instance, below int64, limit int) ([]EventSize, error) {
	return list(ctx, s, pgx.RowToStructByName[EventSize], selectHistorySizes,
		stateID, below, limit, instance.Resource.Block().String(), moduleKey(instance.Resource), slot(instance.Key))
}

// OutputHistorySizes is HistorySizes for a root output.
func (s *Store) OutputHistorySizes(ctx context.Context, stateID int64, name string, below int64, limit int) ([]EventSize, error) {
	return list(ctx, s, pgx.RowToStructByName[EventSize], selectOutputHistorySizes, stateID, below, limit, name)
}
