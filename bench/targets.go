package main

import (
	"fmt"
	"strings"

	"kld/internal/testkit/estate"
	"kld/internal/ui"
)

// judge holds the results against every target whose figures were measured.
func (r *results) judge() []verdict {
	j := &judge{results: r}

	j.aws()
	j.selectedPlans()
	j.requests()
	j.wholeStates()
	j.scaling()
	j.console()

	j.barePlans()
	j.bystanders()
	j.narrowPlans()
	j.drift()
	j.neighbours()
	j.released()
	return j.verdicts
}

func lightOf(instances int) column { return column{Shape: estate.Light.Name, Instances: instances} }

func (j *judge) aws() {
	_, aws := j.largest(awsShape)

	j.ratio("AWS: `kl plan -f`, against the floor", .25, aws(reducedPlan)/aws(floorPlan))
	j.ratio("AWS: the same with an empty cache", 1, aws(coldPlan)/aws(floorPlan))
	j.ratio("AWS: `kl apply -f`, against the floor", .35, aws(scopedApply)/aws(floorApply))
}

func (j *judge) selectedPlans() {
	medium := j.in(lightOf(10_000))
	large := j.in(lightOf(largestPlanned))

	j.ratio("`kl plan -f`, against the floor", 3, large(reducedPlan)/large(floorPlan))
	j.faster("`kl plan -f`, faster than `-target`", 50, large(targetPlan)/large(reducedPlan))
	j.atMost("its traffic, against the trunk", .005, large(reducedPlan+onTheWire)/large(stateSize), percent)
	j.ratio("fallback, against a full plan, at 10,000", 1.2, medium(fallbackPlan)/medium(fullPlan))
}

func (j *judge) requests() {
	small := j.in(lightOf(smallEstate))
	large := j.in(lightOf(largestPlanned))

	if m, found := j.results.find(lightOf(largestPlanned), closureInProcess); found {
		j.atMost("closure in process, p99", 100e-6, m.Tail, seconds.format)
	}
	j.atMost("its allocations", 1, large(closureAllocations), plain.format)
	j.faster("faster than recursive SQL", 20, large(closureSQL)/large(closureInProcess))

	j.atMost("closure over HTTP", 1e-3, large(closureHTTP), seconds.format)
	j.ratio("against 1,000 instances", 1.5, large(closureHTTP)/small(closureHTTP))
	j.atMost("slice", 3e-3, large(sliceHTTP), seconds.format)
	j.faster("faster than the trunk's GET", 100, large(wholeGet)/large(sliceHTTP))
	j.ratio("outputs, against 100 instances", 1.2, large(outputsRead)/large(outputsOfTiny))

	for _, name := range []string{scopedCommit, cacheRefresh, resourceLookup + withHistory, historyLookup + withHistory, rollback + withHistory} {
		j.ratio(name+", against 1,000 instances", 2, large(name)/small(name))
	}
}

func (j *judge) wholeStates() {
	large := j.in(lightOf(largestPlanned))

	j.faster(changedPost+", faster than the blob", 2, large(blobWrite)/large(changedPost))
	j.atMost(growth, 16_000, large(growth), byteCount.format)
	j.ratio("first POST, against the blob write", 3, large(firstPost)/large(blobWrite))
	j.ratio("GET, against the blob read", 1.5, large(wholeGet)/large(blobRead))

	j.ratio("cold graph load, against the GET", 1, large(graphLoad)/large(wholeGet))
	j.atMost(graphBytes, 300, large(graphBytes), byteCount.format)
	j.ratio("daemon's peak memory, against the state", 2, max(large(postMemory), large(getMemory))/large(stateSize))
}

func (j *judge) scaling() {
	large := j.in(lightOf(largestPlanned))
	huge := j.in(lightOf(1_000_000))

	j.worstRatio("from 100,000 to 1,000,000", 12,
		[]string{firstPost, changedPost, wholeGet, postMemory, getMemory, graphLoad, closureHTTP, sliceHTTP, scopedCommit, cacheRefresh},
		func(name string) float64 { return huge(name) / large(name) })
	j.worstRatio("with history", 1.2,
		[]string{closureHTTP, sliceHTTP, getBeside, resourceLookup, historyLookup, scopedCommit},
		func(name string) float64 { return large(name+withHistory) / large(name) })
}

// Scenes are judged at whatever size they ran, so the names of their targets give that size.

func (j *judge) barePlans() {
	c, bare := j.largest(bareScene)
	at := " at " + ui.Count(c.Instances)

	j.ratio("bare plan of one edit"+at+", against the floor", 2.5, bare(editPlan)/bare(floorPlan))
	j.ratio("the same with an empty cache", 4, bare(editPlan+emptyCache)/bare(floorPlan))
	j.ratio("bare plan of no edit"+at+", against the floor", 1, bare(noEditPlan)/bare(floorPlan))
	j.ratio("the same with an empty cache", 3, bare(noEditPlan+emptyCache)/bare(floorPlan))
	j.atMost("the binary's plans for no edit", 0, bare(noEditPlan+plansRun), plain.format)
}

func (j *judge) bystanders() {
	_, hcl := j.largest(hclScene)
	memory := max(hcl(editPlan+clientMemory), hcl(editPlan+emptyCache+clientMemory))
	j.atMost("memory beside "+byteCount.format(hcl(hclSize))+" of unrelated HCL, warm or cold", 200e6, memory, byteCount.format)

	_, files := j.largest(filesScene)
	count := plain.format(files(otherFiles))
	j.ratio(count+" other files in the root, against none", 1.5, files(editPlan+filesBeside)/files(editPlan))
	j.ratio(count+" other files above the root, against none", 1.5, files(editPlan+filesAbove)/files(editPlan))

	// The variable should add about one parse.
	_, variable := j.largest(variableScene)
	parses := func(cache string) float64 {
		return (variable(editPlan+largeVariable+cache) - variable(editPlan+cache)) / variable(variableParse)
	}
	j.ratio("what an unread variable of "+byteCount.format(variable(variableSize))+" adds, against one parse", 1.5, parses(""))
	j.ratio("the same with an empty cache", 1.5, parses(emptyCache))
}

func (j *judge) narrowPlans() {
	c, keys := j.largest(keysScene)
	j.ratio("one key of "+plain.format(keys(keyCount))+", against the floor", 4, keys(editPlan)/keys(floorPlan))
	if smaller, found := j.results.below(c, editPlan); found {
		fewer := j.in(smaller.column)
		j.ratio("against one key of "+plain.format(fewer(keyCount)), 3, keys(editPlan)/fewer(editPlan))
	}

	_, hub := j.largest(hubScene)
	j.ratio("a tag on a hub with "+plain.format(hub(hubReaders))+" readers, against a leaf", 3, hub(hubPlan)/hub(leafPlan))

	c, everything := j.largest(everythingScene)
	j.ratio("an edit that reaches all "+ui.Count(c.Instances)+" instances, against a full plan", 1.5, everything(editPlan)/everything(fullPlan))

	_, chain := j.largest(chainScene)
	j.atMost(fmt.Sprintf("the binary's plans for a chain of %d", chainLength), 3, chain(editPlan+plansRun), plain.format)
}

// released wants nothing slower than the release, give or take the noise between two runs of one program.
func (j *judge) released() {
	const noise = 1.1

	for _, c := range j.results.columnsOf(releasedPart) {
		side := j.in(c)
		for _, name := range j.results.namesIn(c) {
			if !strings.HasSuffix(name, asReleased) {
				j.ratio(fmt.Sprintf("%s at %s, against the release", name, ui.Count(c.Instances)), noise, side(name)/side(name+asReleased))
			}
		}
	}
}
