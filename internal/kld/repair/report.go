package repair

import (
	"slices"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/model"
)

const (
	notice = "This changes the state's bookkeeping only. No cloud resource is created, changed or destroyed; run a plan afterwards."

	// maxListed is the most instances, and the most outputs, that a report lists. It counts the rest.
	maxListed = 2000
	// maxNamed is the most addresses in one sentence.
	maxNamed = 10
)

// newReport describes some steps. The report has no warnings yet.
func newReport(head model.Snapshot, steps []step, outputs []outputStep) api.Repair {
	changes := []api.RepairChange{}
	for _, s := range mostImportant(steps) {
		changes = append(changes, s.change())
	}
	for _, s := range outputs[:min(len(outputs), maxListed)] {
		changes = append(changes, s.change())
	}

	return api.Repair{
		CurrentVersion: head.Number,
		Changes:        changes,
		Omitted:        len(steps) + len(outputs) - len(changes),
		Warnings:       []string{},
		Notice:         notice,
	}
}

// mostImportant cuts a list of steps down to maxListed, keeping removals first and no-ops last.
// A list that is short enough keeps its order.
func mostImportant(steps []step) []step {
	if len(steps) <= maxListed {
		return steps
	}

	byAction := map[api.Action][]step{}
	for _, s := range steps {
		action := s.action()
		byAction[action] = append(byAction[action], s)
	}

	ranked := slices.Concat(byAction[api.Remove], byAction[api.Replace], byAction[api.Restore], byAction[api.NoOp])
	return ranked[:maxListed]
}

// some names the first few addresses of a list, and counts the rest.
func some[Address any](addresses []Address) string { return ui.Some(addresses, maxNamed) }
