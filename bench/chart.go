package main

import (
	"fmt"
	"slices"
	"strings"

	"kld/internal/ui"
)

// chart draws the time to plan a one-file edit on each light estate, or on the one on AWS, to one linear scale.
func (r *results) chart() string {
	const width, left, barWidth, rowHeight = 720, 190, 450, 22
	series := []struct{ name, label, colour string }{{fullPlan, "plan", "#9aa0a6"}, {targetPlan, "plan -target", "#e69f00"}, {reducedPlan, "kl plan -f", "#0072b2"}}
	var (
		body    strings.Builder
		sizes   []int
		longest float64
	)

	shape, what := "light", "instances"
	if slices.ContainsFunc(r.Measurements, func(m measurement) bool { return m.Shape == awsShape }) {
		shape, what = awsShape, "resources of the AWS provider"
	}

	for _, m := range r.Measurements {
		for _, s := range series {
			if m.Shape == shape && m.Name == s.name {
				longest, sizes = max(longest, m.Median), append(sizes, m.Instances)
			}
		}
	}
	y := 40
	for _, size := range slices.Compact(sizes) {
		y += rowHeight + 6
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s %s</text>`+"\n", y, ui.Count(size), what)
		for _, s := range series {
			y += rowHeight
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end" font-family="monospace">%s</text>`, left-10, y, s.label)
			length, text := 0.0, "too slow to run"
			if m, found := r.find(column{shape, size}, s.name); found {
				m.Samples = 1
				length, text = max(2, barWidth*m.Median/longest), m.String()
			}
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/><text x="%.1f" y="%d">%s</text>`+"\n", left, y-12, length, s.colour, left+length+6, y, text)
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#202124" role="img">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="28" font-size="16" font-weight="bold">Time to plan a one-file edit</text>
%s</svg>
`, width, y+20, body.String())
}
