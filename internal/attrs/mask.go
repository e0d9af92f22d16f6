package attrs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Masked stands in for a sensitive value.
const Masked = `"(sensitive)"`

var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|private.?key|api.?key|access.?key|auth.?key|master.?key|` +
		`(primary|secondary|signing|encryption|client|account).?key|connection.?string|kube.?config|bcrypt|sensitive|(^|_)(pwd|psk)($|_)`)
	secretValue = regexp.MustCompile(`PRIVATE KEY-----|://[^/@\s:]*:[^/@\s]+@|\b(AKIA|ASIA)[0-9A-Z]{16}\b|\bgh[pousr]_\w{20}|\bxox[abp]-|` +
		`\bkld_[a-z]{3}_\w{20}|\beyJ[\w-]{10,}\.eyJ|(?i:(password|secret|token)\\?"?\s*[:=])`)
)

// markSensitive also finds copies of a sensitive value, which a state leaves unmarked.
func (f *flattener) markSensitive(object gjson.Result) {
	marked := map[string]bool{}
	for _, path := range object.Get("sensitive_attributes").Array() {
		var steps []string
		for _, step := range path.Array() {
			steps = append(steps, unwrap(step.Get("value")).String())
		}
		marked[strings.Join(steps, "\x00")] = true
	}
	secrets := map[string]bool{}
	for i := range f.leaves {
		leaf := &f.leaves[i]
		if holdsNothing(leaf.Raw) {
			continue
		}
		for depth := range len(leaf.steps) + 1 {
			leaf.Sensitive = leaf.Sensitive || marked[strings.Join(leaf.steps[:depth], "\x00")]
		}
		isFlag := leaf.Raw == "true" || leaf.Raw == "false"
		if !isFlag && (slices.ContainsFunc(leaf.steps, secretName.MatchString) || secretValue.MatchString(leaf.Raw)) {
			leaf.Sensitive = true
		}
		if leaf.Sensitive && !isFlag {
			secrets[textOf(leaf.Raw)] = true
		}
	}
	var embeddable []string
	for secret := range secrets {
		if len(secret) >= 6 && len(embeddable) < 200 {
			embeddable = append(embeddable, secret)
		}
	}
	for i := range f.leaves {
		text := textOf(f.leaves[i].Raw)
		if secrets[text] || slices.ContainsFunc(embeddable, func(secret string) bool { return strings.Contains(text, secret) }) {
			f.leaves[i].Sensitive = true
		}
	}
}

func holdsNothing(raw string) bool { return raw == "null" || raw == `""` || raw == "[]" || raw == "{}" }

// Mask returns an instance object with its sensitive values and its private data masked.
func Mask(object []byte) []byte {
	hidden := slices.DeleteFunc(Attributes(object), func(leaf Leaf) bool { return !leaf.Sensitive })
	if private := gjson.GetBytes(object, "private"); private.Type == gjson.String {
		hidden = append(hidden, Leaf{Raw: private.Raw, offset: private.Index})
	}
	slices.SortFunc(hidden, func(a, b Leaf) int { return a.offset - b.offset })
	var out []byte
	done := 0
	for _, leaf := range hidden {
		out = append(append(out, object[done:leaf.offset]...), Masked...)
		done = leaf.offset + len(leaf.Raw)
	}
	return append(out, object[done:]...)
}

// Bookkeeping returns an instance object without any of its values. Fields that kld does not know are left out too.
func Bookkeeping(object []byte) []byte {
	var kept []string
	gjson.ParseBytes(object).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "index_key", "status", "deposed", "provider", "schema_version", "dependencies", "depends_on", "create_before_destroy":
			kept = append(kept, key.Raw+":"+value.Raw)
		}
		return true
	})
	return []byte("{" + strings.Join(kept, ",") + "}")
}
