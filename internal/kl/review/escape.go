package review

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"kld/internal/ui"
)

// Users' text appears only in code spans and in one fenced block. There Markdown, HTML, mentions and quick
// actions mean nothing, so it is enough that the text can end neither those nor its line nor its table cell.

// breaksOut matches the marks of code and of cells, and the start of a tag for the sake of lax renderers.
var breaksOut = regexp.MustCompile("[`|]|<[A-Za-z/!?]")

// escape spells such characters as HCL does in a string, so that a key or a value still reads true.
func escape(text string) string {
	return breaksOut.ReplaceAllStringFunc(ui.Escape(text), func(match string) string {
		return fmt.Sprintf(`\u%04x%s`, match[0], match[1:])
	})
}

// code returns a code span. It cuts a long text.
func code(text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return "`" + escape(clip(text)) + "`"
}

// sentence is code for prose, in which a backtick only quotes a command.
func sentence(text string) string { return code(strings.ReplaceAll(text, "`", "'")) }

// maxText is the most bytes that are shown of one address, value or message.
const maxText = 400

// clip cuts a long text, and says so.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}

	kept := strings.ToValidUTF8(text[:maxText], "")
	return fmt.Sprintf("%s… (%s cut)", kept, ui.Plural(len(text)-len(kept), "byte"))
}

// leadIn is how many bytes are shown ahead of a difference deep inside a long value.
const leadIn = 80

// clipToDifference cuts the two sides of a change so that their first difference shows.
// Cut only at their ends, two versions of a long policy would look the same.
func clipToDifference(before, after string) (string, string) {
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	if max(len(before), len(after)) <= maxText || same <= 2*leadIn {
		return clip(before), clip(after)
	}

	start := same - leadIn
	for !utf8.RuneStart(before[start]) {
		start++
	}

	notice := fmt.Sprintf("(%s cut) …", ui.Plural(start, "equal byte"))
	return notice + clip(before[start:]), notice + clip(after[start:])
}

var unsafeInLink = regexp.MustCompile(`[^A-Za-z0-9:/?#@&=+%._~-]`)

// link returns a Markdown link to an HTTP address.
func link(label, address string) string {
	encoded := unsafeInLink.ReplaceAllStringFunc(address, func(match string) string {
		return "%" + strings.ReplaceAll(fmt.Sprintf("% X", match), " ", "%")
	})
	return "[" + label + "](" + encoded + ")"
}
