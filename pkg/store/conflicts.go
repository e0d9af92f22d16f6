package store

// This file decides whose reservations are in whose way.

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// rival is a running apply that has reserved some of the same names as another. The lists run in parallel.
type rival struct {
	ID         uuid.UUID
	Actor, Who string
	Since      time.Time
	Keys       slice.Keys
	Names      []string
	IsOutput   []bool
	Exclusive  []bool
}

// selectCollisions is fenced so as to start from the few live leases, and look up each wanted name under each.
const selectCollisions = `
	SELECT a.id, a.actor, a.who, a.created_at AS since, a.keys, same.names, same.is_output, same.exclusive
	FROM (SELECT apply_id FROM kld.leases WHERE state_id = $1 AND apply_id <> $2 AND expires_at > clock_timestamp() OFFSET 0) l
	CROSS JOIN LATERAL (
		SELECT array_agg(k.name) AS names, array_agg(k.output) AS is_output, array_agg(r.exclusive) AS exclusive
		FROM unnest($3::bool[], $4::text[], $5::bool[]) k (output, name, exclusive)
		CROSS JOIN LATERAL (SELECT exclusive FROM kld.reservations
			WHERE apply_id = l.apply_id AND output = k.output AND name = k.name OFFSET 0) r
		WHERE r.exclusive OR k.exclusive) same
	CROSS JOIN LATERAL (SELECT * FROM kld.applies WHERE id = l.apply_id OFFSET 0) a
	WHERE same.names IS NOT NULL`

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
	rivals, err := collect(ctx, q, pgx.RowToStructByName[rival], selectCollisions,
		state.StateID, self, columns.output, columns.name, columns.exclusive)
	if err != nil || len(rivals) == 0 {
		return err
	}

	index := wanted.keys.Index()
	for _, rival := range rivals {
		if err := rival.requireApart(index); err != nil {
			return err
		}
	}
	return nil
}

// requireApart checks that in every name that both have reserved, the rival has other keys.
func (r rival) requireApart(index slice.Index) error {
	overlap := index.Overlap(r.Keys.Index())

	for i, name := range r.Names {
		if r.IsOutput[i] {
			return r.refusal("output."+name, r.Exclusive[i])
		}

		block, err := addr.ParseBlock(name)
		if err != nil {
			return err
		}
		if shared, collide := overlap.In(block); collide {
			return r.refusal(shared.String(), r.Exclusive[i])
		}
	}
	return nil
}

func (r rival) refusal(name string, exclusive bool) error {
	use := "read"
	if exclusive {
		use = "changed"
	}

	refusal := model.Errorf(model.Locked, model.CodeReserved, "%s is being %s by the apply %s of %s (%s) since %s",
		name, use, r.ID, r.Actor, r.Who, r.Since.UTC().Format(time.RFC3339))

	var err error
	refusal.Holder, err = json.Marshal(lockDocument{ID: r.ID.String(), Operation: "kl apply", Info: refusal.Message, Who: r.Who, Created: r.Since})
	if err != nil {
		return err
	}
	return refusal
}
