package drawing

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/testkit/must"
)

// slack allows for rounding.
const slack = 0.03

func requireApartWithin(t *rapid.T, boxes []Box, width, height float64) {
	for i, a := range boxes {
		if !(a.X >= -slack && a.Y >= -slack && a.X+a.Width <= width+slack && a.Y+a.Height <= height+slack) {
			t.Fatalf("%v lies outside %v by %v", a, width, height)
		}

		for _, b := range boxes[:i] {
			across := min(a.X+a.Width, b.X+b.Width) - max(a.X, b.X)
			down := min(a.Y+a.Height, b.Y+b.Height) - max(a.Y, b.Y)
			if across > slack && down > slack {
				t.Fatalf("%v overlaps %v", a, b)
			}
		}
	}
}

func TestTilesFillTheMapInProportion(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.Float64Range(1, 1e6), 0, 48).Draw(t, "sizes")
		boxes := Treemap(sizes)
		requireApartWithin(t, boxes, 100, 100)

		total := 0.0
		for _, size := range sizes {
			total += size
		}
		for i, box := range boxes {
			if share := box.Width * box.Height / 100; math.Abs(share-100*sizes[i]/total) > slack {
				t.Fatalf("%v of %v got %v%%", sizes[i], total, share)
			}
		}
	})
}

func TestAnyGraphIsDrawnWithoutOverlap(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		widths := rapid.SliceOfN(rapid.Float64Range(40, 300), 1, 15).Draw(t, "widths")
		node := rapid.IntRange(0, len(widths)-1)

		edges := make([]Edge, rapid.IntRange(0, 30).Draw(t, "edges"))
		for i := range edges {
			edges[i] = Edge{Left: node.Draw(t, "left"), Right: node.Draw(t, "right")}
		}

		graph := Flow(widths, edges)
		requireApartWithin(t, graph.Boxes, graph.Width, graph.Height)
		must.Equal(t, strings.Contains(strings.Join(graph.Paths, ""), "NaN"), false)
	})
}

func TestEdgesRunFromLeftToRightOnBothSides(t *testing.T) {
	edges := []Edge{{1, 0}, {2, 1}, {2, 3}, {3, 4}, {4, 0}, {0, 5}, {5, 6}, {0, 6}}
	graph := Layers([]float64{50, 50, 50, 50, 50, 50, 50}, edges)

	for _, edge := range edges {
		left := graph.Boxes[edge.Left]
		must.Equal(t, left.X+left.Width < graph.Boxes[edge.Right].X, true)
	}
}
