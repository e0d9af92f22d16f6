package plan

import (
	"fmt"
	"maps"
	"slices"

	"kld/internal/kl/engine"
	"kld/internal/kl/plan/scope"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Explanation says why something is in a plan.
type Explanation struct {
	Address string `json:"address"`
	// Action is set for a change.
	Action string `json:"action,omitempty"`
	// Chain leads from the address to the selection. It is empty for a change that the selection does not reach.
	Chain []string `json:"chain"`
}

func explanation(address, action string, cause *scope.Cause) Explanation {
	e := Explanation{address, action, []string{}}
	if cause != nil {
		e.Chain = cause.Chain()
	}
	return e
}

// explain lists the scope's blocks, and the changes that lie outside the selection.
func (r *run) explain(plan *engine.Plan) {
	s := r.scope
	for _, block := range s.Selection().Blocks {
		r.result.Included = append(r.result.Included, explanation(block.String(), "", s.Why(block)))
	}
	type entry struct {
		block addr.Block
		verb  string
	}
	listed := map[entry]bool{}
	for _, c := range plan.Changes {
		e := entry{c.Address.Resource.Block(), c.Verb()}
		if c.Matters() && e.block.Mode() == addr.Managed && !s.Selected(e.block) && !listed[e] {
			listed[e], r.result.Outside = true, append(r.result.Outside, explanation(e.block.String(), e.verb, s.Why(e.block)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Outputs)) {
		if actions := plan.Outputs[name].Actions; !actions.NoOp() && len(actions) > 0 && !s.SelectedOutput(name) {
			r.result.Outside = append(r.result.Outside, explanation("output."+name, string(actions[0]), s.WhyOutput(name)))
		}
	}
}

func (r *Result) summary() string {
	// An encrypted state has no count.
	if r.Claim.Mode == model.Full && r.Trunk.Instances == 0 {
		return "full: the whole state, " + ui.Bytes(r.Trunk.Bytes)
	}
	if r.Claim.Mode == model.Full {
		return fmt.Sprintf("full: all %s, %s", ui.Plural(r.Trunk.Instances, "instance"), ui.Bytes(r.Trunk.Bytes))
	}
	if r.Claim.Version == 0 {
		return fmt.Sprintf("%s: the state does not exist yet", r.Claim.Mode)
	}
	return fmt.Sprintf("%s: %s of %s, %s of %s", r.Claim.Mode, ui.Count(r.Slice.Instances), ui.Plural(r.Trunk.Instances, "instance"), ui.Bytes(r.Slice.Bytes), ui.Bytes(r.Trunk.Bytes))
}
