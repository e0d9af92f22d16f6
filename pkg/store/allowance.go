package store

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// WithAllowance returns a context in which lists take at most some bytes of rows into memory, all together.
// A list that needs more fails with an *AllowanceError. Its caller can then make room while it holds no
// connection, and ask again. A read of a file, or of a part of one, does not count: it can be measured beforehand.
func WithAllowance(ctx context.Context, bytes int64) context.Context {
	return context.WithValue(ctx, allowanceKey{}, &allowance{limit: bytes})
}

// AllowanceError tells how far a list had come when its allowance ran out.
type AllowanceError struct {
	// Rows counts those that fitted. It is 0 if the next one is too large by itself.
	Rows int
	// Bytes is the allowance that would have let one more in.
	Bytes int64
}

func (e *AllowanceError) Error() string {
	return fmt.Sprintf("the rows take %d bytes or more, which is over the allowance", e.Bytes)
}

type allowanceKey struct{}

// allowance is safe for concurrent use, as a context must be. A nil one allows everything.
type allowance struct {
	limit int64
	bytes atomic.Int64
	rows  atomic.Int64
}

func allowanceOf(ctx context.Context) *allowance {
	found, _ := ctx.Value(allowanceKey{}).(*allowance)
	return found
}

// keep counts a row that stays in memory.
func (a *allowance) keep(bytes int) error {
	if a == nil {
		return nil
	}

	if total := a.bytes.Add(int64(bytes)); total > a.limit {
		return &AllowanceError{Rows: int(a.rows.Load()), Bytes: total}
	}
	a.rows.Add(1)
	return nil
}

// counted makes a scan count its rows towards the allowance of a context.
func counted[T any](ctx context.Context, scan pgx.RowToFunc[T]) pgx.RowToFunc[T] {
	allowed := allowanceOf(ctx)
	if allowed == nil {
		return scan
	}

	return func(row pgx.CollectableRow) (item T, err error) {
		bytes := 0
		for _, value := range row.RawValues() {
			bytes += len(value)
		}

		if err := allowed.keep(bytes); err != nil {
			return item, err
		}
		return scan(row)
	}
}
