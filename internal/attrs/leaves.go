package attrs

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// Leaf is one value of an object.
type Leaf struct {
	// Path is written as in HCL: tags.Name, ingress[0].port, labels["a/b"].
	Path string
	// Raw is the value's JSON.
	Raw string
	// Sensitive is set if the state marks the value, or if it looks like a secret.
	Sensitive bool

	// attribute is the first step of Path.
	attribute string
	// offset is where Raw starts within the object.
	offset int
}

// Attributes returns the leaves of an instance object's attributes, in the order of the file.
// What the state marks as sensitive is one leaf, since even its keys are secret.
func Attributes(resource addr.Resource, object []byte) []Leaf {
	return leavesOf(resource, object, true, attributeFields...)
}

// leavesOf returns all leaves in some fields of an object, with the sensitive ones marked.
func leavesOf(resource addr.Resource, object []byte, withPaths bool, fields ...string) []Leaf {
	work := &meter{ctx: context.Background()}
	text := string(object)
	attributes := slices.Collect(attributesIn(text, marksOf(work, resource, text), fields...))

	found := collector{work: work, withPaths: withPaths, withNulls: true}
	found.addUnlike(attributes, nil)

	markSecrets(work, found.leaves, attributes)
	return found.leaves
}

// collector makes a list of the leaves that walks find.
type collector struct {
	work      *meter
	withPaths bool
	withNulls bool
	leaves    []Leaf
}

// addUnlike adds the leaves of some attributes, except for those that the others have too.
func (c *collector) addUnlike(attributes, others []attribute) {
	var (
		name string
		path []byte
	)

	search := walker{work: c.work, withNulls: c.withNulls}
	search.visit = func(leaf node) bool {
		if c.withPaths {
			path = append(path[:0], name...)
			for _, to := range search.steps {
				path = to.appendTo(path)
			}
		}
		if !c.work.keepLeaf(len(path)) {
			return false
		}

		c.leaves = append(c.leaves, Leaf{Path: string(path), Raw: leaf.raw, Sensitive: leaf.isMarked(), attribute: name, offset: leaf.offset})
		return true
	}

	for top, counterpart := range withCounterparts(attributes, others) {
		name = top.name
		if !search.walkUnlike(top.node, counterpart) {
			return
		}
	}
}

// withCounterparts yields each attribute with the JSON of the one among the others that has its name.
func withCounterparts(attributes, others []attribute) iter.Seq2[attribute, string] {
	return func(yield func(attribute, string) bool) {
		unused := make(counterparts, len(others))
		for _, other := range others {
			unused[other.name] = other.raw
		}

		for _, top := range attributes {
			if !yield(top, unused.take(top.name)) {
				return
			}
		}
	}
}

// counterparts holds the JSON of a map's members, by their keys.
type counterparts map[string]string

// take gives each member out once. Otherwise a key that is repeated could have a large value searched each time.
func (c counterparts) take(key string) string {
	raw := c[key]
	delete(c, key)
	return raw
}

// walker goes down two trees together.
type walker struct {
	work *meter
	// withNulls makes a null differ from a value that is absent.
	withNulls bool
	// visit returns false to end the walk.
	visit func(leaf node) bool
	// steps lead from where the walk began to where it is.
	steps []step
}

// walkUnlike visits the leaves of a node, except for those that its counterpart has too. The counterpart is
// the JSON at the same path in the other tree, or empty. It returns false if the walk was ended.
func (w *walker) walkUnlike(n node, counterpart string) bool {
	if !w.work.advance(len(n.raw)) {
		return false
	}
	if n.raw == counterpart {
		return true
	}

	other := node{raw: counterpart, depth: n.depth, marks: n.marks}
	if n.isLeaf() {
		// A list or map with members has no leaf at this path.
		if !other.isLeaf() {
			counterpart = ""
		}
		if !w.withNulls && sameValue(n.raw, counterpart) {
			return true
		}
		return w.visit(n)
	}

	switch {
	case other.isLeaf() || other.isList() != n.isList():
		return w.walkMembers(n, func(step, node) string { return "" })
	case n.isList():
		return w.walkLists(n, other)
	default:
		return w.walkMaps(n, other)
	}
}

func (w *walker) walkLists(n, other node) bool {
	rest := other.raw[len("["):]

	return w.walkMembers(n, func(_ step, member node) string {
		for rest != "" && (rest[0] == ',' || rest[0] <= ' ') {
			rest = rest[1:]
		}

		// Most members are the same on both sides, and need no parsing.
		counterpart := member.raw
		after, isPrefix := strings.CutPrefix(rest, member.raw)
		if !isPrefix || !strings.HasPrefix(after, ",") {
			// This path takes the first of several values. Past the end of the list it is absent.
			counterpart = gjson.Get(rest, "..0").Raw
		}

		rest = rest[len(counterpart):]
		return counterpart
	})
}

func (w *walker) walkMaps(n, other node) bool {
	unused := counterparts{}
	for to, member := range other.members {
		if !w.work.allocate(entryBytes) {
			return false
		}
		unused[to.key] = member.raw
	}
	defer w.work.free(len(unused) * entryBytes)

	return w.walkMembers(n, func(to step, _ node) string { return unused.take(to.key) })
}

func (w *walker) walkMembers(n node, counterpartOf func(step, node) string) bool {
	for to, member := range n.members {
		w.steps = append(w.steps, to)
		goesOn := w.walkUnlike(member, counterpartOf(to, member))
		w.steps = w.steps[:len(w.steps)-1]

		if !goesOn {
			return false
		}
	}
	return true
}
