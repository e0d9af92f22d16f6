package main

import (
	"fmt"
	"slices"
	"strings"

	"kld/internal/testkit/estate"
	"kld/internal/ui"
)

// The chart's measures, in pixels.
const (
	chartWidth = 720
	barsLeft   = 190
	longestBar = 450
	rowHeight  = 22
)

// series is one way to plan, which has a bar for each estate.
type series struct {
	name, label, colour string
}

var chartSeries = []series{
	{name: fullPlan, label: "plan", colour: "#9aa0a6"},
	{name: targetPlan, label: "plan -target", colour: "#e69f00"},
	{name: reducedPlan, label: "kl plan -f", colour: "#0072b2"},
}

const chartFrame = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#202124" role="img">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="28" font-size="16" font-weight="bold">Time to plan a one-file edit</text>
%s</svg>
`

// chart draws the time to plan a one-file edit on each light estate, or on the one on AWS, to one linear scale.
func (r *results) chart() string {
	columns := r.columnsOf(awsShape)
	counted := "resources of the AWS provider"
	if len(columns) == 0 {
		columns = r.columnsOf(estate.Light.Name)
		counted = "instances"
	}
	columns = slices.DeleteFunc(columns, func(c column) bool { return !slices.Contains(r.namesIn(c), reducedPlan) })
	longest := r.longestPlan(columns)

	var body strings.Builder
	y := 40
	for _, c := range columns {
		y += rowHeight + 6
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s %s</text>`+"\n", y, ui.Count(c.Instances), counted)

		for _, s := range chartSeries {
			y += rowHeight
			body.WriteString(r.bar(c, s, y, longest))
		}
	}
	return fmt.Sprintf(chartFrame, chartWidth, y+20, body.String())
}

func (r *results) longestPlan(columns []column) (longest float64) {
	for _, c := range columns {
		for _, s := range chartSeries {
			m, _ := r.find(c, s.name) // one that is missing has no length
			longest = max(longest, m.Median)
		}
	}
	return longest
}

// bar draws one row: its label, its bar and its time.
func (r *results) bar(c column, s series, y int, longest float64) string {
	var length float64
	caption := "too slow to run"
	if m, found := r.find(c, s.name); found {
		m.Samples = 1 // which leaves the tail out of the caption
		caption = m.String()
		length = max(2, longestBar*m.Median/longest)
	}

	return fmt.Sprintf(`<text x="%d" y="%d" text-anchor="end" font-family="monospace">%s</text>`, barsLeft-10, y, s.label) +
		fmt.Sprintf(`<rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/>`, barsLeft, y-12, length, s.colour) +
		fmt.Sprintf(`<text x="%.1f" y="%d">%s</text>`+"\n", barsLeft+length+6, y, caption)
}
