package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

// releasedPart names the part that measures an earlier release beside this tree, and the shape of its columns.
const releasedPart = "released"

// sideBySide is one light estate twice: under this tree's kl and kld, and under released ones.
type sideBySide struct {
	current, released *subject
}

func measureReleased(base rig) error {
	if !base.wants(releasedPart) {
		return nil
	}

	for _, size := range base.sizes {
		if err := base.ctx.Err(); err != nil {
			return err
		}

		current := newSubject(base, estate.Light, size)
		current.Shape = releasedPart
		announce(current.String())

		if err := measureSideBySide(current); err != nil {
			return fmt.Errorf("%s: %w", current.column, err)
		}
	}
	return nil
}

func measureSideBySide(current *subject) error {
	if err := current.generateState(); err != nil {
		return err
	}
	released := *current
	released.programs = current.releasedDir
	pair := sideBySide{current: current, released: &released}

	for _, s := range pair.both() {
		defer s.tearDown()
		if err := s.start(); err != nil {
			return err
		}
	}

	pair.measureWholeStates()
	pair.measureRequests()
	if pair.err() == nil && current.Instances <= largestPlanned {
		pair.measureCommands()
	}
	if pair.err() == nil {
		pair.measureCommits()
	}
	return pair.err()
}

func (p sideBySide) both() []*subject { return []*subject{p.current, p.released} }

func (p sideBySide) err() error {
	if p.released.err != nil {
		return cmp.Or(p.current.err, fmt.Errorf("the release: %w", p.released.err))
	}
	return p.current.err
}

// compare records the seconds that measure returns for each side. They take turns, and take turns at going first.
func (p sideBySide) compare(name string, runs int, measure func(s *subject, run int) float64) {
	samples := map[*subject][]float64{}
	order := p.both()

	for run := 0; run < runs && p.err() == nil; run++ {
		for _, s := range order {
			samples[s] = append(samples[s], measure(s, run))
		}
		slices.Reverse(order)
	}

	if p.err() == nil {
		p.current.record(name, seconds, samples[p.current]...)
		p.released.record(name+asReleased, seconds, samples[p.released]...)
	}
}

// compareWarm is compare for what leaves the state as it is, after one run that warms the caches.
func (p sideBySide) compareWarm(name string, runs int, do func(s *subject, run int)) {
	measure := func(s *subject, run int) float64 { return s.timed(func() { do(s, run) }) }

	for _, s := range p.both() {
		measure(s, 0)
	}
	p.compare(name, runs, measure)
}

// measureWholeStates leaves the fresh state as it was generated, and the aged one with a few more versions.
func (p sideBySide) measureWholeStates() {
	runs := p.current.slowRuns()

	p.compare(firstPost, max(2, min(runs, 4)), func(s *subject, run int) float64 {
		defer s.settle()
		return s.timed(func() { s.post(copyName(run), s.state) })
	})
	p.compare(changedPost, 2*runs, func(s *subject, run int) float64 {
		changed := s.changedState(run)
		return s.timed(func() { s.post(aged, changed) })
	})
	p.compareWarm(wholeGet, 2*runs, func(s *subject, _ int) { s.getWhole(fresh) })
}

func (p sideBySide) measureRequests() {
	runs := p.current.quickRuns()
	address := "?address=" + url.QueryEscape(p.current.idle.String())

	p.compareWarm(closureHTTP, runs, func(s *subject, run int) { s.post(fresh+"/closure", closureRequest(s.startOf(run))) })
	p.compareWarm(sliceHTTP, runs, func(s *subject, _ int) { s.post(fresh+"/slice", closureRequest(s.edited.Target())) })
	p.compareWarm(resourceLookup, runs, func(s *subject, _ int) { s.send(http.MethodGet, fresh+"/resource"+address, nil, io.Discard) })
	p.compareWarm(historyLookup, runs, func(s *subject, _ int) { s.send(http.MethodGet, fresh+"/history"+address, nil, io.Discard) })
}

// measureCommands gives each side what its users have: origins for the release, and the record too for this tree.
func (p sideBySide) measureCommands() {
	edit := p.current.estate.EditService(0, 2)
	workspaces := map[*subject]*lab.Workspace{}

	for _, s := range p.both() {
		w, err := s.newWorkspace(fresh)
		s.check(err)
		if s.err != nil {
			return
		}
		s.check(s.estate.Install(s.ctx, w))

		if s == p.current {
			s.recordConverged(w)
		} else {
			s.runOnce(w.Command(w.Kl, "provenance", "record"))
		}
		s.settle()

		s.check(edit.Write(w))
		workspaces[s] = w
	}

	var due []string
	p.compareWarm(reducedPlan, 4*p.current.runs, func(s *subject, _ int) {
		plan, err := workspaces[s].Run(s.ctx, "plan", "-f", edit.Name)
		s.check(err)

		changes := lab.ChangesIn(plan)
		if due == nil {
			due = changes
		}
		isRight := len(changes) == changesOfEdit(s.estate.Shape) && slices.Equal(changes, due)
		s.require(isRight && strings.HasPrefix(plan, "reduced: "), "the plan is wrong:\n%.2000s", plan)
	})

	p.compare(scopedApply, 2*p.current.runs, func(s *subject, run int) float64 {
		return s.timed(func() { s.applyEdit(workspaces[s], run+2) })
	})
}

func (p sideBySide) measureCommits() {
	committers := map[*subject]*committer{}
	for _, s := range p.both() {
		committers[s] = s.beginCommits(aged)
		defer committers[s].end()
	}

	p.compare(scopedCommit, 20*p.current.runs, func(s *subject, _ int) float64 { return committers[s].commit() })
}
