package server

// These two routes give what GET …/drift does, but at a cost that does not grow with the state.

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func (s *Server) listFindings(r *request) error {
	if err := r.requireFilters("address"); err != nil {
		return err
	}
	head, err := r.head()
	if err != nil {
		return err
	}

	fetch := func(after addr.Instance, limit int) ([]model.Finding, error) {
		if r.gin.Query("address") == "" {
			return s.store.Findings(r.ctx, head.StateID, after, limit)
		}

		address, err := r.address()
		if err != nil {
			return nil, err
		}
		return s.store.FindingsAt(r.ctx, head.StateID, address)
	}
	findings, page, err := r.pageOfFindings(fetch)
	if err != nil {
		return err
	}
	return reply(r, api.Findings{Findings: findings, Page: page})
}

const (
	// A count of the coverage that takes less than quickCount is made for each request.
	quickCount = 20 * time.Millisecond
	// A slower one serves for restFactor times as long as it took, and until the next has ended.
	restFactor = 100
	// rememberedCounts is for how many states the last count is kept.
	rememberedCounts = 10_000
)

type coverageCount struct {
	api.CountedCoverage
	took time.Duration
}

// coverageCounts holds the last count of each state.
type coverageCounts struct {
	last *lru.Cache[int64, coverageCount]
	// background is held by the one count that may run outside a request.
	background sync.Mutex
}

func (s *Server) coverage(r *request) error {
	head, err := r.head()
	if err != nil {
		return err
	}

	counts := &s.browsing.coverage
	count, known := counts.last.Get(head.StateID)

	switch {
	case !known || count.took < quickCount:
		count, err = s.countCoverage(r.ctx, head.StateID)
		if err != nil {
			return err
		}
	case time.Since(count.CountedAt) > restFactor*count.took && counts.background.TryLock():
		go func() {
			defer counts.background.Unlock()
			s.recountCoverage(head)
		}()
	}

	return reply(r, count.CountedCoverage)
}

func (s *Server) countCoverage(ctx context.Context, stateID int64) (coverageCount, error) {
	began := time.Now()

	coverage, err := s.store.Coverage(ctx, stateID)
	if err != nil {
		return coverageCount{}, err
	}

	count := coverageCount{CountedCoverage: api.CountedCoverage{Coverage: coverage, CountedAt: began.UTC()}, took: time.Since(began)}
	s.browsing.coverage.last.Add(stateID, count)
	return count, nil
}

// recountCoverage tells the live pages when the new count is there.
func (s *Server) recountCoverage(head model.Snapshot) {
	_, err := s.countCoverage(s.browsing.open, head.StateID)

	switch {
	case err == nil:
		s.browsing.activity.Announce(head.StateName)
	case s.browsing.open.Err() == nil:
		slog.Warn("the coverage of the drift checks could not be counted", "state", head.String(), "error", err)
	}
}
