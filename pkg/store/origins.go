package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// RecordOrigins notes which files declare what.
func (s *Store) RecordOrigins(ctx context.Context, name model.StateName, provenance model.Provenance) error {
	var symbols, files, sources []string
	for _, origin := range provenance.Origins {
		symbols, files, sources = append(symbols, origin.Symbol.String()), append(files, origin.File), append(sources, origin.Source)
	}
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		_, err := tx.Exec(ctx, `DELETE FROM kld.origins WHERE ctid = ANY (ARRAY (
			SELECT o.ctid FROM unnest($2::text[]) k (symbol), LATERAL (
				SELECT ctid FROM kld.origins WHERE state_id = $1 AND symbol = k.symbol OFFSET 0) o))`,
			state.StateID, append(texts(provenance.Forget), symbols...))
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO kld.origins SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[]) ON CONFLICT DO NOTHING`,
			state.StateID, symbols, files, sources)
		return err
	})
}

// Origins returns what is recorded about the given symbols, and about the files at or below the given paths.
// The path "." stands for every file.
func (s *Store) Origins(ctx context.Context, stateID int64, symbols []addr.Symbol, paths []string) ([]model.Origin, error) {
	return list(ctx, s, func(row pgx.CollectableRow) (origin model.Origin, err error) {
		var symbol string
		if err = row.Scan(&symbol, &origin.File, &origin.Source); err == nil {
			origin.Symbol, err = addr.ParseSymbol(symbol)
		}
		return origin, err
	}, `SELECT o.* FROM unnest($2::text[]) k (symbol), LATERAL (
			SELECT symbol, file, source FROM kld.origins WHERE state_id = $1 AND symbol = k.symbol OFFSET 0) o
		UNION
		SELECT o.symbol, o.file, o.source FROM unnest($3::text[]) k (path), LATERAL (
			SELECT * FROM kld.origins WHERE file >= k.path AND file < k.path || '0' OFFSET 0) o
		WHERE o.state_id = $1 AND (o.file = k.path OR starts_with(o.file, k.path || '/'))
		UNION
		SELECT symbol, file, source FROM kld.origins WHERE state_id = $1 AND '.' = ANY ($3)`, stateID, texts(symbols), orEmpty(paths))
}
