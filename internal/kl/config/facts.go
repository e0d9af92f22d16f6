package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"kld/internal/reason"
	"kld/pkg/addr"
)

// Facts is what an item says about its declaration, beyond its references.
type Facts struct {
	// Constant is the text of a source, an alias, a flag, an address, a version or a backend's type, where it refers to nothing.
	Constant string
	// Provider is the configuration that the item chooses, and Passed those that it hands to a module.
	Provider ProviderRef
	Passed   []PassedProvider
	// Functions are the providers whose functions it calls.
	Functions    []ProviderRef
	Requirements []Requirement
	// ScopedData holds the type and the name of each data source of a check.
	ScopedData [][2]string
	// CreateBeforeDestroy is "true" or "false" if a lifecycle block sets it.
	CreateBeforeDestroy string
	Conditions          bool
}

// PassedProvider is one entry of a call's providers.
type PassedProvider struct {
	Inner, Outer ProviderRef
}

// Requirement is one entry of required_providers.
type Requirement struct {
	Name, Source string
	// Version is its constraint.
	Version string
	Digest  Digest
}

func (item *Item) facts() *Facts {
	if item.Facts == nil {
		item.Facts = &Facts{}
	}
	return item.Facts
}

// noteFacts fills in an item's references, uses and facts. It is where the arguments of the language get their meaning.
func (s *summariser) noteFacts(piece *Piece, item *Item, part element) {
	kind := blockTypes[piece.Keyword].kind
	is := func(name string, kinds ...Kind) bool {
		for _, wanted := range kinds {
			if item.Name == name && kind == wanted {
				return true
			}
		}
		return false
	}

	if piece.Keyword == "resource" {
		item.Uses |= InResource
	}
	if is("provisioner", Resource, Removed) || is("connection", Resource, Removed) {
		item.Uses |= Provisions
	}

	switch {
	case kind == Settings:
		s.noteSetting(item, part)

	case is("type", Variable), is("default", Variable), is("description", Variable, Output):
		// These are literal, even where JSON makes them look like templates.

	case is("depends_on", Resource, Call, Output):
		item.noteStatic(part.static()...)

	case is("provider", Resource, Import, Action):
		for _, syntax := range part.static() {
			item.facts().Provider = item.providerRef(syntax)
		}

	case is("providers", Call):
		for _, pair := range part.pairs() {
			passed := PassedProvider{Inner: item.providerRef(pair[0]), Outer: item.providerRef(pair[1])}
			item.facts().Passed = append(item.facts().Passed, passed)
		}

	case is("_", Call):
		s.fail(reason.UnknownConstruct, item.Span.Start, "rename the variable, and pass it as an ordinary argument",
			"kl does not follow the arguments of an escaping block")

	case is("from", Moved, Removed), is("to", Moved, Import):
		if syntaxes := part.static(); len(syntaxes) == 1 {
			item.facts().Constant = addressText(syntaxes[0], item.noteStatic)
		}

	case is("lifecycle", Resource):
		s.noteLifecycle(item, part)

	case is("data", Check):
		item.noteScopedData(part)

	case is("validation", Variable), is("precondition", Output), is("assert", Check):
		item.facts().Conditions = true
		item.noteAll(part)

	case is("source", Call), is("alias", Provider), is("ephemeral", Variable, Output), is("sensitive", Variable, Output), is("nullable", Variable):
		item.facts().Constant = textOf(part.constant())
		item.noteAll(part)

	default:
		item.noteAll(part)
		if reachesProvider(piece, item) {
			item.notePathArguments(part)
		}
	}

	item.noteShape(part)
}

func (item *Item) noteShape(part element) {
	if !part.isOneExpression() {
		return
	}
	item.Uses |= OneExpression

	item.visit(part, func(expression Expression) {
		syntax := expression.Syntax
		if template, isWrapped := syntax.(*hclsyntax.TemplateWrapExpr); isWrapped {
			syntax = template.Wrapped
		}
		if _, isTraversal := syntax.(*hclsyntax.ScopeTraversalExpr); isTraversal {
			item.Uses |= OneReference
		}
	})
}

func (s *summariser) noteLifecycle(item *Item, lifecycle element) {
	for _, child := range lifecycle.children() {
		switch child.name() {
		case "ignore_changes":
			// It lists attributes, which only look like references.

		case "replace_triggered_by":
			item.noteStatic(child.static()...)

		case "create_before_destroy":
			value := textOf(child.constant())
			if value != "true" && value != "false" {
				s.fail(reason.UnknownConstruct, child.removal().Start, "write true or false", "create_before_destroy is not a constant")
			}
			item.facts().CreateBeforeDestroy = value

		default:
			if strings.HasSuffix(child.name(), "condition") {
				item.facts().Conditions = true
			}
			item.noteAll(child)
			for _, inner := range child.children() {
				if inner.name() == "actions" {
					item.noteStatic(inner.static()...)
				}
			}
		}
	}
}

func (item *Item) noteScopedData(data element) {
	item.noteAll(data)
	item.notePathArguments(data)

	for _, block := range data.blocks(2) {
		facts := item.facts()
		facts.ScopedData = append(facts.ScopedData, [2]string(block.labels()))

		for _, child := range block.children() {
			for _, syntax := range child.static() {
				switch child.name() {
				case "provider":
					facts.Provider = item.providerRef(syntax)
				case "depends_on":
					item.noteStatic(syntax)
				}
			}
		}
	}
}

func (s *summariser) noteSetting(item *Item, setting element) {
	switch item.Name {
	case "required_providers":
		for _, entry := range setting.children() {
			required := Requirement{
				Name:    entry.name(),
				Source:  textOf(entry.field("source")),
				Version: cmp.Or(textOf(entry.field("version")), textOf(entry.constant())),
				Digest:  s.digest(entry.removal().Span),
			}
			item.facts().Requirements = append(item.facts().Requirements, required)
		}

	case "backend":
		// OpenTofu lets it refer to variables and locals.
		item.noteAll(setting)
		for _, backend := range setting.blocks(1) {
			item.facts().Constant = backend.labels()[0]
		}

	case "required_version":
		item.facts().Constant = textOf(setting.constant())

	case "encryption", "cloud", "provider_meta", "experiments", "language", "edition", "compatible_with":
		// A cut keeps these as they are.

	default:
		s.fail(reason.UnknownConstruct, item.Span.Start, upgradeKl, fmt.Sprintf("kl does not know the setting %q", item.Name))
	}
}

// checkAddresses makes sure that Decl.From and Decl.To will have something to return.
func (s *summariser) checkAddresses(piece *Piece) {
	var needed []string
	switch blockTypes[piece.Keyword].kind {
	case Moved:
		needed = []string{"from", "to"}
	case Removed:
		needed = []string{"from"}
	case Import:
		needed = []string{"to"}
	}

	written := Decl{Items: piece.Items}
	for _, name := range needed {
		if parseAddress(written.Constant(name)) == (addr.Target{}) {
			s.fail(reason.UnknownConstruct, piece.Removal.Start, fixTheFile, fmt.Sprintf("kl cannot read the addresses of this %s block", piece.Keyword))
		}
	}
}

// parseAddress returns the zero Target for a text that is no address.
func parseAddress(text string) addr.Target {
	target, err := addr.ParseTarget(text)
	if rest, prefixed := strings.CutPrefix(text, "resource."); err != nil && prefixed {
		target, _ = addr.ParseTarget(rest)
	}
	return target
}

func (item *Item) providerRef(syntax hclsyntax.Expression) ProviderRef {
	text, _, _ := strings.Cut(addressText(syntax, item.noteStatic), "[")
	name, alias, _ := strings.Cut(text, ".")
	return ProviderRef{Name: name, Alias: alias}
}
