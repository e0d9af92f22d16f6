package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"kld/pkg/addr"
)

// edit replaces a span with text. The span's line breaks are kept, so that the binary's errors point at real lines.
type edit struct {
	span
	text string
}

func applyEdits(text []byte, edits []edit) []byte {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out []byte
	done := 0
	for _, e := range edits {
		out = append(append(out, text[done:e.start]...), e.text...)
		out = append(out, bytes.Repeat([]byte("\n"), bytes.Count(text[e.start:e.end], []byte("\n")))...)
		done = e.end
	}
	return append(out, text[done:]...)
}

// Cut says what to keep of one module's source.
type Cut struct {
	// IsRoot keeps every variable, since -var on an undeclared one is an error.
	IsRoot bool
	Keeps  func(*Decl) bool
	// KeepsArgument is asked about each argument of a call that is kept.
	KeepsArgument func(call *Decl, name string) bool
	// CreateBeforeDestroy are resources that inherit the flag from a dependent which is cut.
	CreateBeforeDestroy []addr.Block
	Relocation          Relocation
}

// Cut returns the files of a cut copy of s, by name.
func (s *Source) Cut(cut Cut) map[string][]byte {
	files := map[string][]byte{}
	for _, file := range s.Files {
		if text := s.cutFile(file, cut); text != nil {
			files[file.name] = text
		}
	}
	if len(cut.CreateBeforeDestroy) > 0 {
		// Override files merge in the order of their names, and this one must win.
		name := "kl_override.tf.json"
		for _, file := range s.Files {
			if file.Override && file.name >= name {
				name = file.name + "_" + name
			}
		}
		files[name] = forceCreateBeforeDestroy(cut.CreateBeforeDestroy)
	}
	if len(files) == 0 {
		files["empty.tf"] = nil
	}
	return files
}

// cutFile returns nil if nothing of the file is kept.
func (s *Source) cutFile(file *File, cut Cut) []byte {
	keeps := func(p *Piece) bool {
		return p.Decl.Kind == Settings || cut.IsRoot && p.Decl.Kind == Variable || cut.Keeps(p.Decl)
	}
	if !slices.ContainsFunc(file.Pieces, keeps) {
		return nil
	}
	var edits []edit
	for _, piece := range file.Pieces {
		if !keeps(piece) {
			edits = append(edits, piece.element.removal())
			continue
		}
		for _, item := range piece.items {
			switch d := piece.Decl; {
			case d.Kind == Variable && item.Name == "validation" && !cut.Keeps(d),
				d.Kind == Call && !cut.KeepsArgument(d, item.Name):
				edits = append(edits, item.element.removal())
			case d.Kind == Settings && item.Name != "backend", d.Kind == Variable && item.Name != "validation", item.Name == "description" && d.Kind == Output:
				// These are literal, even where JSON makes them look like templates.
			default:
				item.element.expressions(func(e expression) { edits = append(edits, s.relocate(e, cut)...) })
			}
		}
	}
	text := applyEdits(file.text, edits)
	if file.json {
		dropStrayCommas(text)
	}
	return text
}

func forceCreateBeforeDestroy(blocks []addr.Block) []byte {
	byType := map[string]map[string]json.RawMessage{}
	for _, block := range blocks {
		_, resourceType, name := block.Parts()
		if byType[resourceType] == nil {
			byType[resourceType] = map[string]json.RawMessage{}
		}
		byType[resourceType][name] = json.RawMessage(`{"lifecycle": {"create_before_destroy": true}}`)
	}
	text, _ := json.Marshal(byType) // maps of strings always marshal
	return slices.Concat([]byte(`{"resource": `), text, []byte("}\n"))
}

// MetaArgument reports whether an argument of a module call is the binary's rather than a variable of the module.
func MetaArgument(name string) bool {
	return slices.Contains(strings.Fields("source version count for_each depends_on providers lifecycle"), name)
}
