package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// nativeElement is an element of a .tf file. Exactly one of its fields is set.
type nativeElement struct {
	attribute *hclsyntax.Attribute
	block     *hclsyntax.Block
}

// parseNativeElement parses one element of a text on its own. Its positions stay those of the whole text.
func parseNativeElement(text []byte, at Span) element {
	// A heredoc is not closed until its last line has ended.
	part := slices.Concat(text[at.Start:at.End], []byte("\n"))
	parsed, diagnostics := hclsyntax.ParseConfig(part, "", hcl.Pos{Line: 1, Column: 1, Byte: at.Start})
	if diagnostics.HasErrors() {
		return nil
	}
	return elementsOf(parsed.Body.(*hclsyntax.Body))[0]
}

// elementsOf returns the arguments and blocks of a body, in the order of the text.
func elementsOf(body *hclsyntax.Body) []element {
	elements := make([]element, 0, len(body.Attributes)+len(body.Blocks))
	for _, attribute := range body.Attributes {
		elements = append(elements, nativeElement{attribute: attribute})
	}
	for _, block := range body.Blocks {
		elements = append(elements, nativeElement{block: block})
	}

	slices.SortFunc(elements, func(a, b element) int { return a.removal().Start - b.removal().Start })
	return elements
}

func (e nativeElement) name() string {
	if e.block != nil {
		return e.block.Type
	}
	return e.attribute.Name
}

func (e nativeElement) labels() []string {
	if e.block != nil {
		return e.block.Labels
	}
	return nil
}

func (e nativeElement) removal() Edit {
	if e.block != nil {
		return Edit{Span: spanOf(e.block.Range())}
	}
	return Edit{Span: spanOf(e.attribute.SrcRange)}
}

func spanOf(r hcl.Range) Span { return Span{Start: r.Start.Byte, End: r.End.Byte} }

func (e nativeElement) children() []element {
	if e.block == nil {
		return nil
	}
	return elementsOf(e.block.Body)
}

func (e nativeElement) blocks(labels int) []element {
	if e.block == nil || len(e.block.Labels) != labels {
		return nil
	}
	return []element{e}
}

func (e nativeElement) visit(around Expression, found func(Expression)) {
	around = around.within(e.name())
	if e.block == nil {
		around.Syntax = e.attribute.Expr
		found(around)
		return
	}

	inner := around
	if iterator, isDynamic := e.iterator(); isDynamic {
		inner.Iterators = append(slices.Clip(around.Iterators), iterator)
	}

	for _, child := range e.children() {
		// The collection is evaluated before its iterator is bound.
		if child.name() == "for_each" {
			child.visit(around, found)
		} else {
			child.visit(inner, found)
		}
	}
}

// iterator returns what a block binds, if it is a dynamic one.
func (e nativeElement) iterator() (iterator Iterator, isDynamic bool) {
	collection := e.block.Body.Attributes["for_each"]
	if e.block.Type != "dynamic" || len(e.block.Labels) != 1 || collection == nil {
		return Iterator{}, false
	}

	iterator = Iterator{Name: e.block.Labels[0], Collection: collection.Expr}
	if named := e.block.Body.Attributes["iterator"]; named != nil {
		iterator.Name = hcl.ExprAsKeyword(named.Expr)
	}
	return iterator, true
}

func (e nativeElement) value() hcl.Expression {
	if e.attribute == nil {
		return nil
	}
	return e.attribute.Expr
}

// A heredoc cannot be wrapped, since nothing may follow its end on the same line.
func (e nativeElement) isOneExpression() bool {
	if e.attribute == nil {
		return false
	}
	_, isTemplate := e.attribute.Expr.(*hclsyntax.TemplateExpr)
	return !isTemplate
}

func (e nativeElement) static() []hclsyntax.Expression {
	if e.attribute == nil {
		return nil
	}

	items := []hclsyntax.Expression{e.attribute.Expr}
	if list, ok := e.attribute.Expr.(*hclsyntax.TupleConsExpr); ok {
		items = slices.Clone(list.Exprs)
	}

	for i, item := range items {
		items[i] = unquoted(item)
	}
	return items
}

// unquoted reads a reference in quotes, as Terraform 0.11 wrote them and both binaries still accept.
func unquoted(syntax hclsyntax.Expression) hclsyntax.Expression {
	if key, ok := syntax.(*hclsyntax.ObjectConsKeyExpr); ok {
		syntax = key.Wrapped
	}

	if template, ok := syntax.(*hclsyntax.TemplateExpr); ok && template.IsStringLiteral() {
		if parsed := parseStatic(textOf(constantOf(template))); parsed != nil {
			return parsed
		}
	}
	return syntax
}

func parseStatic(text string) hclsyntax.Expression {
	parsed, diagnostics := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil
	}
	return parsed
}

func (e nativeElement) pairs() (pairs [][2]hclsyntax.Expression) {
	if e.attribute == nil {
		return nil
	}

	if object, ok := e.attribute.Expr.(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range object.Items {
			pairs = append(pairs, [2]hclsyntax.Expression{unquoted(item.KeyExpr), unquoted(item.ValueExpr)})
		}
	}
	return pairs
}

var noValue = cty.NullVal(cty.DynamicPseudoType)

func constantOf(syntax hclsyntax.Expression) cty.Value {
	value, diagnostics := syntax.Value(nil)
	if diagnostics.HasErrors() || !value.IsWhollyKnown() {
		return noValue
	}
	return value
}

func (e nativeElement) constant() cty.Value {
	if e.attribute == nil {
		return noValue
	}
	return constantOf(e.attribute.Expr)
}

func (e nativeElement) field(name string) cty.Value {
	if e.attribute == nil {
		return noValue
	}

	if object, ok := e.attribute.Expr.(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range object.Items {
			if textOf(constantOf(item.KeyExpr)) == name {
				return constantOf(item.ValueExpr)
			}
		}
	}
	return noValue
}

// textOf returns a string, number or bool as text, and anything else as "".
func textOf(value cty.Value) string {
	text, err := convert.Convert(value, cty.String)
	if err != nil || text.IsNull() {
		return ""
	}
	return text.AsString()
}
