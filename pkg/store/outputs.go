package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

// OutputBytes returns the size of a version's root outputs without reading them.
func (s *Store) OutputBytes(ctx context.Context, state model.Snapshot) (int64, error) {
	sums, err := list(ctx, s, pgx.RowTo[int64],
		`SELECT coalesce(sum(octet_length(body)), 0)::bigint FROM kld.entries_at($1, $2) WHERE kind = 'output'`,
		state.StateID, state.Number)
	if err != nil {
		return 0, err
	}
	return sums[0], nil
}

// OutputsCommit returns a commit since which no root output of a state has changed.
//
// Unlike a digest of the outputs, it differs after a change that was taken back. So two equal results also vouch
// for whatever was read in between.
func (s *Store) OutputsCommit(ctx context.Context, state model.Snapshot) (uuid.UUID, error) {
	// If the version of the last change has been pruned, the oldest one that is left stands in.
	commits, err := list(ctx, s, pgx.RowTo[uuid.UUID], `
		SELECT commit_id FROM kld.versions
		WHERE state_id = $1 AND version >= greatest(1,
			(SELECT max(from_version) FROM kld.entries WHERE state_id = $1 AND kind = 'output' AND from_version > 1),
			(SELECT max(to_version) FROM kld.entries WHERE state_id = $1 AND kind = 'output' AND to_version > 1))
		ORDER BY version LIMIT 1`,
		state.StateID)
	if err != nil {
		return uuid.Nil, err
	}

	// It has been purged meanwhile.
	if len(commits) == 0 {
		return uuid.Nil, model.Snapshot{StateName: state.StateName}.RequireExists()
	}
	return commits[0], nil
}

// AuditOutputsRead records that someone is about to read the outputs of a version.
func (s *Store) AuditOutputsRead(ctx context.Context, actor string, state model.Snapshot) error {
	return s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		return audit(ctx, conn, actor, "outputs.read", state.StateName, fmt.Sprintf("version %d", state.Number))
	})
}
