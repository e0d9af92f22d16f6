package closure

import (
	"slices"
	"strings"
	"sync"

	"kld/pkg/addr"
)

// Direction says which edges a closure follows.
type Direction string

// Both is the union of the other two closures, not a walk that changes direction.
const (
	Dependencies Direction = "dependencies"
	Dependents   Direction = "dependents"
	Both         Direction = "both"
)

// Query describes a closure.
type Query struct {
	// From are the starting points. Keys only decide whether one is missing: a block is always taken whole.
	From []addr.Target
	// Direction is Dependencies when empty.
	Direction Direction
	// Exclude are blocks that the closure neither holds nor passes through.
	Exclude []addr.Block
	// Depth limits the number of edges followed. Zero means no limit.
	Depth int
	// Stop, if set, is asked between starting points, each of which may take a search through a whole module.
	// Once it returns true the closure is given up, and the Result says so.
	Stop func() bool
}

// Member is one block of a closure.
type Member struct {
	Block addr.Block
	// Resources belong to the graph and must not be modified.
	Resources []addr.Resource
	// Via is the index of the member that led here, or -1 for a starting block.
	Via int32
	// Dependent is set when this member depends on Via, rather than Via on it.
	Dependent bool
}

// Result is a closure, starting blocks first and then in breadth-first order.
type Result struct {
	Members []Member
	// Missing are the starting points that match no resource.
	Missing []addr.Target
	// Stopped is set if the query's Stop has ended the walk. The result then holds nothing else.
	Stopped bool
}

// visit is a member in the making.
type visit struct {
	vertex id
	// via is the index, among the members, of the one that led here.
	via       int32
	depth     int32
	dependent bool
}

// scratch is reused between closures. A vertex is marked by writing the current stamp at its id,
// so a new stamp clears all marks at once, and a closure costs only what it reaches.
type scratch struct {
	stamp uint32
	// seen marks the vertices of the current walk, and listed those in the result.
	seen, listed []uint32
	index        []int32 // of each listed vertex within found
	found, queue []visit
	starts       []id
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) reset(vertices int) {
	if len(s.seen) < vertices || s.stamp > 1<<31 {
		vertices += vertices / 8 // room for the graph to grow
		*s = scratch{seen: make([]uint32, vertices), listed: make([]uint32, vertices), index: make([]int32, vertices)}
	}

	s.stamp++
	s.found = s.found[:0]
	s.starts = s.starts[:0]
}

// Closure returns the blocks that q reaches. It allocates nothing but the result.
func (g *Graph) Closure(q Query) (result Result) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.reset(g.size())

	w := walk{g: g, s: s, listStamp: s.stamp}
	for i, target := range q.From {
		if i > 0 && q.Stop != nil && q.Stop() {
			return Result{Stopped: true}
		}

		name, _ := vertexFor(target)
		v, ok := g.lookup(name)
		if !ok || !w.start(v, target) {
			result.Missing = append(result.Missing, target)
		}
	}

	if q.Direction != Dependents {
		w.run(q, false)
	}
	if q.Direction == Dependents || q.Direction == Both {
		w.run(q, true)
	}

	result.Members = make([]Member, len(s.found))
	for i, found := range s.found {
		vertex := g.vertex(found.vertex)
		result.Members[i] = Member{Block: vertex.block, Resources: vertex.resources, Via: found.via, Dependent: found.dependent}
	}
	return result
}

// walk is the state of one call of Closure.
type walk struct {
	g *Graph
	s *scratch
	// listStamp marks the members. It lasts for both directions, while each has its own stamp for seen.
	listStamp uint32
	reverse   bool
}

// start notes the blocks at or below v that target matches.
func (w *walk) start(v id, target addr.Target) (matched bool) {
	vertex := w.g.vertex(v)
	if vertex.isModule() {
		for _, inner := range w.g.neighbours(v, false) {
			matched = w.start(inner, target) || matched
		}
		return matched
	}

	matched = matchesAny(target, vertex.resources)
	if matched && w.s.seen[v] != w.s.stamp {
		w.s.seen[v] = w.s.stamp
		w.s.starts = append(w.s.starts, v)
	}
	return matched
}

// matchesAny reports whether target matches one of a block's resources. They nearly always come
// in the order of their text, so a search finds one key among thousands before all are tried.
func matchesAny(target addr.Target, resources []addr.Resource) bool {
	if target.Keyed() {
		byText := func(resource addr.Resource, text string) int { return strings.Compare(resource.String(), text) }
		at, _ := slices.BinarySearchFunc(resources, target.String(), byText)

		// A module sorts just before its resources, and an instance just after its resource.
		if slices.ContainsFunc(resources[max(at-1, 0):min(at+1, len(resources))], target.Matches) {
			return true
		}
	}
	return slices.ContainsFunc(resources, target.Matches)
}

// run searches breadth first from the starts, in one direction.
func (w *walk) run(q Query, reverse bool) {
	s := w.s
	s.stamp++
	s.queue = s.queue[:0]
	w.reverse = reverse

	// An excluded block counts as seen, so the walk never enters it.
	for _, block := range q.Exclude {
		if v, ok := w.g.lookup(block.String()); ok {
			s.seen[v] = s.stamp
		}
	}

	for _, v := range s.starts {
		w.reach(visit{vertex: v, via: -1})
	}
	for i := 0; i < len(s.queue); i++ {
		at := s.queue[i]
		if q.Depth > 0 && int(at.depth) >= q.Depth {
			break
		}
		w.expand(at.vertex, visit{via: s.index[at.vertex], depth: at.depth + 1, dependent: reverse})
	}
}

// expand reaches each neighbour of v by the given step.
func (w *walk) expand(v id, step visit) {
	for _, neighbour := range w.g.neighbours(v, w.reverse) {
		step.vertex = neighbour
		w.reach(step)
	}
}

// reach makes a block a member. A module is passed through at no depth, and a dangling edge ends here.
func (w *walk) reach(at visit) {
	s := w.s
	v := at.vertex
	if s.seen[v] == s.stamp {
		return
	}
	s.seen[v] = s.stamp

	vertex := w.g.vertex(v)
	switch {
	case vertex.isModule():
		w.expand(v, at)
	case len(vertex.resources) > 0:
		s.queue = append(s.queue, at)
		if s.listed[v] != w.listStamp {
			s.listed[v] = w.listStamp
			s.index[v] = int32(len(s.found))
			s.found = append(s.found, at)
		}
	}
}
