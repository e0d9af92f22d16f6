// Package graphcache keeps the graphs of recently used states in memory.
//
// The cache never decides what is fresh. A caller names the version that it
// wants, normally the head that it has just read from the database, and gets
// the graph of exactly that commit. Notifications only keep entries warm.
package graphcache

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"kld/pkg/closure"
	"kld/pkg/model"
)

// Loader reads graphs from the source of truth.
type Loader interface {
	Head(ctx context.Context, name model.StateName) (model.Snapshot, error)
	LoadGraph(ctx context.Context, state model.Snapshot) (*closure.Graph, error)
	// LoadChanges reports related as false if from is not in the past of to.
	LoadChanges(ctx context.Context, from, to model.Snapshot) (blocks []closure.Block, related bool, err error)
}

// Stats counts what a cache has done. A miss is a request that had to wait for a whole graph.
type Stats struct {
	Hits, Misses, Evictions, Refreshes uint64
	Bytes                              int64
	Graphs                             int
}

// version is the graph of one commit.
type version struct {
	state model.Snapshot
	graph *closure.Graph
}

// entry holds the newest graph of a state and a few before it, which share
// its arrays. They serve requests that a commit has overtaken.
type entry []version

const versionsKept = 4

func (e entry) newest() version { return e[len(e)-1] }

// find returns the graph of a commit, or nil.
func (e entry) find(state model.Snapshot) *closure.Graph {
	for _, v := range e {
		if v.state.Commit == state.Commit {
			return v.graph
		}
	}
	return nil
}

// lastBefore returns the newest version that is older than state.
func (e entry) lastBefore(state model.Snapshot) (version, bool) {
	for _, v := range slices.Backward(e) {
		if v.state.Number < state.Number {
			return v, true
		}
	}
	return version{}, false
}

// with returns a new entry that ends in newest, since others may be reading e without the lock.
// Older graphs stay only while they share the newest one's arrays, and so cost next to nothing.
func (e entry) with(newest version) entry {
	older := e[max(0, len(e)+1-versionsKept):]
	for len(older) > 0 && !older[0].graph.Shares(newest.graph) {
		older = older[1:]
	}
	return slices.Concat(older, entry{newest})
}

// Cache is an LRU of graphs with a budget in bytes. It is safe for concurrent use.
type Cache struct {
	loader Loader
	budget int64
	// onRefresh hears how long after its commit each refresh ended.
	onRefresh func(lag time.Duration)
	loads     singleflight.Group
	// wake tells Run that dirty is not empty.
	wake chan struct{}

	mu      sync.Mutex
	entries *simplelru.LRU[model.StateName, entry]
	// dirty holds the cached states that may have a newer version.
	dirty map[model.StateName]bool
	stats Stats
}

// New returns an empty cache. onRefresh may be nil. The LRU has no limit of its own, because put evicts by bytes.
func New(loader Loader, budget int64, onRefresh func(lag time.Duration)) *Cache {
	entries, _ := simplelru.NewLRU[model.StateName, entry](math.MaxInt, nil) // it fails only on a size below 1
	return &Cache{
		loader:    loader,
		budget:    budget,
		onRefresh: onRefresh,
		wake:      make(chan struct{}, 1),
		entries:   entries,
		dirty:     map[model.StateName]bool{},
	}
}

// Stats returns the counters of c.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Graphs = c.entries.Len()
	return stats
}

// Has reports whether the cache holds a graph of a state. If not, Get will have to load a whole one.
func (c *Cache) Has(name model.StateName) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Contains(name)
}

// Get returns the graph of a state's head. One larger than the budget is served but not kept.
func (c *Cache) Get(ctx context.Context, head model.Snapshot) (*closure.Graph, error) {
	if graph := c.hit(head); graph != nil {
		return graph, nil
	}

	result, err := c.load(ctx, head)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if result.whole {
		c.stats.Misses++
	} else {
		c.stats.Hits++
	}
	return result.graph, nil
}

// hit returns the graph of a commit, or nil. Either way it marks the state as recently used.
func (c *Cache) hit(state model.Snapshot) *closure.Graph {
	c.mu.Lock()
	defer c.mu.Unlock()

	cached, _ := c.entries.Get(state.StateName)
	graph := cached.find(state)
	if graph != nil {
		c.stats.Hits++
	}
	return graph
}

type loaded struct {
	version
	// whole is set if the graph had to be read in full.
	whole bool
}

// load runs one load for each state at a time. No single caller can cancel it, since others may be waiting.
func (c *Cache) load(ctx context.Context, state model.Snapshot) (loaded, error) {
	fetch := func() (any, error) { return c.fetch(context.WithoutCancel(ctx), state) }

	for {
		select {
		case <-ctx.Done():
			return loaded{}, ctx.Err()
		case done := <-c.loads.DoChan(state.String(), fetch):
			result := done.Val.(loaded)
			if result.state.Commit == state.Commit {
				return result, done.Err
			}
			// We have joined the load of another commit. It leaves a graph that is a small step away.
		}
	}
}

// fetch gets a graph in the cheapest way. Even with an error, its result names the state.
func (c *Cache) fetch(ctx context.Context, state model.Snapshot) (result loaded, err error) {
	c.mu.Lock()
	cached, _ := c.entries.Peek(state.StateName)
	c.mu.Unlock()

	result.state = state
	result.graph = cached.find(state)
	if result.graph != nil {
		return result, nil
	}

	result.graph, err = c.advance(ctx, cached, state)
	if err != nil || result.graph != nil {
		return result, err
	}

	result.whole = true
	result.graph, err = c.loader.LoadGraph(ctx, state)
	if err != nil {
		return result, err
	}
	c.put(entry{result.version}, false)
	return result, nil
}

// advance makes a graph from an older one and the changes since. It returns nil if none is in the state's past.
func (c *Cache) advance(ctx context.Context, cached entry, state model.Snapshot) (*closure.Graph, error) {
	older, found := cached.lastBefore(state)
	if !found {
		return nil, nil
	}
	changes, related, err := c.loader.LoadChanges(ctx, older.state, state)
	if err != nil || !related {
		return nil, err
	}
	graph := older.graph.With(changes)

	// A graph that a cached one has overtaken is served, but not kept.
	if older.state.Commit != cached.newest().state.Commit {
		return graph, nil
	}
	c.put(cached.with(version{state: state, graph: graph}), true)
	if c.onRefresh != nil {
		c.onRefresh(time.Since(state.CreatedAt))
	}
	return graph, nil
}

// put replaces the entry of a state, and evicts others until the cache is within its budget.
func (c *Cache) put(e entry, refreshed bool) {
	name := e.newest().state.StateName
	size := e.newest().graph.Bytes()

	c.mu.Lock()
	defer c.mu.Unlock()
	if refreshed {
		c.stats.Refreshes++
	}

	if old, held := c.entries.Peek(name); held {
		c.stats.Bytes -= old.newest().graph.Bytes()
		c.entries.Remove(name)
	}
	if size > c.budget {
		return
	}
	c.entries.Add(name, e)
	c.stats.Bytes += size

	for c.stats.Bytes > c.budget {
		_, evicted, _ := c.entries.RemoveOldest()
		c.stats.Bytes -= evicted.newest().graph.Bytes()
		c.stats.Evictions++
	}
}
