package addr

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// KeyKind tells count indexes, for_each keys and absent keys apart.
type KeyKind uint8

// The kinds of key, in the order in which they sort.
const (
	NoKey KeyKind = iota
	IntKeyKind
	StringKeyKind
)

// Key is the count index or for_each key of an instance. The zero Key is absent.
type Key struct {
	text   string
	number int
	kind   KeyKind
}

// IntKey returns the key of a count instance.
func IntKey(n int) Key { return Key{kind: IntKeyKind, number: n} }

// StringKey returns the key of a for_each instance, normalised as Terraform does.
func StringKey(s string) Key { return Key{kind: StringKeyKind, text: norm.NFC.String(s)} }

// Kind returns the kind of k.
func (k Key) Kind() KeyKind { return k.kind }

// String returns k with its brackets, or "" when it is absent.
func (k Key) String() string {
	switch k.kind {
	case IntKeyKind:
		return "[" + strconv.Itoa(k.number) + "]"
	case StringKeyKind:
		return "[" + quote(k.text) + "]"
	}
	return ""
}

// Compare orders keys as a state file does.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.kind, other.kind), cmp.Compare(k.number, other.number), strings.Compare(k.text, other.text))
}

// Each of escapedChars is written as a backslash and the letter at the same index.
const (
	escapedChars  = "\n\r\t\"\\"
	escapeLetters = `nrt"\`
)

// quote follows HCL's rules, which are neither Go's nor JSON's.
func quote(s string) string {
	var out strings.Builder
	out.WriteByte('"')
	for i, r := range s {
		escape := strings.IndexRune(escapedChars, r)
		switch {
		case escape >= 0:
			out.WriteByte('\\')
			out.WriteByte(escapeLetters[escape])
		case (r == '$' || r == '%') && strings.HasPrefix(s[i+1:], "{"):
			// Doubled, so that it does not begin a template.
			out.WriteRune(r)
			out.WriteRune(r)
		case unicode.IsPrint(r):
			out.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	out.WriteByte('"')
	return out.String()
}
