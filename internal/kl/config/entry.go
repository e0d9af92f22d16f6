package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Entry returns one entry of an argument that is written as an object, as if it were an argument of its own.
// It returns nil unless it is sure which that is: for JSON, for any other expression, and beside a computed key.
func (item *Item) Entry(key string) *Item {
	if item.entries == nil {
		item.entries = item.findEntries()
	}
	return item.entries[key]
}

func (item *Item) findEntries() map[string]*Item {
	entries := map[string]*Item{}

	value, _ := item.Value() // without one, there are no entries
	object, isObject := value.(*hclsyntax.ObjectConsExpr)
	text, err := item.piece.file.Text()
	if !isObject || err != nil {
		return entries
	}

	for _, written := range object.Items {
		key := constantOf(written.KeyExpr)
		if key.IsNull() {
			return map[string]*Item{}
		}

		// Of two entries with one key, the later counts.
		entries[textOf(key)] = item.entryFor(written.ValueExpr, text)
	}
	return entries
}

func (item *Item) entryFor(value hclsyntax.Expression, text []byte) *Item {
	span := spanOf(value.Range())
	tokens, _ := hclsyntax.LexExpression(text[span.Start:span.End], "", hcl.InitialPos) // it has parsed

	entry := &Item{
		Name:   item.Name,
		Span:   span,
		Digest: digestTokens(tokens),
		piece:  item.piece,
		parsed: nativeElement{attribute: &hclsyntax.Attribute{Name: item.Name, Expr: value, SrcRange: value.Range()}},
	}
	entry.noteAll(entry.parsed)
	entry.noteShape(entry.parsed)
	return entry
}

// SoleRef returns the reference of an argument that is nothing else, such as local.services or each.value.network.
func (item *Item) SoleRef() (ref Ref, isSole bool) {
	if len(item.Refs) != 1 || !item.Uses.Any(OneReference) {
		return Ref{}, false
	}
	return item.Refs[0], true
}
