package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
)

const snapshotColumns = `s.id, s.environment, s.name, s.deleted, v.version, v.commit_id, v.serial, v.lineage,
	v.format, v.kind, v.actor, v.apply_id, v.created_at, v.instances, v.bytes`

func scanSnapshot(row pgx.CollectableRow) (s model.Snapshot, err error) {
	err = row.Scan(&s.StateID, &s.Environment, &s.Name, &s.Deleted, &s.Number, (*[16]byte)(&s.Commit), &s.Serial, &s.Lineage,
		&s.Format, &s.Kind, &s.Actor, &s.Apply, &s.CreatedAt, &s.Instances, &s.Bytes)
	s.CreatedAt = s.CreatedAt.UTC()
	return s, err
}

func oneSnapshot(ctx context.Context, q querier, name model.StateName, version string, args ...any) (model.Snapshot, error) {
	rows, _ := q.Query(ctx, `SELECT `+snapshotColumns+` FROM kld.states s
		CROSS JOIN LATERAL (SELECT * FROM kld.versions v WHERE v.state_id = s.id AND `+version+` LIMIT 1) v
		WHERE s.environment = $1 AND s.name = $2`, append([]any{name.Environment, name.Name}, args...)...)
	found, err := pgx.CollectOneRow(rows, scanSnapshot)
	if errors.Is(err, pgx.ErrNoRows) {
		return model.Snapshot{StateName: name}, nil
	}
	return found, err
}

func head(ctx context.Context, q querier, name model.StateName) (model.Snapshot, error) {
	return oneSnapshot(ctx, q, name, `v.version = s.head`)
}

func at(ctx context.Context, q querier, name model.StateName, version int64) (model.Snapshot, error) {
	found, err := oneSnapshot(ctx, q, name, `v.version = $3`, version)
	if err == nil && found.Number == 0 {
		err = model.Errorf(model.NotFound, "version_not_found", "%s has no version %d; `kl versions` lists those that it has", name, version)
	}
	return found, err
}

// Head returns the newest version of a state, deleted or not. Its Number is 0 if there is none.
func (s *Store) Head(ctx context.Context, name model.StateName) (found model.Snapshot, err error) {
	err = s.quickly(ctx, func(ctx context.Context) error {
		found, err = head(ctx, s.pool, name)
		return err
	})
	return found, err
}

// At returns one version of a state.
func (s *Store) At(ctx context.Context, name model.StateName, version int64) (found model.Snapshot, err error) {
	err = s.quickly(ctx, func(ctx context.Context) error {
		found, err = at(ctx, s.pool, name, version)
		return err
	})
	return found, err
}

// AtTime returns the version that was the head at a moment.
func (s *Store) AtTime(ctx context.Context, name model.StateName, moment time.Time) (found model.Snapshot, err error) {
	err = s.quickly(ctx, func(ctx context.Context) error {
		found, err = oneSnapshot(ctx, s.pool, name, `v.created_at <= $3 ORDER BY v.version DESC`, moment)
		return err
	})
	if err == nil && found.Number == 0 {
		err = model.Errorf(model.NotFound, "version_not_found", "%s has no version as old as %s", name, moment.Format(time.RFC3339))
	}
	return found, err
}

// Versions lists the versions below a number, newest first.
func (s *Store) Versions(ctx context.Context, stateID, below int64, limit int) ([]model.Snapshot, error) {
	return list(ctx, s, scanSnapshot, `SELECT `+snapshotColumns+` FROM kld.states s JOIN kld.versions v ON v.state_id = s.id
		WHERE s.id = $1 AND v.version < $2 ORDER BY v.version DESC LIMIT $3`, stateID, below, limit)
}

// States lists the heads of an environment's states after a name.
func (s *Store) States(ctx context.Context, environment, after string, withDeleted bool, limit int) ([]model.Snapshot, error) {
	return list(ctx, s, scanSnapshot, `SELECT `+snapshotColumns+` FROM kld.states s
		JOIN kld.versions v ON (v.state_id, v.version) = (s.id, s.head)
		WHERE s.environment = $1 AND s.name > $2 AND (NOT s.deleted OR $3) ORDER BY s.name LIMIT $4`, environment, after, withDeleted, limit)
}

// lockState waits for its turn to change a state, which it creates without a version if need be.
func lockState(ctx context.Context, tx pgx.Tx, name model.StateName) (model.Snapshot, error) {
	const lock = `SELECT id FROM kld.states WHERE environment = $1 AND name = $2 FOR NO KEY UPDATE`
	var id int64
	err := tx.QueryRow(ctx, lock, name.Environment, name.Name).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		_, err = tx.Exec(ctx, `INSERT INTO kld.states (environment, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name.Environment, name.Name)
		if violates(err, foreignKeyViolation) {
			return model.Snapshot{}, noEnvironment(name.Environment)
		}
		if err == nil {
			err = tx.QueryRow(ctx, lock, name.Environment, name.Name).Scan(&id)
		}
	}
	if err != nil {
		return model.Snapshot{}, err
	}
	// A statement of its own, so that it sees what was committed during the wait.
	current, err := head(ctx, tx, name)
	current.StateID = id
	return current, err
}

// change runs do with the state locked and its head known.
func (s *Store) change(ctx context.Context, name model.StateName, do func(context.Context, pgx.Tx, model.Snapshot) error) error {
	return s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		current, err := lockState(ctx, tx, name)
		if err != nil {
			return err
		}
		return do(ctx, tx, current)
	})
}
