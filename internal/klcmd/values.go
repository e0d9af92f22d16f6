package klcmd

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kld/internal/attrs"
	"kld/internal/ui"
)

// valueView masks values unless the user asks for them.
type valueView struct {
	showSensitive bool
}

func (v *valueView) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&v.showSensitive, "show-sensitive", false, "show sensitive and secret-looking values")
}

func (v *valueView) object(body json.RawMessage) json.RawMessage {
	if v.showSensitive {
		return body
	}
	return attrs.Mask(body)
}

func (v *valueView) changes(changes []attrs.Change) {
	if !v.showSensitive {
		attrs.MaskChanges(changes)
	}
}

// readable undoes the escapes that only JSON's writers need.
func readable(raw string) string {
	var text string
	switch {
	case raw == attrs.Masked:
		return strings.Trim(raw, `"`)
	case raw == "":
		return "(none)"
	case raw[0] == '"' && json.Unmarshal([]byte(raw), &text) == nil:
		return strconv.Quote(text)
	}
	return raw
}

func shorten(text string) string {
	const width = 120
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return text
}

func (a *app) printAttributeChanges(changes []attrs.Change) {
	for _, change := range changes {
		if change.Before == nil && change.After == nil {
			a.Printf("      %s", change.Path)
		} else {
			a.Printf("      %s: %s -> %s", change.Path, shorten(readable(string(change.Before))), shorten(readable(string(change.After))))
		}
	}
}

// moment is a flag that holds a version number or a time, in the form that kld takes.
type moment string

func (m *moment) Set(text string) error {
	if _, err := strconv.ParseUint(text, 10, 63); err == nil {
		*m = moment(text)
		return nil
	}
	var ago ui.Duration
	if ago.Set(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)).UTC().Format(time.RFC3339Nano))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			// Times are printed to the second, and one that was copied from a listing should find its version.
			if parsed.Nanosecond() == 0 {
				parsed = parsed.Add(time.Second - time.Microsecond)
			}
			*m = moment(parsed.UTC().Format(time.RFC3339Nano))
			return nil
		}
	}
	return fmt.Errorf("expected %s; a time without a zone is UTC", atUsage)
}

func (m *moment) String() string { return string(*m) }
func (m *moment) Type() string   { return "when" }
