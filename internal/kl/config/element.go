package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Span is a range of bytes in a file.
type Span struct {
	Start, End int
}

// element is an argument or a block, in either syntax. JSON cannot tell the
// two apart without a provider's schema, so the caller asks for what it expects.
type element interface {
	name() string
	labels() []string
	// removal is the edit that takes the element out of its file.
	removal() Edit

	// children treats the element as a block.
	children() []element
	// blocks treats the element as blocks with so many labels. JSON nests several in one member.
	blocks(labels int) []element

	// visit calls found for every expression at or below the element. around describes the element's surroundings.
	visit(around Expression, found func(Expression))
	// value treats the element as an argument. It is nil for a block in the native syntax.
	value() hcl.Expression
	// isOneExpression reports whether the element is an argument whose value is just what visit finds.
	isOneExpression() bool

	// static returns the expression of an argument that holds bare references, such as depends_on, or each of a list.
	static() []hclsyntax.Expression
	// pairs is static for a map.
	pairs() [][2]hclsyntax.Expression
	// constant returns the value of an argument that refers to nothing, or a null.
	constant() cty.Value
	// field is constant for one field of an object.
	field(name string) cty.Value
}

// Expression is parsed from the file itself or, in JSON, from the text of one string.
type Expression struct {
	Syntax hclsyntax.Expression
	// Argument is the name of the innermost argument that holds it.
	Argument string
	// Iterators are bound by the dynamic blocks around it, outermost first. In JSON, kl does not see any.
	Iterators []Iterator
	// Transient is set if the value reaches no state and changes no plan, as that of a provisioner or a write-only argument.
	Transient bool

	inResource bool
	// literal is the span of the JSON string, and text its content.
	literal Span
	text    string
}

// Iterator is the name that a dynamic block binds to each element of a collection.
type Iterator struct {
	Name       string
	Collection hclsyntax.Expression
}

// within returns the surroundings of what lies inside an argument or a block of some name.
func (e Expression) within(name string) Expression {
	e.Transient = e.Transient || e.inResource && strings.HasSuffix(name, "_wo")
	e.Argument = name
	return e
}
