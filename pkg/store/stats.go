package store

import (
	"maps"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

// Stats describes the connection pool and counts what this process has committed.
type Stats struct {
	// InUse, Idle and Limit count connections.
	InUse, Idle, Limit int
	// Waited is how long all callers together have waited for a connection.
	Waited time.Duration
	// Commits counts versions.
	Commits map[model.VersionKind]int64
	// Kept counts the saves that were refused and kept for recovery.
	Kept int64
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	pool := s.pool.Stat()

	s.totals.mu.Lock()
	defer s.totals.mu.Unlock()
	return Stats{
		InUse:   int(pool.AcquiredConns()),
		Idle:    int(pool.IdleConns()),
		Limit:   int(pool.MaxConns()),
		Waited:  pool.EmptyAcquireWaitTime(),
		Commits: maps.Clone(s.totals.commits),
		Kept:    s.totals.kept,
	}
}

// tally counts versions and kept saves. Each transaction has its own, which is added to the
// store's totals only if it commits.
type tally struct {
	commits map[model.VersionKind]int64
	kept    int64
}

func (t *tally) countCommits(kind model.VersionKind, count int64) {
	if t.commits == nil {
		t.commits = map[model.VersionKind]int64{}
	}
	t.commits[kind] += count
}

// talliedTx is the transaction that transact hands out.
type talliedTx struct {
	pgx.Tx
	tally
}

// tallyOf returns the tally of a transaction, which must come from transact.
func tallyOf(tx pgx.Tx) *tally {
	return &tx.(*talliedTx).tally
}

// totals is the tally of all transactions that have committed.
type totals struct {
	mu sync.Mutex
	tally
}

func (t *totals) add(committed tally) {
	t.mu.Lock()
	defer t.mu.Unlock()

	t.kept += committed.kept
	for kind, count := range committed.commits {
		t.countCommits(kind, count)
	}
}
