package drawing

import (
	"cmp"
	"fmt"
	"slices"
)

// These are in pixels.
const (
	nodeHeight = 46
	rowGap     = 12
	columnGap  = 44
	margin     = 20
)

// Edge joins two nodes, given by their indexes.
type Edge struct {
	Left, Right int
}

// Graph is a drawing, in pixels.
type Graph struct {
	Width, Height float64
	// Boxes run parallel to the nodes, and Paths to the edges. A path is SVG's, and runs from left to right.
	Boxes []Box
	Paths []string
}

// slot is the place of a node in a column, or that of an edge which passes through.
type slot struct {
	Box
	// inner are the slots that it is joined to in the next column toward the centre.
	inner []*slot
}

func (s *slot) middle() float64 { return s.Y + s.Height/2 }

// Layers draws a graph in columns on both sides of its first node, the centre. widths are those of the nodes.
// Each other node must lead to the centre or be led to from it, and the edges must have no cycle and not pass the centre by.
func Layers(widths []float64, edges []Edge) Graph {
	ranks := rank(len(widths), edges)
	leftmost := slices.Min(ranks)
	columns := make([][]*slot, slices.Max(ranks)-leftmost+1)

	addSlot := func(rank int, size Box) *slot {
		added := &slot{Box: size}
		columns[rank-leftmost] = append(columns[rank-leftmost], added)
		return added
	}

	nodes := make([]*slot, len(widths))
	for i, width := range widths {
		nodes[i] = addSlot(ranks[i], Box{Width: width, Height: nodeHeight})
	}

	// An edge gets a slot in each column that it passes, and so never runs behind a node.
	routes := make([][]*slot, len(edges))
	for i, edge := range edges {
		route := []*slot{nodes[edge.Left]}
		for rank := ranks[edge.Left] + 1; rank < ranks[edge.Right]; rank++ {
			route = append(route, addSlot(rank, Box{}))
		}
		routes[i] = append(route, nodes[edge.Right])

		joinInward(routes[i], ranks[edge.Left] < 0)
	}

	centre := -leftmost
	for column := centre; column < len(columns); column++ {
		stack(columns[column])
	}
	for column := centre - 1; column >= 0; column-- {
		stack(columns[column])
	}

	graph := spread(columns)
	for _, node := range nodes {
		graph.Boxes = append(graph.Boxes, node.rounded())
	}
	for _, route := range routes {
		graph.Paths = append(graph.Paths, pathAlong(route))
	}
	return graph
}

// rank gives each node its column: the length of its longest way to or from the centre, negative on the left.
func rank(nodes int, edges []Edge) []int {
	ranks := make([]int, nodes)

	// No way is longer than there are nodes. A node at 0, other than the centre, has not been reached yet.
	for range nodes {
		for _, edge := range edges {
			if edge.Left == 0 || ranks[edge.Left] > 0 {
				ranks[edge.Right] = max(ranks[edge.Right], ranks[edge.Left]+1)
			}
			if edge.Right == 0 || ranks[edge.Right] < 0 {
				ranks[edge.Left] = min(ranks[edge.Left], ranks[edge.Right]-1)
			}
		}
	}
	return ranks
}

func joinInward(route []*slot, isOnTheLeft bool) {
	for i, right := range route[1:] {
		left := route[i]
		if isOnTheLeft {
			left.inner = append(left.inner, right)
		} else {
			right.inner = append(right.inner, left)
		}
	}
}

// stack sets the heights in a column, once the next one toward the centre has them.
// Each slot goes as near as it can to the mean of its inner ones, which keeps edges short and uncrossed.
func stack(column []*slot) {
	wanted := map[*slot]float64{}
	for _, s := range column {
		for _, inner := range s.inner {
			wanted[s] += inner.middle() / float64(len(s.inner))
		}
	}
	slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(wanted[a], wanted[b]) })

	pushed := 0.0
	for i, s := range column {
		s.Y = wanted[s] - s.Height/2
		if i > 0 {
			s.Y = max(s.Y, column[i-1].Y+column[i-1].Height+rowGap)
		}
		pushed += s.middle() - wanted[s]
	}

	// Making room has only pushed slots down, so the column moves back up by the mean of that.
	for _, s := range column {
		s.Y -= pushed / float64(len(column))
	}
}

// spread sets the columns side by side, moves all into view, and returns the size of the drawing.
func spread(columns [][]*slot) Graph {
	top := 0.0
	for _, column := range columns {
		top = min(top, column[0].Y)
	}

	var graph Graph
	x := float64(margin)

	for _, column := range columns {
		width := slices.MaxFunc(column, func(a, b *slot) int { return cmp.Compare(a.Width, b.Width) }).Width

		for _, s := range column {
			s.X = x
			s.Y += margin - top
			s.Width = width
			graph.Height = max(graph.Height, s.Y+s.Height+margin)
		}

		graph.Width = x + width + margin
		x += width + columnGap
	}

	size := Box{Width: graph.Width, Height: graph.Height}.rounded()
	return Graph{Width: size.Width, Height: size.Height}
}

// pathAlong curves from each slot to the next, and runs straight through those between the ends.
func pathAlong(route []*slot) string {
	path := fmt.Sprintf("M%.1f %.1f", route[0].X+route[0].Width, route[0].middle())

	for i, to := range route[1:] {
		bend := to.X - columnGap/2
		path += fmt.Sprintf("C%.1f %.1f %.1f %.1f %.1f %.1f", bend, route[i].middle(), bend, to.middle(), to.X, to.middle())

		if i+2 < len(route) {
			path += fmt.Sprintf("h%.1f", to.Width)
		}
	}
	return path
}
