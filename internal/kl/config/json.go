package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/tidwall/gjson"
	"github.com/zclconf/go-cty/cty"
)

// jsonElement is an element of a .tf.json file. HCL's own JSON parser hides the positions that cutting needs.
type jsonElement struct {
	key    string
	tags   []string
	value  gjson.Result
	remove edit
}

func spanOfJSON(value gjson.Result) span { return span{value.Index, value.Index + len(value.Raw)} }

func (e jsonElement) name() string     { return e.key }
func (e jsonElement) labels() []string { return e.tags }
func (e jsonElement) removal() edit    { return e.remove }

// members visits an object, or each object of an array, which HCL treats alike.
func members(value gjson.Result, visit func(key, value gjson.Result)) {
	isArray := value.IsArray()
	if isArray || value.IsObject() {
		value.ForEach(func(key, member gjson.Result) bool {
			if isArray {
				members(member, visit)
			} else {
				visit(key, member)
			}
			return true
		})
	}
}

func (e jsonElement) children() (elements []element) {
	members(e.value, func(key, value gjson.Result) {
		if key.Str != "//" {
			elements = append(elements, jsonElement{key: key.Str, value: value, remove: edit{span: span{key.Index, spanOfJSON(value).end}}})
		}
	})
	return elements
}

func (e jsonElement) blocks(labels int) (elements []element) {
	switch {
	case labels > 0:
		members(e.value, func(label, value gjson.Result) {
			inner := jsonElement{key: e.key, tags: append(slices.Clip(e.tags), label.Str), value: value}
			elements = append(elements, inner.blocks(labels-1)...)
		})
	case e.value.IsArray():
		e.value.ForEach(func(_, body gjson.Result) bool {
			elements = append(elements, jsonElement{e.key, e.tags, body, edit{span: spanOfJSON(body)}})
			return true
		})
	case e.value.IsObject():
		// A label without a block is an error, but a label with an empty list of blocks is not.
		elements = append(elements, jsonElement{e.key, e.tags, e.value, edit{spanOfJSON(e.value), "[]"}})
	}
	return elements
}

func (e jsonElement) expressions(visit func(expression)) { visitStrings(e.value, visit) }

func visitStrings(value gjson.Result, visit func(expression)) {
	switch value.Type {
	case gjson.String:
		// A string that is no template is either a literal or the binary's to report.
		if syntax, diags := hclsyntax.ParseTemplate([]byte(value.Str), "", hcl.InitialPos); !diags.HasErrors() {
			visit(expression{syntax: syntax, literal: spanOfJSON(value), text: value.Str})
		}
	case gjson.JSON:
		value.ForEach(func(key, member gjson.Result) bool {
			if strings.Contains(key.Str, "{") {
				visitStrings(key, visit)
			}
			visitStrings(member, visit)
			return true
		})
	}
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
	for _, item := range e.value.Array() {
		items = append(items, staticJSON(item.Str))
	}
	return items
}

func (e jsonElement) pairs() (pairs [][2]hclsyntax.Expression) {
	members(e.value, func(key, value gjson.Result) {
		pairs = append(pairs, [2]hclsyntax.Expression{staticJSON(key.Str), staticJSON(value.Str)})
	})
	return pairs
}

func (e jsonElement) constant() cty.Value {
	if e.value.Type == gjson.JSON || e.value.Type == gjson.Null || strings.Contains(e.value.Str, "${") {
		return noValue
	}
	return cty.StringVal(e.value.String())
}

func (e jsonElement) field(name string) cty.Value {
	return jsonElement{value: e.value.Get(name)}.constant()
}

// dropStrayCommas mends JSON from which members or elements were taken out.
func dropStrayCommas(text []byte) {
	var previous byte
	pending := -1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case ' ', '\t', '\r', '\n':
			continue
		case ',':
			if previous == '{' || previous == '[' || previous == ',' {
				text[i] = ' '
				continue
			}
			pending = i
		case '}', ']':
			if previous == ',' {
				text[pending] = ' '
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
