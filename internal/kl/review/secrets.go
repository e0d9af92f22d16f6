package review

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A secret is recognised elsewhere in a plan only if it is long enough not to turn up by chance.
const (
	minCopyLength     = 4
	minEmbeddedLength = 6
)

const masked = "(sensitive)"

// secrets are the sensitive values of a whole plan. The binary's marks are lost wherever a provider
// copies a value, and a comment has more readers than a plan file.
type secrets struct {
	exact    map[string]bool
	embedded *strings.Replacer
}

func secretsIn(document []byte) secrets {
	found := secrets{exact: map[string]bool{}}

	given := gjson.GetBytes(document, "variables").Map()
	for name, declared := range gjson.GetBytes(document, "configuration.root_module.variables").Map() {
		if declared.Get("sensitive").Bool() {
			found.add(given[name].Get("value"))
		}
	}

	for _, details := range []string{"resource_changes.#.change", "resource_drift.#.change", "output_changes"} {
		gjson.GetBytes(document, details).ForEach(func(_, detail gjson.Result) bool {
			found.addMarked(detail.Get("before"), detail.Get("before_sensitive"))
			found.addMarked(detail.Get("after"), detail.Get("after_sensitive"))
			return true
		})
	}

	// What a data source has returned is only here.
	found.addModule(gjson.GetBytes(document, "prior_state.values.root_module"))

	found.embedded = maskerOf(found.exact)
	return found
}

// addModule adds the sensitive values in a module of a state's JSON, and in those that it calls.
func (s secrets) addModule(module gjson.Result) {
	for _, resource := range module.Get("resources").Array() {
		s.addMarked(resource.Get("values"), resource.Get("sensitive_values"))
	}
	for _, child := range module.Get("child_modules").Array() {
		s.addModule(child)
	}
}

// maskerOf masks secrets inside longer text.
func maskerOf(exact map[string]bool) *strings.Replacer {
	var texts []string
	for secret := range exact {
		if len(secret) >= minEmbeddedLength {
			texts = append(texts, spellingsOf(secret)...)
		}
	}

	// The first match wins, so a secret that begins a longer one would leave the rest of that showing.
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })

	var pairs []string
	for _, text := range slices.Compact(texts) {
		pairs = append(pairs, text, masked)
	}
	return strings.NewReplacer(pairs...)
}

// spellingsOf returns a secret as it is, and as the key in a path, jsonencode and urlencode write it.
func spellingsOf(secret string) []string {
	withoutQuotes := func(quoted string) string { return quoted[1 : len(quoted)-1] }

	return []string{secret, withoutQuotes(strconv.Quote(secret)), withoutQuotes(quoteJSON(secret)), url.QueryEscape(secret)}
}

// addMarked adds the parts of a value for which marks, which has the value's shape, holds true.
func (s secrets) addMarked(value, marks gjson.Result) {
	if marks.Type == gjson.True {
		s.add(value)
		return
	}
	if !marksAny(marks) {
		return
	}

	members := membersOf(value)
	for step, inner := range membersOf(marks) {
		s.addMarked(members[step], inner)
	}
}

func (s secrets) add(value gjson.Result) {
	for _, member := range membersOf(value) {
		s.add(member)
	}

	isText := value.Type == gjson.String || value.Type == gjson.Number
	if isText && len(value.String()) >= minCopyLength {
		s.exact[value.String()] = true
	}
}

// occurIn reports whether the JSON of a value is a secret or holds one.
func (s secrets) occurIn(raw json.RawMessage) bool {
	text := gjson.ParseBytes(raw).String()
	return s.exact[text] || s.embedded.Replace(text) != text
}

// marksAny may also be true because of a key's name, which only costs time or hides more.
func marksAny(marks gjson.Result) bool { return strings.Contains(marks.Raw, "true") }

// membersOf returns the members of an object or an array by their key or index, and nothing for any other value.
func membersOf(value gjson.Result) map[string]gjson.Result {
	if !value.IsArray() {
		return value.Map()
	}

	members := map[string]gjson.Result{}
	for i, member := range value.Array() {
		members[strconv.Itoa(i)] = member
	}
	return members
}
