package drift

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// item is the least that a slice can hold: a block, under as many keys as a cut can narrow it to.
type item struct {
	block addr.Block
	// place has no Node if the block is an orphan.
	place refgraph.Place
	// firstKey is the outermost key of the place, or "".
	firstKey string

	parts     []addr.Instance
	instances int
	// turn is the earliest of its parts'.
	turn   int
	status status
}

// status says how far a run has got with an item.
type status uint8

const (
	waiting status = iota
	taken
	checked
	failed
	// elsewhere is what another run has claimed.
	elsewhere
	// unasked is what the selection leaves out. If a slice needs it, it becomes checkedUnasked.
	unasked
	checkedUnasked
)

// queue hands out the items of a state in batches.
type queue struct {
	basis    scope.Basis
	listedAt time.Time

	// order holds the items that may still be waiting, the most overdue first.
	order []*item
	// byBlock finds all items, by their block and their first key.
	byBlock map[addr.Block]map[string][]*item
	// instances counts those of each status.
	instances map[status]int
	// due is how many instances were waiting at first, and allowance how many more may be taken.
	due, allowance int
}

// newQueue sorts the parts of a state. selection may be nil, and limit zero.
func newQueue(listed model.DriftQueue, basis scope.Basis, selection *scope.Scope, limit int) *queue {
	q := &queue{basis: basis, listedAt: listed.At, byBlock: map[addr.Block]map[string][]*item{}, instances: map[status]int{}}

	for _, found := range q.itemsOf(listed.Parts) {
		if q.byBlock[found.block] == nil {
			q.byBlock[found.block] = map[string][]*item{}
		}
		q.byBlock[found.block][found.firstKey] = append(q.byBlock[found.block][found.firstKey], found)

		if selection != nil && !found.isIn(selection) {
			found.status = unasked
		} else {
			q.order = append(q.order, found)
		}
		q.instances[found.status] += found.instances
	}

	// Among those that have waited equally long, what belongs together should share a slice: the blocks under
	// one key, and a block with what it reads. Readers come first, since their check covers what they read.
	rank := readersFirst(basis.Graph)
	slices.SortStableFunc(q.order, func(a, b *item) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.firstKey, b.firstKey), cmp.Compare(rank[a.place.Node], rank[b.place.Node]))
	})

	q.due = q.count(waiting)
	q.allowance = min(q.due, cmp.Or(limit, q.due))
	return q
}

func (q *queue) itemsOf(parts []model.QueuedPart) []*item {
	type identity struct {
		block addr.Block
		keys  refgraph.Keys
	}
	known := map[identity]*item{}
	narrowable := map[*refgraph.Node][]int{}
	var items []*item

	for _, part := range parts {
		block := part.Address.Resource.Block()
		node := q.basis.Graph.Declaring(block)
		if _, asked := narrowable[node]; !asked {
			narrowable[node] = q.narrowableLevels(node)
		}

		next := &item{block: block, place: refgraph.Place{Node: node}, turn: part.Turn}
		allKeys := refgraph.KeysOf(part.Address.Target())
		for position, level := range narrowable[node] {
			key, hasKey := allKeys.At(level)
			if hasKey {
				next.place.Keys = next.place.Keys.With(level, key)
			}
			if position == 0 {
				next.firstKey = key
			}
		}

		id := identity{block: block, keys: next.place.Keys}
		if known[id] == nil {
			known[id] = next
			items = append(items, next)
		}

		found := known[id]
		found.parts = append(found.parts, part.Address)
		found.instances += part.Instances
		found.turn = min(found.turn, part.Turn)
	}
	return items
}

// narrowableLevels returns the positions of a node's levels that a cut can narrow to some keys. An orphan has none.
func (q *queue) narrowableLevels(node *refgraph.Node) []int {
	if node == nil {
		return nil
	}

	var positions []int
	for position, level := range node.Levels() {
		if level.Decl.HasForEach() && level.Decl.CanNarrow() && q.basis.KnowsKeys(level) {
			positions = append(positions, position)
		}
	}
	return positions
}

// readersFirst numbers the nodes so that each is followed by those that it reads and no later one does.
func readersFirst(graph *refgraph.Graph) map[*refgraph.Node]int {
	rank := map[*refgraph.Node]int{}
	next := 0

	var visit func(*refgraph.Node)
	visit = func(node *refgraph.Node) {
		if _, seen := rank[node]; seen {
			return
		}

		rank[node] = 0 // this ends a cycle of references, which the binary will report
		for _, edge := range node.Reads {
			visit(edge.Node)
		}
		next--
		rank[node] = next
	}

	// Starting from what nobody reads keeps each chain in one piece.
	for _, onlyUnread := range []bool{true, false} {
		for _, module := range graph.Modules {
			for _, node := range module.Nodes {
				if !onlyUnread || len(node.Readers) == 0 {
					visit(node)
				}
			}
		}
	}
	return rank
}

func (i *item) isIn(planned *scope.Scope) bool {
	return planned.Why(i.block) != nil && (i.place.Node == nil || planned.Covers(i.place))
}

// coveredBy returns the items that a scope plans in full.
func (q *queue) coveredBy(planned *scope.Scope) []*item {
	var covered []*item

	for _, block := range planned.Selection().Blocks {
		for _, key := range q.firstKeysIn(planned, block) {
			for _, candidate := range q.byBlock[block][key] {
				if candidate.isIn(planned) {
					covered = append(covered, candidate)
				}
			}
		}
	}
	return covered
}

// firstKeysIn spares coveredBy a look at every key of a large for_each.
func (q *queue) firstKeysIn(planned *scope.Scope, block addr.Block) []string {
	node := q.basis.Graph.Declaring(block)

	if levels := q.narrowableLevels(node); len(levels) > 0 {
		keys, isNarrowed := planned.Narrowed(node.Levels()[levels[0]])
		if isNarrowed {
			return keys
		}
	}
	return slices.Sorted(maps.Keys(q.byBlock[block]))
}

const (
	// newPerRepeated is how many instances a batch should check for each that it only needs, and that an earlier one has checked.
	newPerRepeated = 10
	// mostGrowth is how many times its size a batch may grow to for the sake of that.
	mostGrowth = 10
	// mostKeys keeps a batch, with the keys that it reads, from taking a for_each whole.
	mostKeys = scope.MaxKeys * 9 / 10
)

// take returns a batch of about so many instances, together with the waiting items that those need. It is empty if the run is over.
func (q *queue) take(size int) []*item {
	for len(q.order) > 0 && q.order[0].status != waiting {
		q.order = q.order[1:]
	}

	for wanted := size; ; wanted = min(2*wanted, mostGrowth*size) {
		batch, couldGrow := q.next(wanted)
		if len(batch) == 0 {
			return nil
		}

		// The batch is marked only when its size is settled.
		inBatch := map[*item]bool{}
		for _, chosen := range batch {
			inBatch[chosen] = true
		}

		repeated := 0
		for _, needed := range q.coveredBy(scope.Close(q.basis, seedsOf(batch), scope.Findings{})) {
			switch {
			case needed.status != waiting:
				repeated += needed.instances
			case !inBatch[needed]:
				batch = append(batch, needed)
			}
		}

		if !couldGrow || wanted == mostGrowth*size || repeated*newPerRepeated <= instancesIn(batch) {
			q.mark(batch, taken)
			q.allowance -= instancesIn(batch)
			return batch
		}
	}
}

// next returns the waiting items that are first in line, and whether more could be added.
func (q *queue) next(wanted int) (batch []*item, couldGrow bool) {
	instances := 0
	keys := map[refgraph.Keys]bool{}

	for _, candidate := range q.order {
		if candidate.status != waiting {
			continue
		}

		// A block that is larger than the limit would otherwise never be checked.
		isFirstOfRun := len(batch) == 0 && q.count(waiting)+q.count(elsewhere) == q.due
		keys[candidate.place.Keys] = true
		if instances+candidate.instances > q.allowance && !isFirstOfRun || len(keys) > mostKeys {
			return batch, false
		}
		if instances >= wanted {
			return batch, true
		}

		batch = append(batch, candidate)
		instances += candidate.instances
	}
	return batch, false
}

// giveUp leaves an item that has been taken to another run.
func (q *queue) giveUp(claimed *item) {
	q.mark([]*item{claimed}, elsewhere)
	q.allowance += claimed.instances
}

func (q *queue) mark(items []*item, now status) {
	for _, marked := range items {
		q.instances[marked.status] -= marked.instances

		if marked.status >= unasked {
			marked.status = checkedUnasked
		} else {
			marked.status = now
		}
		q.instances[marked.status] += marked.instances
	}
}

// count returns the number of instances that have a status.
func (q *queue) count(wanted status) int { return q.instances[wanted] }

func seedsOf(items []*item) []scope.Seed {
	seeds := make([]scope.Seed, len(items))
	for i, due := range items {
		seeds[i] = scope.Seed{Place: due.place, Role: scope.Selected, Cause: &scope.Cause{Subject: due.block, Relation: "is due for a check"}}
		if due.place.Node == nil {
			seeds[i].Orphan = due.block
		}
	}
	return seeds
}

func partsOf(items []*item) []addr.Instance {
	var parts []addr.Instance
	for _, each := range items {
		parts = append(parts, each.parts...)
	}
	return parts
}

func instancesIn(items []*item) int {
	instances := 0
	for _, each := range items {
		instances += each.instances
	}
	return instances
}
