package store

import (
	"context"

	"github.com/google/uuid"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// reservations are the blocks and outputs that an apply holds: exclusively what it writes, and
// shared with other readers what it reads. Their rows stay after the apply, but bind others only
// while it has a live lease.
type reservations struct {
	writes slice.Selection
	reads  slice.Selection
	// keys narrow the blocks of both to some of their instances.
	keys slice.Keys
}

// keysMarker is reserved, as if it were a block, by every apply that has keys. It is for a kld from before
// keys that still runs on the database, and takes each reservation for a whole block. That is safe for
// conflicts, but its saves and recoveries would delete the other keys. This name is no address, so they fail.
const keysMarker = "(this apply is narrowed by key; upgrade kld)"

// isNoMarker is the condition on kld.reservations that leaves it out.
const isNoMarker = `(output OR name <> '` + keysMarker + `')`

func reservationsOf(claim model.Claim) reservations {
	return reservations{writes: claim.Writes, reads: claim.Reads, keys: claim.Keys}
}

// all returns what is written or read.
func (r reservations) all() slice.Selection {
	return r.writes.Plus(r.reads)
}

// reservationRow is a row of kld.reservations.
type reservationRow struct {
	// Output tells whether Name is that of an output, or the address of a block.
	Output    bool
	Name      string
	Exclusive bool
}

// reservationColumns holds reservation rows as parallel arrays, for unnest.
type reservationColumns struct {
	output    []bool
	name      []string
	exclusive []bool
}

// columns lists each block and output once. What is both written and read is exclusive.
func (r reservations) columns() reservationColumns {
	var columns reservationColumns
	seen := map[reservationRow]bool{}
	add := func(names []string, like reservationRow) {
		for _, name := range names {
			subject := reservationRow{Output: like.Output, Name: name}
			if seen[subject] {
				continue
			}
			seen[subject] = true

			columns.output = append(columns.output, like.Output)
			columns.name = append(columns.name, name)
			columns.exclusive = append(columns.exclusive, like.Exclusive)
		}
	}

	add(texts(r.writes.Blocks), reservationRow{Exclusive: true})
	add(r.writes.Outputs, reservationRow{Output: true, Exclusive: true})
	add(texts(r.reads.Blocks), reservationRow{})
	add(r.reads.Outputs, reservationRow{Output: true})
	return columns
}

// readReservations returns what an apply has reserved, whether or not its lease is live.
func readReservations(ctx context.Context, q querier, apply uuid.UUID) (reservations, error) {
	var (
		reserved reservations
		row      reservationRow
	)
	err := q.QueryRow(ctx, `SELECT keys FROM kld.applies WHERE id = $1`, apply).Scan(&reserved.keys)
	if err != nil {
		return reservations{}, err
	}

	rows := query(ctx, q, `SELECT output, name, exclusive FROM kld.reservations WHERE apply_id = $1 AND `+isNoMarker, apply)
	err = each(rows, []any{&row.Output, &row.Name, &row.Exclusive}, func() error {
		selection := &reserved.reads
		if row.Exclusive {
			selection = &reserved.writes
		}
		if row.Output {
			selection.Outputs = append(selection.Outputs, row.Name)
			return nil
		}

		block, err := addr.ParseBlock(row.Name)
		if err != nil {
			return err
		}
		selection.Blocks = append(selection.Blocks, block)
		return nil
	})
	return reserved, err
}
