package plan

// This file names the states that read the outputs which a plan changes.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kld/internal/api"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/model"
)

// askForReaders starts the question, and returns a function that waits for the answer.
func (p Planner) askForReaders(ctx context.Context) func() (api.Readers, error) {
	var (
		readers api.Readers
		err     error
	)
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		readers, err = p.State.Readers(ctx)
	}()

	return func() (api.Readers, error) {
		<-answered

		// A state that does not exist has no output to change, and an older kld knows no readers.
		if model.KindOf(err) == model.NotFound || model.HasCode(err, model.CodeNoRoute) {
			return api.Readers{}, nil
		}
		return readers, err
	}
}

// mayBeRead reports whether a change to an output could concern another state.
func (work *job) mayBeRead() bool {
	return len(work.readers.Readers) > 0 || work.readers.SharedOutOfView
}

// addReaders gives a result the readers of the outputs that it changes, and the reasons that tell of them.
func (work *job) addReaders(result *Result) {
	if result.outline == nil {
		return
	}

	result.Readers = readOutputs(result.outline.Outputs, work.readers.Readers)
	result.Reasons = append(result.Reasons, readerReasons(result.Readers)...)

	if work.readers.SharedOutOfView {
		result.Reasons = append(result.Reasons, sharedOutputReasons(result.outline.Outputs)...)
	}
}

// readOutputs returns the outputs that are updated or deleted, and that have a reader, by name.
func readOutputs(changes map[string]engine.OutputChange, readers []api.Reader) []planfile.ReadOutput {
	var found []planfile.ReadOutput

	for _, name := range slices.Sorted(maps.Keys(changes)) {
		change := changes[name]
		if change.Actions.NoOp() || change.Actions.Create() {
			continue
		}

		output := planfile.ReadOutput{Output: name, Action: planfile.OutputUpdated}
		if change.Deletes() {
			output.Action = planfile.OutputDeleted
		}

		for _, reader := range readers {
			switch {
			case reader.Outputs == nil:
				output.MayBeReadBy = append(output.MayBeReadBy, reader.State)
			case slices.Contains(reader.Outputs, name):
				output.ReadBy = append(output.ReadBy, reader.State)
			}
		}
		if len(output.ReadBy)+len(output.MayBeReadBy) > 0 {
			found = append(found, output)
		}
	}
	return found
}

// namesInReason is how many outputs, and how many readers of each kind, a reason spells out. The plan's JSON has all.
const namesInReason = 10

// readerReasons gives one reason for all the outputs that have the same action and the same readers.
func readerReasons(outputs []planfile.ReadOutput) []reason.Reason {
	type group struct {
		action  planfile.OutputAction
		readers string
	}

	var groups []group
	names := map[group][]string{}
	for _, output := range outputs {
		key := group{action: output.Action, readers: describeReaders(output)}
		if names[key] == nil {
			groups = append(groups, key)
		}
		names[key] = append(names[key], output.Output)
	}

	var reasons []reason.Reason
	for _, key := range groups {
		given := reason.Reason{
			Code:    reason.ReadOutputChanged,
			Message: fmt.Sprintf("this plan changes %s, which %s", describeOutputs(names[key]), key.readers),
			Remedy:  "plan the readers once this is applied",
		}
		if key.action == planfile.OutputDeleted {
			given = reason.Reason{
				Code:    reason.ReadOutputDeleted,
				Message: fmt.Sprintf("warning: this plan deletes %s, which %s", describeOutputs(names[key]), key.readers),
				Remedy:  "change and apply the readers first; `kl provenance record` in a reader tells kld which outputs it takes",
			}
		}
		reasons = append(reasons, given)
	}
	return reasons
}

// describeReaders completes "the output x, which".
func describeReaders(output planfile.ReadOutput) string {
	var parts []string

	switch len(output.ReadBy) {
	case 0:
	case 1:
		parts = append(parts, output.ReadBy[0]+" reads")
	default:
		parts = append(parts, ui.Some(output.ReadBy, namesInReason)+" read")
	}
	if len(output.MayBeReadBy) > 0 {
		parts = append(parts, ui.Some(output.MayBeReadBy, namesInReason)+" may read")
	}

	return strings.Join(parts, " and ")
}

func describeOutputs(names []string) string {
	if len(names) == 1 {
		return "the output " + names[0]
	}
	return "the outputs " + ui.Some(names, namesInReason)
}

// sharedOutputReasons warns of deletions whose readers kld would not name.
func sharedOutputReasons(changes map[string]engine.OutputChange) []reason.Reason {
	var deleted []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if changes[name].Deletes() {
			deleted = append(deleted, name)
		}
	}
	if len(deleted) == 0 {
		return nil
	}

	return []reason.Reason{{
		Code: reason.SharedOutputDeleted,
		Message: fmt.Sprintf("warning: this plan deletes %s, and the state's outputs are open to an environment whose readers this token may not view",
			describeOutputs(deleted)),
		Remedy: "have someone who may view that environment run `kl readers`",
	}}
}
