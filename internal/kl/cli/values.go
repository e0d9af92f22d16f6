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

func (v *valueView) object(resource addr.Resource, body json.RawMessage) json.RawMessage {
	if v.showSensitive {
		return body
	}
	return attrs.Mask(resource, body)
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
