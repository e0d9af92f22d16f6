package main

import (
	"io"
	"net/http"
	"net/url"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

func (s *subject) measureRequests() error {
	s.storeCopies()
	s.age()

	editedBlock := closureRequest(s.edited.Target())
	address := "?address=" + url.QueryEscape(s.idle.String())

	s.compare(closureHTTP, 2*s.quickRuns(), func(state string, run int) { s.post(state+"/closure", closureRequest(s.startOf(run))) })
	s.compare(sliceHTTP, s.quickRuns(), func(state string, _ int) { s.post(state+"/slice", editedBlock) })
	s.compare(getBeside, s.slowRuns(), func(state string, _ int) { s.getWhole(state) })
	s.compare(resourceLookup, s.quickRuns(), func(state string, _ int) { s.send(http.MethodGet, state+"/resource"+address, nil, io.Discard) })
	s.compare(historyLookup, s.quickRuns(), func(state string, _ int) { s.send(http.MethodGet, state+"/history"+address, nil, io.Discard) })

	s.measureCommits()
	s.measureRollbacks()
	s.measureOutputs()
	return nil
}

// age gives a state its history: many short applies, all on the one block that later measurements use.
func (s *subject) age() {
	wanted := int64(s.history)

	for s.err == nil && s.head(aged).Number < wanted {
		c := s.beginCommits(aged)
		for range min(100, wanted-c.claim.Version) {
			c.commit()
		}
		c.end()
	}
	s.settle()
}

// compare measures a request on the fresh and the aged state in turn.
func (s *subject) compare(name string, runs int, do func(state string, run int)) {
	var onFresh, onAged []float64
	for run := range runs + 1 {
		onFresh = append(onFresh, s.timed(func() { do(fresh, run) }))
		onAged = append(onAged, s.timed(func() { do(aged, run) }))
	}

	// The first of each warms the cache.
	s.record(name, seconds, onFresh[1:]...)
	s.record(name+withHistory, seconds, onAged[1:]...)
}

// measureCommits also measures what a daemon does to bring its cached graph up to each commit.
func (s *subject) measureCommits() {
	onFresh := s.beginCommits(fresh)
	onAged := s.beginCommits(aged)

	from := s.head(fresh)
	g, err := s.store.LoadGraph(s.ctx, from)
	s.check(err)

	var commits, agedCommits, refreshes []float64
	for range 10 * s.runs {
		commits = append(commits, onFresh.commit())
		agedCommits = append(agedCommits, onAged.commit())

		to := s.head(fresh)
		refreshes = append(refreshes, s.timed(func() {
			changes, related, err := s.store.LoadChanges(s.ctx, from, to)
			s.check(err)
			s.require(related && len(changes) == 1, "a commit changed %d blocks", len(changes))
			g = g.With(changes)
		}))
		from = to
	}
	onFresh.end()
	onAged.end()

	s.record(scopedCommit, seconds, commits...)
	s.record(scopedCommit+withHistory, seconds, agedCommits...)
	s.record(cacheRefresh, seconds, refreshes...)
}

// measureRollbacks swings one instance between two versions.
func (s *subject) measureRollbacks() {
	head := s.head(aged)
	part, err := s.readEdited(aged)
	s.check(err)
	if s.err != nil {
		return
	}

	first := slices.IndexFunc(part.Resources, func(r statefile.Resource) bool { return len(r.Objects) > 0 })
	resource := part.Resources[first]
	instance := addr.Instance{Resource: resource.Addr, Key: resource.Objects[0].Key}

	state := s.daemon.State(aged)
	versions := []int64{head.Number - 1, head.Number}
	s.repeat(rollback+withHistory, 10*s.runs, func(run int) {
		report, err := state.Rollback(s.ctx, api.RollbackRequest{Addresses: []addr.Instance{instance}, To: versions[run%2], Apply: true})
		s.check(err)
		s.require(report.Applied, "a rollback changed nothing")
	})
}
