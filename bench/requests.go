package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// committer is an open scoped apply, whose saves each change five instances.
type committer struct {
	*subject
	name  string
	claim model.Claim
	base  *statefile.File
	saves int
}

func (s *subject) beginCommits(name string) *committer {
	head := s.head(name)
	c := &committer{subject: s, name: name, claim: model.Claim{ID: uuid.New(), Mode: model.Reduced, Version: head.Number, Commit: head.Commit,
		Writes: slice.Selection{Blocks: []addr.Block{s.edited}}}}
	_, err := s.daemon.State(name).BeginApply(s.ctx, api.BeginApply{Claim: c.claim, TokenHash: token.Hash(uuid.NewString())})
	s.check(err)
	c.base, err = s.store.ReadPart(s.ctx, head, c.claim.Writes)
	s.check(err)
	return c
}

// commit returns the seconds that one save took.
func (c *committer) commit() float64 {
	if c.err != nil {
		return 0
	}
	c.saves++
	c.base.Header = c.base.Header.With(slice.Lineage(c.claim.ID), uint64(c.saves))
	body := touched(bytes.ReplaceAll(c.base.Bytes(), []byte(`"touched":`), fmt.Appendf(nil, `"earlier%.4s":`, c.claim.ID)), 5, c.saves)
	return c.timed(func() { c.send(http.MethodPost, c.name+"/applies/"+c.claim.ID.String()+"/state", body, io.Discard) })
}

func (c *committer) end() {
	_, err := c.daemon.State(c.name).FinishApply(c.ctx, c.claim.ID, api.FinishApply{Outcome: model.Succeeded})
	c.check(err)
}

// age gives a state its history: many short applies, all on the one block that later measurements use.
func (s *subject) age() {
	for want := int64(s.history); s.err == nil && s.head(aged).Number < want; {
		c := s.beginCommits(aged)
		for range min(100, want-c.claim.Version) {
			c.commit()
		}
		c.end()
	}
	s.settle()
}

// compare measures a request on the fresh and the aged state in turn.
func (s *subject) compare(name string, runs int, do func(state string, run int)) {
	var young, old []float64
	for run := range runs + 1 {
		young, old = append(young, s.timed(func() { do(fresh, run) })), append(old, s.timed(func() { do(aged, run) }))
	}
	// The first of each warms the cache.
	s.record(name, seconds, young[1:]...)
	s.record(name+withHistory, seconds, old[1:]...)
}

func (s *subject) measureRequests() error {
	s.age()
	s.compare(closureHTTP, 2*s.quickRuns(), func(state string, run int) {
		s.send(http.MethodPost, state+"/closure", s.startRequest(run), io.Discard)
	})
	editedService := fmt.Appendf(nil, `{"addresses":[%q]}`, s.edited)
	s.compare(sliceHTTP, s.quickRuns(), func(state string, _ int) { s.send(http.MethodPost, state+"/slice", editedService, io.Discard) })
	s.compare(getBeside, s.slowRuns(), func(state string, _ int) { s.getWhole(state) })
	address := "?address=" + url.QueryEscape(s.idle.String())
	s.compare(resourceLookup, s.quickRuns(), func(state string, _ int) { s.send(http.MethodGet, state+"/resource"+address, nil, io.Discard) })
	s.compare(historyLookup, s.quickRuns(), func(state string, _ int) { s.send(http.MethodGet, state+"/history"+address, nil, io.Discard) })
	s.measureCommits()
	s.measureRollbacks()
	return nil
}

func (s *subject) measureCommits() {
	young, old, from := s.beginCommits(fresh), s.beginCommits(aged), s.head(fresh)
	g, err := s.store.LoadGraph(s.ctx, from)
	s.check(err)
	var commits, agedCommits, refreshes []float64
	for range 10 * s.runs {
		commits, agedCommits = append(commits, young.commit()), append(agedCommits, old.commit())
		to := s.head(fresh)
		refreshes = append(refreshes, s.timed(func() {
			changes, related, err := s.store.LoadChanges(s.ctx, from, to)
			s.check(err)
			s.require(related && len(changes) == 1, "a commit changed %d blocks", len(changes))
			g = g.With(changes)
		}))
		from = to
	}
	young.end()
	old.end()
	s.record(scopedCommit, seconds, commits...)
	s.record(scopedCommit+withHistory, seconds, agedCommits...)
	s.record(cacheRefresh, seconds, refreshes...)
}

// measureRollbacks swings one instance between two versions.
func (s *subject) measureRollbacks() {
	head := s.head(aged)
	part, err := s.store.ReadPart(s.ctx, head, slice.Selection{Blocks: []addr.Block{s.edited}})
	if s.check(err); s.err != nil {
		return
	}
	resource := part.Resources[slices.IndexFunc(part.Resources, func(r statefile.Resource) bool { return len(r.Objects) > 0 })]
	request := api.RollbackRequest{Addresses: []addr.Instance{{Resource: resource.Addr, Key: resource.Objects[0].Key}}, Apply: true}
	state := s.daemon.State(aged)
	s.repeat(rollback+withHistory, 10*s.runs, func(run int) {
		request.To = head.Number - int64(1-run%2)
		report, err := state.Rollback(s.ctx, request)
		s.check(err)
		s.require(report.Applied, "a rollback changed nothing")
	})
}
