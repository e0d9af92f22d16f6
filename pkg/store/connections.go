package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// spareConnections are left out of what PostgreSQL allows: one for the listener, and one for
	// probes and for the operator's commands.
	spareConnections = 2

	// A connection that has been idle for pingAfter is tried before it is used.
	pingAfter = time.Second

	// Connections are scarce if PostgreSQL allows fewer than so many daemons would use.
	ampleDaemons = 3
	// A scarce connection is closed after idleLimit, so that another daemon can have it.
	idleLimit = 10 * time.Second
	// keptConnections stay open all the same, with their prepared statements.
	keptConnections = 2
)

// selectConnectionLimit gives the most connections that PostgreSQL allows this role in this database.
const selectConnectionLimit = `least(
	current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
	(SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user AND NOT rolsuper),
	(SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))`

// fitPool makes a pool no larger than PostgreSQL allows, so that requests queue for a connection
// and are not refused one.
func fitPool(config *pgxpool.Config, allowed int32) {
	if allowed < ampleDaemons*(config.MaxConns+spareConnections) {
		config.MaxConnIdleTime = min(config.MaxConnIdleTime, idleLimit)
		config.HealthCheckPeriod = min(config.HealthCheckPeriod, idleLimit/2)
		config.MinConns = max(config.MinConns, keptConnections)
	}

	config.MaxConns = min(config.MaxConns, max(allowed-spareConnections, minConnections))
}

// suspicion remembers when a connection was last found dead. Those that were idle at that time may
// have died with it, as in a restart of PostgreSQL, or may be well, as when one session was
// terminated. Trying each before its next use costs no request, and closes no sound connection.
type suspicion struct {
	lastLoss atomic.Pointer[time.Time]
}

func (s *suspicion) noteLoss() {
	s.lastLoss.Store(new(time.Now()))
}

func (s *suspicion) shouldPing(_ context.Context, conn pgxpool.ShouldPingParams) bool {
	lastLoss := s.lastLoss.Load()
	idleDuringLoss := lastLoss != nil && conn.IdleDuration > time.Since(*lastLoss)
	return idleDuringLoss || conn.IdleDuration > pingAfter
}

// acquire waits for a connection. PostgreSQL may refuse a new one because other daemons have taken
// what it allows; then acquire asks again, until one of its own is free or one of theirs is closed.
func (s *Store) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	var conn *pgxpool.Conn

	err := wait(ctx, errDatabaseBusy, func(ctx context.Context) error {
		return repeatWhile(ctx, tooManyConnections, func() (err error) {
			conn, err = s.pool.Acquire(ctx)
			return err
		})
	})
	return conn, err
}

// repeatWhile calls attempt, with growing pauses, for as long as it fails with the given code of PostgreSQL's.
func repeatWhile(ctx context.Context, code string, attempt func() error) error {
	err := attempt()
	if !violates(err, code) {
		return err
	}

	pauses := backoff.ExponentialBackOff{
		InitialInterval:     20 * time.Millisecond,
		RandomizationFactor: 0.5,
		Multiplier:          2,
		MaxInterval:         400 * time.Millisecond,
	}
	for violates(err, code) {
		sleep(ctx, pauses.NextBackOff())
		if ctx.Err() != nil {
			return ctx.Err()
		}
		err = attempt()
	}
	return err
}
