package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

type nativeElement struct {
	attribute *hclsyntax.Attribute
	block     *hclsyntax.Block
}

func elementsOf(body *hclsyntax.Body) []element {
	elements := make([]element, 0, len(body.Attributes)+len(body.Blocks))
	for _, attribute := range body.Attributes {
		elements = append(elements, nativeElement{attribute: attribute})
	}
	for _, block := range body.Blocks {
		elements = append(elements, nativeElement{block: block})
	}
	slices.SortFunc(elements, func(a, b element) int { return a.removal().start - b.removal().start })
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

func (e nativeElement) removal() edit {
	if e.block != nil {
		return edit{span: spanOf(e.block.Range())}
	}
	return edit{span: spanOf(e.attribute.SrcRange)}
}

func spanOf(r hcl.Range) span { return span{r.Start.Byte, r.End.Byte} }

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

func (e nativeElement) expressions(visit func(expression)) { e.visitWithin(nil, visit) }

func (e nativeElement) visitWithin(iterators []string, visit func(expression)) {
	if e.block == nil {
		visit(expression{syntax: e.attribute.Expr, iterators: iterators})
		return
	}
	inner := iterators
	if e.block.Type == "dynamic" && len(e.block.Labels) == 1 {
		iterator := e.block.Labels[0]
		if named := e.block.Body.Attributes["iterator"]; named != nil {
			iterator = hcl.ExprAsKeyword(named.Expr)
		}
		inner = append(slices.Clip(iterators), iterator)
	}
	for _, child := range e.children() {
		if child.name() == "for_each" {
			child.(nativeElement).visitWithin(iterators, visit)
		} else {
			child.(nativeElement).visitWithin(inner, visit)
		}
	}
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
	parsed, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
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
	if value, diags := syntax.Value(nil); !diags.HasErrors() && value.IsWhollyKnown() {
		return value
	}
	return noValue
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
	if text, err := convert.Convert(value, cty.String); err == nil && !text.IsNull() {
		return text.AsString()
	}
	return ""
}
