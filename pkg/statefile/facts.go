package statefile

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// Facts is the bookkeeping of one object.
type Facts struct {
	// ID is the "id" attribute, as text.
	ID string
	// Provider is set only where a provider has for_each; otherwise the resource has it.
	Provider            string
	SchemaVersion       int64
	Tainted             bool
	CreateBeforeDestroy bool

	dependencies, dependsOn gjson.Result
}

// Facts reads the bookkeeping of o. The strings share o's memory.
func (o Object) Facts() (facts Facts) {
	view(o.Body).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "attributes", "attributes_flat":
			if value.IsObject() {
				facts.ID = value.Get("id").String()
			}
		case "provider":
			facts.Provider = value.Str
		case "schema_version":
			facts.SchemaVersion = value.Int()
		case "status":
			facts.Tainted = value.Str == "tainted"
		case "create_before_destroy":
			facts.CreateBeforeDestroy = value.Bool()
		case "dependencies":
			facts.dependencies = value
		case "depends_on":
			facts.dependsOn = value
		}
		return true
	})
	return facts
}

// Provider returns the provider configuration of r as the file spells it,
// or that of its first object where each object has its own.
func (r Resource) Provider() string {
	if provider := view(r.Header).Get("provider").Str; provider != "" || len(r.Objects) == 0 {
		return provider
	}
	return r.Objects[0].Facts().Provider
}

// Dependencies returns, sorted and without keys, what any object of r depends on.
// Only states from Terraform 0.12 name modules. Text that is no address is left out.
func (r Resource) Dependencies() []addr.Target {
	var found []addr.Target
	seen := map[string]bool{}
	collect := func(list gjson.Result, base addr.Module) {
		// Instances of one resource nearly always have the same list.
		if !list.IsArray() || seen[list.Raw] {
			return
		}
		seen[list.Raw] = true
		list.ForEach(func(_, item gjson.Result) bool {
			if target, ok := parseDependency(item.Str, base); ok {
				found = append(found, target)
			}
			return true
		})
	}

	for _, object := range r.Objects {
		facts := object.Facts()
		collect(facts.dependencies, addr.Module{})
		collect(facts.dependsOn, r.Addr.Block().Module()) // the older field is relative to its module
	}

	slices.SortFunc(found, addr.Target.Compare)
	return slices.Compact(found)
}

// parseDependency returns, without keys, what text names when it is written in base.
// It rejects a name that is too long for any resource of a state to have.
func parseDependency(text string, base addr.Module) (addr.Target, bool) {
	target, err := addr.ParseTarget(text)
	if err != nil {
		// Terraform 0.12 also wrote TYPE.NAME.INDEX and module.NAME.OUTPUT.
		lastDot := max(0, strings.LastIndexByte(text, '.'))
		target, err = addr.ParseTarget(text[:lastDot])
		if err != nil {
			return addr.Target{}, false
		}
	}

	if len(text) > maxName && len(target.Module().String()) > maxName {
		return addr.Target{}, false
	}
	if block, ok := target.Block(); ok {
		return block.Under(base).Target(), len(block.String()) <= maxName
	}
	return base.Join(target.Module()).Target(), true
}
