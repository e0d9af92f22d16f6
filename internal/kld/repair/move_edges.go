package repair

// This file works out what a move does to the recorded dependencies.
//
// A dependency among the objects that move follows their new addresses. One that is cut stays in its object and dangles,
// as after `state rm`, until the next apply rewrites it. So the edge is whole again if its other end follows, or if the move is undone.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// scopedBlock is the part of a block that lies within one module instance.
//
// A state records dependencies without keys. But one instance of a module cannot read another,
// so a dependency means only the part that lies within the innermost module instance which both ends share.
type scopedBlock struct {
	block  addr.Block
	within addr.ModuleInstance
}

// movedEdges knows where each part of the source's blocks is after a move.
type movedEdges struct {
	plan movePlan

	// destinations has the blocks that a part moves to.
	destinations map[scopedBlock][]addr.Block
	// arriving holds all of those.
	arriving map[addr.Block]bool
	// emptied are the resources of which no instance stays.
	emptied map[addr.Resource]bool

	// These are filled on demand.
	staying   map[addr.Block]map[addr.ModuleInstance]bool
	enclosing map[addr.ModuleInstance][]addr.ModuleInstance
	parsed    map[string]addr.Block

	// lastList was rewritten to lastRewritten. The instances of a resource follow one another, and nearly always have the same list.
	lastList      dependencyList
	lastRewritten []string
}

// dependencyList is the JSON of the dependencies of an object, with all else that decides how it is rewritten.
type dependencyList struct {
	text string
	from addr.Resource
	to   addr.Block
}

func newMovedEdges(p movePlan, departures []store.ResourceEdit) *movedEdges {
	e := &movedEdges{
		plan:         p,
		destinations: map[scopedBlock][]addr.Block{},
		arriving:     map[addr.Block]bool{},
		emptied:      map[addr.Resource]bool{},
		staying:      map[addr.Block]map[addr.ModuleInstance]bool{},
		enclosing:    map[addr.ModuleInstance][]addr.ModuleInstance{},
		parsed:       map[string]addr.Block{},
	}

	for _, edit := range departures {
		e.emptied[edit.After.Addr] = len(edit.After.Objects) == 0
	}

	// Moves are sorted by block, so only those of the present one need be remembered.
	type route struct {
		within addr.ModuleInstance
		to     addr.Block
	}
	var known map[route]bool

	for i, m := range p.moves {
		from := m.from.Resource.Block()
		if i == 0 || from != p.moves[i-1].from.Resource.Block() {
			known = map[route]bool{}
		}

		to := m.to.Resource.Block()
		e.arriving[to] = true

		for _, module := range e.modulesAround(m.from.Resource) {
			if known[route{within: module, to: to}] {
				continue
			}
			known[route{within: module, to: to}] = true

			part := scopedBlock{block: from, within: module}
			e.destinations[part] = append(e.destinations[part], to)
		}
	}
	return e
}

// modulesAround returns the module instances that hold a resource, from its own to the root.
func (e *movedEdges) modulesAround(resource addr.Resource) []addr.ModuleInstance {
	own := resource.Module()

	if e.enclosing[own] == nil {
		modules := []addr.ModuleInstance{own}
		for module := own; !module.Module().IsRoot(); {
			module = module.Parent()
			modules = append(modules, module)
		}
		e.enclosing[own] = modules
	}
	return e.enclosing[own]
}

// partRead returns the part of a block that a dependent can mean.
func (e *movedEdges) partRead(dependent addr.Resource, dependency addr.Block) scopedBlock {
	for _, module := range e.modulesAround(dependent) {
		if module.Module().Contains(dependency.Module()) {
			return scopedBlock{block: dependency, within: module}
		}
	}
	return scopedBlock{block: dependency}
}

func (e *movedEdges) anyMoves(part scopedBlock) bool { return len(e.destinations[part]) > 0 }

func (e *movedEdges) anyStays(part scopedBlock) bool {
	if e.staying[part.block] == nil {
		modules := map[addr.ModuleInstance]bool{}

		for resource := range e.plan.source.graph.Resources(part.block.Target()) {
			if e.emptied[resource] {
				continue
			}
			for _, module := range e.modulesAround(resource) {
				modules[module] = true
			}
		}
		e.staying[part.block] = modules
	}
	return e.staying[part.block][part.within]
}

// rewrite returns an object of a move with the dependencies that it has in the target.
func (e *movedEdges) rewrite(m move, object []byte) []byte {
	list := gjson.GetBytes(object, "dependencies")
	if !list.IsArray() {
		return object
	}

	key := dependencyList{text: list.Raw, from: m.from.Resource, to: m.to.Resource.Block()}
	if key != e.lastList {
		e.lastList = key
		e.lastRewritten = e.rewriteList(m, list.Array())
	}

	if e.lastRewritten == nil {
		return object
	}
	return withValue(object, "dependencies", e.lastRewritten)
}

// parseBlock remembers its results, since many resources share their dependencies.
func (e *movedEdges) parseBlock(text string) (addr.Block, error) {
	if block, isKnown := e.parsed[text]; isKnown {
		return block, nil
	}

	// The text is part of a whole list, which must not stay in memory with it.
	text = strings.Clone(text)
	block, err := addr.ParseBlock(text)
	if err == nil {
		e.parsed[text] = block
	}
	return block, err
}

// rewriteList returns nil if the list stays as it is.
func (e *movedEdges) rewriteList(m move, list []gjson.Result) []string {
	rewritten := []string{}
	isChanged := false

	for _, item := range list {
		dependency, err := e.parseBlock(item.Str)
		if err != nil {
			rewritten = append(rewritten, item.String())
			continue
		}

		blocks := e.inTarget(m, dependency)
		isChanged = isChanged || !slices.Equal(blocks, []addr.Block{dependency})
		for _, block := range blocks {
			// Two blocks may become one, which must not depend on itself.
			if block == m.to.Resource.Block() && dependency != m.from.Resource.Block() {
				isChanged = true
				continue
			}
			rewritten = append(rewritten, block.String())
		}
	}

	if !isChanged {
		return nil
	}
	slices.Sort(rewritten)
	return slices.Compact(rewritten)
}

// inTarget returns what a dependency of a moved instance is called in the target.
func (e *movedEdges) inTarget(m move, dependency addr.Block) []addr.Block {
	// This also renames what has no instance, such as an ephemeral resource.
	if m.by.takesModule(dependency.Module()) {
		return []addr.Block{dependency.Moved(m.by.from.Module(), m.by.to.Module())}
	}

	part := e.partRead(m.from.Resource, dependency)
	if e.anyMoves(part) {
		return e.destinations[part]
	}

	// A dependency that is cut must not come to mean a namesake in the target.
	// That could close a cycle, and the binaries cannot destroy what is in one.
	_, targetHasIt := e.plan.target.graph.Block(dependency)
	if e.anyStays(part) && (targetHasIt || e.arriving[dependency]) {
		return nil
	}
	return []addr.Block{dependency}
}

// cutSet gathers cuts. It stops growing once it has more than a report lists.
type cutSet map[api.Cut]bool

func (c cutSet) isFull() bool { return len(c) > maxListed }

// cuts lists up to maxListed dependencies that the move cuts, those of what moves first. The list is never nil.
func (e *movedEdges) cuts() (listed []api.Cut, more bool) {
	found := cutSet{}
	e.findCutDependencies(found)
	e.findCutDependents(found)

	listed = slices.AppendSeq([]api.Cut{}, maps.Keys(found))
	slices.SortFunc(listed, func(a, b api.Cut) int {
		return cmp.Or(
			trueFirst(a.DependentMoves, b.DependentMoves),
			a.Dependent.Compare(b.Dependent),
			a.Dependency.Compare(b.Dependency),
			trueFirst(b.Partly, a.Partly))
	})
	return listed[:min(len(listed), maxListed)], found.isFull()
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// findCutDependencies finds what moves and depends on what stays.
func (e *movedEdges) findCutDependencies(found cutSet) {
	for moves := e.plan.moves; len(moves) > 0 && !found.isFull(); {
		// The moves of one resource stand together.
		resource := moves[0].from.Resource
		var objects []statefile.Object
		for ; len(moves) > 0 && moves[0].from.Resource == resource; moves = moves[1:] {
			objects = append(objects, sideOf(e.plan.source.part, moves[0].from).objects...)
		}

		dependencies := statefile.Resource{Addr: resource, Objects: objects}.Dependencies()
		for _, dependency := range e.blocksOf(dependencies) {
			part := e.partRead(resource, dependency)
			if e.anyStays(part) {
				found[api.Cut{Dependent: resource.Block(), Dependency: dependency, DependentMoves: true, Partly: e.anyMoves(part)}] = true
			}
		}
	}
}

// findCutDependents finds what stays and depends on what moves. It goes by the graph, which has the edges of whole blocks.
func (e *movedEdges) findCutDependents(found cutSet) {
	var moving []addr.Target
	for i, m := range e.plan.moves {
		block := m.from.Resource.Block()
		if i == 0 || block != e.plan.moves[i-1].from.Resource.Block() {
			moving = append(moving, block.Target())
		}
	}

	graph := e.plan.source.graph
	neighbours := graph.Closure(closure.Query{From: moving, Direction: closure.Dependents, Depth: 1})

	for _, member := range neighbours.Members {
		if found.isFull() {
			return
		}

		staying := slices.DeleteFunc(slices.Clone(member.Resources), func(resource addr.Resource) bool { return e.emptied[resource] })
		if len(staying) == 0 {
			continue
		}

		block, _ := graph.Block(member.Block)
		for _, dependency := range e.blocksOf(block.Dependencies) {
			for _, resource := range staying {
				part := e.partRead(resource, dependency)
				if e.anyMoves(part) {
					found[api.Cut{Dependent: member.Block, Dependency: dependency, Partly: e.anyStays(part)}] = true
				}
			}
		}
	}
}

// blocksOf gives the blocks of the source in place of a module, which only a state from Terraform 0.12 depends on.
func (e *movedEdges) blocksOf(dependencies []addr.Target) []addr.Block {
	var blocks []addr.Block

	for _, dependency := range dependencies {
		if block, isBlock := dependency.Block(); isBlock {
			blocks = append(blocks, block)
			continue
		}
		for resource := range e.plan.source.graph.Resources(dependency) {
			blocks = append(blocks, resource.Block())
		}
	}
	return blocks
}
