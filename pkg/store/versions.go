package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/model"
)

// snapshotColumns are those of a state "s" and a version "v", laid out like snapshotTargets.
const snapshotColumns = `
	s.id, s.environment, s.name, s.deleted,
	v.version, v.commit_id, v.serial, v.lineage, v.format,
	v.kind, v.actor, v.apply_id, v.created_at,
	v.instances, v.bytes`

// scanSnapshot scans by position, because every request begins with it. For the same reason the
// commit id is scanned as bytes: as a uuid.UUID it would be formatted as text and parsed again.
func scanSnapshot(row pgx.CollectableRow) (model.Snapshot, error) {
	var s model.Snapshot
	err := row.Scan(snapshotTargets(&s)...)
	s.CreatedAt = s.CreatedAt.UTC()
	return s, err
}

// scanSourcedSnapshot is scanSnapshot for a row that ends with the version's source.
func scanSourcedSnapshot(row pgx.CollectableRow) (model.Snapshot, error) {
	var s model.Snapshot
	err := row.Scan(append(snapshotTargets(&s), &s.Source)...)
	s.CreatedAt = s.CreatedAt.UTC()
	return s, err
}

func snapshotTargets(s *model.Snapshot) []any {
	return []any{
		&s.StateID, &s.Environment, &s.Name, &s.Deleted,
		&s.Number, (*[16]byte)(&s.Commit), &s.Serial, &s.Lineage, &s.Format,
		&s.Kind, &s.Actor, &s.Apply, &s.CreatedAt,
		&s.Instances, &s.Bytes,
	}
}

// findSnapshot returns the first version "v" of a state "s" that meets a condition, whose args
// begin at $3. If there is none, the result holds only the state's name.
func findSnapshot(ctx context.Context, q querier, name model.StateName, condition string, args ...any) (model.Snapshot, error) {
	rows := query(ctx, q, `
		SELECT `+snapshotColumns+`
		FROM kld.states s
		CROSS JOIN LATERAL (SELECT * FROM kld.versions v WHERE v.state_id = s.id AND `+condition+` LIMIT 1) v
		WHERE s.environment = $1 AND s.name = $2`,
		append([]any{name.Environment, name.Name}, args...)...)

	found, err := pgx.CollectOneRow(rows, scanSnapshot)
	if errors.Is(err, pgx.ErrNoRows) {
		return model.Snapshot{StateName: name}, nil
	}
	return found, err
}

// findStateID also finds a state that has been locked but never written. It returns 0 for none.
func findStateID(ctx context.Context, q querier, name model.StateName) (id int64, err error) {
	err = q.QueryRow(ctx, `SELECT coalesce((SELECT id FROM kld.states WHERE environment = $1 AND name = $2), 0)`,
		name.Environment, name.Name).Scan(&id)
	return id, err
}

// Head returns the newest version of a state, deleted or not. Its Number is 0 if there is none.
func (s *Store) Head(ctx context.Context, name model.StateName) (found model.Snapshot, err error) {
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		found, err = head(ctx, conn, name)
		return err
	})
	return found, err
}

func head(ctx context.Context, q querier, name model.StateName) (model.Snapshot, error) {
	return findSnapshot(ctx, q, name, `v.version = s.head`)
}

// At returns one version of a state. It is an error if there is no such version.
func (s *Store) At(ctx context.Context, name model.StateName, version int64) (found model.Snapshot, err error) {
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		found, err = at(ctx, conn, name, version)
		return err
	})
	return found, err
}

func at(ctx context.Context, q querier, name model.StateName, version int64) (model.Snapshot, error) {
	found, err := findSnapshot(ctx, q, name, `v.version = $3`, version)
	if err == nil && found.Number == 0 {
		return found, model.Errorf(model.NotFound, "version_not_found",
			"%s has no version %d; `kl versions` lists those that it has", name, version)
	}
	return found, err
}

// AtTime returns the version that was the head at a moment. It is an error if none is that old.
func (s *Store) AtTime(ctx context.Context, name model.StateName, moment time.Time) (found model.Snapshot, err error) {
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		found, err = findSnapshot(ctx, conn, name, `v.created_at <= $3 ORDER BY v.version DESC`, moment)
		return err
	})
	if err == nil && found.Number == 0 {
		return found, model.Errorf(model.NotFound, "version_not_found",
			"%s has no version as old as %s", name, moment.Format(time.RFC3339))
	}
	return found, err
}

// OldestVersion returns the first version of a state that has not been pruned, or 0 if it has none.
func (s *Store) OldestVersion(ctx context.Context, stateID int64) (oldest int64, err error) {
	err = s.quickly(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, `SELECT coalesce(min(version), 0) FROM kld.versions WHERE state_id = $1`, stateID).Scan(&oldest)
	})
	return oldest, err
}

// Versions lists the versions below a number, newest first, each with its source.
func (s *Store) Versions(ctx context.Context, stateID, below int64, limit int) ([]model.Snapshot, error) {
	return list(ctx, s, scanSourcedSnapshot, `
		SELECT `+snapshotColumns+`, `+sourceOfVersion+`
		FROM kld.states s
		JOIN kld.versions v ON v.state_id = s.id
		WHERE s.id = $1 AND v.version < $2
		ORDER BY v.version DESC LIMIT $3`,
		stateID, below, limit)
}

// States lists the heads of an environment's states after a name.
func (s *Store) States(ctx context.Context, environment, after string, withDeleted bool, limit int) ([]model.Snapshot, error) {
	return list(ctx, s, scanSnapshot, `
		SELECT `+snapshotColumns+`
		FROM kld.states s
		JOIN kld.versions v ON (v.state_id, v.version) = (s.id, s.head)
		WHERE s.environment = $1 AND s.name > $2 AND (NOT s.deleted OR $3)
		ORDER BY s.name LIMIT $4`,
		environment, after, withDeleted, limit)
}

// AllStates lists the head of every state that has one, deleted or not.
func (s *Store) AllStates(ctx context.Context) ([]model.Snapshot, error) {
	// This takes the newest version and does not trust s.head, so that Check gets to see a state whose head is damaged.
	return list(ctx, s, scanSnapshot, `
		SELECT `+snapshotColumns+`
		FROM kld.states s
		CROSS JOIN LATERAL (SELECT * FROM kld.versions WHERE state_id = s.id ORDER BY version DESC LIMIT 1) v
		ORDER BY s.environment, s.name`)
}
