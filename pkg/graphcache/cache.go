// Package graphcache keeps the graphs of recently used states in memory.
//
// The cache never decides what is fresh. A caller names the version that it
// wants, normally the head that it has just read from the database, and gets
// the graph of exactly that commit. Notifications only keep entries warm.
package graphcache

import (
	"context"
	"math"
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

type version struct {
	state model.Snapshot
	graph *closure.Graph
}

// entry holds the newest graph of a state and a few before it, which share
// its arrays. They serve requests that a commit has overtaken.
type entry []version

const versionsKept = 4

func (e entry) newest() version { return e[len(e)-1] }

// Cache is an LRU of graphs with a budget in bytes. It is safe for concurrent use.
type Cache struct {
	loader Loader
	budget int64
	// onRefresh hears how long after its commit each refresh ended.
	onRefresh func(lag time.Duration)
	loads     singleflight.Group
	wake      chan struct{}

	mu      sync.Mutex
	entries *simplelru.LRU[model.StateName, entry]
	dirty   map[model.StateName]bool
	stats   Stats
}

// New returns an empty cache. onRefresh may be nil.
func New(loader Loader, budget int64, onRefresh func(lag time.Duration)) *Cache {
	entries, _ := simplelru.NewLRU[model.StateName, entry](math.MaxInt, nil) // it fails only on a size below 1
	return &Cache{loader: loader, budget: budget, onRefresh: onRefresh, entries: entries,
		wake: make(chan struct{}, 1), dirty: map[model.StateName]bool{}}
}

// Stats returns the counters of c.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Graphs = c.entries.Len()
	return stats
}

// Get returns the graph of a state's head. One larger than the budget is served but not kept.
func (c *Cache) Get(ctx context.Context, head model.Snapshot) (*closure.Graph, error) {
	c.mu.Lock()
	cached, _ := c.entries.Get(head.StateName)
	if graph := cached.find(head); graph != nil {
		c.stats.Hits++
		c.mu.Unlock()
		return graph, nil
	}
	c.mu.Unlock()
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

func (e entry) find(state model.Snapshot) *closure.Graph {
	for _, v := range e {
		if v.state.Commit == state.Commit {
			return v.graph
		}
	}
	return nil
}

type loaded struct {
	version
	whole bool
}

// load runs one load for each state at a time. No single caller can cancel it, since others may be waiting.
func (c *Cache) load(ctx context.Context, state model.Snapshot) (loaded, error) {
	for {
		select {
		case <-ctx.Done():
			return loaded{}, ctx.Err()
		case done := <-c.loads.DoChan(state.String(), func() (any, error) { return c.fetch(context.WithoutCancel(ctx), state) }):
			// A load of another commit leaves a graph that is at most a small step away.
			if result := done.Val.(loaded); result.state.Commit == state.Commit {
				return result, done.Err
			}
		}
	}
}

func (c *Cache) fetch(ctx context.Context, state model.Snapshot) (result loaded, err error) {
	result.state = state
	c.mu.Lock()
	cached, _ := c.entries.Peek(state.StateName)
	c.mu.Unlock()
	if result.graph = cached.find(state); result.graph != nil {
		return result, nil
	}
	for i := len(cached) - 1; i >= 0; i-- {
		if cached[i].state.Number >= state.Number {
			continue
		}
		changes, related, err := c.loader.LoadChanges(ctx, cached[i].state, state)
		if err != nil {
			return result, err
		}
		if !related {
			break
		}
		result.graph = cached[i].graph.With(changes)
		if i == len(cached)-1 {
			c.put(append(cached[max(0, len(cached)+1-versionsKept):len(cached):len(cached)], result.version), true)
			if c.onRefresh != nil {
				c.onRefresh(time.Since(state.CreatedAt))
			}
		}
		return result, nil
	}
	result.whole = true
	if result.graph, err = c.loader.LoadGraph(ctx, state); err == nil {
		c.put(entry{result.version}, false)
	}
	return result, err
}

func (c *Cache) put(e entry, refreshed bool) {
	newest := e.newest()
	// Older graphs are free only while they share the newest one's arrays.
	for !e[0].graph.Shares(newest.graph) {
		e = append(entry(nil), e[1:]...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if refreshed {
		c.stats.Refreshes++
	}
	old, held := c.entries.Peek(newest.state.StateName)
	if held {
		c.stats.Bytes -= old.newest().graph.Bytes()
		c.entries.Remove(newest.state.StateName)
	}
	if newest.graph.Bytes() > c.budget {
		return
	}
	c.entries.Add(newest.state.StateName, e)
	for c.stats.Bytes += newest.graph.Bytes(); c.stats.Bytes > c.budget; c.stats.Evictions++ {
		_, evicted, _ := c.entries.RemoveOldest()
		c.stats.Bytes -= evicted.newest().graph.Bytes()
	}
}
