package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

const (
	clients     = 64
	manyStates  = 200
	smallEstate = 1000
)

func (s *subject) measureLoad() error {
	s.storeCopies()
	s.measureThroughput()

	// Many states are measured once, with the largest estate of which so many are quick to store.
	quick := slices.DeleteFunc(slices.Clone(s.sizes), func(size int) bool { return size > smallEstate })
	if s.Shape == estate.Light.Name && len(quick) > 0 && s.Instances == slices.Max(quick) {
		return s.measureManyStates()
	}
	return nil
}

// measureThroughput has many clients ask for closures, while one apply commits as fast as it can.
func (s *subject) measureThroughput() {
	writer := s.beginCommits(aged)
	length := time.Duration(s.runs) * time.Second
	end := time.Now().Add(length)

	var group errgroup.Group
	var answered atomic.Int64
	for client := range clients {
		group.Go(func() error {
			for run := client; time.Now().Before(end); run += clients {
				if err := s.askClosure(run); err != nil {
					return err
				}
				answered.Add(1)
			}
			return nil
		})
	}

	for time.Now().Before(end) && s.err == nil {
		writer.commit()
	}
	s.check(group.Wait())
	writer.end()

	s.record(throughput, plain, float64(answered.Load())/length.Seconds())
	s.record(commitRate, plain, float64(writer.saves)/length.Seconds())
}

// askClosure returns its error, since only one goroutine may use the rig's.
func (s *subject) askClosure(run int) error {
	status, err := s.daemon.Stream(s.token, http.MethodPost, lab.StatePath(aged)+"/closure", closureRequest(s.startOf(run)), io.Discard)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("a closure under load gave %d", status)
	}
	return err
}

// measureManyStates asks states at random, through a daemon whose cache holds a tenth of them.
func (s *subject) measureManyStates() error {
	stateName := func(number int) string { return fmt.Sprint("many-", number) }
	for number := range manyStates {
		s.post(stateName(number), s.state)
	}
	s.settle()

	g, err := s.store.LoadGraph(s.ctx, s.head(stateName(0)))
	if err != nil {
		return err
	}
	budget := g.Bytes() * manyStates / 10
	small, err := s.lab.StartDaemon(s.postgres.URL("postgres"), "--cache-size", fmt.Sprint(budget))
	if err != nil {
		return err
	}
	defer small.Stop(syscall.SIGTERM)

	random := rand.New(rand.NewPCG(3, 3))
	runs := 4 * s.quickRuns()
	s.repeat(churnClosure, runs, func(run int) {
		path := lab.StatePath(stateName(random.IntN(manyStates))) + "/closure"
		_, err := small.Call(http.MethodPost, path, closureRequest(s.startOf(run)))
		s.check(err)
	})

	hits, err := small.Metric("kld_graph_cache_hits_total")
	s.check(err)
	s.record(churnHits, plain, 100*hits/float64(runs))

	held, err := small.Metric("kld_graph_cache_bytes")
	s.check(err)
	s.require(held > 0 && held <= float64(budget), "the cache holds %.0f bytes on a budget of %d", held, budget)
	return nil
}
