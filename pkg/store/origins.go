package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// RecordOrigins notes which files declare what, in place of what was recorded about those symbols.
func (s *Store) RecordOrigins(ctx context.Context, name model.StateName, provenance model.Provenance) error {
	var symbols, files, sources []string
	for _, origin := range provenance.Origins {
		symbols = append(symbols, origin.Symbol.String())
		files = append(files, origin.File)
		sources = append(sources, origin.Source)
	}
	outdated := append(texts(provenance.Forget), symbols...)

	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		// A DELETE cannot be fenced, so a fenced lookup for each symbol hands it the ctids.
		_, err := tx.Exec(ctx, `
			DELETE FROM kld.origins WHERE ctid = ANY (ARRAY (
				SELECT o.ctid FROM unnest($2::text[]) k (symbol),
				LATERAL (SELECT ctid FROM kld.origins WHERE state_id = $1 AND symbol = k.symbol OFFSET 0) o))`,
			state.StateID, outdated)
		if err != nil {
			return err
		}

		_, err = tx.Exec(ctx, `
			INSERT INTO kld.origins (state_id, symbol, file, source)
			SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[])
			ON CONFLICT DO NOTHING`,
			state.StateID, symbols, files, sources)
		return err
	})
}

// selectOrigins has one part for the symbols $2, one for the paths $3, and one for the path ".".
//
// Each symbol and each path is one fenced lookup. '0' is the byte after '/', so the range of a path
// holds all that is below it, and some neighbours. The state is checked outside that fence, so that
// the lookup uses the index of files.
const selectOrigins = `
	SELECT o.* FROM unnest($2::text[]) k (symbol),
	LATERAL (SELECT symbol, file, source FROM kld.origins WHERE state_id = $1 AND symbol = k.symbol OFFSET 0) o

	UNION

	SELECT o.symbol, o.file, o.source FROM unnest($3::text[]) k (path),
	LATERAL (SELECT * FROM kld.origins WHERE file >= k.path AND file < k.path || '0' OFFSET 0) o
	WHERE o.state_id = $1 AND (o.file = k.path OR starts_with(o.file, k.path || '/'))

	UNION

	SELECT symbol, file, source FROM kld.origins WHERE state_id = $1 AND '.' = ANY ($3)`

// Origins returns what is recorded about the given symbols, and about the files at or below the given paths.
// The path "." stands for every file.
func (s *Store) Origins(ctx context.Context, stateID int64, symbols []addr.Symbol, paths []string) ([]model.Origin, error) {
	return list(ctx, s, scanOrigin, selectOrigins, stateID, texts(symbols), orEmpty(paths))
}

func scanOrigin(row pgx.CollectableRow) (origin model.Origin, err error) {
	var symbol string
	if err := row.Scan(&symbol, &origin.File, &origin.Source); err != nil {
		return origin, err
	}

	origin.Symbol, err = addr.ParseSymbol(symbol)
	return origin, err
}
