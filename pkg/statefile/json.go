package statefile

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// view reads JSON that is known to be valid without copying it.
// Strings taken from the result share its memory.
func view(text []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(text), len(text)))
}

func appendQuoted(out []byte, s string) []byte {
	out, _ = jsontext.AppendQuote(out, s) // the only error is invalid UTF-8, which it replaces
	return out
}

// member locates the value of a member of a compact object.
func member(object []byte, name string) (start, end int, found bool) {
	view(object).ForEach(func(key, value gjson.Result) bool {
		if key.Str != name {
			return true
		}
		start = value.Index
		end = start + len(value.Raw)
		found = true
		return false
	})
	return start, end, found
}

// setMember returns a copy of a compact object in which one member has the given value.
func setMember(object []byte, name string, value []byte) []byte {
	if start, end, found := member(object, name); found {
		return slices.Concat(object[:start], value, object[end:])
	}

	reopened := bytes.Clone(object[:len(object)-1])
	return append(appendMember(reopened, name, value), '}')
}

// appendMember adds to an object that is still open.
func appendMember(object []byte, name string, value []byte) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	object = appendQuoted(object, name)
	object = append(object, ':')
	return append(object, value...)
}

// compact appends valid JSON to out without its white space, and measures its nesting.
// Unlike the library's, it does not validate a second time, and it runs on every byte of every write.
func compact(out, text []byte) (result []byte, deepest int) {
	depth := 0
	start := 0 // of the text that is yet to be copied
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i+1)
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		case ' ', '\t', '\r', '\n':
			out = append(out, text[start:i]...)
			for i+1 < len(text) && text[i+1] <= ' ' {
				i++
			}
			start = i + 1
		}
	}
	return append(out, text[start:]...), deepest
}

// closingQuote finds the end of a string: the next quote after an even number of backslashes.
func closingQuote(text []byte, from int) int {
	for {
		quote := from + bytes.IndexByte(text[from:], '"')
		backslashes := 0
		for text[quote-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return quote
		}
		from = quote + 1
	}
}
