package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"kld/pkg/addr"
)

// Ref is a reference to a declaration of the same module, which may match none, or to each.key or each.value.
type Ref struct {
	// Name is such as "var.size", "module.db", "data.aws_ami.base" or EachKey.
	Name string
	// Steps lead from there to the part that is read, as far as kl can follow them.
	Steps []Step
	// Transient is as in Expression.
	Transient bool
}

// The names of references to the for_each of the declaration itself.
const (
	EachKey   = "each.key"
	EachValue = "each.value"
)

// Symbol returns the symbol that the reference names.
func (r Ref) Symbol() addr.Symbol { return here.Symbol(r.Name) }

// IsEach reports whether the reference is to each.key or each.value.
func (r Ref) IsEach() bool { return r.Name == EachKey || r.Name == EachValue }

// StepKind is a way to take a part of a value.
type StepKind uint8

const (
	// ByName is .name or ["name"].
	ByName StepKind = iota + 1
	// ByNumber is [0].
	ByNumber
	// ByRef is an index that is one reference, such as [each.key].
	ByRef
	// ByExpression is any other index.
	ByExpression
	// BySplat is [*].
	BySplat
)

// Step is one step into a value.
type Step struct {
	Kind StepKind
	// Text is the name or the number.
	Text string
	// Ref is set for ByRef.
	Ref *Ref
	// Dotted tells .name from ["name"].
	Dotted bool
	// ByLookup is set if it is written as a call of lookup.
	ByLookup bool
}

// IsEachKey reports whether the step is [each.key].
func (s Step) IsEachKey() bool {
	return s.Kind == ByRef && s.Ref.Name == EachKey && len(s.Ref.Steps) == 0
}

// noteAll records the references and uses of every expression in an element.
func (item *Item) noteAll(part element) { item.visit(part, item.note) }

// noteStatic records references that are not evaluated, such as those of depends_on.
func (item *Item) noteStatic(syntaxes ...hclsyntax.Expression) {
	for _, syntax := range syntaxes {
		item.note(Expression{Syntax: syntax})
	}
}

func (item *Item) note(expression Expression) {
	traversals := slices.DeleteFunc(expression.Syntax.Variables(), func(traversal hcl.Traversal) bool {
		return slices.ContainsFunc(expression.Iterators, func(bound Iterator) bool { return bound.Name == traversal.RootName() })
	})

	chains := chainsIn(expression.Syntax, traversals)
	for _, traversal := range traversals {
		item.Uses |= usesOfTraversal(traversal)

		ref, isRef := refOf(traversal)
		if isRef {
			ref.Steps = append(ref.Steps, chains[traversal.SourceRange().Start.Byte]...)
			ref.Transient = expression.Transient
			item.Refs = append(item.Refs, ref)
		}
	}

	VisitCalls(expression.Syntax, func(name string, _ *hclsyntax.FunctionCallExpr) {
		if uses := UsesOfFunction(name); uses != UsesChance || !expression.Transient {
			item.Uses |= uses
		}
		if name == "templatestring" {
			// It opens no file itself, but its template may.
			item.Uses |= UsesFiles
		}

		// Such a name is provider::NAME::FUNCTION or, in OpenTofu, provider::NAME::ALIAS::FUNCTION.
		parts := strings.Split(name, "::")
		if parts[0] == "provider" && len(parts) > 2 {
			provider := ProviderRef{Name: parts[1], Alias: strings.Join(parts[2:len(parts)-1], "")}
			item.facts().Functions = append(item.facts().Functions, provider)
		}
	})
}

// UsesOfFunction returns what a call of a built-in function adds to the uses of an item.
func UsesOfFunction(name string) Uses {
	switch name {
	case "file", "fileexists", "fileset", "filebase64", "templatefile",
		"filemd5", "filesha1", "filesha256", "filesha512", "filebase64sha256", "filebase64sha512":
		return UsesFiles
	case "abspath":
		return UsesAbspath | UsesLocation
	case "pathexpand":
		return UsesLocation
	case "sensitive":
		return UsesSensitive
	case "timestamp", "plantimestamp", "uuid", "bcrypt":
		return UsesChance
	}

	// The functions of providers must be pure, but this one of the local provider looks at the disk.
	if strings.HasSuffix(name, "::direxists") {
		return UsesChance
	}
	return 0
}

func usesOfTraversal(traversal hcl.Traversal) Uses {
	if len(traversal) < 2 {
		return 0
	}

	switch [2]string{traversal.RootName(), stepOf(traversal[1]).Text} {
	case [2]string{"path", "module"}:
		return UsesModulePath
	case [2]string{"path", "cwd"}:
		return UsesLocation
	case [2]string{"terraform", "workspace"}, [2]string{"tofu", "workspace"}:
		return UsesWorkspace
	}
	return 0
}

// refOf reports false for a traversal that names no declaration, such as path.module.
func refOf(traversal hcl.Traversal) (ref Ref, isRef bool) {
	parts := []string{traversal.RootName()}
	rest := traversal[1:]
	length := 2

	switch parts[0] {
	case "count", "self", "path", "terraform", "tofu":
		return Ref{}, false
	case "each":
		// The bare object is both its parts; its value tells more than its key.
		if len(rest) == 0 {
			return Ref{Name: EachValue}, true
		}
	case "resource":
		parts = nil
	case "data", "ephemeral", "action":
		length = 3
	}

	for len(parts) < length {
		if len(rest) == 0 || stepOf(rest[0]).Kind != ByName {
			return Ref{}, false
		}
		parts = append(parts, stepOf(rest[0]).Text)
		rest = rest[1:]
	}
	return Ref{Name: strings.Join(parts, "."), Steps: stepsOf(rest)}, true
}

func stepsOf(traversal hcl.Traversal) []Step {
	var steps []Step
	for _, traverser := range traversal {
		steps = append(steps, stepOf(traverser))
	}
	return steps
}

func stepOf(traverser hcl.Traverser) Step {
	switch step := traverser.(type) {
	case hcl.TraverseAttr:
		return Step{Kind: ByName, Text: step.Name, Dotted: true}
	case hcl.TraverseIndex:
		switch step.Key.Type() {
		case cty.String:
			return Step{Kind: ByName, Text: textOf(step.Key)}
		case cty.Number:
			return Step{Kind: ByNumber, Text: textOf(step.Key)}
		}
	}
	return Step{Kind: ByExpression}
}

// chainsIn finds the steps that follow a traversal without being part of it, such as [each.key].id.
// It returns them by the offset of the traversal. free are the traversals that name nothing bound inside the expression.
func chainsIn(syntax hclsyntax.Expression, free []hcl.Traversal) map[int][]Step {
	if len(free) == 0 {
		return nil
	}

	isFree := make(map[int]bool, len(free))
	for _, traversal := range free {
		isFree[traversal.SourceRange().Start.Byte] = true
	}

	chains := map[int][]Step{}
	_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		start, steps := chainOf(node, isFree)
		traversal, isTraversal := start.(*hclsyntax.ScopeTraversalExpr)

		// Outer nodes come first, and have the longer chain.
		if isTraversal && chains[traversal.SrcRange.Start.Byte] == nil {
			chains[traversal.SrcRange.Start.Byte] = steps
		}
		return nil
	})
	return chains
}

// chainOf returns the expression that a node takes a part of, and the steps that lead there.
func chainOf(node hclsyntax.Node, isFree map[int]bool) (start hclsyntax.Node, steps []Step) {
	switch node := node.(type) {
	case *hclsyntax.RelativeTraversalExpr:
		start, steps = chainOf(node.Source, isFree)
		return start, append(steps, stepsOf(node.Traversal)...)

	case *hclsyntax.IndexExpr:
		start, steps = chainOf(node.Collection, isFree)
		return start, append(steps, indexStep(node.Key, isFree))

	case *hclsyntax.FunctionCallExpr:
		if FunctionName(node) == "lookup" && len(node.Args) >= 2 && !node.ExpandFinal {
			step := indexStep(node.Args[1], isFree)
			step.ByLookup = true

			// Whatever follows may apply to the default instead.
			start, steps = chainOf(node.Args[0], isFree)
			return start, append(steps, step, Step{Kind: ByExpression})
		}

	case *hclsyntax.SplatExpr:
		start, steps = chainOf(node.Source, isFree)
		_, each := chainOf(node.Each, isFree)

		// Whatever follows applies to the list and not to its elements. The last step keeps it from being read as theirs.
		return start, slices.Concat(steps, []Step{{Kind: BySplat}}, each, []Step{{Kind: ByExpression}})
	}
	return node, nil
}

func indexStep(key hclsyntax.Expression, isFree map[int]bool) Step {
	if literal, isTemplate := key.(*hclsyntax.TemplateExpr); isTemplate && literal.IsStringLiteral() {
		return Step{Kind: ByName, Text: textOf(constantOf(literal))}
	}

	traversal, isTraversal := key.(*hclsyntax.ScopeTraversalExpr)
	if !isTraversal || !isFree[traversal.SrcRange.Start.Byte] {
		return Step{Kind: ByExpression}
	}

	ref, isRef := refOf(traversal.Traversal)
	if !isRef {
		return Step{Kind: ByExpression}
	}
	return Step{Kind: ByRef, Ref: &ref}
}

// VisitCalls visits the function calls of an expression, from the outside in.
func VisitCalls(syntax hclsyntax.Expression, visit func(name string, call *hclsyntax.FunctionCallExpr)) {
	_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall {
			visit(FunctionName(call), call)
		}
		return nil
	})
}

// FunctionName returns the name of a call without the optional namespace of the built-in functions.
func FunctionName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}

// addressText spells an address whose keys may be computed. Each computed key reads as [0], and goes to keys.
func addressText(syntax hclsyntax.Expression, keys func(...hclsyntax.Expression)) string {
	var (
		text      string
		traversal hcl.Traversal
	)
	switch syntax := syntax.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		traversal = syntax.Traversal
	case *hclsyntax.LiteralValueExpr:
		// The name of the null provider parses as a keyword.
		traversal = syntax.AsTraversal()
	case *hclsyntax.RelativeTraversalExpr:
		text = addressText(syntax.Source, keys)
		traversal = syntax.Traversal
	case *hclsyntax.IndexExpr:
		keys(syntax.Key)
		return addressText(syntax.Collection, keys) + "[0]"
	}

	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			text = step.Name
		case hcl.TraverseAttr:
			text += "." + step.Name
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				text += addr.StringKey(textOf(step.Key)).String()
			} else {
				text += "[" + textOf(step.Key) + "]"
			}
		}
	}
	return text
}
