// Package store keeps states in PostgreSQL. Every SQL statement of kld is here.
//
// A change to a state is one READ COMMITTED transaction that first locks the
// state's row, so changes to one state happen one after another. Rows are
// immutable within a version, so reads need no lock.
//
// The package serves kld itself; its records live in an internal package.
// Other programs should use the HTTP API.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"
)

const (
	defaultConnections = 20
	// quickTimeout bounds the statements that take no time unless the database is gone.
	quickTimeout = 5 * time.Second
)

// Tables swing from empty to millions of rows within one transaction, long
// before statistics follow. Every statement is written for an index, so the
// planner is told to trust that.
const sessionSettings = `SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
	SET max_parallel_workers_per_gather = 0; SET plan_cache_mode = force_generic_plan`

// Store is a connection pool with the schema migrated. It is safe for concurrent use.
type Store struct {
	pool *pgxpool.Pool
	// pooled is set behind a pooler such as PgBouncer, where sessions mean nothing.
	pooled bool
	// These leave a quarter of the pool to short reads, whatever else is going on.
	writers, bulkReaders *semaphore.Weighted
	totals               totals
}

// Open connects to PostgreSQL and creates the schema, or brings it up to date.
func Open(ctx context.Context, url string) (*Store, error) { return open(ctx, url, true) }

// OpenExisting is Open, but refuses a database that kld has never used.
func OpenExisting(ctx context.Context, url string) (*Store, error) { return open(ctx, url, false) }

func open(ctx context.Context, url string, create bool) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the database URL is not valid; it looks like postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	config.MaxConns = max(config.MaxConns, 4)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 3 * time.Second
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "kld"
	}
	if config.ConnConfig.ValidateConnect == nil && len(config.ConnConfig.Fallbacks) > 0 {
		config.ConnConfig.ValidateConnect = requirePrimary(config.ConnConfig)
	}
	s := &Store{
		writers:     semaphore.NewWeighted(int64(config.MaxConns / 2)),
		bulkReaders: semaphore.NewWeighted(int64(config.MaxConns / 4)),
	}
	if s.pooled, err = prepare(ctx, config.ConnConfig.Copy(), create); err != nil {
		return nil, err
	}
	if s.pooled {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			ctx, cancel := context.WithTimeout(ctx, quickTimeout)
			defer cancel()
			_, err := conn.Exec(ctx, sessionSettings)
			return err
		}
	}
	s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return s, err
}

// prepare checks the server and migrates it.
func prepare(ctx context.Context, config *pgx.ConnConfig, create bool) (pooled bool, err error) {
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && (strings.HasPrefix(refusal.Code, "28") || refusal.Code == "3D000") {
		return false, fmt.Errorf("PostgreSQL refuses the database URL: %s", refusal.Message)
	} else if err != nil {
		return false, unavailable(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	var (
		version, backend int
		encoding         string
		used             bool
	)
	err = conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, current_setting('server_encoding'), pg_backend_pid(),
		to_regclass('kld.migrations') IS NOT NULL`).Scan(&version, &encoding, &backend, &used)
	switch {
	case err != nil:
		return false, translate(err)
	case version < 150000:
		return false, fmt.Errorf("kld needs PostgreSQL 15 or later, and this is %d", version/10000)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return false, fmt.Errorf("the database is encoded in %s; create it with ENCODING 'UTF8'", encoding)
	case !used && !create:
		return false, errors.New("this database holds no tables of kld; check its name, or whether its restore has failed")
	}
	// A pooler makes up the process id that it gives its clients.
	return uint32(backend) != conn.PgConn().PID(), translate(migrate(ctx, conn))
}

// Close waits for running statements and closes the pool.
func (s *Store) Close() { s.pool.Close() }

// Ping reports whether PostgreSQL answers.
func (s *Store) Ping(ctx context.Context) error {
	return s.quickly(ctx, func(ctx context.Context) error { return s.pool.Ping(ctx) })
}
