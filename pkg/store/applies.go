package store

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/statefile"
)

// ApplyStart asks to begin the apply of a plan.
type ApplyStart struct {
	model.Claim
	Caller model.Caller
	Who    string
	// SecretHash is the hash of the token with which the binary will reach the slice.
	SecretHash []byte
	Lease      time.Duration
}

// BeginApply takes all of a plan's reservations at once, provided that the plan is still fresh.
// Asking again with the same secret succeeds.
func (s *Store) BeginApply(ctx context.Context, name model.StateName, start ApplyStart) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		var secret []byte
		switch err := tx.QueryRow(ctx, `SELECT secret_hash FROM kld.applies WHERE id = $1`, start.ID).Scan(&secret); {
		case err == nil && bytes.Equal(secret, start.SecretHash):
			return nil
		case err == nil:
			return model.Errorf(model.Conflict, "already_applied", "this plan was applied already, as %s; plan again", start.ID)
		case !errors.Is(err, pgx.ErrNoRows):
			return err
		}
		if start.Mode != model.Full {
			if err := requireFree(ctx, tx, state, start.ID, start.Writes, start.Reads); err != nil {
				return err
			}
		} else if err := requireTurn(ctx, tx, state, ""); err != nil {
			return err
		}
		if err := requireFresh(ctx, tx, state, start.Claim); err != nil {
			return err
		}
		if start.Mode != model.Full {
			var err error
			if state, err = ensureTrunk(ctx, tx, state, start.Caller.Actor); err != nil {
				return err
			}
		}
		return insertApply(ctx, tx, state, start)
	})
}

// ensureTrunk gives a state that does not exist an empty version for deltas to build on.
func ensureTrunk(ctx context.Context, tx pgx.Tx, state model.Snapshot, actor string) (model.Snapshot, error) {
	if state.Exists() {
		return state, state.RequireRows()
	}
	c := newCommit(tx, state, model.KindApply, actor)
	if err := c.replaceAll(ctx, &statefile.File{Header: statefile.NewHeader(uuid.NewString(), 0)}); err != nil {
		return state, err
	}
	return c.finish(ctx)
}

func insertApply(ctx context.Context, tx pgx.Tx, state model.Snapshot, start ApplyStart) error {
	output, names, exclusive := reservationColumns(start.Writes, start.Reads)
	var batch pgx.Batch
	batch.Queue(`INSERT INTO kld.applies (id, state_id, actor, token_id, who, mode, scope, checks, secret_hash, base_version, slice_serial)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`, start.ID, state.StateID, start.Caller.Actor, start.Caller.TokenID,
		start.Who, start.Mode, orEmpty(start.Scope), texts(start.Checks), start.SecretHash, state.Number, start.Serial)
	batch.Queue(`INSERT INTO kld.reservations SELECT $1, * FROM unnest($2::bool[], $3::text[], $4::bool[])`, start.ID, output, names, exclusive)
	batch.Queue(`DELETE FROM kld.leases WHERE state_id = $1 AND expires_at < clock_timestamp()`, state.StateID)
	batch.Queue(upsertLease, start.ID, state.StateID, start.Lease)
	return tx.SendBatch(ctx, &batch).Close()
}

const upsertLease = `INSERT INTO kld.leases VALUES ($1, $2, clock_timestamp() + $3)
	ON CONFLICT (apply_id) DO UPDATE SET expires_at = excluded.expires_at`

const selectApplies = `SELECT a.id, a.actor, a.who, a.mode, a.scope,
		coalesce(ended.event, (SELECT 'running' FROM kld.leases WHERE apply_id = a.id AND expires_at > clock_timestamp()), 'expired'),
		a.base_version, ARRAY (SELECT version FROM kld.apply_events WHERE apply_id = a.id AND event = 'saved' ORDER BY number),
		a.created_at, ended.created_at, held.exclusive, held.shared, a.number
	FROM kld.applies a
	LEFT JOIN LATERAL (SELECT event, created_at FROM kld.apply_events
		WHERE apply_id = a.id AND event NOT IN ('saved', 'received', 'resumed') ORDER BY number DESC LIMIT 1) ended ON true
	CROSS JOIN LATERAL (SELECT count(*) FILTER (WHERE exclusive) AS exclusive, count(*) FILTER (WHERE NOT exclusive) AS shared
		FROM kld.reservations WHERE apply_id = a.id) held`

func runningApplies(ctx context.Context, q querier, stateID int64) ([]model.Apply, error) {
	return collect(ctx, q, pgx.RowToStructByPos[model.Apply], selectApplies+` WHERE a.id = ANY (ARRAY (
		SELECT apply_id FROM kld.leases WHERE state_id = $1 AND expires_at > clock_timestamp())) ORDER BY a.created_at`, stateID)
}

func findApply(ctx context.Context, q querier, state model.Snapshot, id uuid.UUID) (model.Apply, error) {
	found, err := collect(ctx, q, pgx.RowToStructByPos[model.Apply], selectApplies+` WHERE a.id = $1 AND a.state_id + 0 = $2`, id, state.StateID)
	if err != nil {
		return model.Apply{}, err
	}
	if len(found) == 0 {
		return model.Apply{}, model.Errorf(model.NotFound, "apply_not_found", "%s has no apply %s", state.StateName, id)
	}
	return found[0], nil
}

// lastVersion is the newest version that an apply has started from or written.
func lastVersion(apply model.Apply) int64 {
	if len(apply.Versions) == 0 {
		return apply.Base
	}
	return apply.Versions[len(apply.Versions)-1]
}

// Applies lists the applies of a state below a number, newest first.
func (s *Store) Applies(ctx context.Context, name model.StateName, below int64, limit int) ([]model.Apply, error) {
	return list(ctx, s, pgx.RowToStructByPos[model.Apply], selectApplies+`
		WHERE a.state_id = (SELECT id FROM kld.states WHERE environment = $1 AND name = $2) AND a.number < $3
		ORDER BY a.number DESC LIMIT $4`, name.Environment, name.Name, below, limit)
}

// changeApply runs do with the state locked and one of its applies known.
func (s *Store) changeApply(ctx context.Context, name model.StateName, id uuid.UUID, do func(context.Context, pgx.Tx, model.Snapshot, model.Apply) error) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		apply, err := findApply(ctx, tx, state, id)
		if err != nil {
			return err
		}
		return do(ctx, tx, state, apply)
	})
}

// RenewApply extends a lease. One that has expired is taken up again if nobody has used the gap.
func (s *Store) RenewApply(ctx context.Context, name model.StateName, id uuid.UUID, lease time.Duration) error {
	return s.changeApply(ctx, name, id, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply) error {
		if apply.Outcome == model.Released {
			return nil
		}
		if apply.Outcome != model.Running {
			writes, reads, err := reserved(ctx, tx, id)
			if err != nil {
				return err
			}
			if err := requireUntouched(ctx, tx, state, apply, writes, reads); model.KindOf(err) != model.Internal {
				return model.Errorf(model.Conflict, model.CodeLeaseLost, "the apply has lost its reservations: %v", err)
			} else if err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, upsertLease, id, state.StateID, lease)
		return err
	})
}

// EndApply frees the reservations and records an outcome, unless a final one is recorded already.
// A success also settles the unfinished applies that it resumes.
func (s *Store) EndApply(ctx context.Context, name model.StateName, id uuid.UUID, outcome model.Outcome, actor string, resumes []uuid.UUID) (ended model.Apply, err error) {
	err = s.changeApply(ctx, name, id, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply) error {
		if ended = apply; apply.Outcome.Final() || apply.Outcome == outcome {
			return nil
		}
		var batch pgx.Batch
		batch.Queue(`DELETE FROM kld.leases WHERE apply_id = $1`, id)
		batch.Queue(`INSERT INTO kld.apply_events (apply_id, event, actor) VALUES ($1, $2, $3)`, id, outcome, actor)
		if outcome == model.Succeeded && len(resumes) > 0 {
			batch.Queue(markResumed, resumes, state.StateID, actor)
		}
		if outcome == model.Aborted || actor != apply.Actor {
			batch.Queue(insertAudit, actor, "apply.abort", name.Environment, name.Name, "apply "+id.String()+" of "+apply.Actor)
		}
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		ended, err = findApply(ctx, tx, state, id)
		return err
	})
	return ended, err
}
