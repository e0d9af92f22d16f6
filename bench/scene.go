package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

// scene measures one situation, such as a kind of plan, on a layout of its own.
type scene struct {
	rig
}

// The names of the scenes. Each is also the shape of its columns.
const (
	bareScene       = "bare"
	hclScene        = "hcl"
	filesScene      = "files"
	variableScene   = "variable"
	keysScene       = "keys"
	hubScene        = "hub"
	everythingScene = "everything"
	chainScene      = "chain"
)

var scenes = []struct {
	name string
	run  func(*scene) error
}{
	{name: bareScene, run: (*scene).measureBare},
	{name: hclScene, run: (*scene).measureMuchHCL},
	{name: filesScene, run: (*scene).measureOtherFiles},
	{name: variableScene, run: (*scene).measureLargeVariable},
	{name: keysScene, run: (*scene).measureKeys},
	{name: hubScene, run: (*scene).measureHub},
	{name: everythingScene, run: (*scene).measureEverything},
	{name: chainScene, run: (*scene).measureChain},
	{name: driftScene, run: (*scene).measureDriftMemory},
	{name: neighboursScene, run: (*scene).measureNeighbours},
}

func sceneNames() (names []string) {
	for _, s := range scenes {
		names = append(names, s.name)
	}
	return names
}

// measureScenes runs the chosen scenes on one daemon. One that fails does not stop the others.
func measureScenes(base rig) error {
	if !slices.ContainsFunc(sceneNames(), base.wants) || base.ctx.Err() != nil {
		return nil
	}

	defer base.stop()
	if err := base.start(); err != nil {
		return err
	}

	var failures []error
	for _, next := range scenes {
		if !base.wants(next.name) || base.ctx.Err() != nil {
			continue
		}
		announce(next.name)

		s := &scene{rig: base}
		s.Shape = next.name
		err := next.run(s)
		if err = cmp.Or(s.err, err); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", next.name, err))
		}
	}
	return errors.Join(failures...)
}

// scaled shrinks an amount that a target names, in step with the largest of -sizes.
func (s *scene) scaled(amount int) int {
	size := min(slices.Max(s.sizes), largestPlanned)
	return max(1, amount*size/largestPlanned)
}

// converged returns a workspace that holds a layout, with its state and its record on the daemon.
func (s *scene) converged(name string, layout estate.Layout) (*lab.Workspace, error) {
	w, err := s.install(name, layout)
	if err != nil {
		return nil, err
	}

	s.recordConverged(w)
	return w, s.err
}

// applied returns a workspace with a few files, which kl has applied.
func (s *scene) applied(name string, files ...estate.File) (*lab.Workspace, error) {
	w, err := s.newWorkspace(name)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		s.check(file.Write(w))
	}

	s.runOnce(w.Command(w.Binary, "init"))
	s.runOnce(w.Command(w.Kl, "apply", "--auto-approve"))
	return w, s.err
}

// trial is one plan to measure, and what it must show.
type trial struct {
	name string
	// in is the workspace of a bare `kl plan`. Without one, the trial runs plain.
	in    *lab.Workspace
	plain lab.Command

	// edit returns the file to write before a run. Each run has a new revision, which no cache has seen.
	edit func(revision int) estate.File
	// undo is written after a run, for the other trials in the workspace.
	undo estate.File
	// cold gives each run an empty cache.
	cold bool

	// changes are all that the plan may show, as lab.ChangesIn lists them.
	changes []string
	// mayBeFull lets kl plan on the whole state.
	mayBeFull bool
}

// editing returns the trial of a bare plan after an edit.
func editing(name string, w *lab.Workspace, edit func(revision int) estate.File, changes []string) trial {
	return trial{name: name, in: w, edit: edit, undo: edit(1), changes: changes}
}

// withEmptyCache returns the same trial as CI would run it.
func (t trial) withEmptyCache() trial {
	t.name += emptyCache
	t.cold = true
	return t
}

// updateOf returns the changes of a plan that updates one instance.
func updateOf(address string) []string { return []string{address + " will be updated in-place"} }

// changesOf runs a plain plan, which must have so many changes, and returns them.
func (s *scene) changesOf(plan lab.Command, count int) []string {
	changes := lab.ChangesIn(s.runOnce(plan).output)
	s.require(len(changes) == count, "the plain plan has %d changes, not %d", len(changes), count)
	return changes
}

// takeTurns measures the trials in turn, so that all meet the same noise.
func (s *scene) takeTurns(trials ...trial) {
	s.settle()

	var warmed []*lab.Workspace
	for _, t := range trials {
		if t.in != nil && !slices.Contains(warmed, t.in) {
			s.runTrial(t, 2)
			warmed = append(warmed, t.in)
		}
	}

	samples := make([][]sample, len(trials))
	for run := range s.runs {
		for i, t := range trials {
			samples[i] = append(samples[i], s.runTrial(t, 3+run*len(trials)+i))
		}
	}

	for i, t := range trials {
		s.recordSamples(t.name, samples[i])
		if t.in != nil {
			s.record(t.name+instancesPlanned, plain, s.instancesIn(samples[i][0].output))
		}
	}
}

// runTrial runs a trial once, and checks its plan.
func (s *scene) runTrial(t trial, revision int) sample {
	command := t.plain
	if t.in != nil {
		command = t.in.Command(t.in.Kl, "plan")
	}
	if t.cold {
		dir, err := os.MkdirTemp(s.lab.Dir, "empty-cache-")
		s.check(err)
		command = withVariable(command, "KL_CACHE_DIR="+dir)
	}

	if t.edit != nil {
		s.check(t.edit(revision).Write(t.in))
		defer func() { s.check(t.undo.Write(t.in)) }()
	}
	result := s.runOnce(command)

	changes := lab.ChangesIn(result.output)
	s.require(slices.Equal(changes, t.changes), "%s: the plan is wrong, with %d changes where %d are due:\n%.2000s",
		t.name, len(changes), len(t.changes), result.output)
	if t.in != nil && !t.mayBeFull {
		s.require(!strings.HasPrefix(result.output, "full: "), "%s: the plan is not on a slice:\n%.2000s", t.name, result.output)
	}
	return result
}

var planSummary = regexp.MustCompile(`^(?:reduced:|widened:|full: all) ([\d,]+) `)

// instancesIn returns the number of instances that kl says it has planned on.
func (s *scene) instancesIn(plan string) float64 {
	match := planSummary.FindStringSubmatch(plan)
	if match == nil {
		s.check(fmt.Errorf("the plan does not begin with its summary: %.200s", plan))
		return 0
	}

	count, err := strconv.ParseFloat(strings.ReplaceAll(match[1], ",", ""), 64)
	s.check(err)
	return count
}

// countingScript stands in for the binary, and adds one byte to a file for each plan.
const countingScript = `#!/bin/sh
for word; do
	if [ "$word" = plan ]; then echo >>"$BENCH_TALLY"; fi
done
exec "$BENCH_BINARY" "$@"
`

// countPlans records how many of the binary's plans a trial takes. The run is not timed, since the script costs time.
func (s *scene) countPlans(t trial) {
	dir, err := os.MkdirTemp(s.lab.Dir, "counter-")
	s.check(err)
	if s.err != nil {
		return
	}

	script := filepath.Join(dir, filepath.Base(t.in.Binary))
	tally := filepath.Join(dir, "tally")
	s.check(os.WriteFile(script, []byte(countingScript), 0o755))
	s.check(os.WriteFile(tally, nil, 0o644))

	counted := *t.in
	counted.Env = append(slices.Clone(counted.Env), "KL_IAC_BIN="+script, "BENCH_BINARY="+counted.Binary, "BENCH_TALLY="+tally)
	t.in = &counted

	s.runTrial(t, 2)

	marks, err := os.ReadFile(tally)
	s.check(err)
	s.require(len(marks) > 0 || len(t.changes) == 0, "%s: changes were shown, but no plan was counted", t.name)
	s.record(t.name+plansRun, plain, float64(len(marks)))
}
