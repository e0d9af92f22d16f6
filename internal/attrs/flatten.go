// Package attrs looks inside the JSON of instances and outputs: it lists, compares and masks their values.
//
// An object is the JSON of one instance in a state file. Flattening turns its attributes into
// leaves, each a single value at the end of a path of steps. A leaf is sensitive if the state
// marks it, if its name or its text looks like a secret, or if it is a copy of such a leaf.
// The JSON is never decoded and encoded again, so numbers and escapes stay as they were written.
package attrs

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// maxDepth bounds the work on one value. Anything deeper is a single leaf.
const maxDepth = 32

// attributeFields are the fields of an object that hold its attributes. Old providers wrote the flat one.
var attributeFields = []string{"attributes", "attributes_flat"}

// Leaf is one value of an object.
type Leaf struct {
	// Path is written as in HCL: tags.Name, ingress[0].port, labels["a/b"].
	Path string
	// Raw is the value's JSON.
	Raw string
	// Sensitive is set if the state marks the value, or if it looks like a secret.
	Sensitive bool

	// steps are the names, keys and indexes that make up Path.
	steps []string
	// offset is where Raw starts within the object.
	offset int
}

// Attributes returns the leaves of an instance object's attributes, in the order of the file.
// What the state marks as sensitive is one leaf, since even its keys are secret.
func Attributes(resource addr.Resource, object []byte) []Leaf {
	return leavesOf(object, marksOf(resource, object), attributeFields...)
}

// leavesOf flattens some fields of an object, and marks the sensitive leaves.
func leavesOf(object []byte, marked marks, fields ...string) []Leaf {
	f := flattener{marked: marked}
	f.flatten(object, fields...)
	markSecrets(f.leaves)
	return f.leaves
}

// flattener collects leaves. It does not look inside a value that is marked.
type flattener struct {
	marked marks
	leaves []Leaf
}

func (f *flattener) flatten(object []byte, fields ...string) {
	gjson.ParseBytes(object).ForEach(func(field, attributes gjson.Result) bool {
		if slices.Contains(fields, field.Str) && attributes.IsObject() {
			attributes.ForEach(f.addAttribute)
		}
		return true
	})
}

// addAttribute adds the leaves of one top-level attribute. It returns true, which tells ForEach to go on.
func (f *flattener) addAttribute(name, value gjson.Result) bool {
	steps := []string{name.Str}

	// A marked value keeps its wrapper, because the type in it would give away the keys.
	marked := f.marked.has(steps) || f.marked.has([]string{name.Str, "value"})
	if !marked {
		value = unwrap(value)
	}

	f.walk(name.Str, steps, value)
	return true
}

// typeText matches the JSON in which a state writes a type.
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

// walk adds the leaves of a value. An empty list or map is a leaf itself.
func (f *flattener) walk(path string, steps []string, value gjson.Result) {
	marked := f.marked.has(steps) && !holdsNothing(value.Raw)
	first := len(f.leaves)

	if value.Type == gjson.JSON && len(steps) < maxDepth && !marked {
		f.walkMembers(path, steps, value)
		markNamedValue(value, steps, f.leaves[first:])
	}

	if len(f.leaves) == first {
		f.leaves = append(f.leaves, Leaf{Path: path, Raw: value.Raw, Sensitive: marked, steps: steps, offset: value.Index})
	}
}

// plainName matches a key that a path can give after a dot.
var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

func (f *flattener) walkMembers(path string, steps []string, value gjson.Result) {
	isArray := value.IsArray()
	index := 0

	value.ForEach(func(key, member gjson.Result) bool {
		step := key.Str
		var suffix string
		switch {
		case isArray:
			step = strconv.Itoa(index)
			suffix = "[" + step + "]"
		case plainName.MatchString(step):
			suffix = "." + step
		default:
			suffix = "[" + strconv.Quote(step) + "]"
		}
		index++

		// Leaves keep their steps, so siblings must not share one array.
		f.walk(path+suffix, append(slices.Clip(steps), step), member)
		return true
	})
}

// Matcher returns a test for objects in which the attribute at path has the given value.
// The path may also be written with dots alone.
func Matcher(path, value string) func(object []byte) bool {
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\/`, r) }
	verbatim := !strings.ContainsFunc(value, needsEscape)

	isMatch := func(leaf Leaf) bool {
		samePath := leaf.Path == path || strings.Join(leaf.steps, ".") == path
		return samePath && textOf(leaf.Raw) == value
	}

	return func(object []byte) bool {
		// Most objects are ruled out without parsing, unless their writer has escaped plain characters.
		if verbatim && !bytes.Contains(object, []byte(value)) && !bytes.Contains(object, []byte(`\u00`)) {
			return false
		}

		var f flattener
		f.flatten(object, attributeFields...)
		return slices.ContainsFunc(f.leaves, isMatch)
	}
}

// textOf returns the content of a JSON string, and any other JSON as it is.
func textOf(raw string) string {
	value := gjson.Parse(raw)
	if value.Type == gjson.String {
		return value.Str
	}
	return raw
}
