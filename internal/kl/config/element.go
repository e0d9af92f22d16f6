package config

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// span is a range of bytes in a file.
type span struct{ start, end int }

// element is an argument or a block, in either syntax. JSON cannot tell the
// two apart without a provider's schema, so the caller asks for what it expects.
type element interface {
	name() string
	labels() []string
	// removal is the edit that takes the element out of its file.
	removal() edit
	// children treats the element as a block.
	children() []element
	// blocks treats the element as blocks with so many labels. JSON nests several in one member.
	blocks(labels int) []element
	// expressions visits every expression at or below the element.
	expressions(visit func(expression))
	// static returns the expression of an argument that holds bare references, such as depends_on, or each of a list.
	static() []hclsyntax.Expression
	// pairs is static for a map.
	pairs() [][2]hclsyntax.Expression
	// constant returns the value of an argument that refers to nothing, or a null.
	constant() cty.Value
	// field is constant for one field of an object.
	field(name string) cty.Value
}

// expression is parsed from the file itself or, in JSON, from the text of one string.
type expression struct {
	syntax hclsyntax.Expression
	// iterators are the names that enclosing dynamic blocks bind.
	iterators []string
	// literal is the span of the JSON string, and text its content.
	literal span
	text    string
}
