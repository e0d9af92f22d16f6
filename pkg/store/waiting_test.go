package store_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/model"
	"kld/pkg/store"
)

func connect(t *testing.T, database string) *pgx.Conn {
	conn := must.Get(pgx.Connect(t.Context(), database))(t)
	t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}

func TestWaitingForManyStatesLeavesConnectionsToAnother(t *testing.T) {
	database := labtest.Database(t)
	db := labtest.Store(t, database+"&pool_max_conns=4")

	var stuck []model.StateName
	for range 6 {
		name := freshName()
		must.OK(t, db.Unlock(t.Context(), name, "", true, "test")) // which makes the state's row
		stuck = append(stuck, name)
	}
	outsider := connect(t, database)
	must.Get(outsider.Exec(t.Context(), `BEGIN; SELECT FROM kld.states FOR NO KEY UPDATE`))(t)

	var waiters errgroup.Group
	for number := range 3 * len(stuck) {
		waiters.Go(func() error { return db.Lock(t.Context(), stuck[number%len(stuck)], "same", []byte("{}"), "test") })
	}

	impatient := store.WithPatience(t.Context(), 300*time.Millisecond)
	must.Equal(t, model.KindOf(db.Lock(impatient, stuck[0], "same", []byte("{}"), "test")), model.Throttled)
	must.OK(t, db.Lock(t.Context(), freshName(), "other", []byte("{}"), "test"))

	must.Get(outsider.Exec(t.Context(), `ROLLBACK`))(t)
	must.OK(t, waiters.Wait())
}

func TestTwoLongWritesLeaveTheSmallestPoolRoomForALock(t *testing.T) {
	database := labtest.Database(t)
	db := labtest.Store(t, database+"&pool_max_conns=4")

	outsider := connect(t, database)
	must.Get(outsider.Exec(t.Context(), `BEGIN; LOCK kld.instances IN SHARE MODE`))(t)

	var writes errgroup.Group
	for range 2 {
		file := labtest.Parse(t, labtest.State(1, labtest.Resource{Name: "a"}))
		writes.Go(func() error {
			_, err := db.Write(t.Context(), freshName(), file, store.Writer{Actor: "test"})
			return err
		})
	}
	labtest.Eventually(t, func() error {
		if inUse := db.Stats().InUse; inUse != 2 {
			return fmt.Errorf("%d connections are in use", inUse)
		}
		return nil
	})

	impatient := store.WithPatience(t.Context(), 5*time.Second)
	must.OK(t, db.Lock(impatient, freshName(), "other", []byte("{}"), "test"))

	must.Get(outsider.Exec(t.Context(), `ROLLBACK`))(t)
	must.OK(t, writes.Wait())
}

func TestDaemonsShareARoleWithFewConnections(t *testing.T) {
	address := must.Get(url.Parse(labtest.Database(t)))(t)
	role := "few_" + uuid.NewString()[:8]
	must.OK(t, lab.Exec(address.String(), fmt.Sprintf(`CREATE ROLE %s LOGIN CONNECTION LIMIT 6; ALTER DATABASE %s OWNER TO %[1]s`,
		role, pgx.Identifier{strings.TrimPrefix(address.Path, "/")}.Sanitize())))
	address.User = url.User(role)

	daemons := []*store.Store{labtest.Store(t, address.String()), labtest.Store(t, address.String())}
	must.Equal(t, daemons[0].Stats().Limit, 4)

	var clients errgroup.Group
	for number := range 200 {
		clients.Go(func() error {
			_, err := daemons[number%2].Head(t.Context(), freshName())
			return err
		})
	}
	must.OK(t, clients.Wait())
}

func TestOneDeadSessionAndASlowStatementCloseNoOtherConnection(t *testing.T) {
	database := labtest.Database(t)
	db := labtest.Store(t, database+"&pool_min_conns=4")
	outsider, watcher := connect(t, database), connect(t, database)

	sessions := func(condition string) []int32 {
		rows, _ := watcher.Query(t.Context(), `SELECT pid FROM pg_stat_activity
			WHERE datname = current_database() AND application_name = 'kld' AND `+condition+` ORDER BY pid`)
		return must.Get(pgx.CollectRows(rows, pgx.RowTo[int32]))(t)
	}
	await := func(count int, condition string) {
		labtest.Eventually(t, func() error {
			if found := sessions(condition); len(found) != count {
				return fmt.Errorf("the sessions for which %s are %v", condition, found)
			}
			return nil
		})
	}

	must.Get(outsider.Exec(t.Context(), `BEGIN; LOCK TABLE kld.states`))(t)
	outcomes := make(chan error)
	for range 2 {
		go func() {
			_, err := db.Head(t.Context(), freshName())
			outcomes <- err
		}()
	}
	await(2, `wait_event_type = 'Lock'`)
	await(2, `state = 'idle' AND query LIKE '%enable_seqscan%'`)
	idle := sessions(`state = 'idle' AND query LIKE '%enable_seqscan%'`)

	must.Get(watcher.Exec(t.Context(), `SELECT pg_terminate_backend($1)`, sessions(`wait_event_type = 'Lock'`)[0]))(t)
	must.Equal(t, model.KindOf(<-outcomes), model.Unavailable)
	must.Equal(t, model.KindOf(<-outcomes), model.Throttled)

	must.Equal(t, sessions(fmt.Sprintf(`pid IN (%d, %d)`, idle[0], idle[1])), idle)
}
