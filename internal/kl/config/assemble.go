package config

import (
	"slices"

	"kld/internal/reason"
	"kld/pkg/addr"
)

// assemble merges the pieces of a source's files into declarations, override files last.
func (s *Source) assemble() {
	pieces := 0
	for _, file := range s.Files {
		pieces += len(file.Pieces)
	}

	s.Decls = make([]*Decl, 0, pieces)
	s.bySymbol = make(map[addr.Symbol]*Decl, pieces)
	s.providerSources = map[string]string{}

	for _, overrides := range []bool{false, true} {
		for _, file := range s.Files {
			if file.Override != overrides {
				continue
			}
			for _, piece := range file.Pieces {
				s.add(piece)
			}
		}
	}
}

func (s *Source) add(piece *Piece) {
	decl := declOf(piece)

	// A second piece outside an override file is an error, which the binary reports since a cut keeps both.
	if earlier := s.bySymbol[decl.Symbol]; earlier != nil {
		decl = earlier
	} else {
		s.declare(decl)
	}

	piece.decl = decl
	decl.Pieces = append(decl.Pieces, piece)
	decl.mergeItems(piece)

	for _, item := range piece.Items {
		s.applyFacts(decl, item)
	}
}

func (s *Source) declare(decl *Decl) {
	decl.Index = len(s.Decls)
	s.Decls = append(s.Decls, decl)

	if decl.Symbol != (addr.Symbol{}) {
		s.bySymbol[decl.Symbol] = decl
	}
	if decl.Kind == Provider {
		s.Providers = append(s.Providers, decl)
	}
}

// declOf returns the declaration that a piece begins, without its items.
func declOf(piece *Piece) *Decl {
	labels := piece.Labels
	decl := &Decl{Kind: blockTypes[piece.Keyword].kind}
	if len(labels) > 0 {
		decl.Name = labels[len(labels)-1]
	}

	switch decl.Kind {
	case Resource:
		mode := addr.Mode(piece.Keyword)
		if piece.Keyword == "resource" {
			mode = addr.Managed
		}
		decl.Blocks = []addr.Block{here.Block(mode, labels[0], labels[1])}
		decl.Symbol = decl.Blocks[0].Symbol()
		decl.Provider = impliedProvider(labels[0])

	case Local:
		decl.Symbol = here.Symbol("local", decl.Name)

	case Variable:
		decl.Symbol = VariableSymbol(decl.Name)

	case Provider:
		written := Decl{Items: piece.Items}
		decl.Provider = ProviderRef{Name: decl.Name, Alias: written.Constant("alias")}
		decl.Symbol = here.Symbol("provider", decl.Name, decl.Provider.Alias)

	case Action:
		decl.Symbol = here.Symbol(piece.Keyword, labels[0], labels[1])
		decl.Provider = impliedProvider(labels[0])

	case Output, Call, Check:
		decl.Symbol = here.Symbol(piece.Keyword, decl.Name)
	}
	return decl
}

// mergeItems adds a piece's items to its declaration. Those of an override file replace their namesakes,
// except that a lifecycle block merges argument by argument, and an empty list of references changes nothing.
func (d *Decl) mergeItems(piece *Piece) {
	if len(d.Pieces) == 1 {
		d.Items = slices.Clip(piece.Items)
		return
	}

	d.Items = slices.Clone(d.Items)
	for _, item := range piece.Items {
		isEmptyList := item.Name == "depends_on" && len(item.Refs) == 0 || item.Name == "providers" && item.Facts == nil
		merges := item.Name == "lifecycle" || item.Name == "dynamic"
		if piece.file.Override && (d.Kind == Local || !merges && !isEmptyList) {
			d.Items = slices.DeleteFunc(d.Items, func(old *Item) bool { return old.Name == item.Name })
		}
	}
	d.Items = append(d.Items, piece.Items...)
}

func (s *Source) applyFacts(decl *Decl, item *Item) {
	if decl.Kind == Settings && item.Name == "encryption" {
		file, line := item.Position()
		s.Encryption = &reason.Reason{
			Code: reason.Encryption, File: file, Line: line,
			Message: "the configuration encrypts its state or plans, so kld cannot see inside them",
			Remedy:  "encrypt the database's storage instead, to get slices",
		}
	}

	facts := item.Facts
	if facts == nil {
		return
	}

	for _, data := range facts.ScopedData {
		block := here.Block(addr.Data, data[0], data[1])
		decl.Blocks = append(decl.Blocks, block)
		decl.Provider = impliedProvider(data[0])
		s.bySymbol[block.Symbol()] = decl
	}
	if facts.Provider.Name != "" {
		decl.Provider = facts.Provider
	}
	if facts.CreateBeforeDestroy != "" {
		decl.CreateBeforeDestroy = facts.CreateBeforeDestroy == "true"
	}
	decl.Conditions = decl.Conditions || facts.Conditions

	for _, required := range facts.Requirements {
		s.providerSources[required.Name] = required.Source
	}
}
