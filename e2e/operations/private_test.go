// Package operations checks what an operator does: running, backing up, securing, watching and upgrading kld.
package operations

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestMain(m *testing.M) { labtest.Main(m) }

var app = lab.StatePath("app")

func withoutOperatorToken(d *lab.Daemon) {
	d.Env = slices.DeleteFunc(d.Env, func(entry string) bool { return strings.HasPrefix(entry, "KLD_OPERATOR_TOKEN=") })
}

func TestThePrivatePostgreSQL(t *testing.T) {
	t.Parallel()
	daemon := must.Get(labtest.Lab.NewDaemon(""))(t)
	// Deeper than a socket's path may be, and below a directory that only its owner can enter.
	dataDir := filepath.Join(daemon.DataDir, strings.Repeat("long", 30))
	daemon.Env = append(daemon.Env, "KLD_DATA_DIR="+dataDir)
	withoutOperatorToken(daemon)
	must.OK(t, daemon.Start())
	t.Cleanup(func() { daemon.Stop(syscall.SIGTERM) })
	kld := func(args ...string) (string, error) {
		return lab.Command{Path: daemon.Path, Args: args, Env: daemon.Env}.Output(t.Context())
	}
	must.Hold(t, daemon.Said(), dataDir+"/operator-token")
	for name, mode := range map[string]os.FileMode{"operator-token": 0o600, "postgres": 0o700, "postgres/.s.PGSQL.5432": 0o700} {
		must.Equal(t, must.Get(os.Stat(filepath.Join(dataDir, name)))(t).Mode().Perm(), mode)
	}
	secret := strings.TrimSpace(string(must.Get(os.ReadFile(dataDir + "/operator-token"))(t)))
	call := func(method string, body []byte) string {
		status, reply, err := daemon.Request(secret, method, app, body)
		must.OK(t, err)
		must.Equal(t, status, http.StatusOK)
		return string(reply)
	}
	first := labtest.State(1, labtest.Resource{Name: "a"})
	call(http.MethodPost, first)
	_, err := kld("serve", "--listen", "127.0.0.1:0")
	must.Fail(t, err, "another kld")

	backup := filepath.Join(t.TempDir(), "backup")
	must.Get(kld("backup", backup))(t)
	call(http.MethodPost, labtest.State(2))
	daemon.Kill()
	must.OK(t, daemon.Start())
	must.Equal(t, call(http.MethodGet, nil), string(labtest.State(2)))
	must.Equal(t, daemon.Stop(syscall.SIGTERM), 0)
	_, err = os.Stat(dataDir + "/postgres/postmaster.pid")
	must.Fail(t, err)

	_, err = kld("restore", backup)
	must.Fail(t, err, "empty --data-dir")
	must.OK(t, os.WriteFile(dataDir+"/postgres/PG_VERSION", []byte("99\n"), 0o600))
	_, err = kld("serve")
	must.Fail(t, err, "PostgreSQL 99", "kld backup")

	daemon.Env = append(daemon.Env, "KLD_DATA_DIR="+daemon.DataDir+"/restored", "KLD_OPERATOR_TOKEN="+secret)
	must.OK(t, os.WriteFile(backup+".cut", must.Get(os.ReadFile(backup))(t)[:2000], 0o600))
	_, err = kld("restore", backup+".cut")
	must.Fail(t, err, "pg_restore")
	_, err = kld("check")
	must.Fail(t, err, "no tables of kld")
	must.Get(kld("restore", backup))(t)
	must.Hold(t, must.Get(kld("check"))(t), "1 state checked, 0 damaged")
	must.OK(t, daemon.Start())
	must.Equal(t, call(http.MethodGet, nil), string(first))
}

func TestWithoutPostgreSQLItSaysWhatToInstall(t *testing.T) {
	daemon := must.Get(labtest.Lab.NewDaemon(""))(t)
	daemon.Env = append(daemon.Env, "KLD_POSTGRES_BIN="+t.TempDir())
	must.Fail(t, daemon.Start(), "install PostgreSQL 15")
}
