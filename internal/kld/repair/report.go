package repair

import (
	"context"
	"slices"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/ui"
	"kld/pkg/model"
)

const (
	notice = "This changes the state's bookkeeping only. No cloud resource is created, changed or destroyed; run a plan afterwards."

	// maxListed is the most instances, and the most outputs, that a report lists. It counts the rest.
	maxListed = 2000
	// maxNamed is the most addresses in one sentence.
	maxNamed = 10

	// notCompared stands for the attributes of a change that comes when the report is large enough already.
	notCompared = "(not compared, since the report has reached its limit of size; `kl diff` compares versions in pages)"
)

// describable is a step or an outputStep.
type describable interface {
	outline() api.RepairChange
	change(context.Context, *attrs.Comparer) (api.RepairChange, error)
}

// reportOfSteps describes some steps. The report has no warnings yet.
func (s Service) reportOfSteps(ctx context.Context, head model.Snapshot, steps []step, outputs []outputStep) (api.Repair, error) {
	var listed []describable
	for _, one := range mostImportant(steps) {
		listed = append(listed, one)
	}
	for _, one := range outputs[:min(len(outputs), maxListed)] {
		listed = append(listed, one)
	}

	report := newReport(head)
	report.Omitted = len(steps) + len(outputs) - len(listed)
	comparer := s.newComparer(attrs.Values)

	for _, one := range listed {
		if comparer.Full() {
			change := one.outline()
			change.Attributes = []attrs.Change{{Path: notCompared}}
			report.Changes = append(report.Changes, change)
			continue
		}

		change, err := one.change(ctx, comparer)
		if err != nil {
			return api.Repair{}, err
		}
		report.Changes = append(report.Changes, change)
	}

	return report, s.memory.take(comparer.Kept(), 0)
}

// newReport returns a report without changes or warnings.
func newReport(head model.Snapshot) api.Repair {
	return api.Repair{CurrentVersion: head.Number, Changes: []api.RepairChange{}, Warnings: []string{}, Notice: notice}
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
