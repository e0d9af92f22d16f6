package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"kld/pkg/model"
)

const (
	defaultConnections = 20
	// minConnections is the smallest pool that leaves a connection to short statements beside long ones.
	minConnections = 4
	// leastWriters leaves one to short changes beside two long ones, however small the pool is.
	leastWriters = minConnections - 1

	defaultConnectTimeout = 3 * time.Second
	// quickTimeout bounds the statements that take no time unless the database is gone.
	quickTimeout = 5 * time.Second
	// statementGrace is how long a statement may go on when its caller has left. Breaking one off closes
	// its connection, and a new one costs the next request a process and the planning of each statement.
	statementGrace = 500 * time.Millisecond
	// usualLockTimeout is how long a statement waits for a lock of PostgreSQL's.
	usualLockTimeout = "30s"

	oldestPostgres = 15
)

// sessionSettings tell the planner to trust that every statement is written for an index.
// The package comment says why statistics cannot be relied on.
const sessionSettings = `
	SET enable_seqscan = off;
	SET enable_bitmapscan = off;
	SET jit = off;
	SET max_parallel_workers_per_gather = 0;
	SET plan_cache_mode = force_generic_plan;
	SET lock_timeout = '` + usualLockTimeout + `'`

// plannerDefaults undoes sessionSettings for one transaction. Maintenance reads whole tables,
// where the planner's own choices are the better ones.
const plannerDefaults = `
	SET LOCAL enable_seqscan = on;
	SET LOCAL enable_bitmapscan = on;
	SET LOCAL plan_cache_mode = force_custom_plan`

// Store is a connection pool with the schema migrated. It is safe for concurrent use.
type Store struct {
	pool *pgxpool.Pool
	// pooled is set behind a pooler such as PgBouncer, where sessions mean nothing.
	pooled bool

	// Writers may use about half of the pool, so reads go on while commits stall, as for a lost standby.
	writers *semaphore.Weighted
	turns   turns

	probe     probe
	suspicion suspicion

	totals totals
}

// Open connects to PostgreSQL and creates the schema, or brings it up to date.
// ctx bounds only the opening. The caller must Close the store.
func Open(ctx context.Context, url string) (*Store, error) {
	return open(ctx, url, true)
}

// OpenExisting is Open, but refuses a database that kld has never used.
func OpenExisting(ctx context.Context, url string) (*Store, error) {
	return open(ctx, url, false)
}

func open(ctx context.Context, url string, create bool) (*Store, error) {
	config, err := poolConfig(url)
	if err != nil {
		return nil, err
	}

	server, err := prepareDatabase(ctx, config.ConnConfig.Copy(), create)
	if err != nil {
		return nil, err
	}
	if server.pooled {
		// Each transaction may reach another session, which has neither our prepared
		// statements nor our settings.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		config.AfterConnect = configureSession
		fitPool(config, server.ConnectionLimit)
	}

	s := &Store{
		pooled:  server.pooled,
		writers: semaphore.NewWeighted(int64(max(config.MaxConns/2, leastWriters))),
		turns:   turns{queues: map[model.StateName]*turnQueue{}},
	}
	config.ShouldPing = s.suspicion.shouldPing

	s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// poolConfig parses a database URL, and fills in kld's defaults for what it leaves out.
func poolConfig(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The driver's error quotes the URL, which may hold a password.
		return nil, errors.New("the database URL is not valid; it looks like postgres://user:password@host:5432/database")
	}

	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	config.MaxConns = max(config.MaxConns, minConnections)
	config.PingTimeout = cmp.Or(config.PingTimeout, quickTimeout)

	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = defaultConnectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "kld"
	}
	setGrace(conn, statementGrace)
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = requirePrimary(conn)
	}
	return config, nil
}

// setGrace says how long a connection goes on waiting for the server after its context has ended.
func setGrace(config *pgx.ConnConfig, grace time.Duration) {
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn(), DeadlineDelay: grace}
	}
}

// requirePrimary keeps a URL with several hosts from settling on a standby. It returns nil for
// a URL with one host, which may still have fallbacks: with TLS, and without.
func requirePrimary(config *pgx.ConnConfig) pgconn.ValidateConnectFunc {
	for _, fallback := range config.Fallbacks {
		if fallback.Host != config.Host || fallback.Port != config.Port {
			return pgconn.ValidateConnectTargetSessionAttrsPrimary
		}
	}
	return nil
}

func configureSession(ctx context.Context, conn *pgx.Conn) error {
	return within(ctx, quickTimeout, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	})
}

// prepareDatabase checks the server, migrates the schema, and returns what it has found out.
func prepareDatabase(ctx context.Context, config *pgx.ConnConfig, create bool) (serverFacts, error) {
	// This mode prepares no statement, so it works before we know whether there is a pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return serverFacts{}, translateConnect(err)
	}
	defer func() { _ = conn.Close(ctx) }()

	server, err := one[serverFacts](ctx, conn, `
		SELECT current_setting('server_version_num')::int / 10000 AS major_version,
			current_setting('server_encoding') AS encoding,
			pg_backend_pid() AS process_id,
			to_regclass('kld.migrations') IS NOT NULL AS has_schema,
			`+selectConnectionLimit+` AS connection_limit`)
	if err != nil {
		return serverFacts{}, translate(err)
	}
	switch {
	case server.MajorVersion < oldestPostgres:
		return serverFacts{}, fmt.Errorf("kld needs PostgreSQL %d or later, and this is %d", oldestPostgres, server.MajorVersion)
	case server.Encoding != "UTF8" && server.Encoding != "SQL_ASCII":
		return serverFacts{}, fmt.Errorf("the database is encoded in %s; create it with ENCODING 'UTF8'", server.Encoding)
	case !server.HasSchema && !create:
		return serverFacts{}, errors.New("this database holds no tables of kld; check its name, or whether its restore has failed")
	}

	// A pooler makes up the process id that it gives its clients.
	server.pooled = uint32(server.ProcessID) != conn.PgConn().PID()
	return server, translate(migrate(ctx, conn))
}

type serverFacts struct {
	MajorVersion    int
	Encoding        string
	ProcessID       int
	HasSchema       bool
	ConnectionLimit int32

	pooled bool
}

// Close waits for running statements and closes the pool.
func (s *Store) Close() {
	s.pool.Close()
}

// Ping reports whether PostgreSQL answers.
func (s *Store) Ping(ctx context.Context) error {
	return s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error { return conn.Ping(ctx) })
}
