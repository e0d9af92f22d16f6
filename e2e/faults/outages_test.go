package faults

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

func TestAStalledDatabaseIsA503AndMissedCommitsAreCaughtUp(t *testing.T) {
	t.Parallel()
	postgres := ownPostgres(t)
	network := newLink(t, postgres)
	cutOff, other := labtest.Daemon(t, network.url), labtest.Daemon(t, postgres.URL("postgres"))
	eventuallyCall(t, other, http.MethodPost, app, numbered(1, "1"))
	requireValue(t, cutOff, "1")

	mend := network.stall()
	eventuallyCall(t, other, http.MethodPost, app, numbered(2, "2"))
	var group errgroup.Group
	for route, body := range map[string]string{"GET /readyz": "", "GET " + app: "", "GET " + lab.StatePath("new"): "",
		"LOCK " + app: `{"ID":"x"}`, "POST " + app: string(numbered(3, "3")), "POST " + app + "/closure": `{"addresses":[]}`} {
		group.Go(func() error {
			method, path, _ := strings.Cut(route, " ")
			if status, reply, err := cutOff.Request(lab.OperatorToken, method, path, []byte(body)); status != http.StatusServiceUnavailable {
				return fmt.Errorf("%s: %d %s: %w", route, status, reply, err)
			}
			return nil
		})
	}
	must.OK(t, group.Wait())
	mend()
	awaitMetric(t, cutOff, "kld_graph_refreshes_total", 0)
	requireValue(t, cutOff, "2")
}

func TestALostReplyToACommitIsNotDoubled(t *testing.T) {
	t.Parallel()
	postgres := ownPostgres(t)
	url, network := postgres.URL("postgres"), newLink(t, postgres)
	daemon := labtest.Daemon(t, network.url)
	// The commit waits for a lock that the test holds, which is its chance to cut the line.
	gate := must.Get(pgx.Connect(t.Context(), url))(t)
	must.Get(gate.Exec(t.Context(), `
		CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON kld.versions INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait();
		SELECT pg_advisory_lock(7)`))(t)
	answer := make(chan int)
	go func() {
		status, _, _ := daemon.Request(lab.OperatorToken, http.MethodPost, app, numbered(1, "1"))
		answer <- status
	}()
	awaitRows(t, url, `pg_stat_activity WHERE wait_event = 'advisory'`)
	network.Stop()
	must.Equal(t, <-answer, http.StatusServiceUnavailable)
	must.OK(t, gate.Close(t.Context()))
	awaitRows(t, url, `kld.versions`)
	must.OK(t, network.Start())
	must.Hold(t, string(eventuallyCall(t, daemon, http.MethodPost, app, numbered(1, "1"))), `"version":1,`)
}

func TestCrashesInTheMiddleOfAMigration(t *testing.T) {
	t.Parallel()
	postgres := ownPostgres(t)
	url := postgres.URL("postgres")
	daemon := must.Get(labtest.Lab.NewDaemon(url))(t)
	for _, crashDatabase := range []bool{false, true} {
		// The last migration creates this schema, and so waits with the others done.
		blocker := must.Get(pgx.Connect(t.Context(), url))(t)
		must.Get(blocker.Exec(t.Context(), `BEGIN; CREATE SCHEMA kld_views`))(t)
		must.OK(t, daemon.Process.Start())
		awaitRows(t, url, `pg_stat_activity WHERE wait_event = 'transactionid'`)
		if crashDatabase {
			postgres.Kill()
			must.OK(t, postgres.Start())
		} else {
			daemon.Kill()
			must.Equal(t, queryInt(t, url, `SELECT count(*) FROM pg_namespace WHERE nspname = 'kld'`), 0)
		}
		_ = blocker.Close(t.Context())
	}
	eventuallyCall(t, daemon, http.MethodPost, app, numbered(1, "1"))
	requireValue(t, daemon, "1")
}

func TestThroughPgBouncer(t *testing.T) {
	t.Parallel()
	postgres, address := ownPostgres(t), must.Get(lab.FreeAddress())(t)
	dir := must.Get(labtest.Lab.UnprivilegedDir())(t)
	_, port, _ := net.SplitHostPort(address)
	_, upstream, _ := net.SplitHostPort(postgres.Address)
	must.OK(t, os.WriteFile(dir+"/ini", fmt.Appendf(nil, "[databases]\npostgres = host=127.0.0.1 port=%s user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"+
		"listen_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n", upstream, port), 0o644))
	bouncer := must.Get(labtest.Lab.NewProcess(lab.Command{Path: must.Get(lab.Tool("pgbouncer"))(t), Args: []string{dir + "/ini"}, Dir: "/"}, true))(t)
	must.OK(t, bouncer.Start())
	url := strings.Replace(postgres.URL("postgres"), postgres.Address, address, 1)
	daemons := []*lab.Daemon{labtest.Daemon(t, url, "--lease", "1h"), labtest.Daemon(t, url, "--lease", "1h", "--notify-database-url", postgres.URL("postgres"))}

	eventuallyCall(t, daemons[0], http.MethodPost, app, numbered(1, "1"))
	for i, reader := range daemons {
		requireValue(t, reader, fmt.Sprint(i+1))
		refreshes := must.Get(reader.Metric("kld_graph_refreshes_total"))(t)
		eventuallyCall(t, daemons[1-i], http.MethodPost, app, numbered(i+2, fmt.Sprint(i+2)))
		awaitMetric(t, reader, "kld_graph_refreshes_total", refreshes)
	}
	checkHistory(t, daemons, url, func(*clients) {})
}

func TestFailoverToASynchronousStandby(t *testing.T) {
	t.Parallel()
	primary := ownPostgres(t)
	standby := must.Get(labtest.Lab.StartStandby(primary))(t)
	t.Cleanup(standby.Kill)
	must.OK(t, errors.Join(lab.Exec(primary.URL("postgres"), `ALTER SYSTEM SET synchronous_standby_names = '*'`), lab.Exec(primary.URL("postgres"), `SELECT pg_reload_conf()`)))
	awaitRows(t, primary.URL("postgres"), `pg_stat_replication WHERE sync_state = 'sync'`)
	// The standby comes first, and must be passed over until it is promoted.
	url := strings.Replace(standby.URL("postgres"), standby.Address, standby.Address+","+primary.Address, 1)
	checkHistory(t, []*lab.Daemon{labtest.Daemon(t, url, "--lease", "1h"), labtest.Daemon(t, url, "--lease", "1h")}, url, func(c *clients) {
		c.awaitProgress()
		primary.Kill()
		must.OK(t, lab.Exec(standby.URL("postgres"), `SELECT pg_promote()`))
	})
}

func TestARestoredDatabaseReusesVersionNumbers(t *testing.T) {
	t.Parallel()
	postgres := ownPostgres(t)
	url, network := postgres.URL("postgres"), newLink(t, postgres)
	survivor, writer := labtest.Daemon(t, network.url), labtest.Daemon(t, url)
	eventuallyCall(t, writer, http.MethodPost, app, numbered(1, "1"))
	backup := filepath.Join(t.TempDir(), "backup")
	must.Get(lab.Command{Path: postgres.Binaries.Path("pg_dump"), Args: []string{"-Fc", "-f", backup, url}}.Output(t.Context()))(t)
	// The survivor comes back to an earlier version than it has cached, to the same number, and to a later one.
	for round, writes := range []int{2, 1, 1, 3} {
		network.Stop()
		must.Get(lab.Command{Path: postgres.Binaries.Path("pg_restore"), Args: []string{"--clean", "--single-transaction", "-d", url, backup}}.Output(t.Context()))(t)
		var value string
		for i := range writes {
			value = fmt.Sprintf("%d_%d", round, i)
			eventuallyCall(t, writer, http.MethodPost, app, numbered(2+i, value))
		}
		must.OK(t, network.Start())
		requireValue(t, survivor, value)
	}
}

// A table that lies on /dev/full meets the kernel's own "no space left", late in the write's transaction.
func TestAFullDiskRefusesTheWriteAndKeepsTheState(t *testing.T) {
	t.Parallel()
	postgres := ownPostgres(t)
	url := postgres.URL("postgres")
	daemon := labtest.Daemon(t, url)
	eventuallyCall(t, daemon, http.MethodPost, app, numbered(1, "1"))
	file := fmt.Sprintf("%s/base/%d/%d", postgres.Data, queryInt(t, url, `SELECT oid::int FROM pg_database WHERE datname = 'postgres'`),
		queryInt(t, url, `SELECT pg_relation_filenode('kld.entries')::int`))
	restartWith := func(change func() error) {
		postgres.Kill()
		must.OK(t, errors.Join(change(), postgres.Start()))
		requireValue(t, daemon, "1")
	}
	must.OK(t, lab.Exec(url, "CHECKPOINT"))
	restartWith(func() error { return errors.Join(os.Rename(file, file+"_aside"), os.Symlink("/dev/full", file)) })
	next := []byte(strings.Replace(string(numbered(2, "2")), `"outputs":{}`, `"outputs":{"o":{"value":1}}`, 1))
	status, reply, err := daemon.Request(lab.OperatorToken, http.MethodPost, app, next)
	must.OK(t, err)
	must.Hold(t, fmt.Sprint(status, string(reply)), "507", "disk is full")
	requireValue(t, daemon, "1")
	restartWith(func() error { return os.Rename(file+"_aside", file) })
	eventuallyCall(t, daemon, http.MethodPost, app, next)
	requireSound(t, url)
}
