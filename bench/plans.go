package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

// planned is the copy of the state that plans and applies use.
const planned = "planned"

// planBench measures `kl plan -f` and its baselines, on an edit of the first service.
type planBench struct {
	*subject
	*lab.Workspace
	// changes are those of the first plan, which every other must repeat.
	changes []string
}

func (s *subject) measurePlans() error {
	if s.stateFile != "" || s.Instances > largestPlanned {
		s.storeCopies()
		s.measureFetches(fresh)
		return nil
	}

	w, err := s.installWithState(planned, s.estate, s.state)
	if err != nil {
		return err
	}
	floor, err := s.floorOf(s.estate.Shape)
	if err != nil {
		return err
	}
	s.settle()
	s.measureFetches(planned)

	edit := s.estate.EditService(0, 2)
	s.check(edit.Write(w))
	s.check(w.Write("notes.txt", "Nothing reads this."))

	b := &planBench{subject: s, Workspace: w}
	b.measureReduced(floor, w.Command(w.Kl, "plan", "-f", edit.Name))
	b.measureSlow(targetPlan, plainPlan(w, "-target=module."+estate.Service(0)))
	b.measureSlow(fullPlan, plainPlan(w))
	b.measureSlow(fallbackPlan, w.Command(w.Kl, "plan", "-f", edit.Name, "-f", "notes.txt"))

	s.repeat(scopedApply, s.runs, func(run int) { s.applyEdit(w, run+2) })
	return nil
}

// applyEdit gives the first service another revision, and applies its file.
func (s *subject) applyEdit(w *lab.Workspace, revision int) {
	edit := s.estate.EditService(0, revision)
	s.check(edit.Write(w))

	said, err := w.Run(s.ctx, "apply", "-f", edit.Name, "--auto-approve")
	s.check(err)

	outcome := fmt.Sprintf("0 added, %d changed, 0 destroyed", changesOfEdit(s.estate.Shape))
	s.require(strings.HasPrefix(said, "reduced: ") && strings.Contains(said, outcome), "the apply said: %.2000s", said)
}

// changesOfEdit returns the number of instances that the edit of one service updates.
func changesOfEdit(shape estate.Shape) int { return max(shape.Regions, 1) * shape.Width }

// measureFetches measures what a client pays to get a slice, the whole state, or one after the other.
func (s *subject) measureFetches(state string) {
	trunk := s.meter.URL + lab.StatePath(state)
	slice := fmt.Sprintf("%s/slice %s", trunk, closureRequest(s.edited.Target()))

	s.measureFetch("fetch, slice", slice)
	s.measureFetch("fetch, trunk", trunk)
	s.measureFetch("fetch, fallback", slice, trunk)
}

func (s *subject) measureFetch(name string, requests ...string) {
	command := lab.Command{Path: s.self(), Args: append([]string{fetchRole}, requests...)}
	s.restartDaemon()
	s.runOnce(command) // warms the daemon's cache

	var samples []sample
	for range s.slowRuns() {
		samples = append(samples, s.runOnce(command))
	}
	s.recordSamples(name, samples)
}

func (b *planBench) measureReduced(floor, reduced lab.Command) {
	b.restartDaemon()
	first := b.runOnce(reduced) // warms both caches
	b.require(strings.HasPrefix(first.output, "reduced: "), "the plan was not reduced")

	// The two take turns, so that both meet the same noise.
	var floors, plans []sample
	for range 2 * b.runs {
		floors = append(floors, b.runOnce(floor))
		plans = append(plans, b.runOnce(reduced))
	}
	b.recordPlans(floorPlan, floors)
	b.recordPlans(reducedPlan, plans)
}

// measureSlow repeats a baseline while its time lasts.
func (b *planBench) measureSlow(name string, command lab.Command) {
	if b.slow == 0 || b.isHopeless(name) {
		return
	}
	b.restartDaemon()

	var samples []sample
	var spent float64
	for len(samples) < b.runs && spent < b.slow.Seconds()/2 && b.err == nil {
		s := b.runWithin(command, b.slow)
		if s.timedOut {
			// A plain plan that is killed leaves its lock behind.
			b.send("UNLOCK", planned, nil, io.Discard)
			b.results.addTimeout(b.column, name, b.slow)
			return
		}

		samples = append(samples, s)
		spent += s.seconds
	}
	b.recordPlans(name, samples)
}

// isHopeless reports whether a baseline cannot finish in its time, going by the next smaller estate.
func (b *planBench) isHopeless(name string) bool {
	smaller, found := b.results.below(b.column, name)
	if !found {
		return false
	}

	expected := smaller.Median * float64(b.Instances) / float64(smaller.Instances)
	return smaller.TimedOut || expected > 1.5*b.slow.Seconds()
}

func (b *planBench) recordPlans(name string, samples []sample) {
	for _, s := range samples {
		changes := lab.ChangesIn(s.output)
		if b.changes == nil {
			b.changes = changes
		}
		b.require(len(changes) > 0 && slices.Equal(changes, b.changes), "%s has other changes: %v", name, changes)
	}
	b.recordSamples(name, samples)
}
