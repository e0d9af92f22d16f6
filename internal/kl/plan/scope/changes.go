package scope

import (
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
)

// flow remembers how far changes have been followed.
type flow struct {
	// waiting are the changes under keys that are not in play.
	waiting []blockChange
	// These hold the places that a change has passed through: by value alone, and also by order.
	byValue, byOrder placeSet
	// searched are the nodes below a pending change that have been looked at for data sources.
	searched placeSet

	// replaced and reordered await includeLastly.
	replaced    []blockChange
	reordered   []addr.Block
	isReordered map[addr.Block]bool

	// origins are the changes that have brought in any reader.
	origins []refgraph.Place
	// noted is the position of their note, plus one.
	noted int
}

type blockChange struct {
	Change
	block addr.Block
}

func newFlow() flow {
	return flow{byValue: placeSet{}, byOrder: placeSet{}, searched: placeSet{}, isReordered: map[addr.Block]bool{}}
}

// followChanges follows the changes of some new blocks, and those that have waited for their keys.
func (c *closer) followChanges(blocks []addr.Block) {
	var changes []blockChange
	if c.hasNewKeys {
		changes = c.flow.waiting
		c.flow.waiting = nil
		c.hasNewKeys = false
	}

	for _, block := range blocks {
		for _, change := range c.findings.Changes[block] {
			changes = append(changes, blockChange{Change: change, block: block})
		}
	}

	for _, change := range changes {
		node := c.Graph.Declaring(change.block)
		if node != nil && !c.Covers(refgraph.Place{Node: node, Keys: change.Keys}) {
			c.flow.waiting = append(c.flow.waiting, change)
			continue
		}
		c.followChange(change, node)
	}
	c.noteReached()
}

// followChange adds what one change reaches. node is nil for an orphan.
func (c *closer) followChange(change blockChange, node *refgraph.Node) {
	why := c.whyUnder(change.block, change.Keys)
	if change.AllKeys {
		c.wantWhole(change.block, Reached, why)
		c.note(reason.WholeBlock, node, "", "%s is planned with all its keys, since its provider, its dependencies or its create_before_destroy change", change.block)
		return
	}

	cause := &Cause{Subject: why.Subject, Relation: "changes, and " + why.Relation, From: why.From}

	// A block has one cause, which may speak of another of its keys.
	if first, isPlace := why.Subject.(refgraph.Place); isPlace && first.Node == node && !first.Keys.Overlaps(change.Keys) {
		cause = &Cause{Subject: refgraph.Place{Node: node, Keys: change.Keys}, Relation: "changes, and is planned with", From: why}
	}

	if change.WholeModule != (addr.ModuleInstance{}) {
		c.takeModuleInstance(change.WholeModule, why)
	}
	if change.Kind == Replaced {
		c.flow.replaced = append(c.flow.replaced, change)
	}
	if change.Kind >= Other && !c.flow.isReordered[change.block] {
		c.flow.isReordered[change.block] = true
		c.flow.reordered = append(c.flow.reordered, change.block)
	}
	if change.Kind != NoInstance {
		c.changed[change.block] = true
	}

	start := refgraph.Place{Node: node, Keys: change.Keys}
	if node != nil {
		c.include(node, Reached, why)
	} else if module := c.Graph.Module(change.block.Module()); module != nil && module.Whole != nil {
		// Nothing can read an orphan, but what waits for its module waits for it.
		start = refgraph.Place{Node: module.Whole, Keys: change.Keys.Above(module.Depth)}
	} else {
		return
	}

	before := len(c.reached)
	c.reachReaders(start, change.Change, cause)
	if change.Kind.isPending() {
		c.reachWatchers(start, cause)
	}

	if len(c.reached) > before {
		c.flow.origins = append(c.flow.origins, start)
	}
}

// step is a place that a change has got to.
type step struct {
	place refgraph.Place
	cause *Cause
}

// reachReaders adds what reads a change, as far as the first managed resources on each path: the plan will tell whether those change.
func (c *closer) reachReaders(start refgraph.Place, change Change, cause *Cause) {
	// What only waits for a resource has nothing to fear from an update. The order matters when objects come and go.
	followsOrder := change.Kind >= Other
	followed := c.flow.byValue
	if followsOrder {
		followed = c.flow.byOrder
	}

	for queue := []step{{place: start, cause: cause}}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]

		for _, edge := range from.place.Node.Readers {
			reader, reads := from.place.Reader(edge)
			if !reads || !carries(edge, change, from.place == start) {
				continue
			}

			next := step{place: reader, cause: &Cause{Subject: reader, Relation: relationOf(edge), From: from.cause}}
			c.reach(next)

			passesOn := !reader.Node.IsResource(addr.Managed) && edge.Kind != refgraph.Condition
			if passesOn && followed.add(reader) {
				queue = append(queue, next)
			}
		}
	}
}

// carries reports whether a change travels along an edge. Only on the first can it tell the attributes apart.
func carries(edge refgraph.Edge, change Change, isFirst bool) bool {
	switch edge.Kind {
	case refgraph.Implied:
		return false

	case refgraph.Order:
		// A read is put off by any pending change of what it names, also an update.
		putsOffRead := isFirst && change.Kind.isPending() && isRead(edge.Node)
		return change.Kind >= Other || putsOffRead
	}

	if !isFirst || !change.Kind.isInPlace() || edge.Attribute() == "" {
		return true
	}
	return slices.Contains(change.Attributes, edge.Attribute())
}

// isRead reports whether a node is read while planning, unless something puts that off.
func isRead(node *refgraph.Node) bool {
	return node.Is(config.Check) || node.Is(config.Resource) && !node.IsResource(addr.Managed)
}

func relationOf(edge refgraph.Edge) string {
	if edge.Kind == refgraph.Order {
		return "waits for"
	}
	return "reads"
}

// reach includes a place that a change has got to, if that could show in the plan.
func (c *closer) reach(at step) {
	if !at.place.Node.ShowsInPlan() {
		return
	}

	if !c.Covers(at.place) {
		c.reached = append(c.reached, at.place)
	}
	c.includePlace(at.place, Reached, at.cause)
}

// reachWatchers adds the data sources whose read is put off by a change anywhere above them, not only next to them.
func (c *closer) reachWatchers(changed refgraph.Place, cause *Cause) {
	// Within one module, the binaries count only changes in the reader's own instance. From anywhere else, those of every key.
	module := changed.Node.Module
	keys := changed.Keys.Above(module.Depth)

	for queue := []*refgraph.Node{changed.Node}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range queue[0].Readers {
			below := refgraph.Place{Node: edge.Node}
			if edge.Node.Module == module {
				below.Keys = keys
			}
			if !c.flow.searched.add(below) {
				continue
			}
			queue = append(queue, edge.Node)

			if isRead(edge.Node) && watchesAncestors(edge.Node) {
				waits := step{place: below, cause: &Cause{Subject: below, Relation: "is not read until after", From: cause}}
				c.reach(waits)

				// An ephemeral resource shows in no plan, so none would tell that its value is now unknown.
				if edge.Node.IsResource(addr.Ephemeral) {
					c.reachReaders(below, Change{Kind: Renewed}, waits.cause)
				}
			}
		}
	}
}

func watchesAncestors(data *refgraph.Node) bool {
	for module := data.Module; module.Call != nil; module = module.Parent {
		if module.Call.Decl.Item("depends_on") != nil {
			return true
		}
	}

	waitsForModule := slices.ContainsFunc(data.Reads, func(edge refgraph.Edge) bool {
		return edge.Kind == refgraph.Order && !edge.Node.Is(config.Resource)
	})
	return waitsForModule || data.Decl.Conditions && data.Is(config.Resource)
}

// demandWatched gives a data source that watches its ancestors all their instances, since a change to any would put it off.
func (c *closer) demandWatched(data *refgraph.Node, cause *Cause) {
	refgraph.Walk(data, refgraph.Upstream, map[*refgraph.Node]bool{}, func(above *refgraph.Node) {
		if !above.IsResource(addr.Managed) {
			return
		}

		levels := above.Levels()
		if above.Module == data.Module {
			levels = levels[len(levels)-1:]
		}
		for _, level := range levels {
			c.demandAll(level, cause)
		}
	})
}

// noteReached keeps one note up to date, however many changes reach something.
func (c *closer) noteReached() {
	flow := &c.flow
	if len(c.reached) == 0 {
		return
	}

	if flow.noted == 0 {
		c.note(reason.Dependents, c.reached[0].Node, nothingToDo, "")
		flow.noted = len(c.Notes)
	}
	c.Notes[flow.noted-1].Message = "the change to " + some(flow.origins) + " reaches " + some(c.reached)
}

// includeLastly adds what depends on how the rest of the scope has turned out. It reports whether there is more to do.
func (c *closer) includeLastly() bool {
	replaced, reordered := c.flow.replaced, c.flow.reordered
	c.flow.replaced = nil
	c.flow.reordered = nil

	c.includeWitnesses(replaced)
	c.includeRecordedDependents(reordered)
	return len(c.unvisited) > 0 || len(c.unexamined) > 0 || c.hasNewKeys
}

// includeWitnesses adds the dependents from which replaced resources inherit create_before_destroy.
func (c *closer) includeWitnesses(replaced []blockChange) {
	if len(replaced) == 0 {
		return
	}

	inherited := c.InheritedCreateBeforeDestroy()
	for _, change := range replaced {
		node := c.Graph.Declaring(change.block)
		witness := inherited[node]
		if witness == nil {
			continue
		}

		c.witnessed[node] = true
		place := refgraph.Place{Node: witness, Keys: change.Keys.Above(sharedDepth(node, witness))}
		c.includePlace(place, Needed, &Cause{Subject: place, Relation: "passes create_before_destroy to", From: c.Why(change.block)})
		c.note(reason.CreateBeforeDestroy, witness, nothingToDo, "%s is replaced, and inherits create_before_destroy from %s", change.block, witness)
	}
}

// sharedDepth returns the number of calls that lie around both nodes.
func sharedDepth(a, b *refgraph.Node) int {
	module := a.Module
	for !module.Path.Contains(b.Module.Path) {
		module = module.Parent
	}
	return module.Depth
}

// includeRecordedDependents adds the blocks that depend by record alone on one whose objects come or go.
func (c *closer) includeRecordedDependents(reordered []addr.Block) {
	var added []addr.Block

	for _, block := range reordered {
		for _, dependent := range c.unexplainedDependents(block) {
			if c.blocks[dependent] == nil {
				added = append(added, dependent)
			}
			c.wantWhole(dependent, Reached, &Cause{Subject: dependent, Relation: "is recorded as depending on", From: c.Why(block)})
		}
	}

	if len(added) > 0 {
		c.note(reason.RecordedDependents, c.Graph.Declaring(added[0]), nothingToDo, "the state records that %s depended on what changes", some(added))
	}
}

// unexplainedDependents returns the recorded dependents of a block that the configuration does not show. Records
// are transitive and have no keys, so the others are left to the configuration: it knows where a change stops.
func (c *closer) unexplainedDependents(block addr.Block) []addr.Block {
	dependents, found := c.findings.Dependents[block]
	if !found {
		c.AwaitsDependents = append(c.AwaitsDependents, block)
	}

	below := map[*refgraph.Node]bool{}
	if node := c.Graph.Declaring(block); node != nil && len(dependents) > 0 {
		refgraph.Walk(node, refgraph.Downstream, below, func(*refgraph.Node) {})
	}

	return slices.DeleteFunc(slices.Clone(dependents), func(dependent addr.Block) bool {
		return dependent == block || below[c.Graph.Declaring(dependent)]
	})
}
