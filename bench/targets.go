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

// judge holds the light estates and the one on AWS against the targets. Those whose figures were not measured are left out.
func (r *results) judge() (verdicts []verdict) {
	on := func(instances int, name string) float64 {
		if m, found := r.find(column{"light", instances}, name); found && !m.TimedOut {
			return m.Median
		}
		return math.NaN()
	}
	large := func(name string) float64 { return on(100_000, name) }
	times := func(x float64) string { return fmt.Sprintf("%.3g×", x) }
	add := func(name, bound string, limit, value float64, met bool, format func(float64) string) {
		if !math.IsNaN(value) {
			verdicts = append(verdicts, verdict{name, bound + format(limit), format(value), met})
		}
	}
	atMost := func(name string, limit, value float64, format func(float64) string) {
		add(name, "≤ ", limit, value, value <= limit, format)
	}
	faster := func(name string, limit, value float64) {
		add(name, "≥ ", limit, value, value >= limit, func(x float64) string { return plain.format(x) + "×" })
		if value < 10 {
			verdicts[len(verdicts)-1].Measured = times(value)
		}
	}
	onAWS := func(name string) float64 {
		m, found := r.last(func(m measurement) bool { return m.Shape == awsShape && m.Name == name })
		if !found {
			return math.NaN()
		}
		return m.Median
	}
	atMost("AWS: `kl plan -f`, against the floor", .25, onAWS(reducedPlan)/onAWS(floorPlan), times)
	atMost("AWS: the same with an empty cache", 1, onAWS(coldPlan)/onAWS(floorPlan), times)
	atMost("AWS: `kl apply -f`, against the floor", .35, onAWS(scopedApply)/onAWS(floorApply), times)

	atMost("`kl plan -f`, against the floor", 3, large(reducedPlan)/large(floorPlan), times)
	faster("`kl plan -f`, faster than `-target`", 50, large(targetPlan)/large(reducedPlan))
	atMost("its traffic, against the trunk", .5, 100*large(reducedPlan+onTheWire)/large(stateSize), func(x float64) string { return fmt.Sprintf("%.2g%%", x) })
	if m, found := r.find(column{"light", 100_000}, closureInProcess); found {
		atMost("closure in process, p99", 100e-6, m.Tail, seconds.format)
	}
	atMost("its allocations", 1, large(closureAllocations), plain.format)
	faster("faster than recursive SQL", 20, large(closureSQL)/large(closureInProcess))
	atMost("closure over HTTP", 1e-3, large(closureHTTP), seconds.format)
	atMost("against 1,000 instances", 1.5, large(closureHTTP)/on(1000, closureHTTP), times)
	atMost("slice", 3e-3, large(sliceHTTP), seconds.format)
	faster("faster than the trunk's GET", 100, large(wholeGet)/large(sliceHTTP))
	atMost("fallback, against a full plan, at 10,000", 1.2, on(10_000, fallbackPlan)/on(10_000, fullPlan), times)
	for _, name := range []string{scopedCommit, cacheRefresh, resourceLookup + withHistory, historyLookup + withHistory, rollback + withHistory} {
		atMost(name+", against 1,000 instances", 2, large(name)/on(1000, name), times)
	}
	faster(changedPost+", faster than the blob", 2, large(blobWrite)/large(changedPost))
	atMost(growth, 16_000, large(growth), byteCount.format)
	atMost("first POST, against the blob write", 3, large(firstPost)/large(blobWrite), times)
	atMost("GET, against the blob read", 1.5, large(wholeGet)/large(blobRead), times)
	atMost("cold graph load, against the GET", 1, large(graphLoad)/large(wholeGet), times)
	atMost(graphBytes, 300, large(graphBytes), byteCount.format)
	atMost("daemon's peak memory, against the state", 2, max(large(postMemory), large(getMemory))/large(stateSize), times)

	worst := func(names []string, ratio func(string) float64) (name string, value float64) {
		for _, candidate := range names {
			if v := ratio(candidate); !(v <= value) {
				name, value = candidate, v
			}
		}
		return name, value
	}
	name, value := worst([]string{firstPost, changedPost, wholeGet, postMemory, getMemory, graphLoad, closureHTTP, sliceHTTP, scopedCommit, cacheRefresh},
		func(name string) float64 { return on(1_000_000, name) / large(name) })
	atMost("from 100,000 to 1,000,000, at worst: "+name, 12, value, times)
	name, value = worst([]string{closureHTTP, sliceHTTP, getBeside, resourceLookup, historyLookup, scopedCommit},
		func(name string) float64 { return large(name+withHistory) / large(name) })
	atMost("with history, at worst: "+name, 1.2, value, times)
	return verdicts
}
