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

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func (s *subject) measureGraph() error {
	var g *closure.Graph
	head, before := s.head(fresh), liveHeap()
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

	query := func(run int) closure.Query {
		i := run * 7919 % len(s.starts)
		return closure.Query{From: s.starts[i : i+1]}
	}
	s.repeat(closureInProcess, 20*s.quickRuns(), func(run int) { g.Closure(query(run)) })
	s.record(closureAllocations, plain, testing.AllocsPerRun(100, func() { g.Closure(query(0)) }))

	// Each baseline must find the same number of blocks.
	want := func(run int) int { return len(g.Closure(query(run)).Members) }
	_, err := s.sql.Exec(s.ctx, `SET enable_seqscan = off; SET jit = off`)
	s.check(err)
	s.repeat(closureSQL, s.quickRuns(), func(run int) {
		var found int
		s.check(s.sql.QueryRow(s.ctx, recursiveClosure, head.StateID, query(run).From[0].String()).Scan(&found))
		s.require(found == want(run) || s.stateFile != "", "recursive SQL found %d blocks, not %d", found, want(run))
	})
	if s.slow > 0 && s.stateFile == "" && s.Instances <= largestPlanned && s.Instances*s.estate.Shared <= 10*largestPlanned {
		library, start := libraryGraph(g), s.edited
		s.repeat(closureLibrary, s.runs, func(int) {
			found := 0
			s.check(graph.BFS(library, start.String(), func(string) bool { found++; return false }))
			s.require(found == len(g.Closure(closure.Query{From: []addr.Target{start.Target()}}).Members), "the library found %d blocks", found)
		})
	}
	return nil
}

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
