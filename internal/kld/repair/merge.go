package repair

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// save is a kept save with the two files whose difference is its writer's work.
type save struct {
	store.Kept
	// started is what the writer started from. It is empty if the save does not say.
	started *statefile.File
	// saved is the part of the kept file that the writer may have changed.
	saved *statefile.File
}

// isSlice tells the save of a scoped apply from that of a whole state.
func (s save) isSlice() bool { return s.Apply != nil }

// Merge previews or applies a three-way merge of a kept save into the head:
// what its writer changed is taken, and what only others changed stays.
func (s Service) Merge(ctx context.Context, name model.StateName, id uuid.UUID, request api.MergeRequest, actor string) (api.Repair, error) {
	if request.Prefer != "" && request.Prefer != api.PreferSave && request.Prefer != api.PreferState {
		return api.Repair{}, model.Errorf(model.Invalid, "invalid_request", `"prefer" is "save" or "state"`)
	}

	kept, err := s.readSave(ctx, name, id)
	if err != nil {
		return api.Repair{}, err
	}

	return s.onHead(ctx, name, request.ExpectVersion, func(head model.Snapshot) (api.Repair, error) {
		p, err := s.proposeMerge(ctx, head, kept, request)
		if err != nil || !request.Apply {
			return p.report, err
		}

		// The state needs nothing from the save, which only has to leave the list.
		if p.edit == nil {
			return p.report, s.Store.Dismiss(ctx, name, id, actor)
		}

		p.edit.Kind = model.KindRecover
		p.edit.Actor = actor
		p.edit.Exact = request.ExpectVersion != nil
		p.edit.Settles = &id
		p.edit.Note = "merges recovery " + id.String()
		return s.commit(ctx, p)
	})
}

func (s Service) readSave(ctx context.Context, name model.StateName, id uuid.UUID) (save, error) {
	if err := s.holdMerge(ctx, name, id); err != nil {
		return save{}, err
	}

	kept, err := s.Store.Kept(ctx, name, id)
	if err != nil {
		return save{}, err
	}
	if kept.File.Header.Format != statefile.V4 {
		return save{}, model.Errorf(model.Conflict, model.CodeOpaqueState,
			"this save is encrypted or in format 3, so it cannot be merged; `kl recover %s --print` gives the file", id)
	}

	result := save{Kept: kept, started: &statefile.File{}, saved: kept.File}

	// The other keys were never in the slice, so that they are missing from the save does not delete them.
	var writable slice.Selection
	if result.isSlice() {
		writable = writablePart(kept)
		result.saved = savedPart(kept, writable)
	}
	if kept.Base == 0 {
		return result, nil
	}

	base, err := s.Store.At(ctx, name, kept.Base)
	if err != nil {
		return save{}, err
	}

	if !result.isSlice() {
		// holdMerge has expected the base to be no larger than the save.
		if err := s.memory.take(copiesOfPart*max(0, base.Bytes-kept.File.Size().Bytes), 0); err != nil {
			return save{}, err
		}

		result.started, err = s.Store.ReadFile(ctx, base)
		return result, err
	}

	result.started, err = s.Store.ReadPartByKeys(ctx, base, writable, kept.Keys)
	return result, err
}

// writablePart selects what counts of a slice: all that its apply reserved
// for writing, and whatever else the file holds that the apply did not merely read.
func writablePart(kept store.Kept) slice.Selection {
	onlyRead := map[addr.Block]bool{}
	for _, block := range kept.Reads.Blocks {
		onlyRead[block] = true
	}

	writable := kept.Writes
	for _, resource := range kept.File.Resources {
		block := resource.Addr.Block()
		if !onlyRead[block] {
			writable.Blocks = append(writable.Blocks, block)
		}
	}
	return writable
}

// savedPart returns the writable part of a slice as far as its keys hold it, and every managed instance
// outside those keys. The apply was never given such an instance, so this may be its only record.
func savedPart(kept store.Kept, writable slice.Selection) *statefile.File {
	isWritable := map[addr.Block]bool{}
	for _, block := range writable.Blocks {
		isWritable[block] = true
	}

	index := kept.Keys.Index()
	part := slice.Cut(kept.File, slice.Selection{Outputs: writable.Outputs})

	for _, resource := range kept.File.Resources {
		block := resource.Addr.Block()
		filter := index.Filter(block)

		resource.Objects = slices.DeleteFunc(slices.Clone(resource.Objects), func(object statefile.Object) bool {
			if filter.Holds(addr.Instance{Resource: resource.Addr, Key: object.Key}) {
				return !isWritable[block]
			}
			return block.Mode() != addr.Managed
		})
		if len(resource.Objects) > 0 {
			part.Resources = append(part.Resources, resource)
		}
	}
	return part
}

func (s Service) proposeMerge(ctx context.Context, head model.Snapshot, kept save, request api.MergeRequest) (proposal, error) {
	// With no state to merge into, a whole save becomes the state.
	if !kept.isSlice() && !head.Exists() {
		empty := &statefile.File{}
		report, err := s.reportOfSteps(ctx, head, stepsBetween(empty, kept.saved), outputStepsBetween(empty, kept.saved))
		return proposal{report: report, edit: &store.Edit{Base: head, Whole: true, Content: kept.saved}}, err
	}
	if err := requireMergeable(head, kept); err != nil {
		return proposal{}, err
	}

	writerSteps := stepsBetween(kept.started, kept.saved)
	writerOutputs := outputStepsBetween(kept.started, kept.saved)

	current, err := s.Store.ReadPart(ctx, head, selectionOf(writerSteps, writerOutputs))
	if err != nil {
		return proposal{}, err
	}
	if kept.Base == 0 {
		if err := s.markDeletedSince(ctx, head, current, writerSteps); err != nil {
			return proposal{}, err
		}
	}

	steps, conflicts := mergeSteps(current, writerSteps, request.Prefer)
	outputs := mergeOutputs(current, writerOutputs)

	report, err := s.reportOfSteps(ctx, head, steps, outputs)
	if err != nil {
		return proposal{}, err
	}
	report.Warnings, err = s.warningsSince(ctx, head, kept.Base, steps)
	if err != nil {
		return proposal{}, err
	}

	if len(conflicts) > 0 && request.Prefer == "" {
		message := "someone else has also changed " + some(conflicts) + "; choose with --prefer save or --prefer state"
		if request.Apply {
			return proposal{}, model.Errorf(model.Conflict, "merge_conflict", "%s", message)
		}
		report.Warnings = append(report.Warnings, message)
	}

	edit, err := editFor(head, steps, outputs)
	return proposal{report: report, edit: edit}, err
}

func requireMergeable(head model.Snapshot, kept save) error {
	if err := cmp.Or(head.RequireExists(), head.RequireRows()); err != nil {
		return err
	}

	// An apply or a lock ties a save to this state. Without either, only the lineage can tell that it belongs here.
	if kept.isSlice() || kept.LockID != "" {
		return nil
	}
	return head.RequireLineage(kept.saved.Header.Lineage)
}

// selectionOf selects what some steps touch.
func selectionOf(steps []step, outputs []outputStep) slice.Selection {
	var selection slice.Selection
	for _, s := range steps {
		selection.Blocks = append(selection.Blocks, s.address.Resource.Block())
	}
	for _, s := range outputs {
		selection.Outputs = append(selection.Outputs, s.name)
	}
	return selection
}

// markDeletedSince serves a save that does not say what it started from. It marks as a conflict each step
// that brings an object which the state once held and has deleted. That object may have been made
// again, or the save may merely be older than the deletion, so a person must choose.
func (s Service) markDeletedSince(ctx context.Context, head model.Snapshot, current *statefile.File, writerSteps []step) error {
	for i, own := range writerSteps {
		if sideOf(current, own.address).exists() || own.to.current() == nil {
			continue
		}

		last, found, err := s.lastEvent(ctx, head, own.address)
		if err != nil {
			return err
		}
		if !found || last.Before == nil {
			continue
		}

		deleted := statefile.Object{Body: last.Before}
		writerSteps[i].conflict = deleted.Facts().ID == own.to.facts().ID
	}

	return nil
}

// lastEvent returns the newest change to an instance, in any version of a snapshot's state.
func (s Service) lastEvent(ctx context.Context, snapshot model.Snapshot, address addr.Instance) (event store.Event, found bool, err error) {
	events, err := s.Store.History(ctx, snapshot.StateID, address, math.MaxInt64, 1)
	if err != nil || len(events) == 0 {
		return store.Event{}, false, err
	}
	return events[0], true, nil
}

// mergeSteps returns the steps that take the current instances to where the writer took them,
// and the addresses that someone else has changed too. Those go to the writer's side unless the state is preferred.
func mergeSteps(current *statefile.File, writerSteps []step, prefer api.Prefer) (steps []step, conflicts []string) {
	for _, own := range writerSteps {
		merged := step{address: own.address, from: sideOf(current, own.address), to: own.to}
		if merged.action() == api.NoOp {
			continue
		}

		merged.conflict = own.conflict || !merged.from.equal(own.from)
		if merged.conflict {
			conflicts = append(conflicts, own.address.String())
			if prefer == api.PreferState {
				// It stays in the list as a no-op, so that the report shows the conflict.
				merged.to = merged.from
			}
		}

		steps = append(steps, merged)
	}

	return steps, conflicts
}

// mergeOutputs returns the writer's changes to the outputs that nobody else has changed.
// The others are no conflict: they stay as they are, and the next apply computes them again.
func mergeOutputs(current *statefile.File, writerOutputs []outputStep) []outputStep {
	var outputs []outputStep
	for _, own := range writerOutputs {
		if bytes.Equal(outputOf(current, own.name), own.from) {
			outputs = append(outputs, own)
		}
	}
	return outputs
}
