package config

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// PathArgument is a value that a provider may take for the path of a file or a directory.
// No schema says which values those are, so kl goes by their names and their looks.
type PathArgument struct {
	Syntax hclsyntax.Expression
	// Certain is set if the argument's name leaves little doubt, as filename does and source does not.
	Certain bool
}

// The last words of the names of arguments that surely are paths, and of those that often are.
var (
	certainPathWords = strings.Fields("file files filename filenames dockerfile dir dirs directory path paths")
	likelyPathWords  = strings.Fields("source sources src chart context script manifest template config credentials kubeconfig")
)

// NamesOwnFile reports whether an item is the path of the file that its resource manages.
// A change to that file is drift, and no edit.
func (item *Item) NamesOwnFile() bool {
	piece := item.piece
	return item.Name == "filename" && piece.Keyword == "resource" && strings.HasPrefix(piece.Labels[0], "local_")
}

// PathArguments returns the parts of an expression that may be paths. It looks into lists and objects.
func (e Expression) PathArguments() []PathArgument {
	if e.Transient {
		return nil
	}
	return pathArguments(e.Syntax, e.Argument)
}

func pathArguments(syntax hclsyntax.Expression, name string) []PathArgument {
	var found []PathArgument

	switch syntax := syntax.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return pathArguments(syntax.Wrapped, name)

	case *hclsyntax.ParenthesesExpr:
		return pathArguments(syntax.Expression, name)

	case *hclsyntax.TupleConsExpr:
		for _, element := range syntax.Exprs {
			found = append(found, pathArguments(element, name)...)
		}
		return found

	case *hclsyntax.ObjectConsExpr:
		for _, entry := range syntax.Items {
			found = append(found, pathArguments(entry.ValueExpr, textOf(constantOf(entry.KeyExpr)))...)
		}
		return found
	}

	words := strings.Split(name, "_")
	lastWord := words[len(words)-1]
	switch {
	case words[0] == "output", words[0] == "working":
		// The provider writes there, or merely starts there.
		return nil
	case slices.Contains(certainPathWords, lastWord):
		// On its own, "path" more often lies in a URL or in a store of secrets.
		return []PathArgument{{Syntax: syntax, Certain: name != "path" && name != "paths"}}
	case slices.Contains(likelyPathWords, lastWord), looksLikePath(syntax):
		return []PathArgument{{Syntax: syntax}}
	}
	return nil
}

// looksLikePath reports whether an expression starts from path.module or its kin, or spells a name with a slash or an extension.
func looksLikePath(syntax hclsyntax.Expression) bool {
	readsFile := false
	VisitCalls(syntax, func(name string, _ *hclsyntax.FunctionCallExpr) {
		readsFile = readsFile || UsesOfFunction(name) == UsesFiles
	})
	if readsFile {
		// The value is then made from a file's content.
		return false
	}

	if slices.ContainsFunc(syntax.Variables(), func(traversal hcl.Traversal) bool { return traversal.RootName() == "path" }) {
		return true
	}

	template, isTemplate := syntax.(*hclsyntax.TemplateExpr)
	if !isTemplate {
		return false
	}

	var spelled string
	for _, part := range template.Parts {
		if literal, isLiteral := part.(*hclsyntax.LiteralValueExpr); isLiteral {
			spelled += textOf(literal.Val)
		}
	}
	return !strings.ContainsAny(spelled, ":\n") && (strings.Contains(spelled, "/") || path.Ext(spelled) != "")
}

// reachesProvider reports whether an item's value goes to a provider that could open files.
func reachesProvider(piece *Piece, item *Item) bool {
	switch blockTypes[piece.Keyword].kind {
	case Provider:
		return true
	case Resource:
		resourceType := piece.Labels[0]
		onlyStoresValues := resourceType == "terraform_data" || resourceType == "null_resource" || strings.HasPrefix(resourceType, "random_")
		return !onlyStoresValues && item.Name != "count" && item.Name != "for_each"
	}
	return false
}

func (item *Item) notePathArguments(part element) {
	item.visit(part, func(expression Expression) {
		if len(expression.PathArguments()) > 0 {
			item.Uses |= UsesPathArgument
		}
	})
}
