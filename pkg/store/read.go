package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/model"
	"kld/pkg/statefile"
)

// The commit id guards against a restore or a prune since the snapshot was looked up.
const selectHeader = `SELECT header, check_order FROM kld.versions WHERE state_id = $1 AND version = $2 AND commit_id = $3`

func scanHeader(row pgx.Row, state model.Snapshot) (header statefile.Header, checkOrder []int32, err error) {
	header = statefile.Header{Format: state.Format, Serial: state.Serial, Lineage: state.Lineage}
	if err = row.Scan(&header.JSON, &checkOrder); errors.Is(err, pgx.ErrNoRows) {
		err = model.Errorf(model.Conflict, model.CodeMoved, "version %d of %s is no longer in the database; try again", state.Number, state.StateName)
	}
	return header, checkOrder, err
}

func readHeader(ctx context.Context, q querier, state model.Snapshot) (statefile.Header, []int32, error) {
	return scanHeader(q.QueryRow(ctx, selectHeader, state.StateID, state.Number, state.Commit), state)
}

// Stream writes a version as a state file. After an error the output is incomplete and must be discarded.
func (s *Store) Stream(ctx context.Context, state model.Snapshot, out io.Writer) error {
	// A failure of the reader says nothing about the database.
	var readerErr error
	err := s.bulkSnapshot(ctx, func(ctx context.Context, tx pgx.Tx) error {
		err := stream(ctx, tx, state, writerFunc(func(data []byte) error {
			_, readerErr = out.Write(data)
			return readerErr
		}))
		if readerErr != nil {
			return errUnchanged
		}
		return err
	})
	if readerErr != nil {
		return readerErr
	}
	return err
}

// ReadFile returns a whole version in memory.
func (s *Store) ReadFile(ctx context.Context, state model.Snapshot) (*statefile.File, error) {
	return parsed(func(out io.Writer) error { return s.Stream(ctx, state, out) })
}

// parsed reads a stored file as produce writes it. Limits were enforced when it came in.
func parsed(produce func(io.Writer) error) (*statefile.File, error) {
	in, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := produce(out)
		_ = out.CloseWithError(err)
		done <- err
	}()
	file, err := statefile.Read(in, statefile.Widest)
	_ = in.Close()
	if produced := <-done; produced != nil && !errors.Is(produced, io.ErrClosedPipe) {
		return nil, produced
	}
	return file, err
}

// rowsOf returns the FROM item for the rows of a table in version $2 of state $1.
// At the head it is a plain index range, which comes out in order without sorting.
func rowsOf(table string, atHead bool) string {
	if atHead {
		return `(SELECT * FROM kld.` + table + ` WHERE state_id = $1 AND to_version IS NULL AND $2::bigint > 0)`
	}
	return `kld.` + table + `_at($1, $2)`
}

// isHead must run in the same snapshot as the reads that rely on it.
func isHead(ctx context.Context, tx pgx.Tx, state model.Snapshot) (atHead bool, err error) {
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.states WHERE id = $1 AND head = $2)`, state.StateID, state.Number).Scan(&atHead)
	if err == nil && atHead {
		_, err = tx.Exec(ctx, `SET LOCAL enable_sort = off; SET LOCAL jit = off`)
	}
	return atHead, err
}

func stream(ctx context.Context, tx pgx.Tx, state model.Snapshot, out io.Writer) error {
	header, checkOrder, err := readHeader(ctx, tx, state)
	if err != nil {
		return err
	}
	if state.Format != statefile.V4 {
		return readBlob(ctx, tx, state.Commit, out)
	}
	outputs, err := readEntries(ctx, tx, state, outputEntry, nil)
	if err != nil {
		return err
	}
	checks, err := readEntries(ctx, tx, state, checkEntry, checkOrder)
	if err != nil {
		return err
	}
	w := statefile.NewWriter(out, header, outputs, checks)
	if err := streamResources(ctx, tx, state, w); err != nil {
		return err
	}
	return w.Close()
}

func readEntries(ctx context.Context, q querier, state model.Snapshot, kind string, order []int32) ([]statefile.Entry, error) {
	sorted, err := collect(ctx, q, pgx.RowToStructByPos[statefile.Entry],
		`SELECT name, body FROM kld.entries_at($1, $2) WHERE kind = $3 ORDER BY name`, state.StateID, state.Number, kind)
	if err != nil || order == nil {
		return sorted, err
	}
	if len(order) != len(sorted) || int(slices.Max(order)) >= len(sorted) {
		return nil, damaged(state)
	}
	entries := make([]statefile.Entry, len(sorted))
	for i, rank := range order {
		entries[i] = sorted[rank]
	}
	return entries, nil
}

func damaged(state model.Snapshot) error {
	return fmt.Errorf("the rows of version %d of %s do not add up; run `kld check`", state.Number, state.StateName)
}

// streamResources merges two lists in the same order. Counts pair them up, so no key is sent with each instance.
func streamResources(ctx context.Context, tx pgx.Tx, state model.Snapshot, w *statefile.Writer) error {
	atHead, err := isHead(ctx, tx, state)
	if err != nil {
		return err
	}
	type resource struct {
		header    []byte
		instances int64
	}
	var (
		resources []resource
		data      pgtype.DriverBytes
		count     int64
	)
	rows, _ := tx.Query(ctx, `SELECT header, instances FROM `+rowsOf("resources", atHead)+` r ORDER BY block, module_key`, state.StateID, state.Number)
	if err := each(rows, func() error {
		resources = append(resources, resource{bytes.Clone(data), count})
		return nil
	}, &data, &count); err != nil {
		return err
	}
	var owed, total int64
	advance := func() {
		for ; owed == 0 && len(resources) > 0; resources = resources[1:] {
			w.StartResource(resources[0].header)
			owed = resources[0].instances
		}
	}
	rows, _ = tx.Query(ctx, `SELECT body FROM `+rowsOf("instances", atHead)+` i ORDER BY block, module_key, slot, deposed`, state.StateID, state.Number)
	if err := each(rows, func() error {
		advance()
		owed, total = owed-1, total+1
		return w.WriteObject(data)
	}, &data); err != nil {
		return err
	}
	if advance(); owed != 0 || total != state.Instances {
		return damaged(state)
	}
	return nil
}
