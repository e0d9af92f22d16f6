package console

import (
	"hash/crc32"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// templateFunctions return plain text, which the templates then escape for the place where it stands.
var templateFunctions = template.FuncMap{
	"static":    staticLink,
	"link":      link,
	"stateLink": stateLink,

	"count":  ui.Count[int64],
	"plural": ui.Plural[int64],
	"wide":   func(n int) int64 { return int64(n) },
	"minus":  func(a, b int64) int64 { return a - b },
	"bytes":  ui.Bytes,

	"ago":   ago,
	"exact": ui.Time,
	"took":  took,
	"clash": clash,

	"clip":       clipVisibly,
	"short":      func(text string) string { return text[:min(len(text), 8)] },
	"some":       ui.Some[string],
	"someStates": ui.Some[model.StateName],
	"sentence":   sentence,
	"actor":      actorOf,
	"address":    splitAddress,
}

func ago(moment time.Time) string {
	if time.Since(moment).Abs() < time.Minute {
		return "just now"
	}
	return humanize.Time(moment)
}

// took says how long an apply ran, or has been running. It is empty for one that has just stopped being heard from.
func took(apply model.Apply) string {
	switch {
	case apply.EndedAt != nil:
		return apply.EndedAt.Sub(apply.StartedAt).Round(time.Second).String()
	case apply.Outcome == model.Running:
		return max(time.Since(apply.StartedAt), 0).Round(time.Second).String()
	}
	return ""
}

// clash returns what a waiter and the apply in its way both need. It is empty if the waiter needs the whole state, or the lock is in its way.
func clash(wait api.Wait) string {
	for _, use := range []string{"changed", "read"} {
		if name, _, found := strings.Cut(wait.Reason, " is being "+use+" by the apply "+wait.Holder); found {
			return name
		}
	}
	return ""
}

// clip cuts text to so many characters, and shows where it has.
func clip(most int, text string) string {
	for offset := range text {
		if most == 0 {
			return text[:offset] + "…"
		}
		most--
	}
	return text
}

// clipVisibly also spells out the characters that would hide text or turn it around.
func clipVisibly(most int, text string) string { return ui.Escape(clip(most, text)) }

// sentence ends one of the API's messages with a full stop. It leaves the first letter, which may be that of an address.
func sentence(message string) string { return strings.TrimSuffix(message, ".") + "." }

// actor is someone who has done something, as a page shows them.
type actor struct {
	Name    string
	Initial string
	// Hue picks the colour of the badge, which helps to tell people apart in a list.
	Hue uint32
}

const hues = 6

func actorOf(text string) actor {
	name := strings.TrimPrefix(text, "member:")
	first, _ := utf8.DecodeRuneInString(name)

	return actor{Name: name, Initial: string(unicode.ToUpper(first)), Hue: crc32.ChecksumIEEE([]byte(name)) % hues}
}

// addressParts let a page play down the module path, with which many addresses in a list begin alike.
type addressParts struct {
	Module string
	Local  string
}

func splitAddress(text string) addressParts {
	instance, err := addr.ParseInstance(text)
	module := instance.Resource.Module().String()

	local, hasModule := strings.CutPrefix(text, module+".")
	if err != nil || !hasModule {
		return addressParts{Local: text}
	}
	return addressParts{Module: module + ".", Local: local}
}
