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
	InUse, Idle, Limit int
	Waited             time.Duration
	Commits            map[model.VersionKind]int64
	Kept               int64
}

// tally counts the versions and kept saves of one transaction, or of all that have committed.
type tally struct {
	commits map[model.VersionKind]int64
	kept    int64
}

// talliedTx is what every transaction of the store really is.
type talliedTx struct {
	pgx.Tx
	tally
}

func tallyOf(tx pgx.Tx) *tally { return &tx.(*talliedTx).tally }

func (t *tally) countCommits(kind model.VersionKind, count int64) {
	if t.commits == nil {
		t.commits = map[model.VersionKind]int64{}
	}
	t.commits[kind] += count
}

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

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	pool := s.pool.Stat()
	s.totals.mu.Lock()
	defer s.totals.mu.Unlock()
	return Stats{int(pool.AcquiredConns()), int(pool.IdleConns()), int(pool.MaxConns()), pool.EmptyAcquireWaitTime(), maps.Clone(s.totals.commits), s.totals.kept}
}
