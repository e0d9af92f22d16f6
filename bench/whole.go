package main

import (
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5/pgtype"
)

// maxBlob is what fits one text value, with room for PostgreSQL's copies of it.
const maxBlob = 900 << 20

// measureWholeStates measures what a plain binary asks of kld. The baseline is the blob: the state as one
// text value, which is what the pg backend stores. It takes turns with kld, so that both meet the same noise.
func (s *subject) measureWholeStates() error {
	s.record(stateSize, byteCount, float64(len(s.state)))

	_, err := s.sql.Exec(s.ctx, `CREATE TABLE blob_states (name text PRIMARY KEY, data text)`)
	s.check(err)

	s.measureFirstPosts()
	s.measureChangedPosts()
	s.measureGets()
	return nil
}

// copyName names the copies of the state. The first two are the fresh and the aged one.
func copyName(number int) string { return fmt.Sprint("copy-", number) }

func (s *subject) measureFirstPosts() {
	var times, peaks []float64
	for run := range max(2, min(s.slowRuns(), 3)) {
		s.restartDaemon()
		times = append(times, s.timed(func() { s.post(copyName(run), s.state) }))
		peaks = append(peaks, float64(s.daemon.PeakMemory()))
		s.settle()
	}
	s.hasCopies = true

	s.record(firstPost, seconds, times...)
	s.record(postMemory, byteCount, peaks...)
}

func (s *subject) measureChangedPosts() {
	before := s.storedBytes()
	versions := 2 * s.slowRuns()

	var posts, blobWrites []float64
	for run := range versions {
		changed := s.changedState(run)
		posts = append(posts, s.timed(func() { s.post(aged, changed) }))

		if s.fitsBlob() && run%2 == 0 {
			text := string(changed)
			blobWrites = append(blobWrites, s.timed(func() { s.writeBlob(text) }))
		}
	}

	s.record(changedPost, seconds, posts...)
	s.record(blobWrite, seconds, blobWrites...)
	s.record(growth, byteCount, float64(s.storedBytes()-before)/float64(versions))
}

func (s *subject) measureGets() {
	s.settle()
	s.restartDaemon()

	var gets, blobReads []float64
	for range s.slowRuns() {
		gets = append(gets, s.timed(func() { s.getWhole(fresh) }))
		if s.fitsBlob() {
			blobReads = append(blobReads, s.timed(s.readBlob))
		}
	}

	s.record(wholeGet, seconds, gets...)
	s.record(blobRead, seconds, blobReads...)
	s.record(getMemory, byteCount, float64(s.daemon.PeakMemory()))
}

// counter is a reader of replies that keeps only their length.
type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

func (s *subject) getWhole(name string) {
	var length counter
	s.send(http.MethodGet, name, nil, &length)
	s.require(int(length) >= len(s.state), "%s came back as %d bytes of %d", name, length, len(s.state))
}

func (s *subject) fitsBlob() bool { return len(s.state) < maxBlob }

func (s *subject) writeBlob(text string) {
	_, err := s.sql.Exec(s.ctx, `INSERT INTO blob_states VALUES ('s', $1) ON CONFLICT (name) DO UPDATE SET data = excluded.data`, text)
	s.check(err)
}

func (s *subject) readBlob() {
	rows, _ := s.sql.Query(s.ctx, `SELECT data FROM blob_states WHERE name = 's'`) // rows.Err has the error too
	defer rows.Close()

	// DriverBytes spares the baseline a copy.
	var data pgtype.DriverBytes
	if rows.Next() {
		s.check(rows.Scan(&data))
	}
	s.check(rows.Err())
	s.require(len(data) >= len(s.state), "the blob came back as %d bytes of %d", len(data), len(s.state))
}

func (s *subject) storedBytes() (size int64) {
	const query = `
		SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
		WHERE relnamespace = 'kld'::regnamespace AND relkind = 'r'`

	s.check(s.sql.QueryRow(s.ctx, query).Scan(&size))
	return size
}
