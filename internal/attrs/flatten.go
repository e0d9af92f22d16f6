// Package attrs looks inside the JSON of instances and outputs: it lists, compares and masks their values.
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

// Leaf is one value of an object.
type Leaf struct {
	// Path is written as in HCL: tags.Name, ingress[0].port, labels["a/b"].
	Path string
	// Raw is the value's JSON.
	Raw string
	// Sensitive is set if the state marks the value, or if it looks like a secret.
	Sensitive bool

	steps  []string
	offset int // of Raw within the object
}

// Attributes returns the leaves of an instance object's attributes, in the order of the file.
// What the state marks as sensitive is one leaf, since even its keys are secret.
func Attributes(resource addr.Resource, object []byte) []Leaf {
	return leavesOf(object, marksOf(resource, object), "attributes", "attributes_flat")
}

func leavesOf(object []byte, marked marks, fields ...string) []Leaf {
	f := flattener{marked: marked}
	f.flatten(object, fields...)
	markSecrets(f.leaves)
	return f.leaves
}

type flattener struct {
	marked marks
	leaves []Leaf
}

func (f *flattener) flatten(object []byte, fields ...string) {
	gjson.ParseBytes(object).ForEach(func(field, attributes gjson.Result) bool {
		if slices.Contains(fields, field.Str) && attributes.IsObject() {
			attributes.ForEach(func(name, value gjson.Result) bool {
				if steps := []string{name.Str}; f.marked.has(steps) || f.marked.has([]string{name.Str, "value"}) {
					f.walk(name.Str, steps, value)
				} else {
					f.walk(name.Str, steps, unwrap(value))
				}
				return true
			})
		}
		return true
	})
}

var typeText = regexp.MustCompile(`^("(string|number|bool|dynamic)"$|\[\s*"(list|set|map|object|tuple)",)`)

// unwrap removes the {"value", "type"} pair in which an attribute of any type is stored.
func unwrap(value gjson.Result) gjson.Result {
	inner, members, typed := value, 0, false
	if value.IsObject() {
		value.ForEach(func(key, member gjson.Result) bool {
			if members++; key.Str == "value" {
				inner = member
			}
			typed = typed || key.Str == "type" && typeText.MatchString(member.Raw)
			return members <= 2
		})
	}
	if members == 2 && typed {
		return inner
	}
	return value
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

func (f *flattener) walk(path string, steps []string, value gjson.Result) {
	count, isArray := 0, value.IsArray()
	marked := f.marked.has(steps) && !holdsNothing(value.Raw)
	if value.Type == gjson.JSON && len(steps) < maxDepth && !marked {
		first := len(f.leaves)
		defer func() { markNamedValue(value, steps, f.leaves[first:]) }()
		value.ForEach(func(key, member gjson.Result) bool {
			step, suffix := key.Str, "."+key.Str
			if isArray {
				step = strconv.Itoa(count)
				suffix = "[" + step + "]"
			} else if !plainName.MatchString(step) {
				suffix = "[" + strconv.Quote(step) + "]"
			}
			count++
			f.walk(path+suffix, append(slices.Clip(steps), step), member)
			return true
		})
	}
	if count == 0 {
		f.leaves = append(f.leaves, Leaf{Path: path, Raw: value.Raw, Sensitive: marked, steps: steps, offset: value.Index})
	}
}

// Matcher returns a test for objects in which the attribute at path has the given value.
// The path may also be written with dots alone.
func Matcher(path, value string) func(object []byte) bool {
	verbatim := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\/`, r) })
	return func(object []byte) bool {
		if verbatim && !bytes.Contains(object, []byte(value)) && !bytes.Contains(object, []byte(`\u00`)) {
			return false
		}
		var f flattener
		f.flatten(object, "attributes", "attributes_flat")
		return slices.ContainsFunc(f.leaves, func(leaf Leaf) bool {
			return (leaf.Path == path || strings.Join(leaf.steps, ".") == path) && textOf(leaf.Raw) == value
		})
	}
}

func textOf(raw string) string {
	if value := gjson.Parse(raw); value.Type == gjson.String {
		return value.Str
	}
	return raw
}
