package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/jackc/pgx/v5/pgtype"
)

// counter is a reader of replies that keeps only their length.
type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

// maxBlob is what fits one text value, with room for PostgreSQL's copies of it.
const maxBlob = 900 << 20

func (s *subject) measureWholeStates() error {
	s.record(stateSize, byteCount, float64(len(s.state)))
	var first, peaks []float64
	for run := range max(2, min(s.slowRuns(), 3)) {
		s.restartDaemon()
		first = append(first, s.timed(func() { s.send(http.MethodPost, fmt.Sprint("copy-", run), s.state, io.Discard) }))
		peaks = append(peaks, float64(s.daemon.PeakMemory()))
		s.settle()
	}
	s.record(firstPost, seconds, first...)
	s.record(postMemory, byteCount, peaks...)

	// The baseline is what Terraform's pg backend stores. It takes turns with kld, so that both meet the same noise.
	_, err := s.sql.Exec(s.ctx, `CREATE TABLE blob_states (name text PRIMARY KEY, data text)`)
	s.check(err)
	var posts, blobWrites, gets, blobReads []float64
	before, versions := s.storedBytes(), 2*s.slowRuns()
	for run := range versions {
		changed := bytes.Replace(touched(s.state, 1, run), []byte(`"serial":1,`), fmt.Appendf(nil, `"serial":%d,`, run+2), 1)
		posts = append(posts, s.timed(func() { s.send(http.MethodPost, aged, changed, io.Discard) }))
		if len(s.state) < maxBlob && run%2 == 0 {
			text := string(changed)
			blobWrites = append(blobWrites, s.timed(func() {
				_, err := s.sql.Exec(s.ctx, `INSERT INTO blob_states VALUES ('s', $1) ON CONFLICT (name) DO UPDATE SET data = excluded.data`, text)
				s.check(err)
			}))
		}
	}
	s.record(changedPost, seconds, posts...)
	s.record(blobWrite, seconds, blobWrites...)
	s.record(growth, byteCount, float64(s.storedBytes()-before)/float64(versions))

	s.settle()
	s.restartDaemon()
	for range s.slowRuns() {
		gets = append(gets, s.timed(func() { s.getWhole(fresh) }))
		if len(blobWrites) > 0 {
			blobReads = append(blobReads, s.timed(s.readBlob))
		}
	}
	s.record(wholeGet, seconds, gets...)
	s.record(blobRead, seconds, blobReads...)
	s.record(getMemory, byteCount, float64(s.daemon.PeakMemory()))
	return nil
}

func (s *subject) getWhole(name string) {
	var length counter
	s.send(http.MethodGet, name, nil, &length)
	s.require(int(length) >= len(s.state), "%s came back as %d bytes of %d", name, length, len(s.state))
}

func (s *subject) readBlob() {
	rows, _ := s.sql.Query(s.ctx, `SELECT data FROM blob_states WHERE name = 's'`)
	defer rows.Close()
	var data pgtype.DriverBytes
	s.require(rows.Next() && rows.Scan(&data) == nil && len(data) >= len(s.state), "the blob did not come back: %v", rows.Err())
}

func (s *subject) storedBytes() (size int64) {
	s.check(s.sql.QueryRow(s.ctx, `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relnamespace = 'kld'::regnamespace AND relkind = 'r'`).Scan(&size))
	return size
}
