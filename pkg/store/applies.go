package store

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// The row of an apply never changes. How the apply stands follows from its lease and its events:
//
//   - 'received': a save of its slice has been accepted;
//   - 'saved': it has written a version;
//   - an outcome, such as 'released' or 'succeeded';
//   - 'resumed': a later apply has finished its work.

// ApplyStart asks to begin the apply of a plan.
type ApplyStart struct {
	model.Claim
	Caller model.Caller
	// Who is the user and host, as the client gives them.
	Who string
	// SecretHash is the hash of the token with which the binary will reach the slice.
	SecretHash []byte
	// Lease is how long the reservations hold unless they are renewed.
	Lease time.Duration
}

// BeginApply takes all of a plan's reservations at once, provided that the plan is still fresh.
// Asking again with the same secret succeeds.
func (s *Store) BeginApply(ctx context.Context, name model.StateName, start ApplyStart) error {
	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		begun, err := hasBegun(ctx, tx, start)
		if err != nil || begun {
			return err
		}

		if start.Mode == model.Full {
			err = requireTurn(ctx, tx, state, noLock)
		} else {
			err = requireFree(ctx, tx, state, start.ID, reservationsOf(start.Claim))
		}
		if err != nil {
			return err
		}
		if err := requireFresh(ctx, tx, state, start.Claim); err != nil {
			return err
		}

		if start.Mode != model.Full {
			state, err = ensureTrunk(ctx, tx, state, start.Caller.Actor)
			if err != nil {
				return err
			}
		}

		if err := voidFirst(ctx, tx, state, start.Claim); err != nil {
			return err
		}
		return insertApply(ctx, tx, state, start)
	})
}

// hasBegun reports whether start repeats a request that has succeeded. A second apply of the
// same plan has another secret, and is an error.
func hasBegun(ctx context.Context, q querier, start ApplyStart) (bool, error) {
	var (
		secretHash []byte
		keys       slice.Keys
	)
	err := q.QueryRow(ctx, `SELECT secret_hash, keys FROM kld.applies WHERE id = $1`, start.ID).Scan(&secretHash, &keys)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return false, nil
	case err != nil:
		return false, err
	case !bytes.Equal(secretHash, start.SecretHash):
		return false, model.Errorf(model.Conflict, "already_applied", "this plan was applied already, as %s; plan again", start.ID)
	case len(start.Keys) > 0 && len(keys) == 0:
		// An older replica took the first request and dropped the keys. This reply must not say that they hold.
		return false, model.Errorf(model.Conflict, model.CodeKeysIgnored,
			"the apply was begun by a kld that is too old to reserve by key; upgrade every replica, and plan again")
	}
	return true, nil
}

// ensureTrunk gives a state that does not exist an empty version for deltas to build on.
func ensureTrunk(ctx context.Context, tx pgx.Tx, state model.Snapshot, actor string) (model.Snapshot, error) {
	if state.Exists() {
		return state, state.RequireRows()
	}

	empty := &statefile.File{Header: statefile.NewHeader(uuid.NewString(), 0)}
	c := newCommit(tx, state, model.KindApply, actor)
	if err := c.replaceAll(ctx, empty); err != nil {
		return state, err
	}
	return c.finish(ctx)
}

// Leases go by the database's clock, so the clocks of the daemons need not agree. They use
// clock_timestamp(), because now() is from before the transaction waited for the state's row.
const upsertLease = `
	INSERT INTO kld.leases (apply_id, state_id, expires_at) VALUES ($1, $2, clock_timestamp() + $3)
	ON CONFLICT (apply_id) DO UPDATE SET expires_at = excluded.expires_at`

func insertApply(ctx context.Context, tx pgx.Tx, state model.Snapshot, start ApplyStart) error {
	var batch pgx.Batch
	batch.Queue(`
		INSERT INTO kld.applies (id, state_id, actor, token_id, who, mode, scope, checks, secret_hash, base_version, planned_version, slice_serial, keys, source)
		VALUES (@id, @state_id, @actor, @token_id, @who, @mode, @scope, @checks, @secret_hash, @base_version, @planned, @slice_serial, @keys, @source)`,
		pgx.StrictNamedArgs{
			"id":           start.ID,
			"state_id":     state.StateID,
			"actor":        start.Caller.Actor,
			"token_id":     start.Caller.TokenID,
			"who":          start.Who,
			"mode":         start.Mode,
			"scope":        orEmpty(start.Scope),
			"checks":       texts(start.Checks),
			"secret_hash":  start.SecretHash,
			"base_version": state.Number,
			"planned":      plannedVersion(state, start.Claim),
			"slice_serial": start.Serial,
			"keys":         start.Keys,
			"source":       start.Source,
		})
	queueMoves(&batch, start.ID, start.Moves)

	reserved := reservationsOf(start.Claim).columns()
	batch.Queue(`
		INSERT INTO kld.reservations (apply_id, output, name, exclusive)
		SELECT $1, * FROM unnest($2::bool[], $3::text[], $4::bool[])`,
		start.ID, reserved.output, reserved.name, reserved.exclusive)
	if len(start.Keys) > 0 {
		batch.Queue(`INSERT INTO kld.reservations (apply_id, output, name, exclusive) VALUES ($1, false, $2, false)`, start.ID, keysMarker)
	}

	// Expired leases are swept here, so that no background job is needed.
	batch.Queue(`DELETE FROM kld.leases WHERE state_id = $1 AND expires_at < clock_timestamp()`, state.StateID)
	batch.Queue(upsertLease, start.ID, state.StateID, start.Lease)

	return tx.SendBatch(ctx, &batch).Close()
}

// selectApplies gives the columns of a model.Apply. A WHERE clause on "a" follows it.
const selectApplies = `
	SELECT a.id, a.number, a.actor, a.who, a.mode, a.scope, a.keys, a.source,
		coalesce(
			ended.event,
			(SELECT 'running' FROM kld.leases WHERE apply_id = a.id AND expires_at > clock_timestamp()),
			'expired') AS outcome,
		a.base_version AS base,
		ARRAY (SELECT version FROM kld.apply_events WHERE apply_id = a.id AND event = 'saved' ORDER BY number) AS versions,
		a.created_at AS started_at,
		ended.created_at AS ended_at,
		held.exclusive, held.shared
	FROM kld.applies a
	LEFT JOIN LATERAL (
		SELECT event, created_at FROM kld.apply_events
		WHERE apply_id = a.id AND event NOT IN ('saved', 'received', 'resumed')
		ORDER BY number DESC LIMIT 1) ended ON true
	CROSS JOIN LATERAL (
		SELECT count(*) FILTER (WHERE exclusive) AS exclusive, count(*) FILTER (WHERE NOT exclusive) AS shared
		FROM kld.reservations WHERE apply_id = a.id AND ` + isNoMarker + `) held`

// runningApplies lists the applies that have a live lease, oldest first.
func runningApplies(ctx context.Context, q querier, stateID int64) ([]model.Apply, error) {
	// Unlike IN, ANY (ARRAY (…)) makes PostgreSQL start from the few leases, and not from all applies.
	return collect(ctx, q, pgx.RowToStructByName[model.Apply], selectApplies+`
		WHERE a.id = ANY (ARRAY (SELECT apply_id FROM kld.leases WHERE state_id = $1 AND expires_at > clock_timestamp()))
		ORDER BY a.created_at`,
		stateID)
}

func findApply(ctx context.Context, q querier, state model.Snapshot, id uuid.UUID) (model.Apply, error) {
	// "+ 0" leaves the primary key as the only index that fits.
	apply, err := one[model.Apply](ctx, q, selectApplies+` WHERE a.id = $1 AND a.state_id + 0 = $2`, id, state.StateID)
	if errors.Is(err, pgx.ErrNoRows) {
		return model.Apply{}, model.Errorf(model.NotFound, "apply_not_found", "%s has no apply %s", state.StateName, id)
	}
	return apply, err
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
	return list(ctx, s, pgx.RowToStructByName[model.Apply], selectApplies+`
		WHERE a.state_id = (SELECT id FROM kld.states WHERE environment = $1 AND name = $2) AND a.number < $3
		ORDER BY a.number DESC LIMIT $4`,
		name.Environment, name.Name, below, limit)
}

// changeApply is change, for one of the state's applies.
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
			return nil // the binary has finished, and kl has yet to notice
		}
		if apply.Outcome != model.Running {
			if err := requireRenewable(ctx, tx, state, apply); err != nil {
				return err
			}
			if err := voidAgain(ctx, tx, state, id); err != nil {
				return err
			}
		}

		_, err := tx.Exec(ctx, upsertLease, id, state.StateID, lease)
		return err
	})
}

// requireRenewable checks that an apply without a live lease may have its reservations back.
func requireRenewable(ctx context.Context, q querier, state model.Snapshot, apply model.Apply) error {
	reserved, err := readReservations(ctx, q, apply.ID)
	if err != nil {
		return err
	}

	err = requireUntouched(ctx, q, state, apply, reserved)
	if isRefusal(err) {
		return model.Errorf(model.Conflict, model.CodeLeaseLost, "the apply has lost its reservations: %v", err)
	}
	return err
}

// EndApply frees the reservations and records an outcome, unless a final one is recorded already.
// A success also settles the unfinished applies that it resumes. It returns the apply as it then stands.
func (s *Store) EndApply(ctx context.Context, name model.StateName, id uuid.UUID, outcome model.Outcome, actor string, resumes []uuid.UUID) (ended model.Apply, err error) {
	err = s.changeApply(ctx, name, id, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply) error {
		ended, err = endApply(ctx, tx, state, apply, outcome, actor, resumes)
		return err
	})
	return ended, err
}

func endApply(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply, outcome model.Outcome, actor string, resumes []uuid.UUID) (model.Apply, error) {
	if apply.Outcome.Final() || apply.Outcome == outcome {
		return apply, nil
	}

	var batch pgx.Batch
	batch.Queue(`DELETE FROM kld.leases WHERE apply_id = $1`, apply.ID)
	batch.Queue(`INSERT INTO kld.apply_events (apply_id, event, actor) VALUES ($1, $2, $3)`, apply.ID, outcome, actor)
	if outcome == model.Succeeded && len(resumes) > 0 {
		batch.Queue(markResumed, resumes, state.StateID, actor)
	}
	// To end someone else's apply is to abort it, whichever outcome is given.
	if outcome == model.Aborted || actor != apply.Actor {
		batch.Queue(insertAudit, actor, "apply.abort", state.Environment, state.Name, "apply "+apply.ID.String()+" of "+apply.Actor)
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return model.Apply{}, err
	}

	if err := concludeFullApply(ctx, tx, state, apply, outcome); err != nil {
		return model.Apply{}, err
	}
	return findApply(ctx, tx, state, apply.ID)
}
