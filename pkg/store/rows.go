package store

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/statefile"
)

// rowWriter brings live rows in line with wanted content, as a set difference of digests: it ends
// the rows that are not wanted and adds those that are missing. The state's row must be locked.
type rowWriter struct {
	tx      pgx.Tx
	stateID int64
	// version is the one in the making. New rows begin with it, and replaced ones end with it.
	version int64

	// growth is the size of what was added, less that of what was ended.
	growth statefile.Size
	// changed is set once a sync has added or ended a row.
	changed bool
}

// rowScope is a query for the digest and ctid of the live rows that a write may replace.
// $1 is the state's id, and args begin at $2.
type rowScope struct {
	sql  string
	args []any
}

// liveRows maps the digests of rows to their ctid, which holds still while the state's row is locked.
type liveRows map[digest]pgtype.TID

// live reads the rows of a scope.
func (w *rowWriter) live(ctx context.Context, scope rowScope) (liveRows, error) {
	var (
		sum      pgtype.DriverBytes
		location pgtype.TID
	)
	found := liveRows{}
	rows := query(ctx, w.tx, scope.sql, append([]any{w.stateID}, scope.args...)...)
	err := each(rows, []any{&sum, &location}, func() error {
		found[digest(sum)] = location
		return nil
	})
	return found, err
}

// spare reports whether a row with this digest is live, and takes it off the list.
// The rows that remain in the end are those that are not wanted.
func (l liveRows) spare(sum digest) bool {
	_, found := l[sum]
	delete(l, sum)
	return found
}

func (l liveRows) locations() []pgtype.TID {
	locations := make([]pgtype.TID, 0, len(l))
	for _, location := range l {
		locations = append(locations, location)
	}
	return locations
}

// copyRows adds rows to a table, and makes each only when it is about to be sent.
func (w *rowWriter) copyRows(ctx context.Context, table string, columns []string, rows iter.Seq[[]any]) error {
	next, stop := iter.Pull(rows)
	defer stop()

	// Even an empty COPY would cost a round trip, so look at the first row beforehand.
	first, found := next()
	if !found {
		return nil
	}

	source := pgx.CopyFromFunc(func() ([]any, error) {
		row := first
		first = nil
		if row == nil {
			row, _ = next() // nil after the last row, which ends the COPY
		}
		return row, nil
	})
	_, err := w.tx.CopyFrom(ctx, pgx.Identifier{"kld", table}, columns, source)
	return err
}
