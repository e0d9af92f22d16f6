package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/internal/api"
	"kld/internal/testkit/lab"
)

// rig is a PostgreSQL and a daemon of their own, and the means to measure on them.
//
// It keeps its first failure in err. From then on nothing is timed or recorded,
// so a measurement need not stop for an error after each of its steps.
type rig struct {
	options
	ctx     context.Context
	lab     *lab.Lab
	results *results

	// column is where the figures go.
	column
	// programs is the directory of the kl and kld to run, or "" for those of this tree.
	programs string

	postgres *lab.Postgres
	daemon   *lab.Daemon
	sql      *pgx.Conn
	// meter counts the traffic of commands.
	meter *lab.Meter
	// token is an automation token, which costs a request what it would cost in use.
	token string

	err error
}

func (r *rig) start() (err error) {
	r.postgres, err = r.lab.StartPostgres()
	if err != nil {
		return err
	}
	url := r.postgres.URL("postgres")
	r.sql, err = pgx.Connect(r.ctx, url)
	if err != nil {
		return err
	}

	r.daemon, err = r.lab.NewDaemon(url, "--max-body", "4GiB", "--max-in-flight", "4GiB")
	if err != nil {
		return err
	}
	if r.programs != "" {
		r.daemon.Path = filepath.Join(r.programs, "kld")
	}
	if err := r.daemon.Start(); err != nil {
		return err
	}

	r.meter, err = r.lab.NewMeter(r.daemon)
	if err != nil {
		return err
	}
	return r.createToken()
}

func (r *rig) createToken() error {
	request := []byte(`{"kind":"automation","environment":"default","role":"write"}`)
	reply, err := r.daemon.Call(http.MethodPost, "/v1/tokens", request)
	if err != nil {
		return err
	}

	var created api.NewToken
	err = json.Unmarshal(reply, &created)
	r.token = created.Secret
	return err
}

// stop frees the memory and the disk for the next rig. It also takes one that has started only in part.
func (r *rig) stop() {
	if r.daemon != nil {
		r.daemon.Stop(syscall.SIGTERM)
	}
	if r.sql != nil {
		_ = r.sql.Close(r.ctx)
	}
	if r.postgres != nil {
		r.postgres.Kill()
		_ = os.RemoveAll(r.postgres.Data) // the lab tries again when it closes
	}
}

// newWorkspace returns a root module whose state is on the daemon, behind the meter.
func (r *rig) newWorkspace(state string) (*lab.Workspace, error) {
	w, err := r.lab.NewWorkspace(r.meter.URL+lab.StatePath(state), lab.AnyBinary())
	if err != nil {
		return nil, err
	}

	if r.programs != "" {
		w.Kl = filepath.Join(r.programs, "kl")
		w.Env = append(w.Env, "KL_CACHE_DIR="+filepath.Join(r.lab.Dir, "released-cache"))
	}
	return w, nil
}

// send makes a request about a state with the automation token. The reply goes to out.
func (r *rig) send(method, path string, body []byte, out io.Writer) {
	status, err := r.daemon.Stream(r.token, method, lab.StatePath(path), body, out)
	r.check(err)
	r.require(status == http.StatusOK, "%s %s gave %d", method, path, status)
}

func (r *rig) post(path string, body []byte) { r.send(http.MethodPost, path, body, io.Discard) }

// restartDaemon gives a measurement of memory a process that has held nothing yet.
func (r *rig) restartDaemon() {
	r.daemon.Stop(syscall.SIGTERM)
	r.check(r.daemon.Start())
}

// settle lets PostgreSQL finish with a large write, so that it does not count against the next measurement.
func (r *rig) settle() {
	for _, statement := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		_, err := r.sql.Exec(r.ctx, statement)
		r.check(err)
	}
}

func (r *rig) check(err error) { r.err = cmp.Or(r.err, err, r.ctx.Err()) }

func (r *rig) require(holds bool, format string, args ...any) {
	if !holds {
		r.check(fmt.Errorf(format, args...))
	}
}

func (r *rig) record(name string, u unit, samples ...float64) {
	if r.err == nil && len(samples) > 0 {
		r.results.add(r.column, name, u, samples)
	}
}

// timed runs do once and returns its seconds.
func (r *rig) timed(do func()) float64 {
	if r.err != nil {
		return 0
	}

	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

// repeat records the times of so many runs.
func (r *rig) repeat(name string, runs int, do func(run int)) {
	samples := make([]float64, runs)
	for run := range samples {
		samples[run] = r.timed(func() { do(run) })
	}
	r.record(name, seconds, samples...)
}

func (r *rig) quickRuns() int { return 100 * r.runs }
