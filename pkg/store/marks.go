package store

// Marks remember what each unit has been applied as, so that kl can warn of a plan that takes one back.
// No plan's correctness rests on them.

import (
	"context"
	"errors"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

// keptMarks is how many former marks of a unit are remembered.
const keptMarks = 50

// upsertMarks takes each unit once, since a statement cannot update a row twice.
const upsertMarks = `
	INSERT INTO kld.marks AS m (state_id, unit, mark, apply_id, earlier)
	SELECT DISTINCT ON (unit) $1::bigint, unit, mark, $2::uuid, '{}'::bigint[]
	FROM unnest($3::bytea[], $4::bigint[]) given (unit, mark)
	ON CONFLICT (state_id, unit) DO UPDATE
	SET mark = excluded.mark, apply_id = excluded.apply_id, earlier = (m.mark || array_remove(m.earlier, m.mark))[:$5]
	WHERE m.mark <> excluded.mark`

// selectOtherUnits uses EXCEPT, which unlike a join has no plan that compares each row with each unit.
const selectOtherUnits = `
	SELECT unit FROM kld.marks WHERE state_id = $1 AND mark <> 0
	EXCEPT
	SELECT unnest($2::bytea[])`

// saveMarks notes the marks of a settlement. apply is nil for one that is given on someone's word.
func saveMarks(ctx context.Context, tx pgx.Tx, stateID int64, apply *uuid.UUID, settlement model.Settlement) error {
	var (
		units [][]byte
		marks []model.Mark
	)
	for _, fingerprint := range settlement.Fingerprints {
		if fingerprint.Mark == model.Absent {
			// This client makes no marks.
			return nil
		}
		units = append(units, unitID(fingerprint.Unit))
		marks = append(marks, fingerprint.Mark)
	}

	var gone [][]byte
	for _, unit := range settlement.Forget {
		gone = append(gone, unitID(unit))
	}
	if settlement.Whole {
		var err error
		gone, err = collect(ctx, tx, pgx.RowTo[[]byte], selectOtherUnits, stateID, units)
		if err != nil {
			return err
		}
	}
	for _, unit := range gone {
		units = append(units, unit)
		marks = append(marks, model.Absent)
	}

	_, err := tx.Exec(ctx, upsertMarks, stateID, apply, units, marks, keptMarks)
	return err
}

// selectReversals counts absence among the former marks of every unit. Both lookups are fenced.
const selectReversals = `
	SELECT given.position, a.id, a.actor, a.source
	FROM unnest($2::bytea[], $3::bigint[]) WITH ORDINALITY given (unit, mark, position),
	LATERAL (SELECT * FROM kld.marks WHERE state_id = $1 AND unit = given.unit OFFSET 0) m,
	LATERAL (SELECT id, actor, source FROM kld.applies WHERE id = m.apply_id OFFSET 0) a
	WHERE given.mark <> m.mark AND (given.mark = 0 OR given.mark = ANY (m.earlier)) AND a.source IS NOT NULL
	ORDER BY given.position`

// Reversals returns those of some units that would go back to a former mark, where the apply that they undo has a source.
func (s *Store) Reversals(ctx context.Context, stateID int64, planned []model.MarkedUnit) ([]model.Reversal, error) {
	units := make([][]byte, len(planned))
	marks := make([]model.Mark, len(planned))
	for i, unit := range planned {
		units[i] = unitID(unit.Unit)
		marks[i] = unit.Mark
	}

	scan := func(row pgx.CollectableRow) (model.Reversal, error) {
		var (
			position int
			undone   model.Precedent
		)
		if err := row.Scan(&position, &undone.Apply, &undone.Actor, &undone.Source); err != nil {
			return model.Reversal{}, err
		}
		return model.Reversal{MarkedUnit: planned[position-1], Undoes: undone}, nil
	}
	return list(ctx, s, scan, selectReversals, stateID, units, marks)
}

const selectLastSourcedApply = `
	SELECT id AS apply, actor, source FROM kld.applies a
	WHERE state_id = $1 AND source IS NOT NULL
		AND EXISTS (SELECT FROM kld.apply_events WHERE apply_id = a.id AND event IN ('succeeded', 'saved') OFFSET 0)
	ORDER BY number DESC LIMIT 1`

// LastSourcedApply returns the newest apply that has a source and has succeeded or written a version, or nil.
func (s *Store) LastSourcedApply(ctx context.Context, stateID int64) (*model.Precedent, error) {
	var last model.Precedent
	err := s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) (err error) {
		last, err = one[model.Precedent](ctx, conn, selectLastSourcedApply, stateID)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		return err
	})
	if err != nil || last.Apply == uuid.Nil {
		return nil, err
	}
	return &last, nil
}
