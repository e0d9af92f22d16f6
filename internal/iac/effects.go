package iac

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Effects says what a plan does to each instance and output, by its address in the plan.
type Effects map[string]effect

type effect struct {
	creates, deletes bool
	// attributes are the top-level ones that change.
	attributes map[string]bool
}

// EffectsOf reads the output of ShowJSON.
func EffectsOf(plan []byte) Effects {
	effects := Effects{}
	for _, resource := range gjson.GetBytes(plan, "resource_changes").Array() {
		if resource.Get("mode").Str == "managed" {
			effects.add(resource.Get("address").Str, resource.Get("change"))
		}
	}
	for name, change := range gjson.GetBytes(plan, "output_changes").Map() {
		if actions := change.Get("actions").Raw; !strings.Contains(actions, "no-op") {
			effects["output."+name] = effect{deletes: strings.Contains(actions, "delete")}
		}
	}
	return effects
}

func (e Effects) add(address string, change gjson.Result) {
	actions := change.Get("actions").Raw
	if strings.Contains(actions, "no-op") && !change.Get("importing").Exists() {
		return
	}
	found := effect{strings.Contains(actions, "create") || change.Get("importing").Exists(), strings.Contains(actions, "delete"), map[string]bool{}}
	before, after := change.Get("before").Map(), change.Get("after").Map()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		found.attributes[name] = before[name].Raw != after[name].Raw
	}
	for name, unknown := range change.Get("after_unknown").Map() {
		found.attributes[name] = found.attributes[name] || strings.Contains(unknown.Raw, "true")
	}
	e[address] = found
}

// Beyond returns, sorted, the addresses to which e does something that an earlier plan did not.
func (e Effects) Beyond(earlier Effects) (addresses []string) {
	for address, now := range e {
		if then, planned := earlier[address]; !planned || !then.covers(now) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (e effect) covers(other effect) bool {
	// What was to be made anew has no earlier state to go back to.
	if e.creates && !e.deletes {
		return true
	}
	for name, changes := range other.attributes {
		if changes && !e.attributes[name] {
			return false
		}
	}
	return e.deletes || !other.deletes
}
