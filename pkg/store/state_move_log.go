package store

// Each state keeps a log of the moves that took instances from it or brought it some.

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// LoggedMove is a move between two states, as one of them knows it.
type LoggedMove struct {
	// Version is the one that the move wrote in this state.
	Version int64
	// Incoming is set if this state was the target.
	Incoming bool
	// Addresses are in this state. Each method says which they are.
	Addresses []string

	// Other is the other state, which may be gone. The move wrote OtherVersion there.
	Other        model.StateName
	OtherVersion int64
}

// loggedMoveColumns are those of a move "m", laid out like targets. The addresses follow them.
const loggedMoveColumns = `m.version, m.incoming, m.other_environment, m.other_name, m.other_version`

func (m *LoggedMove) targets() []any {
	return []any{&m.Version, &m.Incoming, &m.Other.Environment, &m.Other.Name, &m.OtherVersion, &m.Addresses}
}

func scanLoggedMove(row pgx.CollectableRow) (move LoggedMove, err error) {
	err = row.Scan(move.targets()...)
	return move, err
}

// log enters a move in the logs of both states, whose versions have been written.
func (m StateMove) log(ctx context.Context, tx pgx.Tx, source, target model.Snapshot) error {
	origins := make([]addr.Instance, len(m.Instances))
	destinations := make([]addr.Instance, len(m.Instances))
	for i, move := range m.Instances {
		origins[i] = move.From
		destinations[i] = move.To
	}

	const insertMove = `
		INSERT INTO kld.state_moves (
			state_id, version, id, incoming, addresses, other_environment, other_name, other_version, report)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`
	const insertInstances = `
		INSERT INTO kld.state_move_instances (state_id, version, address, other_address)
		SELECT $1, $2, * FROM unnest($3::bytea[], $4::text[])`

	var batch pgx.Batch
	batch.Queue(insertMove, source.StateID, source.Number, m.ID, false, texts(m.Source.Addresses),
		target.Environment, target.Name, target.Number, m.Report)
	batch.Queue(insertMove, target.StateID, target.Number, m.ID, true, texts(m.Target.Addresses),
		source.Environment, source.Name, source.Number, nil)
	batch.Queue(insertInstances, source.StateID, source.Number, addressIDs(origins), texts(destinations))
	batch.Queue(insertInstances, target.StateID, target.Number, addressIDs(destinations), texts(origins))

	err := tx.SendBatch(ctx, &batch).Close()
	if violates(err, uniqueViolation) {
		return model.Errorf(model.Conflict, model.CodeMoved, "this move from %s has been made already", source.StateName)
	}
	return err
}

func addressIDs(addresses []addr.Instance) [][]byte {
	ids := make([][]byte, len(addresses))
	for i, address := range addresses {
		ids[i] = destinationID(address)
	}
	return ids
}

// FindStateMove returns the move with an ID as its source knows it, and its Report. The move is nil if there is none.
func (s *Store) FindStateMove(ctx context.Context, id uuid.UUID) (move *LoggedMove, report []byte, err error) {
	scan := func(row pgx.CollectableRow) (found LoggedMove, err error) {
		err = row.Scan(append(found.targets(), &report)...)
		return found, err
	}

	moves, err := list(ctx, s, scan,
		`SELECT `+loggedMoveColumns+`, m.addresses, m.report FROM kld.state_moves m WHERE m.id = $1 AND NOT m.incoming`, id)
	if err != nil || len(moves) == 0 {
		return nil, nil, err
	}
	return &moves[0], report, nil
}

// StateMoves lists the moves of a state after a version, newest first, with the addresses that each has named.
func (s *Store) StateMoves(ctx context.Context, stateID, after int64, limit int) ([]LoggedMove, error) {
	return list(ctx, s, scanLoggedMove, `
		SELECT `+loggedMoveColumns+`, m.addresses FROM kld.state_moves m
		WHERE m.state_id = $1 AND m.version > $2
		ORDER BY m.version DESC LIMIT $3`,
		stateID, after, limit)
}

// StateMovesOf is StateMoves for the moves that took or brought any of some instances. Its addresses are those instances.
func (s *Store) StateMovesOf(ctx context.Context, stateID, after int64, instances []addr.Instance, limit int) ([]LoggedMove, error) {
	// One fenced lookup for each move and instance.
	return list(ctx, s, scanLoggedMove, `
		SELECT `+loggedMoveColumns+`, moved.addresses
		FROM kld.state_moves m
		CROSS JOIN LATERAL (
			SELECT array_agg(k.address) AS addresses
			FROM unnest($4::text[], $5::bytea[]) k (address, id),
			LATERAL (SELECT FROM kld.state_move_instances WHERE state_id = $1 AND version = m.version AND address = k.id OFFSET 0) i) moved
		WHERE m.state_id = $1 AND m.version > $2 AND moved.addresses IS NOT NULL
		ORDER BY m.version DESC LIMIT $3`,
		stateID, after, limit, texts(instances), addressIDs(instances))
}

// MovedInstance is the other end of an instance's move between two states.
type MovedInstance struct {
	// LoggedMove has no Addresses.
	LoggedMove
	OtherAddress addr.Instance
}

// FindMovedInstance returns where a version of a state has taken an instance from, or moved it to.
// It returns nil if the version has done neither, or if the other state no longer has its version of the move.
func (s *Store) FindMovedInstance(ctx context.Context, stateID, version int64, instance addr.Instance) (*MovedInstance, error) {
	scan := func(row pgx.CollectableRow) (found MovedInstance, err error) {
		var address string
		if err := row.Scan(append(found.targets(), &address)...); err != nil {
			return found, err
		}

		found.OtherAddress, err = addr.ParseInstance(address)
		return found, err
	}

	// The other side's row goes with its version. A later state of the same name has none with this id.
	found, err := list(ctx, s, scan, `
		SELECT `+loggedMoveColumns+`, NULL::text[], i.other_address
		FROM kld.state_moves m, kld.state_move_instances i
		WHERE (m.state_id, m.version) = ($1, $2) AND (i.state_id, i.version, i.address) = ($1, $2, $3)
			AND EXISTS (SELECT FROM kld.state_moves other WHERE other.id = m.id AND other.incoming = NOT m.incoming OFFSET 0)`,
		stateID, version, destinationID(instance))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}
