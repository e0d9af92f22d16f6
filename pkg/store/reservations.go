package store

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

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
}

func reservationsOf(claim model.Claim) reservations {
	return reservations{writes: claim.Writes, reads: claim.Reads}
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
	rows := query(ctx, q, `SELECT output, name, exclusive FROM kld.reservations WHERE apply_id = $1`, apply)
	err := each(rows, []any{&row.Output, &row.Name, &row.Exclusive}, func() error {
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

// selectConflict finds a reservation of another running apply that excludes one of the wanted ones.
// The fences make it start from the few live leases, and look up each wanted name under each.
const selectConflict = `
	SELECT a.id AS apply_id, a.actor, a.who, a.created_at AS since, held.exclusive,
		CASE WHEN wanted.output THEN 'output.' ELSE '' END || wanted.name AS name
	FROM (
		SELECT apply_id FROM kld.leases
		WHERE state_id = $1 AND apply_id <> $2 AND expires_at > clock_timestamp()
		OFFSET 0) lease
	CROSS JOIN LATERAL (SELECT * FROM kld.applies WHERE id = lease.apply_id OFFSET 0) a
	CROSS JOIN unnest($3::bool[], $4::text[], $5::bool[]) wanted (output, name, exclusive)
	CROSS JOIN LATERAL (
		SELECT exclusive FROM kld.reservations
		WHERE apply_id = lease.apply_id AND output = wanted.output AND name = wanted.name
		OFFSET 0) held
	WHERE held.exclusive OR wanted.exclusive
	LIMIT 1`

type conflictRow struct {
	ApplyID   uuid.UUID
	Actor     string
	Who       string
	Since     time.Time
	Exclusive bool
	Name      string
}

// requireFree checks that no lock, and no live reservation of an apply other than self, is in the way.
func requireFree(ctx context.Context, q querier, state model.Snapshot, self uuid.UUID, wanted reservations) error {
	lock, err := heldLock(ctx, q, state.StateID)
	if err != nil {
		return err
	}
	if lock != nil {
		return lockedBy(state, lock)
	}

	columns := wanted.columns()
	conflict, err := one[conflictRow](ctx, q, selectConflict, state.StateID, self, columns.output, columns.name, columns.exclusive)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}

	use := "read"
	if conflict.Exclusive {
		use = "changed"
	}
	return model.Errorf(model.Locked, model.CodeReserved, "%s is being %s by the apply %s of %s (%s) since %s",
		conflict.Name, use, conflict.ApplyID, conflict.Actor, conflict.Who, conflict.Since.UTC().Format(time.RFC3339))
}
