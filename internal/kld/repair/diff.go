package repair

import (
	"context"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

const (
	// pageBytes is the most that a page of a diff reads, unless one instance or output is larger.
	pageBytes = 4 << 20
	// pageChanges is the most instances and outputs on a page of a diff.
	pageChanges = 10_000
	// instancesPerQuery keeps a page from measuring many more instances than it has room for.
	instancesPerQuery = 1000
)

// changeKinds gives, for what a repair would do to get from one version to another, what happened between them.
var changeKinds = map[api.Action]api.ChangeKind{
	api.Restore: api.Create,
	api.Replace: api.Update,
	api.Remove:  api.Delete,
}

// DiffQuery asks for a page of the differences between two versions.
type DiffQuery struct {
	From, To model.Snapshot
	After    DiffPosition
	// Blocks is the most blocks on the page.
	Blocks int
	Detail attrs.Detail
}

// DiffPosition is a place in a diff, which has the outputs first and then the instances. The zero one is its start.
type DiffPosition struct {
	// Output is the last output that is done.
	Output *string `json:",omitempty"`
	// Block is the last block that is wholly done, and Instance the last instance that is done.
	Block    string
	Instance store.Position `json:",omitzero"`
}

func (p DiffPosition) isPastOutputs() bool { return p.Block != "" || p.Instance != store.Position{} }

// Diff compares two versions, and reads only the rows in which they differ. next is nil on the last page.
func (s Service) Diff(ctx context.Context, query DiffQuery) (diff api.Diff, next *DiffPosition, err error) {
	page, err := s.listChanged(ctx, query)
	if err != nil {
		return api.Diff{}, nil, err
	}

	bytes := page.keepBytes(pageBytes)
	if err := s.memory.take(stepBytes*int64(page.count()), query.Detail.Footprint(bytes)); err != nil {
		return api.Diff{}, nil, err
	}
	// The rows are a part of that footprint.
	if err := s.memory.take(2*bytes, 0); err != nil {
		return api.Diff{}, nil, err
	}

	for {
		changes, isWhole, err := s.comparePage(ctx, query, page)
		if err != nil {
			return api.Diff{}, nil, err
		}
		if isWhole {
			return api.Diff{From: query.From.Number, To: query.To.Number, Changes: changes}, page.next(query.After), nil
		}

		// Changes are not in the order of positions, so the page cannot just end where its reply became full.
		page.keepFirst(len(changes))
	}
}

// diffPage lists what may differ on one page.
type diffPage struct {
	outputs   []store.ChangedOutput
	instances []store.ChangedInstance

	// blocks are those in which instances were looked for, and moreBlocks says that others follow.
	blocks     []addr.Block
	moreBlocks bool
	// isCut is set if the outputs, or the instances of the blocks, are not all there.
	isCut bool
}

func (s Service) listChanged(ctx context.Context, query DiffQuery) (page diffPage, err error) {
	err = s.memory.forList(ctx, func(ctx context.Context) (err error) {
		if !query.After.isPastOutputs() {
			page.outputs, err = s.Store.ChangedOutputs(ctx, query.From, query.To, query.After.Output, pageChanges+1)
			if err != nil {
				return err
			}
		}

		blocks, err := s.Store.ChangedBlocks(ctx, query.From, query.To, query.After.Block, query.Blocks+1)
		if err != nil {
			return err
		}
		page.blocks = blocks[:min(len(blocks), query.Blocks)]
		page.moreBlocks = len(blocks) > query.Blocks

		page.instances, err = s.listChangedInstances(ctx, query, page.blocks)
		return err
	})

	page.keepFirst(pageChanges)
	return page, err
}

// listChangedInstances lists all that have changed in some blocks, or else more than fit a page.
func (s Service) listChangedInstances(ctx context.Context, query DiffQuery, blocks []addr.Block) ([]store.ChangedInstance, error) {
	var (
		found []store.ChangedInstance
		bytes int64
	)
	after := query.After.Instance

	for len(found) <= pageChanges && bytes <= pageBytes {
		batch, err := s.Store.ChangedInstances(ctx, query.From, query.To, blocks, after, instancesPerQuery)
		found = append(found, batch...)
		if err != nil || len(batch) < instancesPerQuery {
			return found, err
		}

		for _, instance := range batch {
			bytes += instance.Bytes
		}
		after = batch[len(batch)-1].Position
		for blocks[0].String() != after.Block {
			blocks = blocks[1:]
		}
	}
	return found, nil
}

func (p *diffPage) count() int { return len(p.outputs) + len(p.instances) }

func (p *diffPage) keepFirst(count int) {
	if count >= p.count() {
		return
	}

	p.outputs = p.outputs[:min(len(p.outputs), count)]
	p.instances = p.instances[:count-len(p.outputs)]
	p.isCut = true
}

// keepBytes keeps what fits into some bytes, and the first item in any case. It returns the size of what is kept.
func (p *diffPage) keepBytes(room int64) (bytes int64) {
	sizes := make([]int64, 0, p.count())
	for _, output := range p.outputs {
		sizes = append(sizes, output.Bytes)
	}
	for _, instance := range p.instances {
		sizes = append(sizes, instance.Bytes)
	}

	for i, size := range sizes {
		if i > 0 && bytes+size > room {
			p.keepFirst(i)
			break
		}
		bytes += size
	}
	return bytes
}

// next returns the position after a page that began at start, or nil if nothing follows.
func (p *diffPage) next(start DiffPosition) *DiffPosition {
	switch {
	case !p.isCut && !p.moreBlocks:
		return nil
	case !p.isCut:
		return &DiffPosition{Block: p.blocks[len(p.blocks)-1].String()}
	case len(p.instances) == 0:
		return &DiffPosition{Output: &p.outputs[len(p.outputs)-1].Name}
	}

	next := DiffPosition{Block: start.Block, Instance: p.instances[len(p.instances)-1].Position}
	for _, block := range p.blocks {
		if block.String() < next.Instance.Block {
			next.Block = block.String()
		}
	}
	return &next
}

func (s Service) comparePage(ctx context.Context, query DiffQuery, page diffPage) (changes []api.Difference, isWhole bool, err error) {
	from, err := s.Store.ReadChanged(ctx, query.From, page.instances, page.outputs)
	if err != nil {
		return nil, false, err
	}
	to, err := s.Store.ReadChanged(ctx, query.To, page.instances, page.outputs)
	if err != nil {
		return nil, false, err
	}

	return differences(ctx, s.newComparer(query.Detail), from, to)
}

// differences lists the outputs that differ, and then the instances. It stops when the comparer is full, after one at least.
func differences(ctx context.Context, comparer *attrs.Comparer, from, to *statefile.File) (found []api.Difference, isWhole bool, err error) {
	var steps []describable
	for _, one := range outputStepsBetween(from, to) {
		steps = append(steps, one)
	}
	for _, one := range stepsBetween(from, to) {
		steps = append(steps, one)
	}

	found = []api.Difference{}
	for _, one := range steps {
		if comparer.Full() {
			return found, false, nil
		}

		change, err := one.change(ctx, comparer)
		if err != nil {
			return nil, false, err
		}
		found = append(found, api.Difference{Address: change.Address, Change: changeKinds[change.Action], Attributes: change.Attributes})
	}

	return found, true, nil
}
