package values

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"kld/internal/kl/config"
)

// Effects is what the value of an item depends on outside the configuration.
type Effects struct {
	Files []FileRead
	// InTemplates holds the uses of the templates that it renders.
	InTemplates config.Uses
}

// Effects finds the files that an item reads. It counts both branches of every condition.
func (c Context) Effects(item *config.Item) Effects {
	if !item.Uses.Any(config.UsesFiles | config.UsesPathArgument) {
		return Effects{}
	}

	expressions, err := item.Expressions()
	if err != nil {
		// The file has changed meanwhile, so the item may read anything.
		return Effects{Files: []FileRead{{Function: "file"}}}
	}

	finder := &effectFinder{evaluator: c.evaluator}
	for _, expression := range expressions {
		finder.transient = expression.Transient
		finder.inExpression(c, item, expression)
	}
	return finder.found
}

// effectFinder walks expressions. Evaluating them would not do: HCL skips the
// body of a loop over something unknown, and what comes after it in a try.
type effectFinder struct {
	evaluator *Evaluator
	found     Effects
	transient bool
	// nesting counts the templates around the expression.
	nesting int
}

func (f *effectFinder) inExpression(c Context, item *config.Item, expression config.Expression) {
	var arguments []config.PathArgument
	if item.Uses.Any(config.UsesPathArgument) {
		arguments = expression.PathArguments()
	}
	if len(arguments) == 0 && !opensFiles(expression.Syntax) {
		return
	}

	f.evaluator.admitFunctions(expression.Syntax)
	f.inDynamicBlocks(c, expression, nil, func(scope *hcl.EvalContext) {
		f.walk(expression.Syntax, scope)
		for _, argument := range arguments {
			f.noteArgument(argument, scope)
		}
	})
}

// inDynamicBlocks calls visit for each combination of the iterators around an expression.
func (f *effectFinder) inDynamicBlocks(c Context, expression config.Expression, bound []binding, visit func(*hcl.EvalContext)) {
	scopeFor := func(syntax hclsyntax.Expression) *hcl.EvalContext {
		scope := c.scopeFor(syntax)
		for _, iterator := range bound {
			scope.Variables[iterator.name] = iterator.value
		}
		return scope
	}

	if len(bound) == len(expression.Iterators) {
		visit(scopeFor(expression.Syntax))
		return
	}

	next := expression.Iterators[len(bound)]
	f.evaluator.admitFunctions(next.Collection)

	isEmpty := true
	inElement := func(key, value cty.Value) {
		isEmpty = false
		element := binding{name: next.Name, value: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		f.inDynamicBlocks(c, expression, append(bound, element), visit)
	}
	eachElement(next.Collection, scopeFor(next.Collection), inElement)

	// The binaries validate a block that has no element too, and then open the files that it names outright.
	if isEmpty {
		before := len(f.found.Files)
		inElement(cty.DynamicVal, cty.DynamicVal)

		named := slices.DeleteFunc(f.found.Files[before:], func(read FileRead) bool { return !read.Known() })
		f.found.Files = f.found.Files[:before+len(named)]
	}
}

type binding struct {
	name  string
	value cty.Value
}

// eachElement visits the elements of a collection or, if those are not known, one unknown element.
func eachElement(collection hclsyntax.Expression, scope *hcl.EvalContext, visit func(key, value cty.Value)) {
	elements, diagnostics := collection.Value(scope)
	elements, _ = elements.Unmark()

	if diagnostics.HasErrors() || !elements.IsKnown() || !elements.CanIterateElements() {
		visit(cty.DynamicVal, cty.DynamicVal)
		return
	}
	if elements.IsNull() {
		return
	}

	for key, value := range elements.Elements() {
		visit(key, value)
	}
}

func opensFiles(syntax hclsyntax.Expression) bool {
	found := false
	config.VisitCalls(syntax, func(name string, _ *hclsyntax.FunctionCallExpr) {
		found = found || config.UsesOfFunction(name) == config.UsesFiles || name == "templatestring"
	})
	return found
}

// walk notes every call of a file function at or below an expression.
func (f *effectFinder) walk(syntax hclsyntax.Expression, scope *hcl.EvalContext) {
	_ = hclsyntax.Walk(syntax, &callWalker{finder: f, scope: scope})
}

// callWalker leaves the inside of each loop to a walk of its own, with the loop's names bound.
type callWalker struct {
	finder *effectFinder
	scope  *hcl.EvalContext
	// loops counts those around the present node.
	loops int
}

func (w *callWalker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case *hclsyntax.ForExpr:
		if w.loops == 0 && opensFiles(node) {
			w.finder.walkLoop(node, w.scope)
		}
		w.loops++

	case *hclsyntax.FunctionCallExpr:
		if w.loops == 0 {
			w.finder.noteCall(node, w.scope)
		}
	}
	return nil
}

func (w *callWalker) Exit(node hclsyntax.Node) hcl.Diagnostics {
	if _, isLoop := node.(*hclsyntax.ForExpr); isLoop {
		w.loops--
	}
	return nil
}

func (f *effectFinder) walkLoop(loop *hclsyntax.ForExpr, scope *hcl.EvalContext) {
	f.walk(loop.CollExpr, scope)

	eachElement(loop.CollExpr, scope, func(key, value cty.Value) {
		inner := scope.NewChild()
		inner.Variables = map[string]cty.Value{loop.KeyVar: key, loop.ValVar: value}

		for _, part := range []hclsyntax.Expression{loop.KeyExpr, loop.ValExpr, loop.CondExpr} {
			if part != nil {
				f.walk(part, inner)
			}
		}
	})
}

func (f *effectFinder) noteCall(call *hclsyntax.FunctionCallExpr, scope *hcl.EvalContext) {
	name := config.FunctionName(call)
	if config.UsesOfFunction(name) != config.UsesFiles && name != "templatestring" || len(call.Args) == 0 {
		return
	}

	args := make([]cty.Value, len(call.Args))
	for i, arg := range call.Args {
		var diagnostics hcl.Diagnostics
		args[i], diagnostics = arg.Value(scope)

		// The binary has the same error, and so does not get to the call.
		if diagnostics.HasErrors() && i == 0 {
			return
		}
	}
	if args[0].IsNull() {
		return
	}

	first, known := String(args[0])
	read := FileRead{Function: name, Transient: f.transient, InTemplate: f.nesting > 0}

	switch {
	case name == "templatestring":
		if known {
			f.walkTemplate(f.evaluator.parseTemplate(first), args)
		}
		return

	case name == "fileset":
		glob, globIsKnown := String(args[len(args)-1])
		if known && globIsKnown && isPortableGlob(glob) && len(args) == 2 {
			read.Path = f.evaluator.pattern(first, glob)
		}

	case known:
		read.Path = f.evaluator.Resolve(first)
		if name == "templatefile" {
			f.walkTemplate(f.evaluator.template(read.Path), args)
		}

	default:
		read.Suffix = knownSuffix(call.Args[0], scope)
	}
	f.found.Files = append(f.found.Files, read)
}

func (f *effectFinder) walkTemplate(template hclsyntax.Expression, args []cty.Value) {
	if template == nil || len(args) != 2 {
		return
	}
	if f.nesting >= maxTemplateNesting {
		f.found.Files = append(f.found.Files, FileRead{Function: "templatefile", InTemplate: true})
		return
	}

	config.VisitCalls(template, func(name string, _ *hclsyntax.FunctionCallExpr) {
		f.found.InTemplates |= config.UsesOfFunction(name)
	})

	f.nesting++
	f.walk(template, f.evaluator.scopeOfTemplate(template, args[1]))
	f.nesting--
}

func (f *effectFinder) noteArgument(argument config.PathArgument, scope *hcl.EvalContext) {
	eachValue := func(visit func(cty.Value)) {
		value, diagnostics := argument.Syntax.Value(scope)
		value, _ = value.Unmark()

		switch {
		case diagnostics.HasErrors(), value.IsNull():
		case value.IsKnown() && value.CanIterateElements():
			for _, element := range value.Elements() {
				visit(element)
			}
		default:
			visit(value)
		}
	}

	eachValue(func(value cty.Value) {
		name, known := String(value)
		switch {
		case known && couldNameFile(name):
			isNearby := !filepath.IsAbs(expandHome(name)) || strings.HasPrefix(name, f.evaluator.Cwd) || strings.HasPrefix(name, f.evaluator.Working)
			f.found.Files = append(f.found.Files, FileRead{Path: f.evaluator.resolveForProvider(name), MayBeDir: isNearby})
		case !value.IsKnown() && argument.Certain:
			f.found.Files = append(f.found.Files, FileRead{Suffix: knownSuffix(argument.Syntax, scope)})
		}
	})
}

func couldNameFile(text string) bool {
	const longestPath = 4096
	return text != "" && len(text) <= longestPath && !strings.ContainsAny(text, "\n\x00") && !strings.Contains(text, "://")
}

// knownSuffix returns how the name of a file ends, where the rest of its path is unknown.
// A known start tells nothing, since the unknown part may climb out of it.
func knownSuffix(syntax hclsyntax.Expression, scope *hcl.EvalContext) string {
	template, isTemplate := syntax.(*hclsyntax.TemplateExpr)
	if !isTemplate {
		return ""
	}

	var suffix string
	for _, part := range template.Parts {
		value, _ := part.Value(scope) // an error leaves it unknown
		if text, known := String(value); known {
			suffix += text
		} else {
			suffix = ""
		}
	}
	return suffix[strings.LastIndex(suffix, "/")+1:]
}
