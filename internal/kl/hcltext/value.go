// Package hcltext writes outputs and instances as the binaries show them, from a state's JSON alone.
package hcltext

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"kld/internal/ui"
)

const indentStep = "  "

// valueText writes a value in the style of the binaries' `output`. indent is that of the line on which it starts.
func valueText(value cty.Value, indent string) string {
	valueType := value.Type()

	switch {
	case value.IsNull():
		return nullText(valueType)
	case valueType == cty.String:
		return stringText(value.AsString(), indent)
	case valueType == cty.Number:
		return value.AsBigFloat().Text('f', -1)
	case valueType == cty.Bool:
		return strconv.FormatBool(value.True())
	}

	hasKeys := valueType.IsObjectType() || valueType.IsMapType()
	var lines []string
	for key, element := range value.Elements() {
		text := valueText(element, indent+indentStep)
		if hasKeys {
			lines = append(lines, strconv.Quote(key.AsString())+" = "+text)
		} else {
			lines = append(lines, text+",")
		}
	}

	text := enclose("[", lines, "]", indent)
	if hasKeys {
		text = enclose("{", lines, "}", indent)
	}
	if conversion := conversionTo(valueType); conversion != "" {
		return conversion + "(" + text + ")"
	}
	return text
}

// enclose puts lines between brackets, one step further in.
func enclose(opening string, lines []string, closing, indent string) string {
	if len(lines) == 0 {
		return opening + closing
	}

	lineStart := "\n" + indent + indentStep
	return opening + lineStart + strings.Join(lines, lineStart) + "\n" + indent + closing
}

// conversionTo names the function that gives a type, or returns "" if there is none.
func conversionTo(valueType cty.Type) string {
	switch {
	case valueType.IsPrimitiveType():
		return "to" + valueType.FriendlyName()
	case valueType.IsListType():
		return "tolist"
	case valueType.IsSetType():
		return "toset"
	case valueType.IsMapType():
		return "tomap"
	}
	return ""
}

func nullText(valueType cty.Type) string {
	switch {
	case valueType == cty.DynamicPseudoType:
		return "null"
	case valueType.IsPrimitiveType():
		return conversionTo(valueType) + "(null)"
	case valueType.IsCollectionType():
		return conversionTo(valueType) + "(null) /* of " + valueType.ElementType().FriendlyName() + " */"
	}
	return "null /* " + valueType.FriendlyName() + " */"
}

// stringText writes several lines as a heredoc, unless they could steer a terminal.
func stringText(text, indent string) string {
	steers := func(r rune) bool {
		return r != '\n' && r != '\t' && ui.Escape(string(r)) != string(r)
	}
	if !strings.Contains(text, "\n") || strings.ContainsFunc(text, steers) {
		return strconv.Quote(text)
	}

	lines := strings.Split(text, "\n")
	marker := "EOT"
	for slices.ContainsFunc(lines, func(line string) bool { return strings.TrimSpace(line) == marker }) {
		marker += "_"
	}

	opening := "<<" + marker
	if indent != "" {
		opening = "<<-" + marker
	}
	return strings.Join(slices.Concat([]string{opening}, lines, []string{marker}), "\n"+indent)
}
