package drawing

import "slices"

// Flow draws any graph from left to right. It leaves out each edge that would close a cycle, so its Paths may be fewer than the edges.
func Flow(widths []float64, edges []Edge) Graph {
	// An unseen centre, before the first column, leads to each node that nothing else leads to.
	var kept []Edge
	isLedTo := make([]bool, len(widths))

	for _, edge := range edges {
		shifted := Edge{Left: edge.Left + 1, Right: edge.Right + 1}
		if !leads(kept, shifted.Right, shifted.Left) {
			kept = append(kept, shifted)
			isLedTo[edge.Right] = true
		}
	}

	drawn := len(kept)
	for node := range widths {
		if !isLedTo[node] {
			kept = append(kept, Edge{Left: 0, Right: node + 1})
		}
	}

	graph := Layers(append([]float64{0}, widths...), kept)
	graph.Boxes = graph.Boxes[1:]
	graph.Paths = graph.Paths[:drawn]
	graph.Width += columnGap // as much room on the right as the centre leaves on the left
	return graph
}

// leads reports whether edges lead rightward from one node to another, or the two are the same.
func leads(edges []Edge, from, to int) bool {
	reached := []int{from}

	for i := 0; i < len(reached); i++ {
		for _, edge := range edges {
			if edge.Left == reached[i] && !slices.Contains(reached, edge.Right) {
				reached = append(reached, edge.Right)
			}
		}
	}
	return slices.Contains(reached, to)
}
