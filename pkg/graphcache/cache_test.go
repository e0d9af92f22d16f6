package graphcache_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/closure"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

func TestMain(m *testing.M) { labtest.Main(m) }

func write(t *testing.T, db *store.Store, name string, serial, blocks int) model.Snapshot {
	resources := make([]labtest.Resource, blocks)
	for i := range resources {
		resources[i].Name = fmt.Sprint("r", i)
	}
	file := labtest.Parse(t, labtest.State(serial, resources...))
	return must.Get(db.Write(t.Context(), model.StateName{Environment: "default", Name: name}, file, store.Writer{}))(t)
}

func TestBudgetIsInBytes(t *testing.T) {
	db := labtest.Store(t, labtest.Database(t))
	a, b, c, huge := write(t, db, "a", 1, 10), write(t, db, "b", 1, 10), write(t, db, "c", 1, 10), write(t, db, "huge", 1, 100)
	each := must.Get(db.LoadGraph(t.Context(), a))(t).Bytes()
	cache := graphcache.New(db, 2*each, nil)
	for _, state := range []model.Snapshot{a, b, a, c, huge, a, c} {
		must.Get(cache.Get(t.Context(), state))(t)
	}
	must.Equal(t, cache.Stats(), graphcache.Stats{Hits: 3, Misses: 4, Evictions: 1, Bytes: 2 * each, Graphs: 2})
}

func TestConcurrentMissesShareOneLoad(t *testing.T) {
	db := labtest.Store(t, labtest.Database(t))
	state, cache, graphs := write(t, db, "a", 1, 2000), graphcache.New(db, 1<<30, nil), make([]*closure.Graph, 32)
	var group errgroup.Group
	for i := range graphs {
		group.Go(func() (err error) { graphs[i], err = cache.Get(t.Context(), state); return err })
	}
	must.OK(t, group.Wait())
	for _, graph := range graphs {
		if graph != graphs[0] {
			t.Fatal("the graph was loaded twice")
		}
	}
}

func TestNotificationsRefreshUnasked(t *testing.T) {
	db := labtest.Store(t, labtest.Database(t))
	cache, old := graphcache.New(db, 1<<30, nil), write(t, db, "a", 1, 1)
	first := must.Get(cache.Get(t.Context(), old))(t)
	var group errgroup.Group
	group.Go(func() error { cache.Run(t.Context()); return nil })
	group.Go(func() error { return db.Listen(t.Context(), "", cache) })
	t.Cleanup(func() { must.OK(t, group.Wait()) })
	for serial := 2; serial <= 3; serial++ {
		write(t, db, "a", serial, serial)
		labtest.Eventually(t, func() error {
			if stats := cache.Stats(); stats.Refreshes != uint64(serial-1) {
				return fmt.Errorf("%+v", stats)
			}
			return nil
		})
	}
	if must.Get(cache.Get(t.Context(), old))(t) != first || cache.Stats().Misses != 1 {
		t.Errorf("a request that commits overtook got another graph: %+v", cache.Stats())
	}
}
