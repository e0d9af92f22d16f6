package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/internal/api"
	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
	"kld/pkg/addr"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// subject is one estate under measurement, with a PostgreSQL and a daemon of its own.
type subject struct {
	column
	options
	ctx     context.Context
	lab     *lab.Lab
	results *results
	estate  estate.Estate
	// err is the first failure. Measurements after it do nothing.
	err error

	postgres *lab.Postgres
	daemon   *lab.Daemon
	store    *store.Store
	sql      *pgx.Conn
	token    string
	state    []byte
	// starts are what closures and slices begin from: the services, in turn.
	starts []addr.Target
	// edited is the block that commits change, and idle an instance that they leave alone.
	edited addr.Block
	idle   addr.Instance
}

// Two copies of the state: one stays at its first versions, and one gets a long history.
const fresh, aged = "copy-0", "copy-1"

func (s *subject) setUp() (err error) {
	if s.stateFile != "" {
		err = s.readOwnState()
	} else {
		err = s.generateState()
	}
	if err != nil {
		return err
	}
	if s.postgres, err = s.lab.StartPostgres(); err != nil {
		return err
	}
	url := s.postgres.URL("postgres")
	if s.daemon, err = s.lab.StartDaemon(url, "--max-body", "4GiB", "--max-in-flight", "4GiB"); err != nil {
		return err
	}
	if s.store, err = store.Open(s.ctx, url); err != nil {
		return err
	}
	if s.sql, err = pgx.Connect(s.ctx, url); err != nil {
		return err
	}
	var token api.NewToken
	reply, err := s.daemon.Call(http.MethodPost, "/v1/tokens", []byte(`{"kind":"automation","environment":"default","role":"write"}`))
	err = cmp.Or(err, json.Unmarshal(reply, &token))
	s.token = token.Secret
	return err
}

func (s *subject) generateState() (err error) {
	for number := range s.estate.Services {
		s.starts = append(s.starts, addr.Module{}.Child(estate.Service(number)).Target())
	}
	s.edited = s.starts[len(s.starts)/2].Module().Block(addr.Managed, "terraform_data", fmt.Sprint("r", s.estate.Layers-1))
	region := map[bool]string{true: `["region-0"]`}[s.estate.Regions > 0]
	if s.idle, err = addr.ParseInstance(fmt.Sprintf("%s%s.terraform_data.r0[0]", s.starts[len(s.starts)-1], region)); err != nil {
		return err
	}
	s.state, err = s.estate.State(s.ctx, s.lab, lab.AnyBinary())
	return err
}

func (s *subject) readOwnState() error {
	file, err := statefile.ReadFile(s.stateFile)
	if err != nil {
		return err
	}
	held := slices.DeleteFunc(slices.Clone(file.Resources), func(r statefile.Resource) bool { return len(r.Objects) == 0 })
	if len(held) == 0 {
		return errors.New("the state holds no instance that kld can see")
	}
	for _, resource := range held {
		s.starts = append(s.starts, resource.Addr.Block().Target())
	}
	file.Header = file.Header.With(file.Header.Lineage, 1)
	s.Instances, s.state = int(file.Size().Instances), file.Bytes()
	s.edited, s.idle = held[len(held)/2].Addr.Block(), addr.Instance{Resource: held[len(held)-1].Addr, Key: held[len(held)-1].Objects[0].Key}
	return nil
}

func (s *subject) tearDown() error {
	s.store.Close()
	_ = s.sql.Close(s.ctx)
	s.daemon.Stop(syscall.SIGTERM)
	s.postgres.Kill()
	s.state = nil
	debug.FreeOSMemory()
	return os.RemoveAll(s.postgres.Data)
}

func (s *subject) check(err error) { s.err = cmp.Or(s.err, err, s.ctx.Err()) }

func (s *subject) require(holds bool, format string, args ...any) {
	if !holds {
		s.check(fmt.Errorf(format, args...))
	}
}

func (s *subject) record(name string, u unit, samples ...float64) {
	if s.err == nil && len(samples) > 0 {
		s.results.add(s.column, name, u, samples)
	}
}

// timed runs do once and returns its seconds.
func (s *subject) timed(do func()) float64 {
	if s.err != nil {
		return 0
	}
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

func (s *subject) repeat(name string, runs int, do func(run int)) {
	samples := make([]float64, runs)
	for run := range samples {
		samples[run] = s.timed(func() { do(run) })
	}
	s.record(name, seconds, samples...)
}

func (s *subject) quickRuns() int { return 100 * s.runs }

// slowRuns are fewer where one run takes a minute.
func (s *subject) slowRuns() int {
	if len(s.state) > 300<<20 {
		return min(s.runs, 2)
	}
	return s.runs
}

// send makes a request with the automation token. The reply goes to out.
func (s *subject) send(method, path string, body []byte, out io.Writer) {
	status, err := s.daemon.Stream(s.token, method, lab.StatePath(path), body, out)
	s.check(err)
	s.require(status == http.StatusOK, "%s %s gave %d", method, path, status)
}

func (s *subject) startRequest(run int) []byte {
	return fmt.Appendf(nil, `{"addresses":[%q]}`, s.starts[run*7919%len(s.starts)])
}

// restartDaemon gives a measurement of memory a process that has held nothing yet.
func (s *subject) restartDaemon() {
	s.daemon.Stop(syscall.SIGTERM)
	s.check(s.daemon.Start())
}

// settle lets PostgreSQL finish with a large write, so that it does not count against the next measurement.
func (s *subject) settle() {
	for _, statement := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		_, err := s.sql.Exec(s.ctx, statement)
		s.check(err)
	}
}

// touched returns JSON with one more field in each of its first few instances.
func touched(text []byte, objects, run int) []byte {
	return bytes.Replace(text, []byte(`"schema_version":`), fmt.Appendf(nil, `"touched":%d,"schema_version":`, run), objects)
}
