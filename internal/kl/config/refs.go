package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"kld/pkg/addr"
)

// names returns the leading attribute names of a traversal, and the rest of it.
func names(traversal hcl.Traversal) (leading []string, rest hcl.Traversal) {
	leading = append(make([]string, 0, 4), traversal.RootName())
	for rest = traversal[1:]; len(rest) > 0; rest = rest[1:] {
		attribute, ok := rest[0].(hcl.TraverseAttr)
		if !ok {
			break
		}
		leading = append(leading, attribute.Name)
	}
	return leading, rest
}

// refOf follows the binaries exactly: module.a[0].id names one output, but
// module.a[*].id and module.a[each.key].id name the whole module.
func refOf(traversal hcl.Traversal) (Ref, bool) {
	parts, rest := names(traversal)
	length := 2
	switch parts[0] {
	case "count", "each", "self", "path", "terraform", "tofu":
		return Ref{}, false
	case "resource":
		parts = parts[1:]
	case "data", "ephemeral", "action":
		length = 3
	}
	if len(parts) < length {
		return Ref{}, false
	}
	ref := Ref{Symbol: local.Symbol(parts[:length]...)}
	if parts[0] != "module" {
		return ref, true
	}
	if len(parts) > 2 {
		ref.Output = parts[2]
	} else if len(rest) > 1 {
		if attribute, ok := rest[1].(hcl.TraverseAttr); ok {
			ref.Output, ref.Indexed = attribute.Name, true
		}
	}
	return ref, true
}

// note records what an expression refers to.
func (item *Item) note(e expression) {
	for _, traversal := range e.syntax.Variables() {
		if ref, ok := refOf(traversal); ok && !slices.Contains(e.iterators, traversal.RootName()) {
			item.Refs = append(item.Refs, ref)
		}
	}
	visitCalls(e.syntax, func(name string, _ *hclsyntax.FunctionCallExpr) {
		item.ReadsFiles = item.ReadsFiles || fileFunctions[name]
		if parts := strings.Split(name, "::"); parts[0] == "provider" && len(parts) > 2 {
			item.Functions = append(item.Functions, ProviderRef{parts[1], strings.Join(parts[2:len(parts)-1], "")})
		}
	})
}

func (item *Item) noteStatic(syntaxes ...hclsyntax.Expression) {
	for _, syntax := range syntaxes {
		item.note(expression{syntax: syntax})
	}
}

func visitCalls(syntax hclsyntax.Expression, visit func(name string, call *hclsyntax.FunctionCallExpr)) {
	_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			visit(strings.TrimPrefix(call.Name, "core::"), call)
		}
		return nil
	})
}

// addressText spells an address whose keys may be computed. Each computed key reads as [0], and goes to keys.
func addressText(syntax hclsyntax.Expression, keys func(...hclsyntax.Expression)) string {
	var (
		text      string
		traversal hcl.Traversal
	)
	switch e := syntax.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		traversal = e.Traversal
	case *hclsyntax.LiteralValueExpr:
		// The name of the null provider parses as a keyword.
		traversal = e.AsTraversal()
	case *hclsyntax.RelativeTraversalExpr:
		text, traversal = addressText(e.Source, keys), e.Traversal
	case *hclsyntax.IndexExpr:
		keys(e.Key)
		return addressText(e.Collection, keys) + "[0]"
	}
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			text = step.Name
		case hcl.TraverseAttr:
			text += "." + step.Name
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				text += addr.StringKey(step.Key.AsString()).String()
			} else {
				text += "[" + textOf(step.Key) + "]"
			}
		}
	}
	return text
}

// target returns the address that an item holds, or the zero Target.
func (item *Item) target() addr.Target {
	syntaxes := item.element.static()
	if len(syntaxes) != 1 {
		return addr.Target{}
	}
	text := addressText(syntaxes[0], item.noteStatic)
	target, err := addr.ParseTarget(text)
	if rest, prefixed := strings.CutPrefix(text, "resource."); err != nil && prefixed {
		target, _ = addr.ParseTarget(rest)
	}
	return target
}

func (item *Item) providerRef(syntax hclsyntax.Expression) ProviderRef {
	text, _, _ := strings.Cut(addressText(syntax, item.noteStatic), "[")
	name, alias, _ := strings.Cut(text, ".")
	return ProviderRef{name, alias}
}
