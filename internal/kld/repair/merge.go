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

// Merge previews or applies a three-way merge of a kept save into the head:
// what its writer changed is taken, and what only others changed stays.
func (s Service) Merge(ctx context.Context, name model.StateName, id uuid.UUID, request api.MergeRequest, actor string) (api.Repair, error) {
	if request.Prefer != "" && request.Prefer != api.PreferSave && request.Prefer != api.PreferState {
		return api.Repair{}, model.Errorf(model.Invalid, "invalid_request", `"prefer" is "save" or "state"`)
	}
	kept, err := s.Store.Kept(ctx, name, id)
	if err != nil {
		return api.Repair{}, err
	}
	if kept.File.Header.Format != statefile.V4 {
		return api.Repair{}, model.Errorf(model.Conflict, model.CodeOpaqueState,
			"this save is encrypted or in format 3, so it cannot be merged; `kl recover %s --print` gives the file", id)
	}
	base, mine, err := s.sidesOf(ctx, name, kept)
	if err != nil {
		return api.Repair{}, err
	}
	return s.onHead(ctx, name, request.ExpectVersion, func(head model.Snapshot) (api.Repair, error) {
		report, edit, err := s.prepareMerge(ctx, head, kept, base, mine, request)
		if err != nil || !request.Apply {
			return report, err
		}
		if !edit.Whole && len(edit.Resources)+len(edit.Outputs) == 0 {
			return report, s.Store.Dismiss(ctx, name, id, actor)
		}
		edit.Exact = request.ExpectVersion != nil
		edit.Kind, edit.Actor, edit.Settles, edit.Note = model.KindRecover, actor, &id, "merges recovery "+id.String()
		return s.commit(ctx, report, edit)
	})
}

// sidesOf returns what the writer of a save had started from, and what of the save counts.
func (s Service) sidesOf(ctx context.Context, name model.StateName, kept store.Kept) (base, mine *statefile.File, err error) {
	if kept.Base == 0 {
		return &statefile.File{}, kept.File, nil
	}
	version, err := s.Store.At(ctx, name, kept.Base)
	if err != nil {
		return nil, nil, err
	}
	if kept.Apply == nil {
		base, err = s.Store.ReadFile(ctx, version)
		return base, kept.File, err
	}
	// Of a slice, everything counts but what its apply only read.
	own, read := kept.Writes, map[addr.Block]bool{}
	for _, block := range kept.Reads.Blocks {
		read[block] = true
	}
	for _, resource := range kept.File.Resources {
		if block := resource.Addr.Block(); !read[block] {
			own.Blocks = append(own.Blocks, block)
		}
	}
	base, err = s.Store.ReadPart(ctx, version, own)
	return base, slice.Cut(kept.File, own), err
}

func (s Service) prepareMerge(ctx context.Context, head model.Snapshot, kept store.Kept, base, mine *statefile.File, request api.MergeRequest) (report api.Repair, edit store.Edit, err error) {
	if kept.Apply == nil && !head.Exists() {
		empty := &statefile.File{}
		return newReport(head, stepsBetween(empty, mine), outputStepsBetween(empty, mine)), store.Edit{Base: head, Whole: true, Content: mine}, nil
	}
	if err := cmp.Or(head.RequireExists(), head.RequireRows()); err != nil {
		return report, edit, err
	}
	if kept.Apply == nil && kept.LockID == "" {
		if err := head.RequireLineage(mine.Header.Lineage); err != nil {
			return report, edit, err
		}
	}
	changed, changedOutputs := stepsBetween(base, mine), outputStepsBetween(base, mine)
	var selection slice.Selection
	for _, own := range changed {
		selection.Blocks = append(selection.Blocks, own.address.Resource.Block())
	}
	for _, own := range changedOutputs {
		selection.Outputs = append(selection.Outputs, own.name)
	}
	now, err := s.Store.ReadPart(ctx, head, selection)
	if err != nil {
		return report, edit, err
	}
	if kept.Base == 0 {
		if err := s.markDeletedSince(ctx, head, now, changed); err != nil {
			return report, edit, err
		}
	}
	steps, conflicts := mergeSteps(now, changed, request.Prefer)
	// An output that someone else has changed stays; the next apply computes it again.
	outputs := slices.DeleteFunc(changedOutputs, func(own outputStep) bool { return !bytes.Equal(outputOf(now, own.name), own.from) })
	report = newReport(head, steps, outputs)
	if report.Warnings, err = s.warningsFor(ctx, head, steps); err != nil {
		return report, edit, err
	}
	if len(conflicts) > 0 && request.Prefer == "" {
		message := "someone else has also changed " + some(conflicts) + "; choose with --prefer save or --prefer state"
		if report.Warnings = append(report.Warnings, message); request.Apply {
			return report, edit, model.Errorf(model.Conflict, "merge_conflict", "%s", message)
		}
	}
	edit, err = editFor(head, steps, outputs)
	return report, edit, err
}

// markDeletedSince serves a save that does not say what it started from. An object in it that the state once
// held and has deleted may have been made again, or may merely be older than the deletion, so a person must choose.
func (s Service) markDeletedSince(ctx context.Context, head model.Snapshot, now *statefile.File, changed []step) error {
	for i, own := range changed {
		if sideOf(now, own.address).exists() || own.to.current() == nil {
			continue
		}
		last, err := s.Store.History(ctx, head.StateID, own.address, math.MaxInt64, 1)
		if err != nil {
			return err
		}
		changed[i].conflict = len(last) > 0 && last[0].Before != nil && statefile.Object{Body: last[0].Before}.Facts().ID == own.to.objects[0].Facts().ID
	}
	return nil
}

func mergeSteps(now *statefile.File, changed []step, prefer api.Prefer) (steps []step, conflicts []string) {
	for _, own := range changed {
		next := step{address: own.address, from: sideOf(now, own.address), to: own.to}
		if next.action() == api.NoOp {
			continue
		}
		if next.conflict = own.conflict || !next.from.equal(own.from); next.conflict {
			if conflicts = append(conflicts, own.address.String()); prefer == api.PreferState {
				next.to = next.from
			}
		}
		steps = append(steps, next)
	}
	return steps, conflicts
}
