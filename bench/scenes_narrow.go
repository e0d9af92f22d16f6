package main

import (
	"fmt"

	"kld/internal/testkit/estate"
	"kld/internal/testkit/lab"
)

// These scenes show how narrow a slice stays, and what it costs when it cannot be narrow.

// measureKeys plans an edit of one key, among 200 and among 2,000.
func (s *scene) measureKeys() error {
	floor, err := s.floorTrial(estate.Keyed)
	if err != nil {
		return err
	}

	for i, size := range []int{largestPlanned / 10, largestPlanned} {
		s.Instances = s.scaled(size)
		keyed := estate.Keyed.Of(s.Instances)

		w, err := s.converged(fmt.Sprint(keysScene, i), keyed)
		if err != nil {
			return err
		}

		s.record(keyCount, plain, float64(keyed.Services))
		edited := editing(editPlan, w, firstServiceOf(keyed), floor.changes)
		s.takeTurns(floor, edited, edited.withEmptyCache())
	}
	return nil
}

// measureHub plans a new tag on a resource whose id 20,000 blocks read.
func (s *scene) measureHub() error {
	layout := estate.Flat{Others: s.scaled(20_000), ReadHub: true}
	s.Instances = layout.Instances()

	w, err := s.converged(hubScene, layout)
	if err != nil {
		return err
	}

	s.record(hubReaders, plain, float64(layout.Others))
	s.takeTurns(editingLeaf(leafPlan, w), editing(hubPlan, w, estate.EditHub, updateOf(estate.Hub)))
	return nil
}

// measureEverything plans an edit of one resource that replaces all others, layer by layer.
// The estate is small enough for its full plan to take seconds.
func (s *scene) measureEverything() error {
	cascading := estate.Cascading.Of(s.scaled(2000))
	s.Instances = cascading.Instances()

	w, err := s.converged(everythingScene, cascading)
	if err != nil {
		return err
	}
	s.check(cascading.EditNetwork(2).Write(w))

	s.measureAgainstFullPlan(w, s.Instances)
	return nil
}

// chainLength is the same at any size, since the number of plans must not grow with it.
const chainLength = 100

// measureChain plans an edit of the first link of a chain, in which each link reads what changes in the one before.
func (s *scene) measureChain() error {
	// The ballast tells a slice of the chain from the whole state.
	const ballast = 100
	s.Instances = chainLength + ballast

	files := []estate.File{
		{Name: "ballast.tf", Text: fmt.Sprintf("resource \"terraform_data\" \"ballast\" { count = %d }\n", ballast)},
		link(0, "1"),
	}
	for number := 1; number < chainLength; number++ {
		files = append(files, link(number, fmt.Sprintf("terraform_data.link%d.output", number-1)))
	}

	w, err := s.applied(chainScene, files...)
	if err != nil {
		return err
	}
	s.check(link(0, "2").Write(w))

	s.measureAgainstFullPlan(w, chainLength)
	return nil
}

func link(number int, input string) estate.File {
	return estate.File{
		Name: fmt.Sprintf("link%d.tf", number),
		Text: fmt.Sprintf("resource \"terraform_data\" \"link%d\" { input = %s }\n", number, input),
	}
}

// measureAgainstFullPlan measures a workspace that is already edited, and must have so many changes.
func (s *scene) measureAgainstFullPlan(w *lab.Workspace, count int) {
	changes := s.changesOf(plainPlan(w), count)
	full := trial{name: fullPlan, plain: plainPlan(w), changes: changes}
	edited := trial{name: editPlan, in: w, changes: changes, mayBeFull: count == s.Instances}

	s.takeTurns(full, edited)
	s.countPlans(edited)
}
