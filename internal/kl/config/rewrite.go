package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// Relocation describes the mirror of the file system in which a cut is planned.
//
// The cut is planned there but applied in the real directory, and every
// expression is evaluated in both. So each rewrite of a path gives the plain
// run's value in the mirror, and changes nothing outside it.
type Relocation struct {
	// Mirror is the directory that stands for Volume, which is empty except on Windows.
	Mirror, Volume string
	// ReadRealFiles are the items whose file functions must go past the mirror, whose root holds the cut files.
	ReadRealFiles map[*Item]bool
}

// rewrite returns the edits that narrow an item, and that keep its value when its file is moved.
func (s *Source) rewrite(item *Item, cut Cut) ([]Edit, error) {
	decl := item.Decl()
	keys, isNarrowed := cut.Narrowed[decl]
	isNarrowed = isNarrowed && item == decl.Repetition()

	isMoved := item.Uses.Any(UsesAbspath) || item.Uses.Any(UsesModulePath) && !cut.IsRoot || cut.Relocation.ReadRealFiles[item]
	if !isNarrowed && !isMoved {
		return nil, nil
	}

	expressions, err := item.Expressions()
	if err != nil {
		return nil, err
	}

	var edits []Edit
	for _, expression := range expressions {
		var w wrapper
		if isNarrowed {
			w.narrow(expression.Syntax, item.Name, keys)
		}
		w.relocateCalls(expression.Syntax, cut.Relocation, cut.Relocation.ReadRealFiles[item])
		if !cut.IsRoot {
			w.pinModulePath(expression.Syntax, s.Dir)
		}
		edits = append(edits, w.editsOf(expression)...)
	}
	return edits, nil
}

// wrapper collects the edits to one expression. It must be told of them from the outside in.
type wrapper struct {
	openers, replacements, closers []Edit
}

func (w *wrapper) wrap(inner hclsyntax.Expression, before, after string) {
	at := spanOf(inner.Range())
	w.openers = append(w.openers, Edit{Span: Span{Start: at.Start, End: at.Start}, Text: before})
	w.closers = append(w.closers, Edit{Span: Span{Start: at.End, End: at.End}, Text: after})
}

// narrow leaves the original expression in place, since the binary takes the dependencies from it.
func (w *wrapper) narrow(repetition hclsyntax.Expression, name string, keys []string) {
	if template, isWrapped := repetition.(*hclsyntax.TemplateWrapExpr); isWrapped {
		repetition = template.Wrapped
	}

	if name == "count" {
		w.wrap(repetition, "0 * (", ")")
		return
	}

	entries := make([]string, len(keys))
	for i, key := range keys {
		entries[i] = quoted(key) + " = true"
	}

	// The outer loop only names the object, so that it is built once and not for each key.
	before := fmt.Sprintf("[for kl_keys in [{ %s }] : { for k, v in (", strings.Join(entries, ", "))
	w.wrap(repetition, before, ") : k => v if try(kl_keys[k], false) }][0]")
}

func (w *wrapper) relocateCalls(syntax hclsyntax.Expression, to Relocation, readRealFiles bool) {
	mirror := quoted(to.Mirror)
	volume := quoted(to.Volume)

	VisitCalls(syntax, func(name string, call *hclsyntax.FunctionCallExpr) {
		hasPath := UsesOfFunction(name) == UsesFiles && len(call.Args) > 0 && !call.ExpandFinal

		switch {
		case name == "abspath":
			w.wrap(call, "replace(", fmt.Sprintf(", %s, %s)", mirror, volume))
		case hasPath && readRealFiles:
			realPath := fmt.Sprintf("replace(abspath(pathexpand(p)), %s, %s)", mirror, volume)
			w.wrap(call.Args[0], "[for p in [", fmt.Sprintf(`] : startswith(abspath("."), %s) ? %s : p][0]`, mirror, realPath))
		}
	})
}

// pinModulePath keeps the reference, since a condition that refers to nothing is an error.
func (w *wrapper) pinModulePath(syntax hclsyntax.Expression, dir string) {
	pinned := "([path.module, " + quoted(dir) + "][1])"

	for _, traversal := range syntax.Variables() {
		if usesOfTraversal(traversal) == UsesModulePath {
			w.replacements = append(w.replacements, Edit{Span: spanOf(traversal[:2].SourceRange()), Text: pinned})
		}
	}
}

// editsOf returns the edits to the file that holds an expression.
func (w *wrapper) editsOf(expression Expression) []Edit {
	// Wrappers that end together close from the inside out.
	slices.Reverse(w.closers)
	edits := slices.Concat(w.openers, w.replacements, w.closers)

	isInJSON := expression.literal != Span{}
	if len(edits) == 0 || !isInJSON {
		return edits
	}

	literal, _ := json.Marshal(string(applyEdits([]byte(expression.text), edits))) // a string always marshals
	return []Edit{{Span: expression.literal, Text: string(literal)}}
}

func quoted(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
