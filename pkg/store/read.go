package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"kld/pkg/model"
	"kld/pkg/statefile"
)

// Stream writes a version as a state file, without holding its instances in memory.
// After an error the output is incomplete and must be discarded.
func (s *Store) Stream(ctx context.Context, state model.Snapshot, out io.Writer) error {
	// An error of out is kept from the transaction. A client that hangs up would
	// otherwise look like a lost database, and reset the pool.
	var outErr error
	watchedOut := writerFunc(func(data []byte) error {
		_, outErr = out.Write(data)
		return outErr
	})

	err := s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		err := stream(ctx, tx, state, watchedOut)
		if outErr != nil {
			return errRollBack
		}
		return err
	})
	if outErr != nil {
		return outErr
	}
	return err
}

// ReadFile returns a whole version in memory.
func (s *Store) ReadFile(ctx context.Context, state model.Snapshot) (*statefile.File, error) {
	return parseStream(func(out io.Writer) error { return s.Stream(ctx, state, out) })
}

// parseStream parses a stored file while produce writes it.
func parseStream(produce func(io.Writer) error) (*statefile.File, error) {
	in, out := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(out)
		_ = out.CloseWithError(err)
		produced <- err
	}()

	// Limits were enforced when the file came in, and may have been lowered since.
	file, parseErr := statefile.Read(in, statefile.Widest)
	_ = in.Close() // which stops the producer if the parser has given up early

	// If the producer has failed for a reason of its own, that is the cause of any parseErr.
	err := <-produced
	if err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return nil, err
	}
	return file, parseErr
}

// The commit id guards against a restore or a prune since the snapshot was looked up.
const selectHeader = `SELECT header, check_order FROM kld.versions WHERE state_id = $1 AND version = $2 AND commit_id = $3`

// readHeader returns the header of a version, and the order of its check results (see ranks).
func readHeader(ctx context.Context, q querier, state model.Snapshot) (statefile.Header, []int32, error) {
	return scanHeader(q.QueryRow(ctx, selectHeader, state.StateID, state.Number, state.Commit), state)
}

func scanHeader(row pgx.Row, state model.Snapshot) (header statefile.Header, checkOrder []int32, err error) {
	header = statefile.Header{Format: state.Format, Serial: state.Serial, Lineage: state.Lineage}

	err = row.Scan(&header.JSON, &checkOrder)
	if errors.Is(err, pgx.ErrNoRows) {
		err = model.Errorf(model.Conflict, model.CodeMoved,
			"version %d of %s is no longer in the database; try again", state.Number, state.StateName)
	}
	return header, checkOrder, err
}

// requireStored checks that a version is still in the database.
func requireStored(ctx context.Context, q querier, state model.Snapshot) error {
	_, _, err := readHeader(ctx, q, state)
	return err
}

// versionScan reads all the rows of one version, in the order of their keys.
// It is valid only within the read transaction that began it.
type versionScan struct {
	state model.Snapshot
	// atHead is set if the version's rows are just the live ones. They are then one
	// range of an index, which comes out in order without sorting.
	atHead bool
}

func beginScan(ctx context.Context, tx pgx.Tx, state model.Snapshot) (versionScan, error) {
	scan := versionScan{state: state}
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.states WHERE id = $1 AND head = $2)`,
		state.StateID, state.Number).Scan(&scan.atHead)
	if err != nil || !scan.atHead {
		return scan, err
	}

	// Make the planner take the index's order. The penalty on a sort that remains could set off
	// JIT compilation, which is still on behind a pooler.
	_, err = tx.Exec(ctx, `SET LOCAL enable_sort = off; SET LOCAL jit = off`)
	return scan, err
}

// rowsOf returns the FROM item for the version's rows in a table. The query must be given args.
func (v versionScan) rowsOf(table string) string {
	if v.atHead {
		// The last condition is always true. It is there so that both forms take the same arguments.
		return `(SELECT * FROM kld.` + table + ` WHERE state_id = @state_id AND to_version IS NULL AND @version::bigint > 0)`
	}
	return `kld.` + table + `_at(@state_id, @version)`
}

// args returns the arguments that rowsOf names. The caller may add its own.
func (v versionScan) args() pgx.StrictNamedArgs {
	return pgx.StrictNamedArgs{"state_id": v.state.StateID, "version": v.state.Number}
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

	writer := statefile.NewWriter(out, header, outputs, checks)
	if err := streamResources(ctx, tx, state, writer); err != nil {
		return err
	}
	return writer.Close()
}

// readEntries returns the entries of a kind in the given order (see ranks), or by name if that is nil.
func readEntries(ctx context.Context, q querier, state model.Snapshot, kind string, order []int32) ([]statefile.Entry, error) {
	sorted, err := collect(ctx, q, scanEntry,
		`SELECT name, body FROM kld.entries_at($1, $2) WHERE kind = $3 ORDER BY name`,
		state.StateID, state.Number, kind)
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

var scanEntry = pgx.RowToStructByName[statefile.Entry]

// streamResources merges the list of resources with that of objects, which is in the same order.
// The count of each resource's objects pairs them up, so no key is sent with each object.
func streamResources(ctx context.Context, tx pgx.Tx, state model.Snapshot, writer *statefile.Writer) error {
	scan, err := beginScan(ctx, tx, state)
	if err != nil {
		return err
	}
	pending, err := readResourceHeaders(ctx, tx, scan)
	if err != nil {
		return err
	}

	// owed is how many objects the current resource still lacks. A resource may have none at all.
	var owed int64
	startNextResource := func() {
		for owed == 0 && len(pending) > 0 {
			writer.StartResource(pending[0].header)
			owed = pending[0].objects
			pending = pending[1:]
		}
	}

	var (
		body    pgtype.DriverBytes
		written int64
	)
	rows := query(ctx, tx, `SELECT body FROM `+scan.rowsOf("instances")+` i ORDER BY block, module_key, slot, deposed`, scan.args())
	err = each(rows, []any{&body}, func() error {
		startNextResource()
		owed--
		written++
		return writer.WriteObject(body)
	})
	if err != nil {
		return err
	}

	startNextResource()
	if owed != 0 || written != state.Instances {
		return damaged(state)
	}
	return nil
}

type resourceHeader struct {
	header  []byte
	objects int64
}

func readResourceHeaders(ctx context.Context, tx pgx.Tx, scan versionScan) ([]resourceHeader, error) {
	var (
		resources []resourceHeader
		header    pgtype.DriverBytes
		objects   int64
	)
	rows := query(ctx, tx, `SELECT header, instances FROM `+scan.rowsOf("resources")+` r ORDER BY block, module_key`, scan.args())
	err := each(rows, []any{&header, &objects}, func() error {
		resources = append(resources, resourceHeader{header: bytes.Clone(header), objects: objects})
		return nil
	})
	return resources, err
}
