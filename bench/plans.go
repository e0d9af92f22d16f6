package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

// planBench is a workspace whose traffic is counted.
type planBench struct {
	*subject
	*lab.Workspace
	meter *lab.Meter
	self  string
	// changes are those of the first plan, which every other must repeat.
	changes []string
}

func (s *subject) measurePlans() (err error) {
	b := &planBench{subject: s}
	if b.meter, err = s.lab.NewMeter(s.daemon); err != nil {
		return err
	}
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	trunk := b.meter.URL + lab.StatePath("planned")
	if b.Workspace, err = s.lab.NewWorkspace(trunk, lab.AnyBinary()); err != nil {
		return err
	}
	if s.stateFile != "" || s.Instances > largestPlanned {
		b.measureFetches(b.meter.URL + lab.StatePath(fresh))
		return nil
	}
	s.send(http.MethodPost, "planned", s.state, io.Discard)
	s.settle()
	b.measureFetches(trunk)
	file := estate.Service(0) + ".tf"
	s.check(cmp.Or(s.estate.Install(s.ctx, b.Workspace), b.Write(file, s.estate.ServiceFile(0, 2)), b.Write("notes.txt", "Nothing reads this.")))
	floor, err := b.floor()
	if err != nil {
		return err
	}
	s.restartDaemon()
	b.runOnce(b.Command(b.Kl, "plan", "-f", file), time.Hour)
	// The two take turns, so that both meet the same noise.
	var floors, reduced []sample
	for range 2 * s.runs {
		floors, reduced = append(floors, b.runOnce(floor, time.Hour)), append(reduced, b.runOnce(b.Command(b.Kl, "plan", "-f", file), time.Hour))
	}
	s.require(s.err != nil || strings.HasPrefix(reduced[0].output, "reduced: "), "the plan was not reduced")
	b.recordPlans(floorPlan, floors)
	b.recordPlans(reducedPlan, reduced)
	b.measureSlow(targetPlan, b.Command(b.Binary, "plan", "-no-color", "-target=module."+estate.Service(0)))
	b.measureSlow(fullPlan, b.Command(b.Binary, "plan", "-no-color"))
	b.measureSlow(fallbackPlan, b.Command(b.Kl, "plan", "-f", file, "-f", "notes.txt"))
	s.repeat(scopedApply, s.runs, func(run int) {
		s.check(b.Write(file, s.estate.ServiceFile(0, run+2)))
		said, err := b.Run(s.ctx, "apply", "-f", file, "--auto-approve")
		s.check(err)
		s.require(strings.Contains(said, fmt.Sprintf(" %d changed", len(b.changes))), "the apply said: %.200s", said)
	})
	return s.err
}

func (b *planBench) measureFetches(state string) {
	slice := fmt.Sprintf(`%s/slice {"addresses":[%q]}`, state, b.edited)
	for i, requests := range [][]string{{slice}, {state}, {slice, state}} {
		b.restartDaemon()
		var samples []sample
		for range b.slowRuns() + 1 {
			samples = append(samples, b.runOnce(b.Command(b.self, append([]string{fetchRole}, requests...)...), time.Hour))
		}
		b.recordSamples([]string{"fetch, slice", "fetch, trunk", "fetch, fallback"}[i], samples[1:])
	}
}

// floor is a plain plan on an estate of only the edited service and the network.
func (b *planBench) floor() (lab.Command, error) {
	small := estate.Estate{Shape: b.estate.Shape, Services: 1}
	state, err := small.State(b.ctx, b.lab, lab.AnyBinary())
	if err != nil {
		return lab.Command{}, err
	}
	b.send(http.MethodPost, "floor", state, io.Discard)
	w, err := b.lab.NewWorkspace(b.meter.URL+lab.StatePath("floor"), lab.AnyBinary())
	if err != nil {
		return lab.Command{}, err
	}
	return w.Command(w.Binary, "plan", "-no-color"), cmp.Or(small.Install(b.ctx, w), w.Write(estate.Service(0)+".tf", small.ServiceFile(0, 2)))
}

type sample struct {
	seconds, wire, client, daemon float64
	output                        string
	timedOut                      bool
}

func (b *planBench) runOnce(command lab.Command, limit time.Duration) (s sample) {
	ctx, cancel := context.WithTimeout(b.ctx, limit)
	defer cancel()
	command.Path, command.Args = b.self, append([]string{measureRole, command.Path}, command.Args...)
	b.meter.Take()
	b.daemon.ResetPeakMemory()
	s.seconds = b.timed(func() {
		var err error
		if s.output, err = command.Output(ctx); ctx.Err() != nil && b.ctx.Err() == nil {
			s.timedOut = true
		} else {
			b.check(err)
		}
	})
	_, peak, _ := strings.Cut(s.output, peakPrefix)
	s.client, _ = strconv.ParseFloat(peak, 64)
	s.wire, s.daemon = float64(b.meter.Take()), float64(b.daemon.PeakMemory())
	return s
}

// measureSlow repeats a baseline while its time lasts. It skips one that, going by the next smaller estate, cannot finish.
func (b *planBench) measureSlow(name string, command lab.Command) {
	if b.slow == 0 {
		return
	}
	if smaller, found := b.results.below(b.column, name); found && (smaller.TimedOut || smaller.Median*float64(b.Instances)/float64(smaller.Instances) > 1.5*b.slow.Seconds()) {
		return
	}
	b.restartDaemon()
	var samples []sample
	for spent := 0.0; len(samples) < b.runs && spent < b.slow.Seconds()/2 && b.err == nil; {
		s := b.runOnce(command, b.slow)
		if s.timedOut {
			// A plain plan that is killed leaves its lock behind.
			b.send("UNLOCK", "planned", nil, io.Discard)
			b.results.addTimeout(b.column, name, b.slow)
			return
		}
		samples, spent = append(samples, s), spent+s.seconds
	}
	b.recordPlans(name, samples)
}

func (b *planBench) recordPlans(name string, samples []sample) {
	for _, s := range samples {
		if b.changes == nil {
			b.changes = lab.ChangesIn(s.output)
		}
		b.require(len(b.changes) > 0 && slices.Equal(lab.ChangesIn(s.output), b.changes), "%s has other changes: %v", name, lab.ChangesIn(s.output))
	}
	b.recordSamples(name, samples)
}

func (b *planBench) recordSamples(name string, samples []sample) {
	var times, wire, client, daemon []float64
	for _, s := range samples {
		times, wire, client, daemon = append(times, s.seconds), append(wire, s.wire), append(client, s.client), append(daemon, s.daemon)
	}
	b.record(name, seconds, times...)
	b.record(name+onTheWire, byteCount, wire...)
	b.record(name+": client memory", byteCount, client...)
	b.record(name+": daemon memory", byteCount, daemon...)
}
