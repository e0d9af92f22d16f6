package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"

	"kld/pkg/model"
)

// querier is the pool or a transaction.
type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

const (
	// A daemon that is cut off in mid-write must not hold the state's row for ever,
	// and an acknowledged write must be on disk whatever the server's default.
	beginWrite = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
	beginSnapshot = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
)

// write runs do in a transaction that changes something.
func (s *Store) write(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	return s.transact(ctx, s.writers, beginWrite, do)
}

// snapshot runs do on one consistent view of the database.
func (s *Store) snapshot(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	return s.transact(ctx, nil, beginSnapshot, do)
}

// bulkSnapshot is snapshot for reads that take as long as the state is large.
func (s *Store) bulkSnapshot(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	return s.transact(ctx, s.bulkReaders, beginSnapshot, do)
}

func (s *Store) transact(ctx context.Context, turns *semaphore.Weighted, begin string, do func(context.Context, pgx.Tx) error) error {
	return s.patiently(ctx, func(ctx context.Context) error {
		if turns != nil {
			if err := turns.Acquire(ctx, 1); err != nil {
				return err
			}
			defer turns.Release(1)
		}
		tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
		if err != nil {
			return err
		}
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			_ = tx.Rollback(ctx)
		}()
		tallied := &talliedTx{Tx: tx}
		if err := do(ctx, tallied); err != nil {
			return err
		}
		if err := tx.Commit(ctx); err != nil {
			return err
		}
		s.totals.add(tallied.tally)
		return nil
	})
}

// quickly runs statements that have no reason to take long.
func (s *Store) quickly(ctx context.Context, do func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	return s.settle(ctx, do(bounded))
}

// patiently runs statements for as long as they need, provided that the
// database still takes connections. A deadline could not tell a large write
// from a stalled network.
func (s *Store) patiently(ctx context.Context, do func(context.Context) error) error {
	const interval = 2 * time.Second
	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(interval, func() {
		for failures := 0; watched.Err() == nil; {
			if s.reachable(watched) {
				failures = 0
				sleep(watched, interval)
			} else if failures++; failures == 2 {
				cancel()
			}
		}
	})
	defer watchdog.Stop()
	return s.settle(ctx, do(watched))
}

func (s *Store) reachable(ctx context.Context) bool {
	conn, err := pgconn.ConnectConfig(ctx, &s.pool.Config().ConnConfig.Config)
	if err != nil {
		_, answered := errors.AsType[*pgconn.PgError](err)
		return answered
	}
	_ = conn.Close(ctx)
	return true
}

// settle translates err. When one connection has died the others usually have
// too, so they are dropped rather than left to fail one request each.
func (s *Store) settle(ctx context.Context, err error) error {
	err = translate(err)
	if model.KindOf(err) == model.Unavailable && ctx.Err() == nil {
		s.pool.Reset()
	}
	return err
}

// requirePrimary keeps a URL with several hosts from settling on a standby.
func requirePrimary(config *pgx.ConnConfig) pgconn.ValidateConnectFunc {
	for _, fallback := range config.Fallbacks {
		if fallback.Host != config.Host || fallback.Port != config.Port {
			return pgconn.ValidateConnectTargetSessionAttrsPrimary
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// collect runs a query and scans each row.
func collect[T any](ctx context.Context, q querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, _ := q.Query(ctx, sql, args...) // rows carries the error
	return pgx.CollectRows(rows, scan)
}

// list is collect on the pool, for a statement that stands alone.
func list[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	err = s.patiently(ctx, func(ctx context.Context) error {
		found, err = collect(ctx, s.pool, scan, sql, args...)
		return err
	})
	return found, err
}

// each calls visit for every row, with the columns scanned into into.
func each(rows pgx.Rows, visit func() error, into ...any) error {
	_, err := pgx.ForEachRow(rows, into, visit)
	return err
}
