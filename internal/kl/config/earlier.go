package config

import (
	"slices"
	"strings"
)

// ParseText reads the text of one file as if it were a whole module. It serves for earlier versions of files.
// A text that kl cannot read declares nothing.
func ParseText(filePath string, text []byte) *Source {
	file := newFile(filePath, summarise(text, format{JSON: strings.HasSuffix(filePath, ".json")}))
	file.text = text

	source := &Source{Files: []*File{file}}
	source.assemble()
	return source
}

// Has reports whether the source holds a piece with the same tokens as one of another source.
func (s *Source) Has(piece *Piece) bool {
	sameItems := func(other *Piece) bool {
		return slices.EqualFunc(other.Items, piece.Items, func(a, b *Item) bool { return a.Digest == b.Digest })
	}

	if decl := s.Lookup(piece.decl.Symbol); decl != nil {
		return slices.ContainsFunc(decl.Pieces, sameItems)
	}

	// Moves and their kin have no symbol.
	return len(piece.Labels) == 0 && slices.ContainsFunc(s.Decls, func(decl *Decl) bool {
		return decl.Kind == piece.decl.Kind && sameItems(decl.Pieces[0])
	})
}

// Requires reports whether the source requires a provider in just this way.
func (s *Source) Requires(required Requirement) bool {
	return slices.ContainsFunc(s.Files, func(file *File) bool { return slices.Contains(file.Requirements(), required) })
}
