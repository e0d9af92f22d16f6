package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"kld/internal/testkit/lab"
)

const (
	clients     = 64
	manyStates  = 200
	smallEstate = 1000
)

func (s *subject) measureLoad() error {
	s.measureThroughput()
	if s.Shape == "light" && s.Instances == smallEstate {
		return s.measureManyStates()
	}
	return nil
}

func (s *subject) measureThroughput() {
	var (
		group    errgroup.Group
		answered atomic.Int64
		writer   = s.beginCommits(aged)
		length   = time.Duration(s.runs) * time.Second
		end      = time.Now().Add(length)
	)
	for client := range clients {
		group.Go(func() error {
			for run := client; time.Now().Before(end); run += clients {
				if status, err := s.daemon.Stream(s.token, http.MethodPost, lab.StatePath(aged)+"/closure", s.startRequest(run), io.Discard); status != http.StatusOK {
					return fmt.Errorf("a closure under load gave %d: %w", status, err)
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

// measureManyStates asks states at random, through a daemon whose cache holds a tenth of them.
func (s *subject) measureManyStates() error {
	for i := range manyStates {
		s.send(http.MethodPost, fmt.Sprint("many-", i), s.state, io.Discard)
	}
	s.settle()
	g, err := s.store.LoadGraph(s.ctx, s.head("many-0"))
	if err != nil {
		return err
	}
	budget := g.Bytes() * manyStates / 10
	small, err := s.lab.StartDaemon(s.postgres.URL("postgres"), "--cache-size", fmt.Sprint(budget))
	if err != nil {
		return err
	}
	defer small.Stop(syscall.SIGTERM)
	random, runs := rand.New(rand.NewPCG(3, 3)), 4*s.quickRuns()
	s.repeat(churnClosure, runs, func(run int) {
		_, err := small.Call(http.MethodPost, lab.StatePath(fmt.Sprint("many-", random.IntN(manyStates)))+"/closure", s.startRequest(run))
		s.check(err)
	})
	hits, err := small.Metric("kld_graph_cache_hits_total")
	s.record(churnHits, plain, 100*hits/float64(runs))
	held, _ := small.Metric("kld_graph_cache_bytes")
	s.require(held > 0 && held <= float64(budget), "the cache holds %.0f bytes on a budget of %d", held, budget)
	return err
}
