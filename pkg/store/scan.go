package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// querier is a connection or a transaction.
type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// query starts a query. If that fails, pgx reports the error when the rows are read.
func query(ctx context.Context, q querier, sql string, args ...any) pgx.Rows {
	rows, _ := q.Query(ctx, sql, args...)
	return rows
}

// one scans the first row of a query into a struct, by the names of its columns.
// It returns pgx.ErrNoRows if there is none.
func one[T any](ctx context.Context, q querier, sql string, args ...any) (T, error) {
	return pgx.CollectOneRow(query(ctx, q, sql, args...), pgx.RowToStructByName[T])
}

// collect runs a query and scans each row. The rows count towards the allowance of ctx, if it has one.
func collect[T any](ctx context.Context, q querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	return pgx.CollectRows(query(ctx, q, sql, args...), counted(ctx, scan))
}

// list is collect on the pool, for a statement that stands alone.
func list[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	err = s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		found, err = collect(ctx, conn, scan, sql, args...)
		return err
	})
	return found, err
}

// each scans every row into the same variables, and calls visit after each. A variable of the
// type pgtype.DriverBytes points into the driver's buffer, and is valid only during that visit.
func each(rows pgx.Rows, into []any, visit func() error) error {
	_, err := pgx.ForEachRow(rows, into, visit)
	return err
}

// sendBatch runs a batch on the pool, in one round trip.
func (s *Store) sendBatch(ctx context.Context, batch *pgx.Batch) error {
	return s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		return conn.SendBatch(ctx, batch).Close()
	})
}

// texts returns addresses as an SQL array that is never NULL.
func texts[T fmt.Stringer](items []T) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = item.String()
	}
	return out
}

// parseAll is the way back from texts.
func parseAll[T any](items []string, parse func(string) (T, error)) ([]T, error) {
	out := make([]T, len(items))
	for i, item := range items {
		parsed, err := parse(item)
		if err != nil {
			return nil, err
		}
		out[i] = parsed
	}
	return out, nil
}

// orEmpty keeps pgx from sending a nil slice as NULL.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// distinct returns a sorted copy of items, without repeats. It is never nil.
func distinct(items []string) []string {
	sorted := slices.Clone(orEmpty(items))
	slices.Sort(sorted)
	return slices.Compact(sorted)
}
