package repair

import (
	"context"

	"kld/internal/api"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// changedParts reads, from both versions, up to limit blocks that were touched between them.
// Outputs come with the first page. next is empty on the last.
func (s Service) changedParts(ctx context.Context, a, b model.Snapshot, after string, limit int) (inA, inB *statefile.File, next string, err error) {
	var selection slice.Selection
	if selection.Blocks, err = s.Store.ChangedBlocks(ctx, a, b, after, limit+1); err != nil {
		return nil, nil, "", err
	}
	if len(selection.Blocks) > limit {
		selection.Blocks, next = selection.Blocks[:limit], selection.Blocks[limit-1].String()
	}
	read := func(version model.Snapshot) (*statefile.File, error) {
		if after == "" {
			if selection.Outputs, err = s.Store.OutputNames(ctx, version); err != nil {
				return nil, err
			}
		}
		return s.Store.ReadPart(ctx, version, selection)
	}
	if inA, err = read(a); err == nil {
		inB, err = read(b)
	}
	return inA, inB, next, err
}

// Diff compares two versions, a page of blocks at a time.
func (s Service) Diff(ctx context.Context, from, to model.Snapshot, after string, limit int) (api.Diff, error) {
	diff := api.Diff{From: from.Number, To: to.Number, Changes: []api.Difference{}}
	before, later, next, err := s.changedParts(ctx, from, to, after, limit)
	if err != nil {
		return diff, err
	}
	kinds := map[api.Action]api.ChangeKind{api.Restore: api.Create, api.Replace: api.Update, api.Remove: api.Delete}
	add := func(change api.RepairChange) {
		diff.Changes = append(diff.Changes, api.Difference{Address: change.Address, Change: kinds[change.Action], Attributes: change.Attributes})
	}
	for _, step := range outputStepsBetween(before, later) {
		add(step.change())
	}
	for _, step := range stepsBetween(before, later) {
		add(step.change())
	}
	diff.Next = next
	return diff, nil
}
