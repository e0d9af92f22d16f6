package attrs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

// Masked stands in for a sensitive value.
const Masked = `"(sensitive)"`

var (
	secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|private.?key|api.?key|access.?key|auth.?key|master.?key|` +
		`(primary|secondary|signing|encryption|client|account).?key|connection.?string|kube.?config|bcrypt|sensitive|(^|_)(pwd|psk)($|_)`)
	secretValue = regexp.MustCompile(`PRIVATE KEY-----|://[^/@\s:]*:[^/@\s]+@|\b(AKIA|ASIA)[0-9A-Z]{16}\b|\bgh[pousr]_\w{20}|\bxox[abp]-|` +
		`\bkld_[a-z]{3}_\w{20}|\beyJ[\w-]{10,}\.eyJ|(?i:(password|secret|token)\\?"?\s*[:=])`)
)

// payloads are the plain names under which a resource that exists to hold a secret keeps it. Older binaries do not mark them.
var payloads = []string{"value", "result", "data", "binary_data", "string_data", "data_json", "plaintext", "payload"}

// marks are the paths of "sensitive_attributes".
type marks map[string]bool

func marksOf(resource addr.Resource, objects ...[]byte) marks {
	marked := marks{}
	if _, resourceType, _ := resource.Block().Parts(); secretName.MatchString(resourceType) || resourceType == "aws_ssm_parameter" {
		for _, name := range payloads {
			marked[name] = true
		}
	}
	for _, object := range objects {
		for _, path := range gjson.GetBytes(object, "sensitive_attributes").Array() {
			var steps []string
			for _, step := range path.Array() {
				steps = append(steps, unwrap(step.Get("value")).String())
			}
			marked[strings.Join(steps, "\x00")] = true
		}
	}
	return marked
}

// has allows for the "value" step that storage adds below an attribute of any type, and that marks leave out.
func (m marks) has(steps []string) bool {
	if len(m) == 0 {
		return false
	}
	if m[""] || m[strings.Join(steps, "\x00")] {
		return true
	}
	for i, step := range steps {
		if step == "value" && m[strings.Join(slices.Concat(steps[:i], steps[i+1:]), "\x00")] {
			return true
		}
	}
	return false
}

// markNamedValue catches pairs such as {"name": "DB_PASSWORD", "value": "…"}.
func markNamedValue(object gjson.Result, steps []string, leaves []Leaf) {
	if !object.IsObject() || !strings.Contains(object.Raw, `"value"`) || !secretName.MatchString(object.Get("name").Str+" "+object.Get("key").Str) {
		return
	}
	for i, leaf := range leaves {
		if len(leaf.steps) > len(steps) && leaf.steps[len(steps)] == "value" && !holdsNothing(leaf.Raw) {
			leaves[i].Sensitive = true
		}
	}
}

// markSecrets marks what looks like a secret, and the copies of secrets, which a state leaves unmarked.
func markSecrets(leaves []Leaf) {
	const minEmbedded, maxEmbedded = 6, 200
	var (
		secrets    = map[string]bool{}
		embeddable []string
	)
	for i := range leaves {
		leaf := &leaves[i]
		if holdsNothing(leaf.Raw) || isFlag(leaf.Raw) {
			continue
		}
		if leaf.Sensitive = leaf.Sensitive || slices.ContainsFunc(leaf.steps, secretName.MatchString) || secretValue.MatchString(leaf.Raw); !leaf.Sensitive {
			continue
		}
		var parts flattener
		parts.walk("", nil, unwrap(gjson.Parse(leaf.Raw)))
		for _, part := range parts.leaves {
			if text := textOf(part.Raw); !holdsNothing(part.Raw) && !isFlag(part.Raw) && !secrets[text] {
				if secrets[text] = true; len(text) >= minEmbedded && len(embeddable) < maxEmbedded {
					embeddable = append(embeddable, text)
				}
			}
		}
	}
	for i := range leaves {
		text := textOf(leaves[i].Raw)
		if secrets[text] || slices.ContainsFunc(embeddable, func(secret string) bool { return strings.Contains(text, secret) }) {
			leaves[i].Sensitive = true
		}
	}
}

func isFlag(raw string) bool { return raw == "true" || raw == "false" }

func holdsNothing(raw string) bool { return raw == "null" || raw == `""` || raw == "[]" || raw == "{}" }

// Mask returns an instance object with its sensitive values and its private data masked.
func Mask(resource addr.Resource, object []byte) []byte {
	hidden := slices.DeleteFunc(leavesOf(object, marksOf(resource, object), "attributes", "attributes_flat", "identity"), func(leaf Leaf) bool { return !leaf.Sensitive })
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
