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

// maxProblems is how many problems of each kind Check reports.
const maxProblems = 100

// Check verifies all of a state's history, and returns up to 100 problems of each kind.
// It recomputes every digest and edge from the stored JSON, and every version's size from its rows.
func (s *Store) Check(ctx context.Context, state model.Snapshot) (problems []string, err error) {
	err = s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		problems, err = checkResources(ctx, tx, state.StateID)
		if err != nil {
			return err
		}

		if _, err := tx.Exec(ctx, plannerDefaults); err != nil {
			return err
		}
		for _, check := range []string{checkHead, checkGaps, checkHeaders, checkEntries, checkSizes, checkLinks} {
			found, err := collect(ctx, tx, pgx.RowTo[string], check+` LIMIT $2`, state.StateID, maxProblems)
			if err != nil {
				return err
			}
			problems = append(problems, found...)
		}

		ofRecord, err := checkRecord(ctx, tx, state)
		problems = append(problems, ofRecord...)
		return err
	})
	return problems, err
}

// Each of these queries returns one line for each problem of state $1.
const (
	checkHead = `
		SELECT format('the head is %s, but the newest version is %s', s.head, max(v.version))
		FROM kld.states s
		JOIN kld.versions v ON v.state_id = s.id
		WHERE s.id = $1
		GROUP BY s.head HAVING s.head <> max(v.version)`

	checkGaps = `
		SELECT format('version %s is missing', version + 1)
		FROM (SELECT version, lead(version) OVER (ORDER BY version) AS next FROM kld.versions WHERE state_id = $1) v
		WHERE next > version + 1`

	// checkHeaders repeats headerDigest. A blob that comes near the 1 GB that one value
	// can hold is checked only by its length.
	checkHeaders = `
		SELECT format('the file of version %s is damaged', version)
		FROM kld.versions v
		WHERE state_id = $1 AND (
			header_bytes <> coalesce(octet_length(header), (SELECT sum(octet_length(data)) FROM kld.blobs WHERE id = commit_id), -1)
			OR header_bytes < 900000000 AND header_digest <> substr(sha256(
				convert_to('[' || array_to_string(coalesce(check_order, '{}'), ' ') || ']', 'UTF8')
				|| '\x00'::bytea
				|| coalesce(header, (SELECT string_agg(data, '' ORDER BY part) FROM kld.blobs WHERE id = commit_id))), 1, 16))`

	// checkEntries repeats entryDigest.
	checkEntries = `
		SELECT format('the %s %s of version %s does not match its digest', kind, name, from_version)
		FROM kld.entries
		WHERE state_id = $1
			AND digest <> substr(sha256(convert_to(kind || ' ' || name, 'UTF8') || '\x00'::bytea || body), 1, 16)`

	// checkSizes adds each row's size where the row begins, and subtracts it where it ends. The running
	// total is then the size of each version. Objects are counted twice over: as rows (instances),
	// and as their resources count them (counted).
	checkSizes = `
		WITH spans AS (
			SELECT from_version, to_version, 1 AS instances, 0 AS counted, 0::bigint AS bytes
			FROM kld.instances WHERE state_id = $1
			UNION ALL
			SELECT from_version, to_version, 0, instances, bytes
			FROM kld.resources WHERE state_id = $1
			UNION ALL
			SELECT from_version, to_version, 0, 0, octet_length(name) + octet_length(body)
			FROM kld.entries WHERE state_id = $1
		), steps AS (
			SELECT e.version,
				sum(e.sign * instances) AS instances,
				sum(e.sign * counted) AS counted,
				sum(e.sign * bytes) AS bytes
			FROM spans, LATERAL (VALUES (from_version, 1), (to_version, -1)) e (version, sign)
			WHERE e.version IS NOT NULL
			GROUP BY e.version
		), totals AS (
			SELECT version,
				v.instances AS said,
				v.bytes - v.header_bytes AS said_bytes,
				coalesce(sum(s.instances) OVER so_far, 0) AS instances,
				coalesce(sum(s.counted) OVER so_far, 0) AS counted,
				coalesce(sum(s.bytes) OVER so_far, 0) AS bytes
			FROM (SELECT * FROM kld.versions WHERE state_id = $1) v
			FULL JOIN steps s USING (version)
			WINDOW so_far AS (ORDER BY version)
		)
		SELECT format('version %s should hold %s instances in %s bytes, but its rows hold %s in %s',
			version, said, said_bytes, instances, bytes)
		FROM totals
		WHERE said <> instances OR said <> counted OR said_bytes <> bytes`
)

// selectStoredResources gives every row of a resource, with the objects that it had when it was
// written. It reads live and past rows apart, because each has its own index.
const selectStoredResources = `
	SELECT r.from_version, r.address, r.header, r.digest, r.dependencies,
		coalesce(i.bodies, '{}'), coalesce(i.digests, '{}')
	FROM (
		SELECT * FROM kld.resources WHERE state_id = $1 AND to_version IS NULL
		UNION ALL
		SELECT * FROM kld.resources WHERE state_id = $1 AND to_version IS NOT NULL) r
	CROSS JOIN LATERAL (
		SELECT array_agg(body) AS bodies, array_agg(digest) AS digests
		FROM kld.instances_at($1, r.from_version)
		WHERE block = r.block AND module_key = r.module_key) i`

type storedResource struct {
	version      int64
	address      string
	header       []byte
	digest       []byte
	dependencies []string
	// bodies and digests are parallel, with one of each for each object.
	bodies  [][]byte
	digests [][]byte
}

// checkResources makes the checks that need to parse JSON.
func checkResources(ctx context.Context, tx pgx.Tx, stateID int64) (problems []string, err error) {
	var row storedResource
	targets := []any{
		&row.version, &row.address, &row.header, &row.digest, &row.dependencies,
		&row.bodies, &row.digests,
	}

	err = each(query(ctx, tx, selectStoredResources, stateID), targets, func() error {
		problem := row.problem()
		if problem != "" && len(problems) < maxProblems {
			problems = append(problems, fmt.Sprintf("%s as of version %d: %s", row.address, row.version, problem))
		}
		return nil
	})
	return problems, err
}

// problem says what is wrong with the resource, or returns "".
func (r storedResource) problem() string {
	address, err := addr.ParseResource(r.address)
	if err != nil {
		return err.Error()
	}

	resource := statefile.Resource{Addr: address, Header: r.header}
	for i, body := range r.bodies {
		sum := objectDigest(address, statefile.Object{Body: body})
		if !bytes.Equal(sum[:], r.digests[i]) {
			return "an instance does not match its digest"
		}
		object, err := statefile.ParseObject(body)
		if err != nil {
			return err.Error()
		}
		resource.Objects = append(resource.Objects, object)
	}
	slices.SortFunc(resource.Objects, statefile.Object.Compare)

	sum := resourceDigest(resource)
	if !bytes.Equal(sum[:], r.digest) {
		return "its instances are not those that were written"
	}
	if !slices.Equal(texts(resource.Dependencies()), r.dependencies) {
		return "its edges differ from the dependencies of its instances"
	}
	return ""
}
