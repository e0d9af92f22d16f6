package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/tidwall/gjson"

	"kld/internal/reason"
)

// blockType describes a top-level block.
type blockType struct {
	kind   Kind
	labels int
}

// blockTypes are the top-level blocks that kl understands. Any other makes a plan fall back to the trunk.
var blockTypes = map[string]blockType{
	"resource":  {kind: Resource, labels: 2},
	"data":      {kind: Resource, labels: 2},
	"ephemeral": {kind: Resource, labels: 2},
	"action":    {kind: Action, labels: 2},
	"variable":  {kind: Variable, labels: 1},
	"output":    {kind: Output, labels: 1},
	"module":    {kind: Call, labels: 1},
	"provider":  {kind: Provider, labels: 1},
	"check":     {kind: Check, labels: 1},
	"locals":    {kind: Local},
	"moved":     {kind: Moved},
	"removed":   {kind: Removed},
	"import":    {kind: Import},
	"terraform": {kind: Settings},
	"language":  {kind: Settings},
}

// format says how a text is to be read.
type format struct {
	JSON bool
	// Values is set for a variable file, which holds assignments instead of blocks.
	Values bool
}

// summary is all that kl keeps of a text. It depends on nothing but the text and its format.
type summary struct {
	JSON   bool
	Pieces []*Piece
	// Problem is set, and Pieces is empty, if only the binary can read the text.
	Problem *problem
}

const (
	fixTheFile = "fix the file, or upgrade kl if the binary accepts it"
	upgradeKl  = "upgrade kl, or remove what it does not know"
)

// summariser makes the summary of one text.
type summariser struct {
	text   []byte
	digest func(Span) Digest
	// line is that of the offset counted, so that each line break is counted once.
	line, counted int
	// problem is the first one found.
	problem *problem
}

func summarise(text []byte, as format) *summary {
	s := &summariser{text: text, line: 1}

	var pieces []*Piece
	for _, top := range s.parse(as.JSON) {
		if as.Values {
			pieces = append(pieces, s.assignment(top))
		} else {
			pieces = append(pieces, s.block(top, as.JSON)...)
		}
	}

	if s.problem != nil {
		return &summary{JSON: as.JSON, Problem: s.problem}
	}
	return &summary{JSON: as.JSON, Pieces: pieces}
}

func (s *summariser) fail(code reason.Code, offset int, remedy, message string) {
	if s.problem == nil {
		s.problem = &problem{Code: code, Line: lineAt(s.text, offset), Message: message, Remedy: remedy}
	}
}

// parse returns the top-level elements of the text, or none if it does not parse.
func (s *summariser) parse(isJSON bool) []element {
	if bytes.HasPrefix(s.text, []byte("\xff\xfe")) || bytes.HasPrefix(s.text, []byte("\xfe\xff")) {
		s.fail(reason.ConfigUnreadable, 0, "save it as UTF-8", "the file is UTF-16, which neither binary reads")
		return nil
	}

	if isJSON {
		err := json.Unmarshal(s.text, new(json.RawMessage))
		if syntax, failed := errors.AsType[*json.SyntaxError](err); failed {
			s.fail(reason.ConfigUnreadable, int(syntax.Offset), fixTheFile, fmt.Sprintf("the file is not valid JSON: %v", syntax))
			return nil
		}
		s.digest = jsonDigester(s.text)
		return jsonElement{content: gjson.ParseBytes(s.text)}.children()
	}

	parsed, diagnostics := hclsyntax.ParseConfig(s.text, "", hcl.InitialPos)
	for _, diagnostic := range diagnostics {
		if diagnostic.Severity == hcl.DiagError && diagnostic.Subject != nil {
			s.fail(reason.ConfigUnreadable, diagnostic.Subject.Start.Byte, fixTheFile, "the file does not parse: "+diagnostic.Summary)
			return nil
		}
	}
	s.digest = tokenDigester(s.text)
	return elementsOf(parsed.Body.(*hclsyntax.Body))
}

// block returns the pieces of a top-level element. A locals block has one for each local, and JSON nests many in one member.
func (s *summariser) block(top element, isJSON bool) []*Piece {
	described, known := blockTypes[top.name()]
	blocks := top.blocks(described.labels)
	if !known || len(blocks) == 0 && !isJSON {
		s.fail(reason.UnknownConstruct, top.removal().Start, upgradeKl, fmt.Sprintf("kl does not know this %q block", top.name()))
		return nil
	}

	var pieces []*Piece
	for _, block := range blocks {
		if described.kind != Local {
			pieces = append(pieces, s.piece(top.name(), block.labels(), block, block.children()))
			continue
		}
		for _, local := range block.children() {
			pieces = append(pieces, s.piece(top.name(), []string{local.name()}, local, []element{local}))
		}
	}
	return pieces
}

func (s *summariser) piece(keyword string, labels []string, whole element, parts []element) *Piece {
	piece := &Piece{Keyword: keyword, Labels: labels, Line: s.lineOf(whole), Removal: whole.removal(), Items: make([]*Item, len(parts))}
	for i, part := range parts {
		piece.Items[i] = s.item(part)
		s.noteFacts(piece, piece.Items[i], part)
	}

	s.checkAddresses(piece)
	return piece
}

// assignment returns the piece of one variable in a variable file. Its value is literal, so it has no facts.
func (s *summariser) assignment(assigned element) *Piece {
	return &Piece{Labels: []string{assigned.name()}, Line: s.lineOf(assigned), Removal: assigned.removal(), Items: []*Item{s.item(assigned)}}
}

func (s *summariser) item(part element) *Item {
	span := part.removal().Span
	item := &Item{Name: part.name(), Span: span, Digest: s.digest(span)}

	// A dynamic block stands for the blocks that it makes.
	if labels := part.labels(); item.Name == "dynamic" && len(labels) == 1 {
		item.Name = labels[0]
	}
	return item
}

// lineOf must be called in the order of the text.
func (s *summariser) lineOf(part element) int {
	start := part.removal().Start
	s.line += bytes.Count(s.text[s.counted:start], []byte("\n"))
	s.counted = start
	return s.line
}
