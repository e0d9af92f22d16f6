package config

import (
	"encoding/json"
	"fmt"

	"github.com/hashicorp/hcl/v2"
)

// Item is one argument or nested block of a declaration. Its exported fields are its summary.
type Item struct {
	Name string
	Refs []Ref
	// Facts is nil for most items.
	Facts *Facts
	// Digest covers its tokens, without layout and comments.
	Digest Digest
	Span   Span
	Uses   Uses

	piece *Piece
	// These are filled on first use.
	parsed  element
	entries map[string]*Item
}

// Uses is a set of marks on an item. Most say what its value depends on besides its references.
type Uses uint16

const (
	// UsesFiles marks a call of file, templatefile or one of their kin.
	UsesFiles Uses = 1 << iota
	// UsesPathArgument marks a value that a provider may take for a path.
	UsesPathArgument
	// UsesModulePath marks path.module.
	UsesModulePath
	// UsesLocation marks what differs between checkouts: path.cwd, abspath and pathexpand.
	UsesLocation
	// UsesAbspath marks a call of abspath.
	UsesAbspath
	// UsesChance marks a function whose result changes by itself, such as timestamp.
	UsesChance
	// UsesWorkspace marks terraform.workspace.
	UsesWorkspace
	// UsesSensitive marks a call of sensitive.
	UsesSensitive

	// InResource marks the items of a managed resource, whose write-only arguments are transient.
	InResource
	// Provisions marks a provisioner or a connection, all of which is transient.
	Provisions
	// OneExpression marks an argument that a cut can wrap in another expression. In JSON, few are.
	OneExpression
	// OneReference marks an argument that is nothing but a traversal.
	OneReference
)

// Any reports whether u has any of some uses.
func (u Uses) Any(of Uses) bool { return u&of != 0 }

// ProviderFunctions returns the providers whose functions the item calls.
func (item *Item) ProviderFunctions() []ProviderRef {
	if item.Facts == nil {
		return nil
	}
	return item.Facts.Functions
}

// Decl returns the declaration that the item belongs to.
func (item *Item) Decl() *Decl { return item.piece.decl }

// Position returns the file and line of the item.
func (item *Item) Position() (file string, line int) {
	text, err := item.piece.file.Text()
	if err != nil {
		return item.piece.file.Path, item.piece.Line
	}
	return item.piece.file.Path, lineAt(text, item.Span.Start)
}

// Size returns the length of the item's text.
func (item *Item) Size() int { return item.Span.End - item.Span.Start }

// setToNull returns the edit that gives an argument null for its value.
func (item *Item) setToNull() Edit {
	if item.piece.file.json {
		name, _ := json.Marshal(item.Name) // a string always marshals
		return Edit{Span: item.Span, Text: string(name) + ": null"}
	}
	return Edit{Span: item.Span, Text: item.Name + " = null"}
}

// Expressions parses the item and returns every expression in it.
// It fails if the file has changed since it was loaded.
func (item *Item) Expressions() ([]Expression, error) {
	parsed, err := item.element()
	if err != nil {
		return nil, err
	}

	var found []Expression
	item.visit(parsed, func(expression Expression) { found = append(found, expression) })
	return found, nil
}

// visit calls found for every expression in the item's element, or in a part of that.
func (item *Item) visit(part element, found func(Expression)) {
	part.visit(Expression{Transient: item.Uses.Any(Provisions), inResource: item.Uses.Any(InResource)}, found)
}

// IsCondition reports whether the item tests values. For a lifecycle block, that is all that it evaluates.
func (item *Item) IsCondition() bool { return item.Facts != nil && item.Facts.Conditions }

// Value parses an argument and returns it as one expression, in either syntax.
// It fails for a nested block, and if the file has changed since it was loaded.
func (item *Item) Value() (hcl.Expression, error) {
	parsed, err := item.element()
	if err != nil {
		return nil, err
	}

	value := parsed.value()
	if value == nil {
		return nil, fmt.Errorf("%s in %s is not an argument", item.Name, item.piece.file.Path)
	}
	return value, nil
}

// Arguments parses a nested block with one label, such as a backend, and returns its arguments by name.
func (item *Item) Arguments() (map[string]hcl.Expression, error) {
	parsed, err := item.element()
	if err != nil {
		return nil, err
	}

	arguments := map[string]hcl.Expression{}
	for _, block := range parsed.blocks(1) {
		for _, child := range block.children() {
			arguments[child.name()] = child.value()
		}
	}
	return arguments, nil
}

// element parses just the item's own text, since its file may be large.
func (item *Item) element() (element, error) {
	if item.parsed != nil {
		return item.parsed, nil
	}

	file := item.piece.file
	text, err := file.Text()
	if err != nil {
		return nil, err
	}

	if file.json {
		item.parsed = parseJSONMember(text, item.Span)
	} else {
		item.parsed = parseNativeElement(text, item.Span)
	}
	if item.parsed == nil {
		return nil, fmt.Errorf("%s in %s cannot be read again; this is a defect of kl", item.Name, file.Path)
	}
	return item.parsed, nil
}
