package attrs

import (
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// Copies of a secret are also looked for inside longer text, such as a URL.
const (
	// minEmbeddedLength keeps a short secret from matching by chance.
	minEmbeddedLength = 6
	// maxEmbeddedSecrets bounds the work on one object. Further secrets are found only as exact copies.
	maxEmbeddedSecrets = 200
)

// markSecrets marks the leaves that look like a secret, and the copies of secrets, which a state leaves unmarked.
// The leaves are some of those of the attributes, in their order. A secret counts wherever it is in the attributes.
func markSecrets(work *meter, leaves []Leaf, attributes []attribute) {
	finder := secretFinder{work: work, pending: leaves, exact: map[string]bool{}}
	for _, top := range attributes {
		finder.search(top.node, suspicion{byName: isSecretName(top.name)})
	}

	for i, leaf := range leaves {
		leaves[i].Sensitive = leaf.Sensitive || finder.occursIn(textOf(leaf.Raw))
	}
}

// secretFinder gathers the texts of one object's sensitive values.
type secretFinder struct {
	work *meter
	// pending are the leaves to be marked that the search has not reached yet.
	pending []Leaf

	exact map[string]bool
	// embedded are those that are also looked for inside longer text.
	embedded []string
}

// suspicion is what the way to a value says about it.
type suspicion struct {
	// byName is set if one of the steps suggests a secret.
	byName bool
	// byLabel is set within the value of a pair such as {"name": "DB_PASSWORD", "value": "…"}.
	byLabel bool
}

func (f *secretFinder) search(n node, above suspicion) {
	if n.isLeaf() {
		f.judge(n, above)
		return
	}

	hasSecretLabel := sync.OnceValue(func() bool {
		return isSecretName(gjson.Get(n.raw, "name").Str + " " + gjson.Get(n.raw, "key").Str)
	})

	for to, member := range n.members {
		if !f.work.advance(len(member.raw)) {
			return
		}

		f.search(member, suspicion{
			byName:  above.byName || isSecretName(to.key),
			byLabel: above.byLabel || to.key == "value" && hasSecretLabel(),
		})
	}
}

func (f *secretFinder) judge(leaf node, above suspicion) {
	sensitive := leaf.isMarked() || above.byLabel && !holdsNothing(leaf.raw)
	if canBeSecret(leaf.raw) && (sensitive || above.byName || looksLikeSecret(leaf.raw)) {
		sensitive = true

		// The leaf may be a whole list or map, each of whose values is a secret.
		parts := walker{work: f.work, visit: f.add}
		parts.walkUnlike(node{raw: unwrap(gjson.Parse(leaf.raw)).Raw}, "")
	}

	if len(f.pending) > 0 && f.pending[0].offset == leaf.offset {
		f.pending[0].Sensitive = sensitive
		f.pending = f.pending[1:]
	}
}

func (f *secretFinder) add(secret node) bool {
	text := textOf(secret.raw)
	if !canBeSecret(secret.raw) || f.exact[text] {
		return true
	}
	if !f.work.allocate(entryBytes) {
		return false
	}

	f.exact[text] = true
	if len(text) >= minEmbeddedLength && len(f.embedded) < maxEmbeddedSecrets {
		f.embedded = append(f.embedded, text)
	}
	return true
}

func (f *secretFinder) occursIn(text string) bool {
	if f.exact[text] {
		return true
	}

	for _, secret := range f.embedded {
		// In doubt, it does.
		if !f.work.advance(len(text)) || strings.Contains(text, secret) {
			return true
		}
	}
	return false
}

// canBeSecret rules out the values that are so common that masking their copies would hide half an object.
func canBeSecret(raw string) bool { return !holdsNothing(raw) && raw != "true" && raw != "false" }
