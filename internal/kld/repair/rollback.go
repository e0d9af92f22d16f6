package repair

import (
	"context"
	"fmt"
	"math"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// Rollback previews or applies the return of some instances, or of a whole state, to an earlier version.
func (s Service) Rollback(ctx context.Context, name model.StateName, request api.RollbackRequest, actor string) (api.Repair, error) {
	if err := checkRollback(request); err != nil {
		return api.Repair{}, err
	}

	return s.onHead(ctx, name, request.ExpectVersion, func(head model.Snapshot) (api.Repair, error) {
		p, err := s.proposeRollback(ctx, head, request)
		if err != nil || !request.Apply || p.edit == nil {
			return p.report, err
		}

		p.edit.Kind = model.KindRollback
		p.edit.Actor = actor
		p.edit.Exact = request.ExpectVersion != nil
		return s.commit(ctx, p)
	})
}

func checkRollback(request api.RollbackRequest) error {
	hasAddresses := len(request.Addresses) > 0
	if request.WholeState == hasAddresses || slices.Contains(request.Addresses, addr.Instance{}) {
		return model.Errorf(model.Invalid, "invalid_request", `give either exact "addresses" or "whole_state": true`)
	}
	if request.To < 1 {
		return model.Errorf(model.Invalid, "invalid_request", `"to" must be the number of a version`)
	}
	return nil
}

func (s Service) proposeRollback(ctx context.Context, head model.Snapshot, request api.RollbackRequest) (proposal, error) {
	// A deleted state can come back, but only whole.
	if head.Number == 0 || (head.Deleted && !request.WholeState) {
		return proposal{}, head.RequireExists()
	}

	target, err := s.Store.At(ctx, head.StateName, request.To)
	if err != nil {
		return proposal{}, err
	}

	var p proposal
	if request.WholeState {
		p, err = s.proposeState(ctx, head, target, request.Apply)
	} else {
		p, err = s.proposeInstances(ctx, head, target, request.Addresses)
	}

	p.report.TargetVersion = target.Number
	return p, err
}

// proposeInstances works out the return of some instances to the target version.
func (s Service) proposeInstances(ctx context.Context, head, target model.Snapshot, addresses []addr.Instance) (proposal, error) {
	addresses = slices.SortedFunc(slices.Values(addresses), addr.Instance.Compare)
	addresses = slices.Compact(addresses)

	if err := s.holdInstances(ctx, addresses, head, target); err != nil {
		return proposal{}, err
	}
	now, err := s.readInstances(ctx, head, addresses)
	if err != nil {
		return proposal{}, err
	}
	then, err := s.readInstances(ctx, target, addresses)
	if err != nil {
		return proposal{}, err
	}

	steps := make([]step, len(addresses))
	for i, address := range addresses {
		steps[i] = stepBetween(now, then, address)
		if !steps[i].from.exists() && !steps[i].to.exists() {
			return proposal{}, s.NotFound(ctx, address, head, target)
		}
	}

	edit, err := editFor(head, steps, nil)
	if err != nil {
		return proposal{}, err
	}
	if edit != nil {
		edit.Note = fmt.Sprintf("returns %s to version %d", some(addresses), target.Number)
	}

	report, err := s.reportOfSteps(ctx, head, steps, nil)
	if err != nil {
		return proposal{}, err
	}
	report.Warnings, err = s.warningsSince(ctx, head, target.Number, steps)
	return proposal{report: report, edit: edit}, err
}

func (s Service) readInstances(ctx context.Context, version model.Snapshot, addresses []addr.Instance) (*statefile.File, error) {
	if err := version.RequireRows(); err != nil {
		return nil, err
	}
	return s.Store.ReadInstances(ctx, version, addresses)
}

// proposeState works out the return of the whole state to the target version.
// A preview gets no edit, which spares it from reading the blocks that do not differ.
func (s Service) proposeState(ctx context.Context, head, target model.Snapshot, apply bool) (proposal, error) {
	parts, err := s.readDifferingParts(ctx, head, target, apply)
	if err != nil {
		return proposal{}, err
	}

	report, err := s.reportState(ctx, head, target, parts)
	if err != nil {
		return proposal{}, err
	}

	// A warning without a listed change stands for a difference that steps cannot show, such as the lineage.
	nothingToReport := len(report.Changes) == 0 && len(report.Warnings) == 0
	unchanged := !head.Deleted && (head.Number == target.Number || nothingToReport)
	if unchanged {
		return proposal{report: report}, nil
	}

	undone, err := s.movesAfter(ctx, head, target.Number)
	if err != nil {
		return proposal{}, err
	}
	report.Warnings = append(undoneMoveWarnings(head, undone), report.Warnings...)

	if !apply {
		return proposal{report: report}, nil
	}

	// The serial must rise, or the binaries would take the restored state for an old one.
	serial := max(head.Serial, target.Serial)
	if serial == math.MaxUint64 {
		return proposal{}, model.Errorf(model.Conflict, "serial_exhausted",
			"the serial of %s cannot rise; push the state with a lower one", head.StateName)
	}

	// For a deleted state the whole target has been read already.
	content := parts.to
	if !head.Deleted {
		content, err = s.Store.ReadFile(ctx, target)
		if err != nil {
			return proposal{}, err
		}
	}

	// OpenTofu refuses an envelope whose serial differs from the encrypted one.
	if target.Format != statefile.Encrypted {
		content.Header = content.Header.With(target.Lineage, serial+1)
	}

	edit := &store.Edit{
		Base:    head,
		Whole:   true,
		Content: content,
		Note:    fmt.Sprintf("returns the whole state to version %d", target.Number),
	}
	return proposal{report: report, edit: edit}, nil
}

// changedParts holds the same blocks and outputs from two versions.
type changedParts struct {
	from *statefile.File
	to   *statefile.File
}

// readDifferingParts reads all that may differ between the head and the target. If the head is deleted, that is the whole target.
// It reads whole blocks, since the warnings look at the siblings of an instance. With apply it also holds memory for the whole target.
func (s Service) readDifferingParts(ctx context.Context, head, target model.Snapshot, apply bool) (changedParts, error) {
	if head.Deleted {
		if err := s.memory.takeForPart(target.Size); err != nil {
			return changedParts{}, err
		}

		whole, err := s.Store.ReadFile(ctx, target)
		return changedParts{from: &statefile.File{}, to: whole}, err
	}

	selection, size, err := s.measureDiffering(ctx, head, target)
	if err != nil {
		return changedParts{}, err
	}
	if apply {
		size = size.Plus(target.Size)
	}
	if err := s.memory.takeForPart(size); err != nil {
		return changedParts{}, err
	}

	from, err := s.Store.ReadPart(ctx, head, selection)
	if err != nil {
		return changedParts{}, err
	}
	to, err := s.Store.ReadPart(ctx, target, selection)
	return changedParts{from: from, to: to}, err
}

// measureDiffering selects the blocks and outputs that were written between two versions, and measures them in both together.
func (s Service) measureDiffering(ctx context.Context, head, target model.Snapshot) (selection slice.Selection, size statefile.Size, err error) {
	var outputs []store.ChangedOutput
	err = s.memory.forList(ctx, func(ctx context.Context) (err error) {
		selection.Blocks, err = s.Store.ChangedBlocks(ctx, head, target, "", math.MaxInt32)
		if err != nil {
			return err
		}
		outputs, err = s.Store.ChangedOutputs(ctx, head, target, nil, math.MaxInt32)
		return err
	})
	if err != nil {
		return selection, size, err
	}

	for _, output := range outputs {
		selection.Outputs = append(selection.Outputs, output.Name)
		size.Bytes += output.Bytes
	}

	for _, version := range []model.Snapshot{head, target} {
		bytes, err := s.Store.PartBytes(ctx, version, selection.Blocks)
		if err != nil {
			return selection, size, err
		}
		size = size.Plus(statefile.Size{Bytes: bytes, Instances: min(version.Instances, bytes/smallObjectBytes)})
	}
	return selection, size, nil
}

// reportState describes the rollback of a whole state.
func (s Service) reportState(ctx context.Context, head, target model.Snapshot, parts changedParts) (api.Repair, error) {
	opaque := target.Format != statefile.V4 || (!head.Deleted && head.Format != statefile.V4)
	if opaque {
		report := newReport(head)
		report.Warnings = append(report.Warnings, "one of the versions is encrypted or in format 3, so the changes cannot be listed")
		report.Warnings = append(report.Warnings, wholeStateWarnings(head, target, nil)...)
		return report, nil
	}

	steps := stepsBetween(parts.from, parts.to)
	report, err := s.reportOfSteps(ctx, head, steps, outputStepsBetween(parts.from, parts.to))
	if err != nil {
		return api.Repair{}, err
	}

	// A deleted state holds nothing that the steps could disturb.
	if !head.Deleted {
		warnings, err := s.warningsFor(ctx, head, steps)
		if err != nil {
			return api.Repair{}, err
		}
		report.Warnings = warnings
	}

	report.Warnings = append(report.Warnings, wholeStateWarnings(head, target, steps)...)
	return report, nil
}

func wholeStateWarnings(head, target model.Snapshot, steps []step) []string {
	var warnings []string

	if target.Format == statefile.Encrypted {
		warnings = append(warnings, fmt.Sprintf("version %d comes back with its own serial, which is sealed inside it", target.Number))
	}
	if target.Lineage != head.Lineage {
		warnings = append(warnings, fmt.Sprintf("version %d has another lineage, which comes back with it", target.Number))
	}
	if slices.ContainsFunc(steps, func(s step) bool { return !s.to.exists() }) {
		warnings = append(warnings, fmt.Sprintf("what was created after version %d is removed from the state, and may still exist", target.Number))
	}

	return warnings
}
