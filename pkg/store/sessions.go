package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// CreateSession stores a session of the console under the hash of its secret. The store cannot read sealed.
func (s *Store) CreateSession(ctx context.Context, hash, sealed []byte, life time.Duration) error {
	var batch pgx.Batch

	// Expired sessions are swept here, so that no background job is needed.
	batch.Queue(`
		DELETE FROM kld.sessions WHERE hash = ANY (ARRAY (
			SELECT hash FROM kld.sessions WHERE expires_at < now() FOR UPDATE SKIP LOCKED))`)
	batch.Queue(`INSERT INTO kld.sessions (hash, sealed, expires_at) VALUES ($1, $2, now() + $3)`, hash, sealed, life)

	return s.sendBatch(ctx, &batch)
}

// Session returns what is stored of a session, or nil if it has ended.
func (s *Store) Session(ctx context.Context, hash []byte) (sealed []byte, err error) {
	found, err := list(ctx, s, pgx.RowTo[[]byte], `SELECT sealed FROM (SELECT * FROM kld.sessions WHERE hash = $1 OFFSET 0) s WHERE expires_at > now()`, hash)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// EndSession deletes a session. Ending it again succeeds.
func (s *Store) EndSession(ctx context.Context, hash []byte) error {
	var batch pgx.Batch
	batch.Queue(`DELETE FROM kld.sessions WHERE hash = $1`, hash)
	return s.sendBatch(ctx, &batch)
}
