package config

import "kld/pkg/addr"

// Earlier is what an earlier version of a file declared. The zero Earlier declared nothing.
type Earlier struct {
	pieces   map[pieceKey]bool
	requires map[string]string
}

// pieceKey has the symbol since, in JSON, a piece's text lacks its outer labels.
type pieceKey struct {
	symbol addr.Symbol
	text   string
}

// ParseEarlier reads an earlier text of a file. One that does not parse declared nothing.
func ParseEarlier(filePath string, text []byte) Earlier {
	decls, err := Declarations(filePath, text)
	if err != nil || len(decls) == 0 {
		return Earlier{}
	}
	earlier := Earlier{map[pieceKey]bool{}, decls[0].Pieces[0].File.Requires}
	for _, decl := range decls {
		for _, piece := range decl.Pieces {
			earlier.pieces[pieceKey{decl.Symbol, piece.Text()}] = true
		}
	}
	return earlier
}

// Had reports whether the file held a piece exactly as it is now.
func (e Earlier) Had(piece *Piece) bool { return e.pieces[pieceKey{piece.Decl.Symbol, piece.Text()}] }

// Required reports whether the file required a provider exactly as it does now.
func (e Earlier) Required(now *File, name string) bool { return e.requires[name] == now.Requires[name] }
