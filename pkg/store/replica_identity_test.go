package store_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
)

// The default identity is the primary key, and so is none for a table without one.
const tablesWithoutIdentity = `
	SELECT c.oid::regclass::text FROM pg_class c
	WHERE c.relkind = 'r' AND c.relnamespace::regnamespace::text LIKE 'kld%'
		AND c.relreplident <> 'f' AND pg_get_replica_identity_index(c.oid) IS NULL`

func TestEveryTableHasAReplicaIdentity(t *testing.T) {
	url := labtest.Database(t)
	labtest.Store(t, url)

	conn := must.Get(pgx.Connect(t.Context(), url))(t)
	defer func() { _ = conn.Close(t.Context()) }()

	// One table that lacks it shows that the query can find such a table.
	must.Get(conn.Exec(t.Context(), `CREATE TABLE kld.keyless (id bigint UNIQUE)`))(t)

	rows := must.Get(conn.Query(t.Context(), tablesWithoutIdentity))(t)
	must.Equal(t, must.Get(pgx.CollectRows(rows, pgx.RowTo[string]))(t), []string{"kld.keyless"})
}
