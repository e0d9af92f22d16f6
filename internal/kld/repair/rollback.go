package repair

import (
	"context"
	"fmt"
	"math"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// Rollback previews or applies the return of some instances, or of a whole state, to an earlier version.
func (s Service) Rollback(ctx context.Context, name model.StateName, request api.RollbackRequest, actor string) (api.Repair, error) {
	if request.WholeState == (len(request.Addresses) > 0) || slices.Contains(request.Addresses, addr.Instance{}) {
		return api.Repair{}, model.Errorf(model.Invalid, "invalid_request", `give either exact "addresses" or "whole_state": true`)
	}
	if request.To < 1 {
		return api.Repair{}, model.Errorf(model.Invalid, "invalid_request", `"to" must be the number of a version`)
	}
	return s.onHead(ctx, name, request.ExpectVersion, func(head model.Snapshot) (api.Repair, error) {
		if head.Number == 0 || !request.WholeState && head.Deleted {
			return api.Repair{}, head.RequireExists()
		}
		target, err := s.Store.At(ctx, name, request.To)
		if err != nil {
			return api.Repair{}, err
		}
		prepare := s.prepareInstances
		if request.WholeState {
			prepare = s.prepareState
		}
		report, edit, err := prepare(ctx, head, target, request)
		if report.TargetVersion = target.Number; err != nil || !request.Apply || edit == nil {
			return report, err
		}
		edit.Kind, edit.Actor, edit.Exact = model.KindRollback, actor, request.ExpectVersion != nil
		return s.commit(ctx, report, *edit)
	})
}

// prepareInstances returns no edit if nothing would change.
func (s Service) prepareInstances(ctx context.Context, head, target model.Snapshot, request api.RollbackRequest) (report api.Repair, _ *store.Edit, err error) {
	addresses := slices.Compact(slices.SortedFunc(slices.Values(request.Addresses), addr.Instance.Compare))
	names := make([]string, len(addresses))
	for i, address := range addresses {
		names[i] = address.String()
	}
	var files [2]*statefile.File
	for i, version := range []model.Snapshot{head, target} {
		if err := version.RequireRows(); err != nil {
			return report, nil, err
		}
		if files[i], err = s.Store.ReadInstances(ctx, version, addresses); err != nil {
			return report, nil, err
		}
	}
	steps := make([]step, len(addresses))
	for i, address := range addresses {
		if steps[i] = stepBetween(files[0], files[1], address); !steps[i].from.exists() && !steps[i].to.exists() {
			return report, nil, s.NotFound(ctx, address, head, target)
		}
	}
	edit, err := editFor(head, steps, nil)
	if err != nil {
		return report, nil, err
	}
	report = newReport(head, steps, nil)
	if report.Warnings, err = s.warningsFor(ctx, head, steps); err != nil || len(edit.Resources) == 0 {
		return report, nil, err
	}
	edit.Note = fmt.Sprintf("returns %s to version %d", some(names), target.Number)
	return report, &edit, nil
}

// prepareState returns no edit if nothing would change.
func (s Service) prepareState(ctx context.Context, head, target model.Snapshot, request api.RollbackRequest) (report api.Repair, _ *store.Edit, err error) {
	now, then := &statefile.File{}, &statefile.File{}
	if head.Deleted {
		then, err = s.Store.ReadFile(ctx, target)
	} else {
		now, then, _, err = s.changedParts(ctx, head, target, "", math.MaxInt32)
	}
	if err != nil {
		return report, nil, err
	}
	opaque := head.Format != statefile.V4 && !head.Deleted || target.Format != statefile.V4
	steps, outputs := stepsBetween(now, then), outputStepsBetween(now, then)
	if opaque {
		steps, outputs = nil, nil
	}
	report = newReport(head, steps, outputs)
	if opaque {
		report.Warnings = append(report.Warnings, "one of the versions is encrypted or in format 3, so the changes cannot be listed")
	} else if !head.Deleted {
		if report.Warnings, err = s.warningsFor(ctx, head, steps); err != nil {
			return report, nil, err
		}
	}
	if target.Format == statefile.Encrypted {
		report.Warnings = append(report.Warnings, fmt.Sprintf("version %d comes back with its own serial, which is sealed inside it", target.Number))
	}
	if target.Lineage != head.Lineage {
		report.Warnings = append(report.Warnings, fmt.Sprintf("version %d has another lineage, which comes back with it", target.Number))
	}
	if slices.ContainsFunc(steps, func(s step) bool { return !s.to.exists() }) {
		report.Warnings = append(report.Warnings, fmt.Sprintf("what was created after version %d is removed from the state, and may still exist", target.Number))
	}
	unchanged := !head.Deleted && (head.Number == target.Number || len(report.Changes)+len(report.Warnings) == 0)
	if unchanged || !request.Apply {
		return report, nil, nil
	}
	serial := max(head.Serial, target.Serial)
	if serial == math.MaxUint64 {
		return report, nil, model.Errorf(model.Conflict, "serial_exhausted", "the serial of %s cannot rise; push the state with a lower one", head.StateName)
	}
	if !head.Deleted {
		if then, err = s.Store.ReadFile(ctx, target); err != nil {
			return report, nil, err
		}
	}
	// OpenTofu refuses an envelope whose serial differs from the encrypted one.
	if target.Format != statefile.Encrypted {
		then.Header = then.Header.With(target.Lineage, serial+1)
	}
	return report, &store.Edit{Base: head, Whole: true, Content: then, Note: fmt.Sprintf("returns the whole state to version %d", target.Number)}, nil
}
