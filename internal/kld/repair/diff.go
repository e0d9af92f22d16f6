package repair

import (
	"context"

	"kld/internal/api"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// changeKinds gives, for what a repair would do to get from one version to another, what happened between them.
var changeKinds = map[api.Action]api.ChangeKind{
	api.Restore: api.Create,
	api.Replace: api.Update,
	api.Remove:  api.Delete,
}

// Diff compares two versions, a page of up to limit blocks at a time.
// after is empty for the first page, and otherwise the Next of the page before.
func (s Service) Diff(ctx context.Context, from, to model.Snapshot, after string, limit int) (api.Diff, error) {
	parts, err := s.readChangedParts(ctx, from, to, after, limit)
	if err != nil {
		return api.Diff{}, err
	}

	return api.Diff{
		From:    from.Number,
		To:      to.Number,
		Changes: differences(parts.from, parts.to),
		Page:    api.Page{Next: parts.next},
	}, nil
}

// differences lists the outputs that differ, and then the instances.
func differences(from, to *statefile.File) []api.Difference {
	found := []api.Difference{}
	add := func(change api.RepairChange) {
		found = append(found, api.Difference{
			Address:    change.Address,
			Change:     changeKinds[change.Action],
			Attributes: change.Attributes,
		})
	}

	for _, s := range outputStepsBetween(from, to) {
		add(s.change())
	}
	for _, s := range stepsBetween(from, to) {
		add(s.change())
	}

	return found
}

// changedParts holds the same blocks from two versions.
type changedParts struct {
	from *statefile.File
	to   *statefile.File
	// next is the last of those blocks if more follow, and otherwise empty.
	next string
}

// readChangedParts reads up to limit of the blocks that were written between two versions,
// starting behind the block after. All root outputs come with the first page.
func (s Service) readChangedParts(ctx context.Context, from, to model.Snapshot, after string, limit int) (changedParts, error) {
	var parts changedParts

	blocks, err := s.Store.ChangedBlocks(ctx, from, to, after, limit+1)
	if err != nil {
		return parts, err
	}
	if len(blocks) > limit {
		blocks = blocks[:limit]
		parts.next = blocks[limit-1].String()
	}

	read := func(version model.Snapshot) (*statefile.File, error) {
		selection := slice.Selection{Blocks: blocks}
		if after == "" {
			outputs, err := s.Store.OutputNames(ctx, version)
			if err != nil {
				return nil, err
			}
			selection.Outputs = outputs
		}
		return s.Store.ReadPart(ctx, version, selection)
	}

	parts.from, err = read(from)
	if err != nil {
		return parts, err
	}

	parts.to, err = read(to)
	return parts, err
}
