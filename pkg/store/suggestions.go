package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// These queries supply the candidates for "did you mean", when an address is not found.

// InstancesOf lists some addresses of a block's instances in a version.
func (s *Store) InstancesOf(ctx context.Context, state model.Snapshot, block addr.Block, limit int) ([]string, error) {
	return list(ctx, s, pgx.RowTo[string], `
		SELECT r.address || i.index_key
		FROM (SELECT * FROM kld.resources_at($1, $2) WHERE block = $3 LIMIT $4) r
		CROSS JOIN LATERAL (
			SELECT DISTINCT slot, index_key FROM kld.instances_at($1, $2)
			WHERE block = $3 AND module_key = r.module_key
			ORDER BY slot LIMIT $4) i
		ORDER BY r.module_key, i.slot LIMIT $4`,
		state.StateID, state.Number, block.String(), limit)
}

// FormerInstancesOf lists some addresses that a block's instances have ever had.
func (s *Store) FormerInstancesOf(ctx context.Context, stateID int64, block addr.Block, limit int) ([]string, error) {
	const pastInBlock = `state_id = $1 AND block = $2 AND to_version IS NOT NULL`

	return list(ctx, s, pgx.RowTo[string], `
		SELECT (SELECT address FROM kld.resources WHERE `+pastInBlock+` AND module_key = i.module_key LIMIT 1) || index_key
		FROM (
			SELECT DISTINCT module_key, slot, index_key FROM kld.instances
			WHERE `+pastInBlock+`
			ORDER BY module_key, slot LIMIT $3) i`,
		stateID, block.String(), limit)
}

// FormerBlocks lists the blocks of the rows that ended last. Some may still be in the state.
func (s *Store) FormerBlocks(ctx context.Context, stateID int64, rows int) ([]addr.Block, error) {
	// "> 1" admits the partial index of replaced rows.
	names, err := list(ctx, s, pgx.RowTo[string], `
		SELECT DISTINCT block FROM (
			SELECT block FROM kld.resources
			WHERE state_id = $1 AND to_version > 1
			ORDER BY to_version DESC LIMIT $2) r`,
		stateID, rows)
	if err != nil {
		return nil, err
	}
	return parseAll(names, addr.ParseBlock)
}
