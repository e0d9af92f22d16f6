package cli

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/attrs"
	"kld/pkg/addr"
)

// valueView masks values unless the user asks for them.
type valueView struct {
	showSensitive bool
}

func (v *valueView) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&v.showSensitive, "show-sensitive", false, "show sensitive and secret-looking values")
}

// maskObject returns the JSON of an instance as it may be shown.
func (v *valueView) maskObject(resource addr.Resource, body json.RawMessage) json.RawMessage {
	if v.showSensitive {
		return body
	}
	return attrs.Mask(resource, body)
}

// maskChanges masks in place.
func (v *valueView) maskChanges(changes []attrs.Change) {
	if !v.showSensitive {
		attrs.MaskChanges(changes)
	}
}

// readable writes the JSON of one value for people. It undoes the escapes that only JSON's writers need.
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

// shorten cuts a long text for a table or a line of a diff, and marks the cut. --json always has the whole.
func shorten(text string) string {
	const width = 120

	runes := []rune(text)
	if len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return text
}

func (a *app) printAttributeChanges(changes []attrs.Change) {
	for _, change := range changes {
		// A caller who may not see values gets only the names.
		if change.Before == nil && change.After == nil {
			a.Printf("      %s", change.Path)
			continue
		}

		before := shorten(readable(string(change.Before)))
		after := shorten(readable(string(change.After)))
		a.Printf("      %s: %s -> %s", change.Path, before, after)
	}
}
