package faults

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
	"kld/pkg/store"
)

func TestALogicalReplicaFollowsEveryKindOfWrite(t *testing.T) {
	t.Parallel()

	manual := string(must.Get(os.ReadFile("../../docs/operating.md"))(t))
	advice := regexp.MustCompile(`(?m)^(CREATE UNIQUE INDEX|ALTER TABLE) .*;$`).FindAllString(manual, -1)
	must.Equal(t, len(advice), 8)

	postgres := must.Get(labtest.Lab.StartPostgres("wal_level=logical", "fsync=off"))(t)
	t.Cleanup(postgres.Kill)

	for name, statements := range map[string][]string{"as_migrated": nil, "with_indexes": advice} {
		t.Run(name, func(t *testing.T) {
			source, replica := replicate(t, postgres, name, statements)

			daemon := labtest.Daemon(t, source, "--lease", "1h")
			checkHistory(t, []*lab.Daemon{daemon}, source, func(*clients) {})
			removeHistory(t, daemon, source)
			daemon.Kill()

			want := contentOf(t, source)
			labtest.Eventually(t, func() error {
				for table, digest := range contentOf(t, replica) {
					if digest != want[table] {
						return fmt.Errorf("the replica's %s differs", table)
					}
				}
				return nil
			})
		})
	}
}

// replicate makes a database, runs some statements on it, and has a copy subscribe to all its tables. It returns the URLs of both.
func replicate(t *testing.T, postgres *lab.Postgres, name string, statements []string) (source, replica string) {
	run := func(url, sql string) { must.OK(t, lab.Exec(url, sql)) }
	source = postgres.URL(name)
	replica = postgres.URL(name + "_replica")

	run(postgres.URL("postgres"), "CREATE DATABASE "+name)
	must.Get(store.Open(t.Context(), source))(t).Close()
	for _, statement := range statements {
		run(source, statement)
	}
	run(postgres.URL("postgres"), fmt.Sprintf("CREATE DATABASE %s_replica TEMPLATE %[1]s", name))

	// Within one server, a subscription that made its own slot would wait for itself.
	run(source, "CREATE PUBLICATION everything FOR ALL TABLES")
	run(source, fmt.Sprintf("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", name))
	run(replica, fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION everything WITH (create_slot = false, copy_data = false)", name, source))

	return source, replica
}

// removeHistory prunes every state, and purges one that has an output with its environment.
func removeHistory(t *testing.T, daemon *lab.Daemon, url string) {
	db := labtest.Store(t, url)
	for _, state := range must.Get(db.States(t.Context(), "default", "", true, 100))(t) {
		must.Get(db.Prune(t.Context(), state.StateName, store.Retention{Newest: 3}, true, "test"))(t)
	}

	eventuallyCall(t, daemon, http.MethodPost, "/v1/environments", []byte(`{"name":"brief"}`))
	for serial := range 2 {
		file := fmt.Appendf(nil, `{"version":4,"serial":%d,"outputs":{"o":{"value":%[1]d}}}`, serial)
		eventuallyCall(t, daemon, http.MethodPost, "/v1/states/brief/app", file)
	}
	must.Get(db.Purge(t.Context(), model.StateName{Environment: "brief", Name: "app"}, true, "test"))(t)
	eventuallyCall(t, daemon, http.MethodDelete, "/v1/environments/brief", nil)
}

// contentOf returns a digest of each table.
func contentOf(t *testing.T, url string) map[string]string {
	conn := must.Get(pgx.Connect(t.Context(), url))(t)
	defer func() { _ = conn.Close(t.Context()) }()

	rows := must.Get(conn.Query(t.Context(), `SELECT tablename::text FROM pg_tables WHERE schemaname = 'kld'`))(t)

	digests := map[string]string{}
	for _, table := range must.Get(pgx.CollectRows(rows, pgx.RowTo[string]))(t) {
		var digest string
		must.OK(t, conn.QueryRow(t.Context(), `SELECT md5(coalesce(string_agg(r::text, '' ORDER BY r::text), '')) FROM kld.`+table+` r`).Scan(&digest))
		digests[table] = digest
	}
	return digests
}
