package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

const (
	defaultPatience = 30 * time.Second
	// quickStatementLimit lies above the time that it takes to notice an outage.
	quickStatementLimit = 10 * time.Second

	// probeInterval is how often the database is probed while a statement runs.
	probeInterval = 2 * time.Second
	// probesToGiveUp is how many probes in a row must fail before the statement is cancelled.
	probesToGiveUp = 2
)

var errDatabaseBusy = model.Errorf(model.Throttled, model.CodeBusy, "the database is too busy to answer; try again shortly")

type patienceKey struct{}

// WithPatience returns a context in which the store waits so long for a connection, and for its turn
// to change a state. It then fails with an error of the kind Throttled. The default is 30 seconds.
func WithPatience(ctx context.Context, patience time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience)
}

// wait runs block, which waits for something, and returns refusal if the caller's patience ends first.
func wait(ctx context.Context, refusal error, block func(context.Context) error) error {
	patience, given := ctx.Value(patienceKey{}).(time.Duration)
	if !given {
		patience = defaultPatience
	}

	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	err := block(limited)
	if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil && ctx.Err() == nil {
		return refusal
	}
	return err
}

// connFunc runs statements on a connection that is its own until it returns. It must not take another.
type connFunc func(ctx context.Context, conn *pgxpool.Conn) error

// quickly is patiently for statements that have no reason to take long, and so get a deadline.
func (s *Store) quickly(ctx context.Context, do connFunc) error {
	return s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		limited, cancel := context.WithTimeout(ctx, quickStatementLimit)
		defer cancel()

		err := do(limited, conn)
		if err != nil && limited.Err() != nil && ctx.Err() == nil && s.reachable(ctx) {
			return errDatabaseBusy
		}
		return err
	})
}

// patiently runs statements for as long as they need, provided that the database still takes
// connections, and translates their error. A deadline could not tell a large write from a
// stalled network.
func (s *Store) patiently(ctx context.Context, do connFunc) error {
	watched, cancel := context.WithCancel(ctx)
	defer cancel()

	// Nearly every call ends before the first probe is due, and so starts no goroutine.
	watchdog := time.AfterFunc(probeInterval, func() {
		if s.awaitOutage(watched) {
			s.pool.Reset()
			cancel()
		}
	})
	defer watchdog.Stop()

	conn, err := s.acquire(watched)
	if err != nil {
		return translate(err)
	}
	defer conn.Release()

	err = do(watched, conn)
	switch {
	case violates(err, readOnlySQLTransaction):
		// A failover has made this server the standby. Its connections live, but are of no use.
		s.pool.Reset()
	case conn.Conn().IsClosed() && ctx.Err() == nil:
		s.suspicion.noteLoss()
	}
	return translate(err)
}

// awaitOutage returns true when the database has stopped taking connections, or false when ctx ends.
func (s *Store) awaitOutage(ctx context.Context) bool {
	failures := 0
	for ctx.Err() == nil && failures < probesToGiveUp {
		if s.reachable(ctx) {
			failures = 0
			sleep(ctx, probeInterval)
		} else {
			failures++
		}
	}
	return ctx.Err() == nil
}

// probe is the last attempt to reach the database.
type probe struct {
	mu       sync.Mutex
	ended    time.Time
	answered bool
}

// reachable probes on a new connection, since those of the pool may all be busy.
// All the statements that are slow at one time share a probe, or they would add to the database's load.
func (s *Store) reachable(ctx context.Context) bool {
	asked := time.Now()

	last := &s.probe
	last.mu.Lock()
	defer last.mu.Unlock()

	endedMeanwhile := last.ended.After(asked)
	answeredJustNow := last.answered && time.Since(last.ended) < probeInterval/2
	if endedMeanwhile || answeredJustNow {
		return last.answered
	}

	// The configuration's own timeout bounds this. One caller's leaving must not look like an outage to the others.
	ctx = context.WithoutCancel(ctx)
	conn, err := pgconn.ConnectConfig(ctx, &s.pool.Config().ConnConfig.Config)
	if err == nil {
		_ = conn.Close(ctx)
	}

	// A refusal, such as "too many connections", is a sign of life too.
	_, refused := errors.AsType[*pgconn.PgError](err)
	last.answered = err == nil || refused
	last.ended = time.Now()
	return last.answered
}

// within runs do with a time limit.
func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return do(ctx)
}

// sleep waits for a while, or until ctx ends.
func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}
