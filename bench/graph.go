package main

import (
	"runtime"
	"testing"

	"github.com/dominikbraun/graph"

	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
)

func (s *subject) head(name string) model.Snapshot {
	head, err := s.store.Head(s.ctx, model.StateName{Environment: "default", Name: name})
	s.check(err)
	return head
}

// liveHeap collects twice, since what a sync.Pool holds outlives one collection.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()

	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func (s *subject) measureGraph() error {
	s.storeCopies()
	head := s.head(fresh)
	before := liveHeap()

	var g *closure.Graph
	s.repeat(graphLoad, s.slowRuns(), func(int) {
		var err error
		g, err = s.store.LoadGraph(s.ctx, head)
		s.check(err)
	})
	if s.err != nil {
		return s.err
	}
	s.record(graphBytes, byteCount, (liveHeap()-before)/float64(head.Instances))
	s.record(graphEstimate, byteCount, float64(g.Bytes())/float64(head.Instances))

	// The query is made once, so that its own allocation is not counted.
	query := queryFrom(s.startOf(0))
	s.record(closureAllocations, plain, testing.AllocsPerRun(100, func() { g.Closure(query) }))
	s.repeat(closureInProcess, 20*s.quickRuns(), func(run int) {
		query.From[0] = s.startOf(run)
		g.Closure(query)
	})

	s.measureRecursiveSQL(g, head)
	s.measureLibrary(g)
	return nil
}

func queryFrom(start addr.Target) closure.Query { return closure.Query{From: []addr.Target{start}} }

// measureRecursiveSQL is the baseline that keeps no graph in memory. It must find as many blocks as g does.
func (s *subject) measureRecursiveSQL(g *closure.Graph, head model.Snapshot) {
	// These settings give the baseline its best plan.
	_, err := s.sql.Exec(s.ctx, `SET enable_seqscan = off; SET jit = off`)
	s.check(err)

	s.repeat(closureSQL, s.quickRuns(), func(run int) {
		start := s.startOf(run)
		var found int
		s.check(s.sql.QueryRow(s.ctx, recursiveClosure, head.StateID, start.String()).Scan(&found))

		// The query matches by prefix and follows dangling edges, which is exact only on generated estates.
		if s.stateFile == "" {
			wanted := len(g.Closure(queryFrom(start)).Members)
			s.require(found == wanted, "recursive SQL found %d blocks, not %d", found, wanted)
		}
	})
}

// measureLibrary is the baseline that uses a general graph library. It must find as many blocks as g does.
func (s *subject) measureLibrary(g *closure.Graph) {
	isTooLarge := s.Instances > largestPlanned || s.Instances*s.estate.Shared > 10*largestPlanned
	if s.slow == 0 || s.stateFile != "" || isTooLarge {
		return
	}

	library := libraryGraph(g)
	wanted := len(g.Closure(queryFrom(s.edited.Target())).Members)

	s.repeat(closureLibrary, s.runs, func(int) {
		found := 0
		s.check(graph.BFS(library, s.edited.String(), func(string) bool {
			found++
			return false
		}))
		s.require(found == wanted, "the library found %d blocks, not %d", found, wanted)
	})
}

// recursiveClosure has OFFSET 0 to keep PostgreSQL from turning its lookups by index into one large join.
const recursiveClosure = `
	WITH RECURSIVE reached (block) AS (
		SELECT block FROM kld.resources WHERE state_id = $1 AND to_version IS NULL AND block >= $2 AND block < $2 || '/'
		UNION
		SELECT d.block FROM reached, LATERAL (SELECT dependencies FROM kld.resources r
			WHERE state_id = $1 AND to_version IS NULL AND r.block = reached.block OFFSET 0) r, unnest(r.dependencies) d (block))
	SELECT count(*) FROM reached`

func libraryGraph(g *closure.Graph) graph.Graph[string, string] {
	library := graph.New(graph.StringHash, graph.Directed())
	for address := range g.Addresses() {
		_ = library.AddVertex(address.String()) // each comes once
	}

	for address := range g.Addresses() {
		block, _ := g.Block(address)
		for _, dependency := range block.Dependencies {
			_ = library.AddEdge(address.String(), dependency.String()) // it refuses only a dangling edge
		}
	}
	return library
}
