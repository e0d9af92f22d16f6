package catalog

import (
	"context"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"kld/pkg/model"
	"kld/pkg/store"
)

// budget is the most instances in all catalogs together. The one that was used last stays, whatever its size.
const budget = 2_000_000

// Cache holds the newest catalog of the states that were used last. It is safe for concurrent use.
type Cache struct {
	store *store.Store
	loads singleflight.Group

	mu        sync.Mutex
	catalogs  *simplelru.LRU[int64, *Catalog]
	instances int64
}

// NewCache returns an empty Cache.
func NewCache(db *store.Store) *Cache {
	c := &Cache{store: db}

	// It fails only on a size below 1.
	c.catalogs, _ = simplelru.NewLRU(math.MaxInt, func(_ int64, gone *Catalog) { c.instances -= gone.head.Instances })
	return c
}

// Get returns the catalog of a version whose rows kld can see. The first for a state takes as long
// as the state is large. A later one costs what has changed since.
func (c *Cache) Get(ctx context.Context, head model.Snapshot) (*Catalog, error) {
	last := c.last(head.StateID)
	if last.head.Commit == head.Commit {
		return last, nil
	}

	// Others may be waiting for the same load, so this caller must not be able to cancel it.
	loaded, err, _ := c.loads.Do(head.Commit.String(), func() (any, error) {
		return c.load(context.WithoutCancel(ctx), last, head)
	})
	if err != nil {
		return nil, err
	}
	return loaded.(*Catalog), nil
}

// Knows reports whether the cache holds some version of a state.
func (c *Cache) Knows(stateID int64) bool { return c.last(stateID).head.Number > 0 }

// last returns an empty catalog if there is none for the state.
func (c *Cache) last(stateID int64) *Catalog {
	c.mu.Lock()
	defer c.mu.Unlock()

	if cached, found := c.catalogs.Get(stateID); found {
		return cached
	}
	return &Catalog{}
}

func (c *Cache) load(ctx context.Context, last *Catalog, head model.Snapshot) (*Catalog, error) {
	rosters, whole, err := c.store.Rosters(ctx, last.head, head)
	if err != nil {
		return nil, err
	}
	if whole {
		last = &Catalog{}
	}
	loaded := last.with(head, rosters)

	c.mu.Lock()
	defer c.mu.Unlock()

	c.catalogs.Remove(head.StateID)
	c.catalogs.Add(head.StateID, loaded)
	c.instances += head.Instances

	for c.instances > budget && c.catalogs.Len() > 1 {
		c.catalogs.RemoveOldest()
	}
	return loaded, nil
}
