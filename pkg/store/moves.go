package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/addr"
	"kld/pkg/model"
)

func destinationID(address addr.Instance) []byte {
	id := digestOf(address.String(), nil)
	return id[:]
}

func queueMoves(batch *pgx.Batch, apply uuid.UUID, moves []model.Move) {
	if len(moves) == 0 {
		return
	}

	destinations := make([][]byte, len(moves))
	origins := make([]string, len(moves))
	for i, move := range moves {
		destinations[i] = destinationID(move.To)
		origins[i] = move.From.String()
	}

	batch.Queue(`
		INSERT INTO kld.moves (apply_id, destination, origin)
		SELECT $1, * FROM unnest($2::bytea[], $3::text[])
		ON CONFLICT DO NOTHING`,
		apply, destinations, origins)
}

// Departure is an object that has left its address.
type Departure struct {
	From addr.Instance
	// Version is the first in which it is no longer there.
	Version int64
	// Object is its JSON in the version before.
	Object []byte
}

func scanDeparture(row pgx.CollectableRow) (departure Departure, err error) {
	var from string
	if err := row.Scan(&from, &departure.Version, &departure.Object); err != nil {
		return departure, err
	}

	departure.From, err = addr.ParseInstance(from)
	return departure, err
}

// selectPlannedMoves rests on the binary having made all of a plan's moves by its first save.
const selectPlannedMoves = `
	SELECT m.apply_id, m.origin, first.version
	FROM unnest($1::uuid[]) k (apply_id),
	LATERAL (SELECT * FROM kld.moves WHERE apply_id = k.apply_id AND destination = $2 OFFSET 0) m,
	LATERAL (SELECT version FROM kld.apply_events WHERE apply_id = k.apply_id AND event = 'saved' ORDER BY number LIMIT 1) first`

// PlannedMoves returns what each of some applies has moved to an address. The departures lack their Object.
func (s *Store) PlannedMoves(ctx context.Context, applies []uuid.UUID, to addr.Instance) (map[uuid.UUID]Departure, error) {
	var (
		apply   uuid.UUID
		origin  string
		version int64
	)
	moves := map[uuid.UUID]Departure{}

	err := s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		rows := query(ctx, conn, selectPlannedMoves, applies, destinationID(to))
		return each(rows, []any{&apply, &origin, &version}, func() error {
			from, err := addr.ParseInstance(origin)
			moves[apply] = Departure{From: from, Version: version}
			return err
		})
	})
	return moves, err
}

// selectDepartures starts from the few resources that the version replaced. An object that was only updated has a successor with its id.
const selectDepartures = `
	SELECT r.address || i.index_key, i.to_version,
		CASE WHEN sum(octet_length(i.body)) OVER (ROWS UNBOUNDED PRECEDING) <= $7 THEN i.body END
	FROM (SELECT * FROM kld.resources WHERE state_id = $1 AND to_version = $2 AND to_version > 1 OFFSET 0) r,
	LATERAL (
		SELECT * FROM kld.instances
		WHERE state_id = $1 AND block = r.block AND module_key = r.module_key AND to_version = $2 OFFSET 0) i
	WHERE r.mode = $3 AND r.type = $4 AND i.object_id = $5 AND i.deposed = ''
		AND NOT EXISTS (
			SELECT FROM kld.instances_at($1, $2) successor
			WHERE (successor.block, successor.module_key, successor.slot) = (i.block, i.module_key, i.slot)
				AND successor.object_id = $5 OFFSET 0)
	LIMIT $6`

// Departures lists the objects with an id, which may be empty, that left their address in a version. They have the mode and type of a block.
// Only the first come with their Object, as many as fit into some bytes.
func (s *Store) Departures(ctx context.Context, stateID, version int64, like addr.Block, id string, limit int, bytes int64) ([]Departure, error) {
	mode, resourceType, _ := like.Parts()
	return list(ctx, s, scanDeparture, selectDepartures, stateID, version, mode, resourceType, objectID(id), limit, bytes)
}
