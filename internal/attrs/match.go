package attrs

import (
	"bytes"
	"strings"
)

// Matcher returns a test for objects in which the attribute at path has the given value.
// The path may also be written with dots alone.
func Matcher(path, value string) func(object []byte) bool {
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\/`, r) }
	verbatim := !strings.ContainsFunc(value, needsEscape)
	wanted := []byte(value)

	inHCL := pathSearch{value: value, spell: func(to step) string { return string(to.appendTo(nil)) }}
	withDots := pathSearch{value: value, spell: func(to step) string { return "." + to.bare() }}

	return func(object []byte) bool {
		// Most objects are ruled out without parsing, unless their writer has escaped plain characters.
		if verbatim && !bytes.Contains(object, wanted) && !bytes.Contains(object, []byte(`\u00`)) {
			return false
		}

		for top := range attributesIn(string(object), nil, attributeFields...) {
			rest, isOnPath := strings.CutPrefix(path, top.name)
			if isOnPath && (inHCL.finds(top.node, rest) || withDots.finds(top.node, rest)) {
				return true
			}
		}
		return false
	}
}

// pathSearch looks for a value, and enters only the members that lie on its path.
type pathSearch struct {
	value string
	// spell returns what a step adds to a path.
	spell func(step) string
}

// finds takes the rest of the path, below the node.
func (s pathSearch) finds(n node, path string) bool {
	if n.isLeaf() {
		return path == "" && textOf(n.raw) == s.value
	}

	for to, member := range n.members {
		rest, isOnPath := strings.CutPrefix(path, s.spell(to))
		if isOnPath && s.finds(member, rest) {
			return true
		}
	}
	return false
}
