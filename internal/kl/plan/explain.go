package plan

import (
	"maps"
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
)

// Explanation says why something is in a plan.
type Explanation = planfile.Explanation

func explanationOf(address, action string, cause *scope.Cause) Explanation {
	explanation := Explanation{Address: address, Action: action, Chain: []string{}}
	if cause != nil {
		explanation.Chain = cause.Chain()
	}
	return explanation
}

// explain says why each block is in a scoped plan, and which changes are not the selection's own.
func (work *job) explain(planned *scope.Scope, plan *engine.Plan, result *Result) {
	for _, block := range planned.Selection().Blocks {
		result.Included = append(result.Included, explanationOf(block.String(), "", planned.Why(block)))
	}

	pulledIn := work.changesOutside(planned, plan)
	if work.Selects() {
		result.Outside = pulledIn
		return
	}

	result.Edits = []Explanation{}
	for _, seed := range work.found.Seeds {
		if seed.Role == scope.Selected {
			result.Edits = append(result.Edits, explanationOf(seed.Cause.Subject.String(), "", seed.Cause))
		}
	}
	result.Edits = append(result.Edits, pulledIn...)
}

// changesOutside explains the changes to managed resources and outputs that were not selected, once for each block, action and cause.
func (work *job) changesOutside(planned *scope.Scope, plan *engine.Plan) []Explanation {
	type listing struct {
		block  addr.Block
		action string
		cause  *scope.Cause
	}
	listed := map[listing]bool{}
	var outside []Explanation

	for _, change := range plan.Changes {
		block := change.Address.Resource.Block()
		if !change.Matters() || block.Mode() != addr.Managed || planned.IsInside(change.Address) {
			continue
		}

		// On the trunk, the keys that the scope leaves out are planned too.
		cause := planned.WhyAt(change.Address)
		place := refgraph.Place{Node: work.analysis.Graph.Declaring(block), Keys: refgraph.KeysOf(change.Address.Target())}
		if place.Node != nil && !planned.Covers(place) {
			cause = nil
		}

		if entry := (listing{block: block, action: change.Verb(), cause: cause}); !listed[entry] {
			listed[entry] = true
			outside = append(outside, explanationOf(block.String(), entry.action, cause))
		}
	}

	for _, name := range slices.Sorted(maps.Keys(plan.Outputs)) {
		actions := plan.Outputs[name].Actions
		if len(actions) > 0 && !actions.NoOp() && !planned.IsOutputInside(name) {
			outside = append(outside, explanationOf("output."+name, string(actions[0]), planned.WhyOutput(name)))
		}
	}
	return outside
}
