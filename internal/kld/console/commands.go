package console

// The commands that pages show are pasted into a POSIX shell, and some of their words were chosen by others.

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// command writes the call of kl that does the same as a page, on the visit's state. No word may begin with a dash unless it is an option.
func (v *Visit) command(words ...string) string {
	return commandLine(append(words, "--state", v.stateURL())...)
}

func (v *Visit) stateURL() string { return v.origin() + "/v1/states/" + v.stateName().String() }

// commandOn writes a call of kl that ends with an id, which may be any text.
func commandOn(id string, words ...string) string {
	if strings.HasPrefix(id, "-") {
		words = append(words, "--")
	}
	return commandLine(append(words, id)...)
}

func commandLine(words ...string) string {
	line := "kl"
	for _, word := range words {
		line += " " + shellWord(word)
	}
	return line
}

var plainWord = regexp.MustCompile(`^[\w./:@-]+$`)

// outsideQuotes takes a backslash out of the quotes too, since fish reads it as an escape within them.
var outsideQuotes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}

	isUnseen := func(r rune) bool { return !unicode.IsPrint(r) }
	if !strings.ContainsFunc(word, isUnseen) {
		return "'" + outsideQuotes.Replace(word) + "'"
	}

	// A terminal acts on a control character before any shell has seen the quotes around it.
	escaped := "$'"
	for _, char := range []byte(word) {
		if char < ' ' || char > '~' || char == '\'' || char == '\\' {
			escaped += fmt.Sprintf(`\%03o`, char)
		} else {
			escaped += string(rune(char))
		}
	}
	return escaped + "'"
}
