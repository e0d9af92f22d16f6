package engine

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/attrs"
	"kld/pkg/addr"
)

// Effects says what a plan does to each instance and output, by its address in the plan.
type Effects map[string]effect

type effect struct {
	creates, deletes bool
	// changes are the values that change, and unknown the attributes that may change in any way.
	changes []attrs.Change
	unknown map[string]bool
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
	found := effect{creates: strings.Contains(actions, "create"), deletes: strings.Contains(actions, "delete"), unknown: map[string]bool{}}
	for name, unknown := range change.Get("after_unknown").Map() {
		found.unknown[name] = unknown.Type == gjson.True
	}
	found.changes = attrs.DiffPlanned(addr.Resource{}, []byte(change.Get("before").Raw), []byte(change.Get("after").Raw))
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

func (e effect) covers(later effect) bool {
	// If another has created it meanwhile, and differently, nothing says which of the two is newer.
	if e.creates != later.creates && !e.deletes || later.deletes && !e.deletes {
		return false
	}
	paths := map[string]bool{}
	for _, change := range e.changes {
		paths[change.Path] = true
	}
	return !slices.ContainsFunc(later.changes, func(change attrs.Change) bool { return !paths[change.Path] && !e.unknown[change.Attribute()] })
}
