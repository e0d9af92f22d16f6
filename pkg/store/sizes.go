package store

// These queries tell how much memory a read will take. PostgreSQL knows the length of a body without fetching it.

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// InstanceBytes returns the size of what ReadInstances would return, which is at least that of ReadInstance.
func (s *Store) InstanceBytes(ctx context.Context, state model.Snapshot, instances []addr.Instance) (int64, error) {
	queries := instanceQueries(instances)

	return s.measure(ctx, `
		SELECT (SELECT coalesce(sum(octet_length(header)), 0) FROM (`+queries.resources+`) r)
			+ (SELECT coalesce(sum(octet_length(body)), 0) FROM (`+queries.objects+`) i)`,
		append([]any{state.StateID, state.Number}, queries.args...)...)
}

// ResourceSize returns the size of what ReadResources would return.
func (s *Store) ResourceSize(ctx context.Context, state model.Snapshot, resources []addr.Resource) (statefile.Size, error) {
	sizes, err := list(ctx, s, pgx.RowToStructByName[statefile.Size], `
		SELECT coalesce(sum(r.instances), 0)::bigint AS instances, coalesce(sum(r.bytes), 0)::bigint AS bytes
		FROM `+wantedResources,
		append([]any{state.StateID, state.Number}, resourceArgs(resources)...)...)
	if err != nil {
		return statefile.Size{}, err
	}
	return sizes[0], nil
}

// NamedOutputBytes returns the size of some root outputs of a version.
func (s *Store) NamedOutputBytes(ctx context.Context, state model.Snapshot, names []string) (int64, error) {
	return s.measure(ctx, `SELECT coalesce(sum(octet_length(body)), 0) FROM (`+selectOutputs+`) e`,
		state.StateID, state.Number, orEmpty(names))
}

// StreamBytes returns the most bytes of a version that Stream has in memory at once: its headers, outputs and
// check results, and its largest object. It takes a pass through the version's resources.
func (s *Store) StreamBytes(ctx context.Context, state model.Snapshot) (int64, error) {
	if state.Format != statefile.V4 {
		return blobPartBytes, nil
	}

	// A resource up to this size stands in for its objects, which spares looking at them.
	const smallResource = 1 << 20

	return s.measure(ctx, `
		SELECT (SELECT coalesce(sum(octet_length(header)), 0) FROM kld.versions WHERE state_id = $1 AND version = $2)
			+ (SELECT coalesce(sum(octet_length(body)), 0) FROM kld.entries_at($1, $2))
			+ (SELECT coalesce(sum(octet_length(r.header)), 0)::bigint + coalesce(max(
				CASE WHEN r.bytes <= $3 THEN r.bytes ELSE (
					SELECT max(octet_length(i.body)) FROM kld.instances_at($1, $2) i
					WHERE i.block = r.block AND i.module_key = r.module_key)
				END), 0)
				FROM kld.resources_at($1, $2) r)`,
		state.StateID, state.Number, smallResource)
}

// KeptBytes returns the size of a recovery's file, or 0 if the state has no such recovery.
func (s *Store) KeptBytes(ctx context.Context, name model.StateName, id uuid.UUID) (int64, error) {
	return s.measure(ctx, `
		SELECT coalesce(sum(octet_length(data)), 0) FROM kld.blobs
		WHERE id = $3 AND EXISTS (
			SELECT FROM kld.recoveries r JOIN kld.states s ON s.id = r.state_id
			WHERE r.id = $3 AND s.environment = $1 AND s.name = $2)`,
		name.Environment, name.Name, id)
}

// measure runs a query that returns one number.
func (s *Store) measure(ctx context.Context, sql string, args ...any) (int64, error) {
	numbers, err := list(ctx, s, pgx.RowTo[int64], sql, args...)
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}
