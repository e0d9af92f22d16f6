package store

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

const maxProblems = 100

// Maintenance reads whole tables, where the planner's own choices are the better ones.
const plannerDefaults = `SET LOCAL enable_seqscan = on; SET LOCAL enable_bitmapscan = on; SET LOCAL plan_cache_mode = force_custom_plan`

// AllStates lists the head of every state that has one, deleted or not.
func (s *Store) AllStates(ctx context.Context) ([]model.Snapshot, error) {
	return list(ctx, s, scanSnapshot, `SELECT `+snapshotColumns+` FROM kld.states s
		CROSS JOIN LATERAL (SELECT * FROM kld.versions WHERE state_id = s.id ORDER BY version DESC LIMIT 1) v
		ORDER BY s.environment, s.name`)
}

// checks are queries on state $1 that each return one line for each problem.
var checks = []string{
	`SELECT format('the head is %s, but the newest version is %s', s.head, max(v.version))
		FROM kld.states s JOIN kld.versions v ON v.state_id = s.id WHERE s.id = $1 GROUP BY s.head HAVING s.head <> max(v.version)`,
	`SELECT format('version %s is missing', version + 1) FROM (
		SELECT version, lead(version) OVER (ORDER BY version) AS next FROM kld.versions WHERE state_id = $1) v WHERE next > version + 1`,
	`SELECT format('the file of version %s is damaged', version) FROM kld.versions v WHERE state_id = $1 AND (
		header_bytes <> coalesce(octet_length(header), (SELECT sum(octet_length(data)) FROM kld.blobs WHERE id = commit_id), -1)
		OR header_bytes < 900000000 AND header_digest <> substr(sha256(
			convert_to('[' || array_to_string(coalesce(check_order, '{}'), ' ') || ']', 'UTF8') || '\x00'::bytea
			|| coalesce(header, (SELECT string_agg(data, '' ORDER BY part) FROM kld.blobs WHERE id = commit_id))), 1, 16))`,
	`SELECT format('the %s %s of version %s does not match its digest', kind, name, from_version) FROM kld.entries
		WHERE state_id = $1 AND digest <> substr(sha256(convert_to(kind || ' ' || name, 'UTF8') || '\x00'::bytea || body), 1, 16)`,
	`WITH spans AS (
			SELECT from_version, to_version, 1 AS instances, 0 AS counted, 0::bigint AS bytes FROM kld.instances WHERE state_id = $1
			UNION ALL SELECT from_version, to_version, 0, instances, bytes FROM kld.resources WHERE state_id = $1
			UNION ALL SELECT from_version, to_version, 0, 0, octet_length(name) + octet_length(body) FROM kld.entries WHERE state_id = $1
		), steps AS (
			SELECT e.version, sum(e.sign * instances) AS instances, sum(e.sign * counted) AS counted, sum(e.sign * bytes) AS bytes
			FROM spans, LATERAL (VALUES (from_version, 1), (to_version, -1)) e (version, sign) WHERE e.version IS NOT NULL GROUP BY 1
		), totals AS (
			SELECT version, v.instances AS said, v.bytes - v.header_bytes AS said_bytes, coalesce(sum(s.instances) OVER w, 0) AS instances,
				coalesce(sum(s.counted) OVER w, 0) AS counted, coalesce(sum(s.bytes) OVER w, 0) AS bytes
			FROM (SELECT * FROM kld.versions WHERE state_id = $1) v FULL JOIN steps s USING (version) WINDOW w AS (ORDER BY version))
		SELECT format('version %s should hold %s instances in %s bytes, but its rows hold %s in %s', version, said, said_bytes, instances, bytes)
		FROM totals WHERE said <> instances OR said <> counted OR said_bytes <> bytes`,
}

// Check verifies all of a state's history, and returns the first problems that it finds.
// It recomputes every digest and edge from the stored JSON, and every version's size from its rows.
func (s *Store) Check(ctx context.Context, state model.Snapshot) (problems []string, err error) {
	err = s.bulkSnapshot(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if problems, err = checkResources(ctx, tx, state.StateID); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, plannerDefaults); err != nil {
			return err
		}
		for _, check := range checks {
			found, err := collect(ctx, tx, pgx.RowTo[string], check+` LIMIT $2`, state.StateID, maxProblems)
			if err != nil {
				return err
			}
			problems = append(problems, found...)
		}
		return nil
	})
	return problems, err
}

func checkResources(ctx context.Context, tx pgx.Tx, stateID int64) (problems []string, err error) {
	var (
		row     storedResource
		version int64
	)
	rows, _ := tx.Query(ctx, `SELECT r.from_version, r.address, r.header, r.digest, r.dependencies, coalesce(i.bodies, '{}'), coalesce(i.digests, '{}')
		FROM (SELECT * FROM kld.resources WHERE state_id = $1 AND to_version IS NULL
			UNION ALL SELECT * FROM kld.resources WHERE state_id = $1 AND to_version IS NOT NULL) r
		CROSS JOIN LATERAL (SELECT array_agg(body) AS bodies, array_agg(digest) AS digests
			FROM kld.instances_at($1, r.from_version) WHERE block = r.block AND module_key = r.module_key) i`, stateID)
	err = each(rows, func() error {
		if problem := row.problem(); problem != "" && len(problems) < maxProblems {
			problems = append(problems, fmt.Sprintf("%s as of version %d: %s", row.address, version, problem))
		}
		return nil
	}, &version, &row.address, &row.header, &row.digest, &row.dependencies, &row.bodies, &row.digests)
	return problems, err
}

type storedResource struct {
	address         string
	header, digest  []byte
	dependencies    []string
	bodies, digests [][]byte
}

func (r storedResource) problem() string {
	address, err := addr.ParseResource(r.address)
	if err != nil {
		return err.Error()
	}
	resource := statefile.Resource{Addr: address, Header: r.header}
	for i, body := range r.bodies {
		if sum := objectDigest(address, statefile.Object{Body: body}); !bytes.Equal(sum[:], r.digests[i]) {
			return "an instance does not match its digest"
		}
		object, err := statefile.ParseObject(body)
		if err != nil {
			return err.Error()
		}
		resource.Objects = append(resource.Objects, object)
	}
	slices.SortFunc(resource.Objects, statefile.Object.Compare)
	if sum := resourceDigest(resource); !bytes.Equal(sum[:], r.digest) {
		return "its instances are not those that were written"
	}
	if !slices.Equal(texts(resource.Dependencies()), r.dependencies) {
		return "its edges differ from the dependencies of its instances"
	}
	return ""
}
