package engine

import (
	"slices"

	"github.com/tidwall/gjson"

	"kld/internal/attrs"
	"kld/pkg/addr"
)

// Effects says what a plan does to each instance and output, by its address in the plan.
type Effects map[string]effect

type effect struct {
	creates bool
	deletes bool
	// forgets is set if the object leaves the state and lives on.
	forgets bool
	// strange are the actions that kl does not know.
	strange []string

	// changes are the values that change, and unknown the attributes that may change in any way.
	changes []attrs.Change
	unknown map[string]bool
}

// EffectsOf reads the output of ShowJSON.
func EffectsOf(plan []byte) Effects {
	effects := Effects{}

	for _, resource := range gjson.GetBytes(plan, "resource_changes").Array() {
		change := resource.Get("change")
		happens := !isNoOp(change) || change.Get("importing").Exists()
		if resource.Get("mode").Str == "managed" && happens {
			effects[resource.Get("address").Str] = effectOf(change)
		}
	}

	for name, change := range gjson.GetBytes(plan, "output_changes").Map() {
		if !isNoOp(change) {
			effects["output."+name] = effect{deletes: change.Get("actions.0").Str == "delete"}
		}
	}
	return effects
}

func isNoOp(change gjson.Result) bool {
	actions := change.Get("actions").Array()
	return len(actions) == 1 && actions[0].Str == "no-op"
}

func effectOf(change gjson.Result) effect {
	found := effect{
		changes: attrs.DiffPlanned(addr.Resource{}, []byte(change.Get("before").Raw), []byte(change.Get("after").Raw)),
		unknown: map[string]bool{},
	}

	for _, action := range change.Get("actions").Array() {
		switch action.Str {
		case "create":
			found.creates = true
		case "delete":
			found.deletes = true
		case "forget":
			found.forgets = true
		case "update", "no-op":
		default:
			found.strange = append(found.strange, action.Str)
		}
	}

	for name, unknown := range change.Get("after_unknown").Map() {
		found.unknown[name] = unknown.Type == gjson.True
	}
	return found
}

// Beyond returns, sorted, the addresses to which e does something that an earlier plan did not.
func (e Effects) Beyond(earlier Effects) []string {
	var addresses []string
	for address, now := range e {
		then, planned := earlier[address]
		if !planned || !then.covers(now) {
			addresses = append(addresses, address)
		}
	}

	slices.Sort(addresses)
	return addresses
}

func (e effect) covers(later effect) bool {
	if later.deletes && !e.deletes || later.forgets && !e.forgets || !slices.Equal(later.strange, e.strange) {
		return false
	}
	// If another has created it meanwhile, and differently, nothing says which of the two is newer.
	if e.creates != later.creates && !e.deletes && !e.forgets {
		return false
	}

	paths := map[string]bool{}
	for _, change := range e.changes {
		paths[change.Path] = true
	}
	return !slices.ContainsFunc(later.changes, func(change attrs.Change) bool {
		return !paths[change.Path] && !e.unknown[change.Attribute()]
	})
}
