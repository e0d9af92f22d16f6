package store

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"kld/pkg/addr"
)

// The row of a resource is found by its block and module key. That of an object is found by those,
// its slot and its deposed key. The functions here make these keys, and are part of the stored format.

// moduleKey tells apart the resources of one block. It is empty if no module call on the way has a key.
func moduleKey(resource addr.Resource) string {
	if resource.String() == resource.Block().String() {
		return ""
	}
	return clip(resource.Module().String())
}

// slot is an instance key in a form that fits an index, and that sorts count indexes as
// numbers and before strings.
func slot(key addr.Key) string {
	text := key.String()
	if key.Kind() != addr.IntKeyKind {
		return clip(text)
	}

	// A letter for the length puts [9] before [10], and '#' sorts before the '[' of a string key.
	length := rune('a' + len(text))
	return "#" + string(length) + text
}

// objectID is an object's "id" attribute in the form in which it is indexed.
func objectID(id string) string {
	return clip(storable(id))
}

// clip makes text fit an index entry, which holds about 2,700 bytes, and keeps it unique.
func clip(text string) string {
	const keptBytes = 400
	if len(text) <= keptBytes {
		return text
	}

	start := strings.ToValidUTF8(text[:keptBytes], "") // the cut may fall within a character
	return fmt.Sprintf("%s~%x", start, digestOf(text, nil))
}

// storable makes text from a state fit a text column, which takes only UTF-8 without NUL.
// The row's JSON keeps the original.
func storable(text string) string {
	const replacement = string(utf8.RuneError)
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", replacement), replacement)
}
