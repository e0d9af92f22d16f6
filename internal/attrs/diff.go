package attrs

import (
	"context"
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

// Diff compares two objects of a resource. Either may be nil. Unlike a Comparer, it lists all changes, however many.
func Diff(resource addr.Resource, before, after []byte) []Change {
	work := &meter{ctx: context.Background()}
	return objectPair(work, resource, before, after).changes(work, Values)
}

// DiffOutput is Diff for two root outputs.
func DiffOutput(name string, before, after []byte) []Change {
	return outputPair(name, before, after).changes(&meter{ctx: context.Background()}, Values)
}

// side is an object or an output, ready to be compared.
type side struct {
	attributes []attribute
	// fields are the rest. Each is one leaf, and is sensitive only if it is marked.
	fields []attribute
}

type pair struct {
	before side
	after  side
}

func objectPair(work *meter, resource addr.Resource, before, after []byte) pair {
	beforeText := string(before)
	afterText := string(after)

	// What either side marks is hidden on both.
	marked := marksOf(work, resource, beforeText, afterText)
	return pair{before: objectSide(work, beforeText, marked), after: objectSide(work, afterText, marked)}
}

func objectSide(work *meter, object string, marked *marks) side {
	var found side

	for top := range attributesIn(object, marked, attributeFields...) {
		if !work.allocate(attributeBytes) {
			return side{}
		}
		found.attributes = append(found.attributes, top)
	}

	for key, value := range gjson.Parse(object).ForEach {
		name := key.Str
		if slices.Contains(attributeFields, name) || name == "index_key" || holdsNothing(value.Raw) {
			continue
		}
		if !work.allocate(attributeBytes) {
			return side{}
		}

		// An identity repeats attributes, and carries no marks of its own.
		sensitive := name == "private" || (name == "identity" && !marked.isEmpty())
		found.fields = append(found.fields, field(name, value.Raw, sensitive))
	}

	return found
}

func field(name, raw string, sensitive bool) attribute {
	return attribute{name: "(" + name + ")", node: node{raw: raw, depth: maxDepth, marks: markCursor{everything: sensitive}}}
}

func outputPair(name string, before, after []byte) pair {
	beforeFlag := gjson.GetBytes(before, "sensitive")
	afterFlag := gjson.GetBytes(after, "sensitive")
	sensitive := beforeFlag.Bool() || afterFlag.Bool() || isSecretName(name)

	sideOf := func(output []byte, flag gjson.Result) side {
		value := node{raw: gjson.GetBytes(output, "value").Raw, depth: 1, marks: markCursor{everything: sensitive}}
		return side{attributes: []attribute{{name: "value", node: value}}, fields: []attribute{field("sensitive", flag.Raw, false)}}
	}
	return pair{before: sideOf(before, beforeFlag), after: sideOf(after, afterFlag)}
}

// changes gives Values or Paths. Its result means nothing once the meter has stopped.
func (p pair) changes(work *meter, detail Detail) []Change {
	before := p.before.leavesUnlike(work, p.after, detail)
	after := p.after.leavesUnlike(work, p.before, detail)
	if work.stopped() {
		return nil
	}

	unmatched := make(map[string]Leaf, len(before))
	for _, leaf := range before {
		unmatched[leaf.Path] = leaf
	}

	// What is new or changed comes first, and then what is gone.
	var changes []Change
	add := func(present, old, now Leaf) {
		// Equal leaves get this far if one is flat and the other nested.
		if sameValue(old.Raw, now.Raw) {
			return
		}

		// Nothing in a change points into the objects, which would keep them in memory.
		change := Change{Path: present.Path, attribute: present.Path[:len(present.attribute)]}
		if detail == Values && work.keepValues(old.Raw, now.Raw) {
			change.Before = rawOrNil(old.Raw)
			change.After = rawOrNil(now.Raw)
			change.Sensitive = old.Sensitive || now.Sensitive
		}
		changes = append(changes, change)
	}

	for _, leaf := range after {
		add(leaf, unmatched[leaf.Path], leaf)
		delete(unmatched, leaf.Path)
	}
	for _, leaf := range before {
		if _, gone := unmatched[leaf.Path]; gone {
			add(leaf, leaf, Leaf{})
		}
	}

	return changes
}

// leavesUnlike returns the leaves that the other side lacks, or has with another value.
func (s side) leavesUnlike(work *meter, other side, detail Detail) []Leaf {
	work.beginList()
	found := collector{work: work, withPaths: true}

	found.addUnlike(s.attributes, other.attributes)
	if detail == Values && len(found.leaves) > 0 {
		markSecrets(work, found.leaves, s.attributes)
	}

	found.addUnlike(s.fields, other.fields)
	return found.leaves
}

// names gives the Names of what differs, in the order of changes. It looks into an attribute only up to its first difference.
func (p pair) names(work *meter) []Change {
	var names []Change
	seen := map[string]bool{}
	work.beginList()

	addUnlike := func(attributes, others []attribute) {
		for top, counterpart := range withCounterparts(attributes, others) {
			name, _, _ := strings.Cut(top.name, ".") // flat attributes hold their keys after a dot
			if seen[name] {
				continue
			}

			differs := false
			search := walker{work: work, visit: func(node) bool {
				differs = true
				return false
			}}
			search.walkUnlike(top.node, counterpart)

			if differs && work.keepLeaf(len(name)) {
				seen[name] = true
				names = append(names, Change{Path: strings.Clone(name)})
			}
		}
	}

	addUnlike(p.after.attributes, p.before.attributes)
	addUnlike(p.after.fields, p.before.fields)
	addUnlike(p.before.attributes, p.after.attributes)
	addUnlike(p.before.fields, p.after.fields)
	return names
}

// sameValue compares the JSON of two leaves. Empty text stands for an absent leaf, which is the same as null.
func sameValue(a, b string) bool {
	if a == b || (a == "" && b == "null") || (a == "null" && b == "") {
		return true
	}

	// Writers differ in what they escape.
	areStrings := strings.HasPrefix(a, `"`) && strings.HasPrefix(b, `"`)
	return areStrings && (strings.Contains(a, `\`) || strings.Contains(b, `\`)) && textOf(a) == textOf(b)
}

func rawOrNil(raw string) json.RawMessage {
	if raw == "" {
		return nil
	}
	return json.RawMessage(raw)
}
