// Package labtest ties a lab to the tests of one package.
package labtest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
	"kld/pkg/store"
)

// Lab is the package's lab, once Main has begun.
var Lab *lab.Lab

// Main is the package's TestMain. It starts no program, so the package's quick tests also run under -short.
func Main(m *testing.M) {
	var err error
	Lab, err = lab.New()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}

	code := m.Run()
	Lab.Close()
	os.Exit(code)
}

// Eventually waits for check to return nil.
func Eventually(t must.T, check func() error) {
	t.Helper()
	must.OK(t, lab.WaitFor(time.Minute, check))
}

// Testdata returns a path below the repository's testdata.
func Testdata(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "..", "testdata", name)
}

// Postgres is shared by the tests that do not crash it.
var Postgres = sync.OnceValues(func() (*lab.Postgres, error) { return Lab.StartPostgres("fsync=off") })

// Database returns the URL of an empty database. It publishes all its tables, as a managed one does during
// an upgrade, so any test that changes a table without a replica identity fails.
func Database(t must.T) string {
	t.Helper()
	url := must.Get(must.Get(Postgres())(t).NewDatabase())(t)
	must.OK(t, lab.Exec(url, `CREATE PUBLICATION all_tables FOR ALL TABLES`))
	return url
}

// Store opens a store on a database for the length of a test.
func Store(t *testing.T, url string) *store.Store {
	t.Helper()
	db := must.Get(store.Open(t.Context(), url))(t)
	t.Cleanup(db.Close)
	return db
}

// Daemon starts a kld for the length of a test.
func Daemon(t *testing.T, database string, flags ...string) *lab.Daemon {
	t.Helper()
	d := must.Get(Lab.StartDaemon(database, flags...))(t)
	t.Cleanup(d.Kill)
	return d
}
