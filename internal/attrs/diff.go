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
	marked := gjson.GetBytes(before, "sensitive").Bool() || gjson.GetBytes(after, "sensitive").Bool()
	sensitive := marked || secretName.MatchString(name)

	return diff(outputLeaves(before, sensitive), outputLeaves(after, sensitive))
}

// objectLeaves returns the leaves of an object's attributes, and one for each of its other fields.
func objectLeaves(object []byte, marked marks) []Leaf {
	leaves := leavesOf(object, marked, attributeFields...)

	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		field := key.Str
		if slices.Contains(attributeFields, field) || field == "index_key" || holdsNothing(value.Raw) {
			return true
		}

		// An identity repeats attributes, and carries no marks of its own.
		sensitive := field == "private" || (field == "identity" && len(marked) > 0)

		path := "(" + field + ")"
		leaves = append(leaves, Leaf{Path: path, Raw: value.Raw, Sensitive: sensitive, steps: []string{path}})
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

	flag := gjson.GetBytes(output, "sensitive")
	if flag.Exists() {
		f.leaves = append(f.leaves, Leaf{Path: "(sensitive)", Raw: flag.Raw, steps: []string{"(sensitive)"}})
	}
	return f.leaves
}

// diff lists the leaves that are new or changed, and then those that are gone.
func diff(before, after []Leaf) []Change {
	unmatched := make(map[string]Leaf, len(before))
	for _, leaf := range before {
		unmatched[leaf.Path] = leaf
	}

	var changes []Change
	for _, leaf := range after {
		old := unmatched[leaf.Path]
		delete(unmatched, leaf.Path)

		if !sameValue(old.Raw, leaf.Raw) {
			changes = append(changes, changeBetween(old, leaf))
		}
	}

	for _, leaf := range before {
		_, gone := unmatched[leaf.Path]
		if gone && !sameValue(leaf.Raw, "") {
			changes = append(changes, changeBetween(leaf, Leaf{}))
		}
	}

	return changes
}

// sameValue compares the JSON of two leaves. Empty text stands for an absent leaf, which is the same as null.
func sameValue(a, b string) bool {
	if a == b || (a == "" && b == "null") || (a == "null" && b == "") {
		return true
	}

	// Writers differ in what they escape.
	return gjson.Parse(a).Type == gjson.Parse(b).Type && textOf(a) == textOf(b)
}

// changeBetween takes the zero Leaf for a side that lacks the value.
func changeBetween(before, after Leaf) Change {
	present := after
	if after.steps == nil {
		present = before
	}

	return Change{
		Path:      present.Path,
		Before:    rawOrNil(before.Raw),
		After:     rawOrNil(after.Raw),
		Sensitive: before.Sensitive || after.Sensitive,
		attribute: present.steps[0],
	}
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
		change := &changes[i]
		if change.Sensitive && change.Before != nil {
			change.Before = json.RawMessage(Masked)
		}
		if change.Sensitive && change.After != nil {
			change.After = json.RawMessage(Masked)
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
