// Package attrs looks inside the JSON of instances and outputs: it lists, compares and masks their values.
package attrs

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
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
func Attributes(object []byte) []Leaf {
	var f flattener
	top := gjson.ParseBytes(object)
	f.attributes(top)
	f.markSensitive(top)
	return f.leaves
}

type flattener struct{ leaves []Leaf }

func (f *flattener) attributes(object gjson.Result) {
	object.ForEach(func(field, attributes gjson.Result) bool {
		if (field.Str == "attributes" || field.Str == "attributes_flat") && attributes.IsObject() {
			attributes.ForEach(func(name, value gjson.Result) bool {
				f.walk(name.Str, []string{name.Str}, unwrap(value))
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
	if value.Type == gjson.JSON && len(steps) < maxDepth {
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
		f.leaves = append(f.leaves, Leaf{Path: path, Raw: value.Raw, steps: steps, offset: value.Index})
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
		f.attributes(gjson.ParseBytes(object))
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
