// Package drawing works out where things go in the console's pictures. It deals in numbers only:
// the templates write the SVG, and so escape all text in it.
package drawing

import (
	"cmp"
	"math"
	"slices"
)

// Box is a rectangle.
type Box struct {
	X, Y, Width, Height float64
}

// rounded keeps the numbers in a page short.
func (b Box) rounded() Box {
	round := func(value float64) float64 { return math.Round(value*100) / 100 }
	return Box{X: round(b.X), Y: round(b.Y), Width: round(b.Width), Height: round(b.Height)}
}

// mapAspect is how many times wider than high the tiles together should look, for each to come out about square.
// The map itself is wider still, which leaves its tiles room for a line of text.
const mapAspect = 1.5

// Treemap divides a rectangle into one box for each size, with areas in proportion, and the largest at the top left.
// The boxes are in percent of the rectangle's width and height. Sizes must be above zero.
func Treemap(sizes []float64) []Box {
	order := make([]int, len(sizes))
	total := 0.0
	for i, size := range sizes {
		order[i] = i
		total += size
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })

	free := Box{Width: 100 * mapAspect, Height: 100}
	areas := make([]float64, len(sizes))
	for place, i := range order {
		areas[place] = sizes[i] / total * free.Width * free.Height
	}

	boxes := make([]Box, len(sizes))
	for done := 0; done < len(areas); {
		var strip []Box
		strip, free = cutStrip(free, areas[done:])

		for _, box := range strip {
			box.X /= mapAspect
			box.Width /= mapAspect
			boxes[order[done]] = box.rounded()
			done++
		}
	}
	return boxes
}

// cutStrip lays the first areas along the shorter side of what is free, for as long as each one more makes them squarer.
func cutStrip(free Box, areas []float64) (strip []Box, rest Box) {
	side := min(free.Width, free.Height)

	// The areas descend, so the first or the last of a strip is its most oblong.
	oblongness := func(sum, last float64) float64 {
		thickness := sum / side
		return max(areas[0]/(thickness*thickness), thickness*thickness/last)
	}

	count := 1
	sum := areas[0]
	for count < len(areas) && oblongness(sum+areas[count], areas[count]) <= oblongness(sum, areas[count-1]) {
		sum += areas[count]
		count++
	}

	thickness := sum / side
	isColumn := free.Width >= free.Height
	offset := 0.0

	for _, area := range areas[:count] {
		length := area / thickness
		if isColumn {
			strip = append(strip, Box{X: free.X, Y: free.Y + offset, Width: thickness, Height: length})
		} else {
			strip = append(strip, Box{X: free.X + offset, Y: free.Y, Width: length, Height: thickness})
		}
		offset += length
	}

	if isColumn {
		return strip, Box{X: free.X + thickness, Y: free.Y, Width: free.Width - thickness, Height: free.Height}
	}
	return strip, Box{X: free.X, Y: free.Y + thickness, Width: free.Width, Height: free.Height - thickness}
}
