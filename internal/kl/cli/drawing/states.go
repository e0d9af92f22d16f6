package drawing

import (
	"maps"
	"slices"

	"kld/internal/ui"
	"kld/pkg/model"
)

// States is a part of the graph of which states read which.
type States struct {
	// States is sorted, and Links are all those between them.
	States []string     `json:"states"`
	Links  []model.Link `json:"links"`
	// Omitted counts the states that lie beyond the limit.
	Omitted int `json:"omitted,omitempty"`

	// starts are the roots of a tree.
	starts []string
}

// NearestStates returns up to limit states that start reads or, reversed, that read it, directly or not.
// If start is empty, it begins at every end of the graph.
func NearestStates(links []model.Link, start string, reversed bool, limit int) States {
	next := neighbours(links, reversed)

	candidates := []string{start}
	if start == "" {
		candidates = endsFirst(next)
	}

	found := States{Links: []model.Link{}}
	search := newSearch(next)
	for _, candidate := range candidates {
		if _, reached := search.cameFrom[candidate]; !reached && len(search.order) < limit {
			found.starts = append(found.starts, candidate)
		}
		search.spread(candidate)
	}

	kept := search.order[:min(limit, len(search.order))]
	found.Omitted = len(search.order) - len(kept)
	found.States = append([]string{}, kept...)
	slices.Sort(found.States)

	isKept := func(state string) bool {
		_, kept := slices.BinarySearch(found.States, state)
		return kept
	}
	for _, link := range links {
		if isKept(link.Reader) && isKept(link.Source) {
			found.Links = append(found.Links, link)
		}
	}
	return found
}

// Drawing keeps every link, even one that others imply, since each stands for outputs of its own.
func (s States) Drawing() *Drawing {
	d := &Drawing{Blocks: s.States, starts: s.starts}
	for _, link := range s.Links {
		d.Edges = append(d.Edges, Edge{From: link.Reader, To: link.Source, label: labelOf(link)})
	}
	return d
}

func labelOf(link model.Link) string {
	const shownOutputs = 5

	if link.SourceDeleted {
		return "source deleted"
	}
	return ui.Some(link.Outputs, shownOutputs)
}

// StatePath returns a shortest chain of readers from either state to the other, or an empty list if there is none.
func StatePath(links []model.Link, first, second string) []string {
	next := neighbours(links, false)

	for _, ends := range [][2]string{{first, second}, {second, first}} {
		from, to := ends[0], ends[1]
		search := newSearch(next)
		search.spread(from)
		if _, reached := search.cameFrom[to]; !reached {
			continue
		}

		var path []string
		for state := to; state != ""; state = search.cameFrom[state] {
			path = append(path, state)
		}
		slices.Reverse(path)
		return path
	}
	return []string{}
}

// neighbours returns the sources of each reader or, reversed, the readers of each source.
func neighbours(links []model.Link, reversed bool) map[string][]string {
	next := map[string][]string{}
	for _, link := range links {
		if reversed {
			next[link.Source] = append(next[link.Source], link.Reader)
		} else {
			next[link.Reader] = append(next[link.Reader], link.Source)
		}
	}
	return next
}

// endsFirst lists the states that lead anywhere. Those to which nothing leads come first. The rest matter in a cycle.
func endsFirst(next map[string][]string) []string {
	isInner := map[string]bool{}
	for _, states := range next {
		for _, state := range states {
			isInner[state] = true
		}
	}

	var ends, inner []string
	for _, state := range slices.Sorted(maps.Keys(next)) {
		if isInner[state] {
			inner = append(inner, state)
		} else {
			ends = append(ends, state)
		}
	}
	return append(ends, inner...)
}

// search goes through states breadth first.
type search struct {
	next map[string][]string
	// order lists the states as they were reached. cameFrom has each of them, with "" for a start.
	order    []string
	cameFrom map[string]string
}

func newSearch(next map[string][]string) *search {
	return &search{next: next, cameFrom: map[string]string{}}
}

func (s *search) spread(start string) {
	position := len(s.order)
	s.reach(start, "")

	for ; position < len(s.order); position++ {
		for _, state := range s.next[s.order[position]] {
			s.reach(state, s.order[position])
		}
	}
}

func (s *search) reach(state, from string) {
	if _, reached := s.cameFrom[state]; !reached {
		s.cameFrom[state] = from
		s.order = append(s.order, state)
	}
}
