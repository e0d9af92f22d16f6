package drift

import (
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"kld/internal/api"
	"kld/internal/kl/config"
	"kld/internal/kl/config/fingerprint"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/seeds"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// evidence is the plan of one slice, with what is known of its configuration.
type evidence struct {
	values *values.Evaluator
	// record may be nil.
	record *seeds.Record
	plan   *engine.Plan
	// stored is the slice, and refreshed what the plan has made of it.
	stored, refreshed *statefile.File
}

// judge returns the findings of a plan, in the order of their addresses. Most of what a refresh reports is noise, so these are all:
//
//   - an object that is gone;
//   - a difference that the plan would undo, or that another block reads;
//   - a change that neither an edit nor anything upstream explains;
//   - a data source's new result that changes a resource or an output.
func judge(given evidence) []model.Finding {
	j := newJudgement(given)

	for _, drift := range given.plan.Drift {
		j.judgeRefresh(drift)
	}
	for _, change := range j.changes {
		j.judgeChange(change)
	}
	for name, output := range given.plan.Outputs {
		if node := j.graph.Root.Lookup(config.OutputSymbol(name)); node != nil && !output.Actions.NoOp() {
			j.blameData(refgraph.Place{Node: node})
		}
	}

	var findings []model.Finding
	for _, address := range slices.SortedFunc(maps.Keys(j.found), addr.Instance.Compare) {
		finding := model.Finding{Address: address, Change: model.DriftUpdate, Attributes: api.ShortenedPaths(pathsOf(j.found[address]))}
		if j.gone[address] {
			finding.Change = model.DriftDelete
		}
		findings = append(findings, finding)
	}
	return findings
}

// judgement is the work of one call of judge.
type judgement struct {
	evidence
	graph  *refgraph.Graph
	tracer fingerprint.Tracer

	// changes holds what the plan does to managed resources, and changing the blocks to which it does anything.
	changes  map[addr.Instance]engine.Change
	changing map[addr.Block]bool
	// differing holds what the refresh has found, noise aside.
	differing map[addr.Block]map[addr.Instance][]difference

	// found holds the differences that count, by the address that the state has for the instance.
	found map[addr.Instance][]difference
	gone  map[addr.Instance]bool
	// blamed are the places whose inputs blameData has looked at.
	blamed map[refgraph.Place]bool
}

func newJudgement(given evidence) *judgement {
	j := &judgement{
		evidence:  given,
		graph:     given.values.Graph,
		changes:   map[addr.Instance]engine.Change{},
		changing:  map[addr.Block]bool{},
		differing: map[addr.Block]map[addr.Instance][]difference{},
		found:     map[addr.Instance][]difference{},
		gone:      map[addr.Instance]bool{},
		blamed:    map[refgraph.Place]bool{},
	}

	differing := newResults(given.stored, given.refreshed)
	for _, drift := range given.plan.Drift {
		if differences := differencesIn(drift); len(differences) > 0 {
			differing[drift.Address] = differences
		}
	}

	for _, change := range given.plan.Changes {
		if !change.Matters() {
			continue
		}
		block := change.Address.Resource.Block()
		j.changing[block] = true

		_, isListed := j.changes[change.Address]
		switch {
		case block.Mode() == addr.Data:
			// Its read is put off, so it has no new result.
			delete(differing, change.Address)
		case !isListed || !change.Change.Actions.Delete():
			// A deposed object has the address of the current one.
			j.changes[change.Address] = change
		}
	}

	for address, differences := range differing {
		block := address.Resource.Block()
		if j.differing[block] == nil {
			j.differing[block] = map[addr.Instance][]difference{}
		}
		j.differing[block][address] = differences
	}
	return j
}

// placeOf returns a place with no Node for an instance of an orphan.
func placeOf(graph *refgraph.Graph, instance addr.Instance) refgraph.Place {
	return refgraph.Place{Node: graph.Declaring(instance.Resource.Block()), Keys: refgraph.KeysOf(instance.Target())}
}

// storedAddress returns where the state has an instance that a plan may move.
func storedAddress(change engine.Change) addr.Instance {
	if change.Moved() {
		return change.Previous
	}
	return change.Address
}

// judgeRefresh looks at a managed resource that is not as the state has it.
func (j *judgement) judgeRefresh(drift engine.Change) {
	address := storedAddress(drift)
	if drift.Does(tfjson.ActionDelete) {
		j.gone[address] = true
		j.found[address] = nil
		return
	}

	// Removing an instance undoes nothing.
	undone := map[string]bool{}
	if change := j.changes[drift.Address]; change.Does(tfjson.ActionUpdate) || change.Replaces() {
		for _, planned := range differencesIn(change) {
			undone[planned.path] = true
		}
	}

	place := placeOf(j.graph, drift.Address)
	for _, differs := range j.differing[drift.Address.Resource.Block()][drift.Address] {
		if undone[differs.path] || isRead(place, differs.attribute) {
			j.found[address] = append(j.found[address], differs)
		}
	}
}

// isRead reports whether an attribute of a resource reaches anything that shows in a plan. Many outputs of a module lead nowhere.
func isRead(start refgraph.Place, attribute string) bool {
	if start.Node == nil {
		return false
	}
	seen := map[refgraph.Place]bool{}

	for queue := []refgraph.Place{start}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]

		for _, edge := range from.Node.Readers {
			readsOther := from == start && edge.Attribute() != "" && edge.Attribute() != attribute
			reader, reads := from.Reader(edge)
			if !reads || readsOther || !edge.CarriesValue() || seen[reader] {
				continue
			}
			if reader.Node.ShowsInPlan() {
				return true
			}

			seen[reader] = true
			queue = append(queue, reader)
		}
	}
	return false
}

// judgeChange looks for the cause of something that the plan would do.
func (j *judgement) judgeChange(change engine.Change) {
	place := placeOf(j.graph, change.Address)
	if place.Node == nil {
		return
	}
	j.blameData(place)

	block := change.Address.Resource.Block()
	_, isFound := j.found[storedAddress(change)]
	isInPlace := change.Does(tfjson.ActionUpdate) || change.Replaces()
	if isFound || !isInPlace || change.Moved() || !model.CanDrift(block) || !j.record.Vouches(place) {
		return
	}
	if slices.ContainsFunc(j.tracer.Inputs(place), j.isStirred) {
		return
	}

	// A provider may answer a difference in one attribute with a change to another, or want a change of its own accord.
	j.found[change.Address] = j.differing[block][change.Address]
	if len(j.found[change.Address]) == 0 {
		j.found[change.Address] = differencesIn(change)
	}
}

// isStirred reports whether an input may be other than the state has it.
func (j *judgement) isStirred(input model.Input) bool {
	block, _ := input.From.Block()
	return j.changing[block] || len(j.differencesAt(input)) > 0
}

// differencesAt returns the instances that differ in what an input reads, with those differences. An instance that is new has none.
func (j *judgement) differencesAt(input model.Input) map[addr.Instance][]difference {
	block, _ := input.From.Block()
	keys := refgraph.KeysOf(input.From)
	read := map[addr.Instance][]difference{}

	for address, differences := range j.differing[block] {
		if !keys.Overlaps(refgraph.KeysOf(address.Target())) {
			continue
		}

		if differences == nil {
			read[address] = nil
		}
		for _, differs := range differences {
			if input.Attribute == "" || input.Attribute == differs.attribute {
				read[address] = append(read[address], differs)
			}
		}
	}
	return read
}

// blameData makes findings of the new results that a place reads, directly or through other data sources.
func (j *judgement) blameData(reader refgraph.Place) {
	// What has been edited is in the next plan anyway, and the edit may be all that changes it.
	if j.blamed[reader] || j.isEdited(reader) {
		return
	}
	j.blamed[reader] = true

	for place, results := range j.newResultsReadBy(reader) {
		if j.stemsFromEdit(place) {
			continue
		}

		for address, differences := range results {
			if len(differences) > 0 {
				j.found[address] = append(j.found[address], differences...)
			}
		}
		j.blameData(place)
	}
}

// newResultsReadBy returns the data sources that give a place something new.
func (j *judgement) newResultsReadBy(reader refgraph.Place) map[refgraph.Place]map[addr.Instance][]difference {
	results := map[refgraph.Place]map[addr.Instance][]difference{}

	for _, input := range j.tracer.Inputs(reader) {
		if block, _ := input.From.Block(); block.Mode() != addr.Data {
			continue
		}

		for address, differences := range j.differencesAt(input) {
			place := placeOf(j.graph, address)
			if results[place] == nil {
				results[place] = map[addr.Instance][]difference{}
			}
			results[place][address] = append(results[place][address], differences...)
		}
	}
	return results
}

// stemsFromEdit reports whether a data source has a new result because it is asked something else.
// The binary has planned the references that this follows, so they have no cycle.
func (j *judgement) stemsFromEdit(data refgraph.Place) bool {
	if j.isEdited(data) {
		return true
	}

	for above := range j.newResultsReadBy(data) {
		if j.stemsFromEdit(above) {
			return true
		}
	}
	return false
}

// isEdited reports whether the record shows an edit to a place. A fingerprint also covers the file or
// the other state that a data source is there to read, but a change to those is the drift that is looked for.
func (j *judgement) isEdited(place refgraph.Place) bool {
	node := place.Node
	if !node.IsResource(addr.Data) {
		return j.record.ShowsEdit(place, true)
	}

	_, dataType, _ := node.Blocks()[0].Parts()
	readsOutside := dataType == "terraform_remote_state" || slices.ContainsFunc(j.values.ReadersIn(node), func(reader values.Reader) bool {
		return slices.ContainsFunc(reader.Files, values.FileRead.ByProvider)
	})
	return j.record.ShowsEdit(place, !readsOutside)
}
