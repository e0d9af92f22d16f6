package main

import (
	"fmt"
	"math"
)

// verdict is one target. A missed target is reported, and fails nothing.
type verdict struct {
	Name     string `json:"name"`
	Wanted   string `json:"wanted"`
	Measured string `json:"measured"`
	Met      bool   `json:"met"`
}

// judge collects verdicts. A figure that was not measured is NaN, as is every ratio with it, and gets no verdict.
type judge struct {
	results  *results
	verdicts []verdict
}

// figures returns the median of a measurement in one column.
type figures func(name string) float64

func (j *judge) in(c column) figures {
	return func(name string) float64 {
		m, found := j.results.find(c, name)
		if !found || m.TimedOut {
			return math.NaN()
		}
		return m.Median
	}
}

// largest returns the largest column of a shape, and its figures.
func (j *judge) largest(shape string) (column, figures) {
	c := column{Shape: shape}
	for _, candidate := range j.results.columnsOf(shape) {
		c.Instances = max(c.Instances, candidate.Instances)
	}
	return c, j.in(c)
}

func (j *judge) atMost(name string, limit, value float64, format func(float64) string) {
	if !math.IsNaN(value) {
		j.verdicts = append(j.verdicts, verdict{Name: name, Wanted: "≤ " + format(limit), Measured: format(value), Met: value <= limit})
	}
}

// ratio wants a value of at most so many times its baseline.
func (j *judge) ratio(name string, limit, value float64) { j.atMost(name, limit, value, times) }

// faster wants a speed-up of at least the limit.
func (j *judge) faster(name string, limit, value float64) {
	if !math.IsNaN(value) {
		j.verdicts = append(j.verdicts, verdict{Name: name, Wanted: "≥ " + times(limit), Measured: times(value), Met: value >= limit})
	}
}

// worstRatio judges the highest ratio among some measurements, if all were taken.
func (j *judge) worstRatio(name string, limit float64, among []string, ratioOf figures) {
	worst := among[0]
	for _, candidate := range among {
		if math.IsNaN(ratioOf(candidate)) {
			return
		}
		if ratioOf(candidate) > ratioOf(worst) {
			worst = candidate
		}
	}
	j.ratio(name+", at worst: "+worst, limit, ratioOf(worst))
}

func times(ratio float64) string {
	if ratio >= 100 {
		return plain.format(ratio) + "×"
	}
	return fmt.Sprintf("%.3g×", ratio)
}

func percent(share float64) string { return fmt.Sprintf("%.2g%%", 100*share) }
