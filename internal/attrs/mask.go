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
	// secretName matches the name of an attribute, a key, an output or a resource type that suggests a secret.
	secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|private.?key|api.?key|access.?key|auth.?key|master.?key|` +
		`(primary|secondary|signing|encryption|client|account).?key|connection.?string|kube.?config|bcrypt|sensitive|(^|_)(pwd|psk)($|_)`)

	// secretValue matches private keys, URLs with a password, well-known kinds of token, and text such as password=….
	secretValue = regexp.MustCompile(`PRIVATE KEY-----|://[^/@\s:]*:[^/@\s]+@|\b(AKIA|ASIA)[0-9A-Z]{16}\b|\bgh[pousr]_\w{20}|\bxox[abp]-|` +
		`\bkld_[a-z]{3}_\w{20}|\beyJ[\w-]{10,}\.eyJ|(?i:(password|secret|token)\\?"?\s*[:=])`)
)

// payloads are the plain names under which a resource that exists to hold a secret keeps it. Older binaries do not mark them.
var payloads = []string{"value", "result", "data", "binary_data", "string_data", "data_json", "plaintext", "payload"}

// Copies of a secret are also looked for inside longer text, such as a URL.
const (
	// minEmbeddedLength keeps a short secret from matching by chance.
	minEmbeddedLength = 6
	// maxEmbeddedSecrets bounds the work on one object. Further secrets are found only as exact copies.
	maxEmbeddedSecrets = 200
)

// marks are the paths that are sensitive, each written by markKey. The empty path marks everything.
type marks map[string]bool

func markKey(steps []string) string { return strings.Join(steps, "\x00") }

// marksOf returns what any of the objects lists in "sensitive_attributes", and the payloads if the resource holds a secret.
func marksOf(resource addr.Resource, objects ...[]byte) marks {
	marked := marks{}

	_, resourceType, _ := resource.Block().Parts()
	if secretName.MatchString(resourceType) || resourceType == "aws_ssm_parameter" {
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
func markNamedValue(pair gjson.Result, steps []string, leaves []Leaf) {
	if !pair.IsObject() || !strings.Contains(pair.Raw, `"value"`) {
		return
	}
	if !secretName.MatchString(pair.Get("name").Str + " " + pair.Get("key").Str) {
		return
	}

	for i, leaf := range leaves {
		inValue := len(leaf.steps) > len(steps) && leaf.steps[len(steps)] == "value"
		if inValue && !holdsNothing(leaf.Raw) {
			leaves[i].Sensitive = true
		}
	}
}

// markSecrets marks what looks like a secret, and the copies of secrets, which a state leaves unmarked.
func markSecrets(leaves []Leaf) {
	secrets := secretSet{exact: map[string]bool{}}

	for i := range leaves {
		leaf := &leaves[i]
		if !canBeSecret(leaf.Raw) {
			continue
		}

		if leaf.Sensitive || slices.ContainsFunc(leaf.steps, secretName.MatchString) || secretValue.MatchString(leaf.Raw) {
			leaf.Sensitive = true
			secrets.add(leaf.Raw)
		}
	}

	for i := range leaves {
		if secrets.occurIn(textOf(leaves[i].Raw)) {
			leaves[i].Sensitive = true
		}
	}
}

// secretSet holds the texts of one object's sensitive values.
type secretSet struct {
	exact map[string]bool
	// embedded are those that are also looked for inside longer text.
	embedded []string
}

// add takes the JSON of a sensitive leaf. That may be a whole list or map, each of whose values is a secret.
func (s *secretSet) add(raw string) {
	var parts flattener
	parts.walk("", nil, unwrap(gjson.Parse(raw)))

	for _, part := range parts.leaves {
		text := textOf(part.Raw)
		if !canBeSecret(part.Raw) || s.exact[text] {
			continue
		}

		s.exact[text] = true
		if len(text) >= minEmbeddedLength && len(s.embedded) < maxEmbeddedSecrets {
			s.embedded = append(s.embedded, text)
		}
	}
}

func (s *secretSet) occurIn(text string) bool {
	return s.exact[text] || slices.ContainsFunc(s.embedded, func(secret string) bool { return strings.Contains(text, secret) })
}

// canBeSecret rules out the values that are so common that masking their copies would hide half an object.
func canBeSecret(raw string) bool { return !holdsNothing(raw) && raw != "true" && raw != "false" }

func holdsNothing(raw string) bool { return raw == "null" || raw == `""` || raw == "[]" || raw == "{}" }

// Mask returns an instance object with its sensitive values and its private data masked.
func Mask(resource addr.Resource, object []byte) []byte {
	leaves := leavesOf(object, marksOf(resource, object), "attributes", "attributes_flat", "identity")
	hidden := slices.DeleteFunc(leaves, func(leaf Leaf) bool { return !leaf.Sensitive })

	private := gjson.GetBytes(object, "private")
	if private.Type == gjson.String {
		hidden = append(hidden, Leaf{Raw: private.Raw, offset: private.Index})
	}
	slices.SortFunc(hidden, func(a, b Leaf) int { return a.offset - b.offset })

	// All that lies between the hidden values is copied byte for byte.
	var masked []byte
	copied := 0
	for _, leaf := range hidden {
		masked = append(masked, object[copied:leaf.offset]...)
		masked = append(masked, Masked...)
		copied = leaf.offset + len(leaf.Raw)
	}
	return append(masked, object[copied:]...)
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
