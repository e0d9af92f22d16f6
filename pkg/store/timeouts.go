package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"kld/pkg/model"
)

const (
	// probeInterval is how often the database is probed while a statement runs.
	probeInterval = 2 * time.Second
	// probesToGiveUp is how many probes in a row must fail before the statement is cancelled.
	probesToGiveUp = 2
)

// quickly runs statements that have no reason to take long, and translates their error.
func (s *Store) quickly(ctx context.Context, do func(context.Context) error) error {
	return s.conclude(ctx, within(ctx, quickTimeout, do))
}

// patiently runs statements for as long as they need, provided that the database still takes
// connections, and translates their error. A deadline could not tell a large write from a
// stalled network.
func (s *Store) patiently(ctx context.Context, do func(context.Context) error) error {
	watched, cancel := context.WithCancel(ctx)
	defer cancel()

	// Nearly every call ends before the first probe is due, and so starts no goroutine.
	watchdog := time.AfterFunc(probeInterval, func() {
		s.awaitOutage(watched)
		cancel()
	})
	defer watchdog.Stop()

	return s.conclude(ctx, do(watched))
}

// awaitOutage returns when the database has stopped taking connections, or when ctx ends.
func (s *Store) awaitOutage(ctx context.Context) {
	failures := 0
	for ctx.Err() == nil && failures < probesToGiveUp {
		if s.reachable(ctx) {
			failures = 0
			sleep(ctx, probeInterval)
		} else {
			failures++
		}
	}
}

// reachable probes on a new connection, since those of the pool may all be busy.
func (s *Store) reachable(ctx context.Context) bool {
	conn, err := pgconn.ConnectConfig(ctx, &s.pool.Config().ConnConfig.Config)
	if err != nil {
		// A refusal, such as "too many connections", is a sign of life too.
		_, answered := errors.AsType[*pgconn.PgError](err)
		return answered
	}

	_ = conn.Close(ctx)
	return true
}

// conclude translates err. When one connection has died the others usually have too,
// so they are dropped rather than left to fail one request each.
func (s *Store) conclude(ctx context.Context, err error) error {
	err = translate(err)

	callerGaveUp := ctx.Err() != nil
	if model.KindOf(err) == model.Unavailable && !callerGaveUp {
		s.pool.Reset()
	}
	return err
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
