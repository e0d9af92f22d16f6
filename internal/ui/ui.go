// Package ui prints results for people and for programs.
// Text that users wrote is escaped on its way out, so it cannot steer a terminal.
package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/jedib0t/go-pretty/v6/table"
	"golang.org/x/term"
)

// Streams are where a command reads and writes. Results go to Out, everything else to Err.
type Streams struct {
	In  io.Reader
	Out io.Writer
	Err io.Writer
}

// System returns the streams of the process.
func System() Streams { return Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr} }

// IsTerminal reports whether a stream is a terminal.
func IsTerminal[T any](stream T) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Printf writes a line of a result. Its arguments are escaped; its format is not.
func (s Streams) Printf(format string, args ...any) { writeLine(s.Out, format, args) }

// Notef writes a line of progress or a diagnostic, escaped like Printf.
func (s Streams) Notef(format string, args ...any) { writeLine(s.Err, format, args) }

func writeLine(out io.Writer, format string, args []any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int, int64, uint64, float64:
			// Numbers stay numbers, for verbs such as %d. All else becomes text.
			safe[i] = arg
		default:
			safe[i] = Escape(fmt.Sprint(arg))
		}
	}

	_, _ = fmt.Fprintf(out, format+"\n", safe...)
}

// Escape spells out control characters and those that reorder text.
func Escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			out.WriteString(`\n`)
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

var lineBreak = regexp.MustCompile(`\s*\n\s*`)

// OneLine joins the lines of an error, which may quote another program. Other white space stays: it may be part of an address.
func OneLine(err error) string {
	return lineBreak.ReplaceAllString(strings.TrimSpace(err.Error()), " ")
}

// JSON prints a result for programs.
func JSON[T any](s Streams, value T) error {
	encoder := json.NewEncoder(s.Out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Table prints aligned columns under a header.
func (s Streams) Table(header []string, rows [][]string) {
	style := table.StyleDefault
	style.Options = table.OptionsNoBordersAndSeparators
	style.Box.PaddingLeft = ""
	style.Box.PaddingRight = "  "

	out := table.NewWriter()
	out.SetStyle(style)
	out.SuppressTrailingSpaces()

	out.AppendHeader(escapedRow(header))
	for _, cells := range rows {
		out.AppendRow(escapedRow(cells))
	}

	_, _ = fmt.Fprintln(s.Out, out.Render())
}

func escapedRow(cells []string) table.Row {
	row := make(table.Row, len(cells))
	for i, cell := range cells {
		row[i] = Escape(cell)
	}
	return row
}

// Count writes a number with thousands separators.
func Count[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Plural writes a number and its noun.
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Some names the first few of a list, and counts the rest.
func Some[T any](items []T, shown int) string {
	names := make([]string, min(len(items), shown))
	for i := range names {
		names[i] = fmt.Sprint(items[i])
	}

	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-shown)
	}
	return strings.Join(names, ", ")
}

// Bytes writes a size in decimal units.
func Bytes(n int64) string { return strings.Replace(humanize.Bytes(uint64(max(n, 0))), "kB", "KB", 1) }

// Time writes a moment in UTC, in the form that --at accepts.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }
