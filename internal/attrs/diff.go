package attrs

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// Change is one value that differs between two objects. A side that lacks the value is absent.
// Fields of the object other than its attributes have paths in parentheses, such as (status).
type Change struct {
	Path      string          `json:"path"`
	Before    json.RawMessage `json:"before,omitempty"`
	After     json.RawMessage `json:"after,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`

	// attribute is the top-level name. Deeper steps may be keys of a map, which are values.
	attribute string
}

// Attribute returns the top-level name in the path of a change that a diff has returned.
func (c Change) Attribute() string { return c.attribute }

// DiffPlanned compares the values before and after a change, as `show -json` gives them. An unknown value counts as removed.
func DiffPlanned(resource addr.Resource, before, after []byte) []Change {
	asObject := func(values []byte) []byte { return slices.Concat([]byte(`{"attributes":`), values, []byte("}")) }
	return Diff(resource, asObject(before), asObject(after))
}

// Diff compares two objects of a resource. Either may be nil.
func Diff(resource addr.Resource, before, after []byte) []Change {
	// What either side marks is hidden on both.
	marked := marksOf(resource, before, after)
	return diff(objectLeaves(before, marked), objectLeaves(after, marked))
}

// DiffOutput compares two root outputs. Either may be nil.
func DiffOutput(name string, before, after []byte) []Change {
	sensitive := gjson.GetBytes(before, "sensitive").Bool() || gjson.GetBytes(after, "sensitive").Bool() || secretName.MatchString(name)
	return diff(outputLeaves(before, sensitive), outputLeaves(after, sensitive))
}

func objectLeaves(object []byte, marked marks) []Leaf {
	leaves := leavesOf(object, marked, "attributes", "attributes_flat")
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains([]string{"attributes", "attributes_flat", "index_key"}, key.Str) && !holdsNothing(value.Raw) {
			path := "(" + key.Str + ")"
			leaves = append(leaves, Leaf{Path: path, Raw: value.Raw, steps: []string{path}, Sensitive: key.Str == "private" || key.Str == "identity" && len(marked) > 0})
		}
		return true
	})
	return leaves
}

func outputLeaves(output []byte, sensitive bool) []Leaf {
	if output == nil {
		return nil
	}
	f := flattener{marked: marks{"value": sensitive}}
	f.walk("value", []string{"value"}, gjson.GetBytes(output, "value"))
	markSecrets(f.leaves)
	if flag := gjson.GetBytes(output, "sensitive"); flag.Exists() {
		f.leaves = append(f.leaves, Leaf{Path: "(sensitive)", Raw: flag.Raw, steps: []string{"(sensitive)"}})
	}
	return f.leaves
}

func diff(before, after []Leaf) []Change {
	old := make(map[string]Leaf, len(before))
	for _, leaf := range before {
		old[leaf.Path] = leaf
	}
	var changes []Change
	add := func(was, is, either Leaf) {
		// Writers differ in what they escape.
		same := was.Raw == is.Raw || gjson.Parse(was.Raw).Type == gjson.Parse(is.Raw).Type && textOf(was.Raw) == textOf(is.Raw)
		if !same && was.Raw+is.Raw != "null" {
			changes = append(changes, Change{either.Path, rawOrNil(was.Raw), rawOrNil(is.Raw), was.Sensitive || is.Sensitive, either.steps[0]})
		}
	}
	for _, leaf := range after {
		add(old[leaf.Path], leaf, leaf)
		delete(old, leaf.Path)
	}
	for _, leaf := range before {
		if _, gone := old[leaf.Path]; gone {
			add(leaf, Leaf{}, leaf)
		}
	}
	return changes
}

func rawOrNil(raw string) json.RawMessage {
	if raw == "" {
		return nil
	}
	return json.RawMessage(raw)
}

// MaskChanges masks the sensitive values of changes in place.
func MaskChanges(changes []Change) {
	for i := range changes {
		for _, side := range []*json.RawMessage{&changes[i].Before, &changes[i].After} {
			if changes[i].Sensitive && *side != nil {
				*side = json.RawMessage(Masked)
			}
		}
	}
}

// NamesOnly reduces the result of a diff to the names of its top-level attributes.
func NamesOnly(changes []Change) []Change {
	var names []Change
	seen := map[string]bool{}
	for _, change := range changes {
		name, _, _ := strings.Cut(change.attribute, ".") // flat attributes hold their keys after a dot
		if !seen[name] {
			seen[name] = true
			names = append(names, Change{Path: name})
		}
	}
	return names
}
