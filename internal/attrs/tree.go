// Package attrs looks inside the JSON of instances and outputs: it lists, compares and masks their values.
//
// An object is the JSON of one instance in a state file. Its attributes form a tree, whose leaves
// are each a single value at the end of a path of steps. A leaf is sensitive if the state marks it,
// if its name or its text looks like a secret, or if it is a copy of such a leaf.
// The JSON is never decoded and encoded again, so numbers and escapes stay as they were written.
//
// All paths together can be as long as the square of their object: think of a long key above a long
// list. So a walk never writes out, hashes or searches a whole path unless it returns that leaf.
package attrs

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// maxDepth bounds the work on one value, since each level scans what is below it. Anything deeper is a single leaf.
const maxDepth = 32

// attributeFields are the fields of an object that hold its attributes. Old providers wrote the flat one.
var attributeFields = []string{"attributes", "attributes_flat"}

// node is a value within an object.
type node struct {
	// raw is its JSON, which starts at offset within the object. It is empty for a value that is absent.
	raw    string
	offset int
	// depth counts the steps that lead to it.
	depth int
	marks markCursor
}

// attribute is a node at the top of a tree.
type attribute struct {
	name string
	node
}

// attributesIn yields the attributes that some fields of an object hold.
func attributesIn(object string, marked *marks, fields ...string) iter.Seq[attribute] {
	return func(yield func(attribute) bool) {
		for field, attributes := range gjson.Parse(object).ForEach {
			if !slices.Contains(fields, field.Str) || !attributes.IsObject() {
				continue
			}

			for name, value := range attributes.ForEach {
				cursor := marked.root().below(keyStep(name.Str))

				// A marked value keeps its wrapper, because the type in it would give away the keys.
				if !cursor.isMarked() && !cursor.below(keyStep("value")).isMarked() {
					value = unwrap(value)
				}

				top := node{raw: value.Raw, offset: value.Index, depth: 1, marks: cursor}
				if !yield(attribute{name: name.Str, node: top}) {
					return
				}
			}
		}
	}
}

func (n node) isList() bool { return strings.HasPrefix(n.raw, "[") }

func (n node) isMap() bool { return strings.HasPrefix(n.raw, "{") }

func (n node) isMarked() bool { return n.marks.isMarked() && !holdsNothing(n.raw) }

// isLeaf is also true of an empty list or map, and of one that is marked, since even its keys are secret.
func (n node) isLeaf() bool {
	if !n.isList() && !n.isMap() || n.depth >= maxDepth || n.isMarked() {
		return true
	}

	inside := strings.TrimSpace(n.raw[1:])
	return inside == "]" || inside == "}"
}

// members yields what a list or a map holds.
func (n node) members(yield func(step, node) bool) {
	isList := n.isList()
	index := 0

	container := gjson.Result{Type: gjson.JSON, Raw: n.raw, Index: n.offset}
	container.ForEach(func(key, value gjson.Result) bool {
		to := keyStep(key.Str)
		if isList {
			to = step{index: index}
		}
		index++

		return yield(to, node{raw: value.Raw, offset: value.Index, depth: n.depth + 1, marks: n.marks.below(to)})
	})
}

// step leads from a list or a map to one of its members.
type step struct {
	key string
	// index is negative in a map.
	index int
}

func keyStep(key string) step { return step{key: key, index: -1} }

// bare returns the key or the index, without punctuation.
func (s step) bare() string {
	if s.index < 0 {
		return s.key
	}
	return strconv.Itoa(s.index)
}

// appendTo continues a path, as HCL would write it.
func (s step) appendTo(path []byte) []byte {
	switch {
	case s.index >= 0:
		path = strconv.AppendInt(append(path, '['), int64(s.index), 10)
		return append(path, ']')
	case isPlainName(s.key):
		return append(append(path, '.'), s.key...)
	default:
		path = strconv.AppendQuote(append(path, '['), s.key)
		return append(path, ']')
	}
}

// isPlainName reports whether a path can give a key after a dot.
func isPlainName(key string) bool {
	for i, r := range key {
		canStart := r == '_' || unicode.IsLetter(r)
		canFollow := r == '-' || unicode.IsNumber(r)
		if !canStart && (i == 0 || !canFollow) {
			return false
		}
	}
	return key != ""
}

// typeText matches the start of the JSON in which a state writes a type.
var typeText = regexp.MustCompile(`^("(string|number|bool|dynamic)"$|\[\s*"(list|set|map|object|tuple)",)`)

// unwrap removes the {"value", "type"} pair in which an attribute of any type is stored.
// It returns every other value as it is.
func unwrap(value gjson.Result) gjson.Result {
	if !value.IsObject() {
		return value
	}

	inner := value
	members := 0
	hasType := false
	value.ForEach(func(key, member gjson.Result) bool {
		switch key.Str {
		case "value":
			inner = member
		case "type":
			hasType = hasType || typeText.MatchString(member.Raw)
		}

		// A third member settles that this is no such pair.
		members++
		return members <= 2
	})

	if members == 2 && hasType {
		return inner
	}
	return value
}

// textOf returns the content of a JSON string, and any other JSON as it is.
func textOf(raw string) string {
	value := gjson.Parse(raw)
	if value.Type == gjson.String {
		return value.Str
	}
	return raw
}

func holdsNothing(raw string) bool { return raw == "null" || raw == `""` || raw == "[]" || raw == "{}" }
