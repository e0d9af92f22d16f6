package hcltext

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/tidwall/gjson"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"kld/internal/attrs"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// Instance writes one object of an instance as a block, in the style of the binaries' `state show`. It masks nothing itself.
//
// The provider's schema would tell nested blocks from attributes. Without it, they are written as lists of objects.
func Instance(address addr.Instance, object statefile.Object) string {
	heading := "# " + address.String() + ":"
	if object.Deposed != "" {
		heading += " (deposed object " + object.Deposed + ")"
	} else if object.Facts().Tainted {
		heading += " (tainted)"
	}

	mode, resourceType, name := address.Resource.Block().Parts()
	keyword := "resource"
	if mode == addr.Data {
		keyword = "data"
	}

	attributes := gjson.GetBytes(object.Body, "attributes")
	if !attributes.IsObject() {
		attributes = gjson.GetBytes(object.Body, "attributes_flat")
	}
	return fmt.Sprintf("%s\n%s %q %q %s\n", ui.Escape(heading), keyword, resourceType, name, membersText(attributes, ""))
}

// blockIndent is the step by which `state show` indents.
const blockIndent = "    "

// membersText aligns the members of an object, and leaves out those that are null.
func membersText(object gjson.Result, indent string) string {
	var names, values []string
	width := 0

	object.ForEach(func(key, member gjson.Result) bool {
		member = withoutType(member)
		if member.Type == gjson.Null {
			return true
		}

		name := key.Str
		if !hclsyntax.ValidIdentifier(name) {
			name = strconv.Quote(name)
		}
		width = max(width, len(name))
		names = append(names, name)
		values = append(values, jsonText(member, indent+blockIndent))
		return true
	})
	if len(names) == 0 {
		return "{}"
	}

	var text strings.Builder
	for i, name := range names {
		fmt.Fprintf(&text, "%s%-*s = %s\n", indent+blockIndent, width, name, values[i])
	}
	return "{\n" + text.String() + indent + "}"
}

func jsonText(value gjson.Result, indent string) string {
	switch {
	case value.Raw == attrs.Masked:
		return "(sensitive value)"
	case value.Type == gjson.String:
		return stringText(value.Str, indent)
	case value.IsObject():
		return membersText(value, indent)
	case !value.IsArray() || value.Raw == "[]":
		return value.Raw
	}

	var text strings.Builder
	for _, element := range value.Array() {
		text.WriteString(indent + blockIndent + jsonText(element, indent+blockIndent) + ",\n")
	}
	return "[\n" + text.String() + indent + "]"
}

// withoutType unwraps an attribute of dynamic type, which a state stores as {"value": …, "type": …}.
func withoutType(attribute gjson.Result) gjson.Result {
	if !attribute.IsObject() {
		return attribute
	}

	members := attribute.Map()
	if len(members) != 2 || !members["value"].Exists() {
		return attribute
	}
	if _, err := ctyjson.UnmarshalType([]byte(members["type"].Raw)); err != nil {
		return attribute
	}
	return members["value"]
}
