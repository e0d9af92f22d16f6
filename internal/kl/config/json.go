package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/tidwall/gjson"
	"github.com/zclconf/go-cty/cty"
)

// jsonElement is an element of a .tf.json file. HCL's own JSON parser hides the positions that cutting needs.
type jsonElement struct {
	key     string
	tags    []string
	content gjson.Result
	remove  Edit
}

// inBraces turns one member of an object into a JSON text of its own.
func inBraces(text []byte, member Span) []byte {
	return slices.Concat([]byte("{"), text[member.Start:member.End], []byte("}"))
}

// parseJSONMember parses one member of a text on its own. Its positions stay those of the whole text.
func parseJSONMember(text []byte, member Span) element {
	object := gjson.ParseBytes(inBraces(text, member))
	object.Index = member.Start - len("{")
	return jsonElement{content: object}.children()[0]
}

func spanOfJSON(value gjson.Result) Span {
	return Span{Start: value.Index, End: value.Index + len(value.Raw)}
}

func (e jsonElement) name() string     { return e.key }
func (e jsonElement) labels() []string { return e.tags }
func (e jsonElement) removal() Edit    { return e.remove }

// members visits an object, or each object of an array, which HCL treats alike.
func members(value gjson.Result, visit func(key, value gjson.Result)) {
	isArray := value.IsArray()
	if !isArray && !value.IsObject() {
		return
	}

	for key, member := range value.ForEach {
		if isArray {
			members(member, visit)
		} else {
			visit(key, member)
		}
	}
}

// commentKey is how JSON writes a comment in a block.
const commentKey = "//"

// Names are cloned, since gjson's strings would keep the whole text in memory.
func (e jsonElement) children() (elements []element) {
	members(e.content, func(key, value gjson.Result) {
		if key.Str != commentKey {
			member := Span{Start: key.Index, End: spanOfJSON(value).End}
			elements = append(elements, jsonElement{key: strings.Clone(key.Str), content: value, remove: Edit{Span: member}})
		}
	})
	return elements
}

func (e jsonElement) blocks(labels int) (elements []element) {
	switch {
	case labels > 0:
		members(e.content, func(label, value gjson.Result) {
			inner := jsonElement{key: e.key, tags: append(slices.Clip(e.tags), strings.Clone(label.Str)), content: value}
			elements = append(elements, inner.blocks(labels-1)...)
		})

	case e.content.IsArray():
		for _, body := range e.content.ForEach {
			elements = append(elements, jsonElement{key: e.key, tags: e.tags, content: body, remove: Edit{Span: spanOfJSON(body)}})
		}

	case e.content.IsObject():
		// A label without a block is an error, but a label with an empty list of blocks is not.
		e.remove = Edit{Span: spanOfJSON(e.content), Text: "[]"}
		elements = append(elements, e)
	}
	return elements
}

func (e jsonElement) visit(around Expression, found func(Expression)) {
	visitStrings(e.content, around.within(e.key), found)
}

func visitStrings(value gjson.Result, around Expression, found func(Expression)) {
	switch value.Type {
	case gjson.String:
		// A string that is no template is either a literal or the binary's to report.
		syntax, diagnostics := hclsyntax.ParseTemplate([]byte(value.Str), "", hcl.InitialPos)
		if !diagnostics.HasErrors() {
			around.Syntax = syntax
			around.literal = spanOfJSON(value)
			around.text = value.Str
			found(around)
		}

	case gjson.JSON:
		for key, member := range value.ForEach {
			if value.IsArray() {
				visitStrings(member, around, found)
				continue
			}
			if strings.Contains(key.Str, "{") {
				visitStrings(key, around, found)
			}

			// It may be a key of a map rather than an argument, so its name cannot make it transient.
			inner := around
			inner.Argument = key.Str
			visitStrings(member, inner, found)
		}
	}
}

func (e jsonElement) value() hcl.Expression {
	parsed, diagnostics := hcljson.ParseExpression([]byte(e.content.Raw), "")
	if diagnostics.HasErrors() {
		return nil
	}
	return parsed
}

func (e jsonElement) isOneExpression() bool {
	if e.content.Type != gjson.String || !strings.HasPrefix(e.content.Str, "${") {
		return false
	}

	syntax, _ := hclsyntax.ParseTemplate([]byte(e.content.Str), "", hcl.InitialPos) // an error gives another type
	_, isWrapped := syntax.(*hclsyntax.TemplateWrapExpr)
	return isWrapped
}

func staticJSON(text string) hclsyntax.Expression {
	if inner, wrapped := strings.CutPrefix(text, "${"); wrapped {
		text = strings.TrimSuffix(inner, "}")
	}

	if parsed := parseStatic(text); parsed != nil {
		return parsed
	}
	return &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text)}
}

func (e jsonElement) static() (items []hclsyntax.Expression) {
	for _, item := range e.content.Array() {
		items = append(items, staticJSON(item.Str))
	}
	return items
}

func (e jsonElement) pairs() (pairs [][2]hclsyntax.Expression) {
	members(e.content, func(key, value gjson.Result) {
		pairs = append(pairs, [2]hclsyntax.Expression{staticJSON(key.Str), staticJSON(value.Str)})
	})
	return pairs
}

func (e jsonElement) constant() cty.Value {
	if e.content.Type == gjson.JSON || e.content.Type == gjson.Null || strings.Contains(e.content.Str, "${") {
		return noValue
	}
	return cty.StringVal(strings.Clone(e.content.String()))
}

func (e jsonElement) field(name string) cty.Value {
	return jsonElement{content: e.content.Get(name)}.constant()
}

// dropStrayCommas mends JSON from which members or elements were taken out.
func dropStrayCommas(text []byte) {
	var previous byte
	lastComma := -1

	for i := 0; i < len(text); i++ {
		switch text[i] {
		case ' ', '\t', '\r', '\n':
			continue

		case ',':
			if previous == '{' || previous == '[' || previous == ',' {
				text[i] = ' '
				continue
			}
			lastComma = i

		case '}', ']':
			if previous == ',' {
				text[lastComma] = ' '
			}

		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
		previous = text[i]
	}
}
