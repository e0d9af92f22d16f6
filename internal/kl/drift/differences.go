package drift

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/attrs"
	"kld/internal/kl/engine"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// difference is one value of an instance that is not as it was.
type difference struct {
	path string
	// attribute is the first step of the path.
	attribute string
	// isSecret is set if the path must not be shown, since the keys of a sensitive map are secret too.
	isSecret bool
}

// differencesIn compares the two sides of a change. It leaves out what the plan does not know yet.
func differencesIn(change engine.Change) []difference {
	sides := change.Change
	unknown := gjson.ParseBytes(sides.AfterUnknown).Map()
	marksBefore := gjson.ParseBytes(sides.BeforeSensitive).Map()
	marksAfter := gjson.ParseBytes(sides.AfterSensitive).Map()

	var known []difference
	for _, found := range withoutNoise(attrs.DiffPlanned(change.Address.Resource, sides.Before, sides.After)) {
		name := found.attribute
		if unknown[name].Type != gjson.True {
			found.isSecret = found.isSecret || engine.MarksAnything(marksBefore[name]) || engine.MarksAnything(marksAfter[name])
			known = append(known, found)
		}
	}
	return known
}

// withoutNoise drops the changes between null and an empty value, which providers make at will, and those to the state's bookkeeping.
func withoutNoise(changes []attrs.Change) []difference {
	var differences []difference
	for _, change := range changes {
		isBookkeeping := strings.HasPrefix(change.Path, "(")
		if !isBookkeeping && (!isEmpty(change.Before) || !isEmpty(change.After)) {
			differences = append(differences, difference{path: change.Path, attribute: change.Attribute(), isSecret: change.Sensitive})
		}
	}
	return differences
}

func isEmpty(value json.RawMessage) bool {
	compact := strings.Join(strings.Fields(string(value)), "")
	if strings.HasPrefix(compact, `"`) {
		return len(value) == len(`""`)
	}
	return slices.Contains([]string{"", "null", "{}", "[]", "false", "0"}, compact)
}

// newResults compares what the state holds for data sources with what they have just returned. The plan's JSON does not show that.
// An instance that the state lacks is there with no differences.
func newResults(stored, refreshed *statefile.File) map[addr.Instance][]difference {
	results := map[addr.Instance][]difference{}

	for _, resource := range refreshed.Resources {
		if resource.Addr.Block().Mode() != addr.Data {
			continue
		}

		before := map[addr.Key][]byte{}
		old, _ := stored.Find(resource.Addr)
		for _, object := range old.Objects {
			before[object.Key] = object.Body
		}

		for _, object := range resource.Objects {
			address := addr.Instance{Resource: resource.Addr, Key: object.Key}
			body, wasStored := before[object.Key]
			if !wasStored {
				results[address] = nil
				continue
			}

			if differences := withoutNoise(attrs.Diff(resource.Addr, body, object.Body)); len(differences) > 0 {
				results[address] = differences
			}
		}
	}
	return results
}

// mostPaths is how many paths a finding lists. With more, it lists only the top-level attributes.
const mostPaths = 20

// pathsOf returns, sorted and never nil, what a finding may say of some differences.
func pathsOf(differences []difference) []string {
	paths := []string{}
	attributes := []string{}

	for _, found := range differences {
		attributes = append(attributes, found.attribute)
		if found.isSecret {
			paths = append(paths, found.attribute)
		} else {
			paths = append(paths, found.path)
		}
	}

	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) <= mostPaths {
		return paths
	}

	slices.Sort(attributes)
	return slices.Compact(attributes)
}
