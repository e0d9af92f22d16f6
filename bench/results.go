package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"kld/internal/ui"
)

type unit string

const (
	seconds   unit = "seconds"
	byteCount unit = "bytes"
	plain     unit = "count"
)

// format gives three digits. The limits lie where rounding would reach the next unit.
func (u unit) format(value float64) string {
	switch {
	case u == byteCount:
		return ui.Bytes(int64(value))
	case u == plain:
		return ui.Count(int64(math.Round(value)))
	case value < 999.5e-6:
		return fmt.Sprintf("%.3g µs", value*1e6)
	case value < .9995:
		return fmt.Sprintf("%.3g ms", value*1e3)
	}
	return fmt.Sprintf("%.3g s", value)
}

// column is one estate, or the layout of one scene.
type column struct {
	Shape     string `json:"shape"`
	Instances int    `json:"instances"`
}

func (c column) String() string { return c.Shape + " " + ui.Count(c.Instances) }

type measurement struct {
	column
	Name    string  `json:"name"`
	Unit    unit    `json:"unit"`
	Samples int     `json:"samples"`
	Median  float64 `json:"median"`
	// Tail is the 99th percentile, which for few samples is the worst.
	Tail     float64 `json:"tail"`
	TimedOut bool    `json:"timed_out,omitempty"`
}

func (m measurement) String() string {
	if m.TimedOut {
		return "over " + m.Unit.format(m.Median)
	}
	if m.Unit == seconds && m.Samples > 1 {
		return m.Unit.format(m.Median) + " (" + m.Unit.format(m.Tail) + ")"
	}
	return m.Unit.format(m.Median)
}

type results struct {
	Command      string        `json:"command"`
	Machine      string        `json:"machine"`
	Measurements []measurement `json:"measurements"`
	Verdicts     []verdict     `json:"targets"`
}

func (r *results) add(c column, name string, u unit, samples []float64) {
	sorted := slices.Sorted(slices.Values(samples))
	n := len(sorted)

	r.Measurements = append(r.Measurements, measurement{
		column:  c,
		Name:    name,
		Unit:    u,
		Samples: n,
		Median:  (sorted[(n-1)/2] + sorted[n/2]) / 2,
		Tail:    sorted[int(math.Ceil(.99*float64(n)))-1],
	})
}

func (r *results) addTimeout(c column, name string, limit time.Duration) {
	r.add(c, name, seconds, []float64{limit.Seconds()})
	r.Measurements[len(r.Measurements)-1].TimedOut = true
}

func (r *results) find(c column, name string) (measurement, bool) {
	return r.last(func(m measurement) bool { return m.column == c && m.Name == name })
}

// below finds the same measurement on the next smaller estate.
func (r *results) below(c column, name string) (measurement, bool) {
	return r.last(func(m measurement) bool { return m.Shape == c.Shape && m.Instances < c.Instances && m.Name == name })
}

func (r *results) last(match func(measurement) bool) (measurement, bool) {
	for _, m := range slices.Backward(r.Measurements) {
		if match(m) {
			return m, true
		}
	}
	return measurement{}, false
}

// columns returns the columns in the order in which they were measured.
func (r *results) columns() (columns []column) {
	for _, m := range r.Measurements {
		if !slices.Contains(columns, m.column) {
			columns = append(columns, m.column)
		}
	}
	return columns
}

// columnsOf returns the columns of one shape, from the smallest to the largest.
func (r *results) columnsOf(shape string) []column {
	return slices.DeleteFunc(r.columns(), func(c column) bool { return c.Shape != shape })
}

// namesIn returns the names of what was measured in some columns, in the order of measuring.
func (r *results) namesIn(columns ...column) (names []string) {
	for _, m := range r.Measurements {
		if slices.Contains(columns, m.column) && !slices.Contains(names, m.Name) {
			names = append(names, m.Name)
		}
	}
	return names
}
