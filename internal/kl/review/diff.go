package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/attrs"
)

// diffLines returns a change in the style of a patch: a heading, and a line for each value that differs.
// With cutLong, long values are cut. The lines are not yet escaped.
func (c change) diffLines(hidden secrets, cutLong bool) []string {
	heading := fmt.Sprintf("@@ %s %s", c.action, c.address())
	if len(c.notes) > 0 {
		heading += " (" + strings.Join(c.notes, "; ") + ")"
	}
	lines := []string{heading + " @@"}

	forcing := map[string]bool{}
	for _, path := range c.detail.Get("replace_paths").Array() {
		forcing[path.Get("0").String()] = true
	}

	for _, value := range c.valueChanges() {
		isSecret := value.Sensitive || hidden.occurIn(value.Before) || hidden.occurIn(value.After)
		before := valueText(value.Before, isSecret)
		after := valueText(value.After, isSecret)
		path := hidden.embedded.Replace(value.Path)

		if cutLong {
			before, after = clipToDifference(before, after)
			path = clip(path)
		}

		var line string
		switch {
		case before == "":
			line = fmt.Sprintf("+ %s = %s", path, after)
		case after == "":
			line = fmt.Sprintf("- %s = %s", path, before)
		default:
			line = fmt.Sprintf("! %s = %s -> %s", path, before, after)
		}

		if forcing[value.Attribute()] {
			line += " # forces replacement"
		}
		lines = append(lines, line)
	}
	return lines
}

// valueText returns "" for a value that is absent or null.
func valueText(raw json.RawMessage, isSecret bool) string {
	value := gjson.ParseBytes(raw)

	switch {
	case value.Type == gjson.Null:
		return ""
	case strings.HasPrefix(value.Str, unknownPrefix):
		return "(known after apply)"
	case isSecret:
		return masked
	case value.Type == gjson.String:
		return strconv.Quote(value.Str)
	}
	return value.Raw
}

// valueChanges dresses both sides as a state would store them, so that they are masked as in every other view of kl.
func (c change) valueChanges() []attrs.Change {
	var unknowns unknownFiller
	before := cmp.Or(c.detail.Get("before").Raw, "null")
	after := unknowns.fill(c.detail.Get("after"), c.detail.Get("after_unknown"))

	beforeMarks := c.detail.Get("before_sensitive")
	afterMarks := c.detail.Get("after_sensitive")

	if c.isOutput() {
		asOutput := func(value string) []byte {
			return fmt.Appendf(nil, `{"value":%s,"sensitive":%t}`, value, marksAny(beforeMarks) || marksAny(afterMarks))
		}
		return attrs.DiffOutput(c.output, asOutput(before), asOutput(after))
	}

	paths, _ := json.Marshal(slices.Concat(markedPaths(beforeMarks, []pathStep{}), markedPaths(afterMarks, []pathStep{}))) // they hold only text
	asObject := func(value string) []byte {
		return fmt.Appendf(nil, `{"attributes":%s,"sensitive_attributes":%s}`, value, paths)
	}
	return attrs.Diff(c.instance.Resource, asObject(before), asObject(after))
}

// pathStep is a step of a path in a state's "sensitive_attributes".
type pathStep struct {
	Value string `json:"value"`
}

// maxMarkDepth is less than the depth at which package attrs stops looking. A deeper mark hides all from here on.
const maxMarkDepth = 16

func markedPaths(marks gjson.Result, above []pathStep) [][]pathStep {
	if !marksAny(marks) {
		return nil
	}
	if marks.Type == gjson.True || len(above) == maxMarkDepth {
		return [][]pathStep{above}
	}

	var paths [][]pathStep
	for step, inner := range membersOf(marks) {
		paths = append(paths, markedPaths(inner, append(slices.Clip(above), pathStep{Value: step}))...)
	}
	return paths
}

// unknownPrefix begins the text that stands for an unknown value.
const unknownPrefix = "\x00unknown "

// unknownFiller numbers its stand-ins. Were they alike, an unknown secret would make all the others look like copies of it.
type unknownFiller struct {
	count int
}

// fill returns the JSON of a value, with a stand-in wherever marks holds true.
func (f *unknownFiller) fill(value, marks gjson.Result) string {
	if marks.Type == gjson.True {
		f.count++
		return quoteJSON(fmt.Sprintf("%s%d;", unknownPrefix, f.count))
	}
	if !marksAny(marks) {
		return cmp.Or(value.Raw, "null")
	}

	members := membersOf(value)
	inner := membersOf(marks)
	var parts []string

	if marks.IsArray() {
		for i := range max(len(members), len(inner)) {
			parts = append(parts, f.fill(members[strconv.Itoa(i)], inner[strconv.Itoa(i)]))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}

	names := slices.AppendSeq(slices.Collect(maps.Keys(members)), maps.Keys(inner))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		parts = append(parts, quoteJSON(name)+":"+f.fill(members[name], inner[name]))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // text always marshals
	return string(quoted)
}
