package attrs_test

// This file is the model that the property tests compare with. It flattens everything, keeps the whole path of
// each leaf and uses regular expressions, which is plainly right and far too slow for a large object.

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"kld/internal/attrs"
)

const maxDepth = 32

var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|private.?key|api.?key|access.?key|auth.?key|master.?key|` +
		`(primary|secondary|signing|encryption|client|account).?key|connection.?string|kube.?config|bcrypt|sensitive|(^|_)(pwd|psk)($|_)`)
	secretValue = regexp.MustCompile(`PRIVATE KEY-----|://[^/@\s:]*:[^/@\s]+@|\b(AKIA|ASIA)[0-9A-Z]{16}\b|\bgh[pousr]_\w{20}|\bxox[abp]-|` +
		`\bkld_[a-z]{3}_\w{20}|\beyJ[\w-]{10,}\.eyJ|(?i:(password|secret|token)\\?"?\s*[:=])`)
	typeText  = regexp.MustCompile(`^("(string|number|bool|dynamic)"$|\[\s*"(list|set|map|object|tuple)",)`)
	plainName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)
)

type leaf struct {
	Path      string
	Raw       string
	Sensitive bool
	steps     []string
}

type marks map[string]bool

func markKey(steps []string) string { return strings.Join(steps, "\x00") }

func modelMarks(objects ...[]byte) marks {
	marked := marks{}
	for _, object := range objects {
		for _, path := range gjson.GetBytes(object, "sensitive_attributes").Array() {
			var steps []string
			for _, step := range path.Array() {
				steps = append(steps, unwrap(step.Get("value")).String())
			}
			marked[markKey(steps)] = true
		}
	}

	return marked
}

// has reports whether a path is marked.
func (m marks) has(steps []string) bool {
	if len(m) == 0 {
		return false
	}
	if m[""] || m[markKey(steps)] {
		return true
	}

	// Storage adds a "value" step below an attribute of any type, and marks leave it out.
	for i, step := range steps {
		if step == "value" && m[markKey(slices.Concat(steps[:i], steps[i+1:]))] {
			return true
		}
	}
	return false
}

// markNamedValue catches pairs such as {"name": "DB_PASSWORD", "value": "…"}.
// steps lead to the pair, and leaves are those inside it.
func markNamedValue(pair gjson.Result, steps []string, leaves []leaf) {
	if !pair.IsObject() || !strings.Contains(pair.Raw, `"value"`) {
		return
	}
	if !secretName.MatchString(pair.Get("name").Str + " " + pair.Get("key").Str) {
		return
	}

	for i, one := range leaves {
		inValue := len(one.steps) > len(steps) && one.steps[len(steps)] == "value"
		if inValue && !holdsNothing(one.Raw) {
			leaves[i].Sensitive = true
		}
	}
}

func modelSecrets(leaves []leaf) {
	var secrets []string
	for i, one := range leaves {
		looksSecret := one.Sensitive || slices.ContainsFunc(one.steps, secretName.MatchString) || secretValue.MatchString(one.Raw)
		if !looksSecret || !canBeSecret(one.Raw) {
			continue
		}
		leaves[i].Sensitive = true

		var parts flattener
		parts.walk("", nil, unwrap(gjson.Parse(one.Raw)))
		for _, part := range parts.leaves {
			if canBeSecret(part.Raw) {
				secrets = append(secrets, textOf(part.Raw))
			}
		}
	}

	for i, one := range leaves {
		for _, secret := range secrets {
			if textOf(one.Raw) == secret || len(secret) >= 6 && strings.Contains(textOf(one.Raw), secret) {
				leaves[i].Sensitive = true
			}
		}
	}
}

func canBeSecret(raw string) bool { return !holdsNothing(raw) && raw != "true" && raw != "false" }

func holdsNothing(raw string) bool { return raw == "null" || raw == `""` || raw == "[]" || raw == "{}" }

func modelLeaves(object []byte, marked marks) []leaf {
	f := flattener{marked: marked}
	gjson.GetBytes(object, "attributes").ForEach(f.addAttribute)
	modelSecrets(f.leaves)
	return f.leaves
}

type flattener struct {
	marked marks
	leaves []leaf
}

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
		f.leaves = append(f.leaves, leaf{Path: path, Raw: value.Raw, Sensitive: marked, steps: steps})
	}
}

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

func textOf(raw string) string {
	value := gjson.Parse(raw)
	if value.Type == gjson.String {
		return value.Str
	}
	return raw
}

// modelDiff returns the changes to the attributes, and the names of the attributes that they are in.
func modelDiff(beforeObject, afterObject []byte) (changes, names []attrs.Change) {
	marked := modelMarks(beforeObject, afterObject)
	before := modelLeaves(beforeObject, marked)
	after := modelLeaves(afterObject, marked)

	add := func(present, old, now leaf) {
		if sameValue(old.Raw, now.Raw) {
			return
		}
		changes = append(changes, attrs.Change{
			Path:      present.Path,
			Before:    json.RawMessage(old.Raw),
			After:     json.RawMessage(now.Raw),
			Sensitive: old.Sensitive || now.Sensitive,
		})
		if !slices.ContainsFunc(names, func(name attrs.Change) bool { return name.Path == present.steps[0] }) {
			names = append(names, attrs.Change{Path: present.steps[0]})
		}
	}

	unmatched := map[string]leaf{}
	for _, old := range before {
		unmatched[old.Path] = old
	}
	for _, now := range after {
		add(now, unmatched[now.Path], now)
		delete(unmatched, now.Path)
	}
	for _, old := range before {
		if _, gone := unmatched[old.Path]; gone {
			add(old, old, leaf{})
		}
	}
	return changes, names
}

func sameValue(a, b string) bool {
	if a == b || (a == "" && b == "null") || (a == "null" && b == "") {
		return true
	}

	// Writers differ in what they escape.
	return gjson.Parse(a).Type == gjson.Parse(b).Type && textOf(a) == textOf(b)
}
