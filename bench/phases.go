package main

import (
	"cmp"
	"fmt"
	"slices"

	"kld/internal/testkit/estate"
)

// phase is a part that is repeated on each estate.
type phase struct {
	name string
	run  func(*subject) error
}

var phases = []phase{
	{name: "whole", run: (*subject).measureWholeStates},
	{name: "graph", run: (*subject).measureGraph},
	{name: "requests", run: (*subject).measureRequests},
	{name: "load", run: (*subject).measureLoad},
	{name: "console", run: (*subject).measureConsole},
	{name: "plans", run: (*subject).measurePlans},
}

func phaseNames() (names []string) {
	for _, p := range phases {
		names = append(names, p.name)
	}
	return names
}

// measureEstates takes each generated estate, or the user's own state, through the chosen phases.
func measureEstates(base rig) error {
	if !slices.ContainsFunc(phaseNames(), base.wants) {
		return nil
	}

	if base.stateFile != "" {
		own := &subject{rig: base}
		own.Shape = ownShape
		return own.measurePhases()
	}

	for _, shape := range base.shapes {
		for _, size := range base.sizes {
			if size > largestPlanned && shape != estate.Light {
				continue
			}
			if err := newSubject(base, shape, size).measurePhases(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *subject) measurePhases() error {
	defer s.tearDown()

	steps := []phase{{name: "setting up", run: (*subject).setUp}}
	for _, p := range phases {
		if s.wants(p.name) {
			steps = append(steps, p)
		}
	}

	for _, step := range steps {
		label := fmt.Sprintf("%s: %s", s.column, step.name)
		announce(label)

		err := step.run(s)
		if err = cmp.Or(err, s.err, s.ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", label, err)
		}
	}
	return nil
}
