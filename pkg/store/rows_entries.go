package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/statefile"
)

// The kinds of entry: a root output, and a check result.
const (
	outputEntry = "output"
	checkEntry  = "check"
)

// These are queries for a rowScope, with the kind as $2 and names as $3. Each name is one fenced lookup.
const (
	selectLiveEntries = `SELECT digest, ctid FROM kld.entries WHERE state_id = $1 AND to_version IS NULL AND kind = $2`

	selectNamedEntries = `
		SELECT e.* FROM unnest($3::text[]) k (name),
		LATERAL (` + selectLiveEntries + ` AND name = k.name OFFSET 0) e`

	// '/' is the byte after '.', so this range holds the names that start with k.name and a dot.
	selectEntriesWithin = `
		SELECT e.* FROM unnest($3::text[]) k (name),
		LATERAL (` + selectLiveEntries + ` AND name > k.name || '.' AND name < k.name || '/' OFFSET 0) e`
)

var entryColumns = []string{"state_id", "from_version", "digest", "kind", "name", "body"}

// syncAllEntries makes wanted the only entries of a kind.
func (w *rowWriter) syncAllEntries(ctx context.Context, kind string, wanted []statefile.Entry) error {
	return w.syncEntries(ctx, kind, wanted, rowScope{sql: selectLiveEntries, args: []any{kind}})
}

// syncNamedEntries replaces the named entries of a kind with wanted.
// Among check results, the name of a module stands for all that are within it.
func (w *rowWriter) syncNamedEntries(ctx context.Context, kind string, wanted []statefile.Entry, names []string) error {
	if len(names) == 0 {
		return nil
	}

	scope := rowScope{sql: selectNamedEntries, args: []any{kind, names}}
	if kind == checkEntry {
		scope.sql = selectNamedEntries + ` UNION ALL ` + selectEntriesWithin
	}
	return w.syncEntries(ctx, kind, wanted, scope)
}

func (w *rowWriter) syncEntries(ctx context.Context, kind string, wanted []statefile.Entry, scope rowScope) error {
	stale, err := w.live(ctx, scope)
	if err != nil {
		return err
	}

	var added [][]any
	for _, entry := range wanted {
		sum := entryDigest(kind, entry)
		if stale.spare(sum) {
			continue
		}
		added = append(added, []any{w.stateID, w.version, sum[:], kind, entry.Name, entry.Body})
		w.growth = w.growth.Plus(entry.Size())
	}
	if len(added) == 0 && len(stale) == 0 {
		return nil
	}
	w.changed = true

	if err := w.endEntries(ctx, stale.locations()); err != nil {
		return err
	}
	return w.copyRows(ctx, "entries", entryColumns, slices.Values(added))
}

func (w *rowWriter) endEntries(ctx context.Context, locations []pgtype.TID) error {
	if len(locations) == 0 {
		return nil
	}

	var endedBytes int64
	err := w.tx.QueryRow(ctx, `
		WITH ended AS (UPDATE kld.entries SET to_version = $1 WHERE ctid = ANY ($2) RETURNING name, body)
		SELECT sum(octet_length(name) + octet_length(body)) FROM ended`,
		w.version, locations).Scan(&endedBytes)
	if err != nil {
		return err
	}

	w.growth.Bytes -= endedBytes
	return nil
}
