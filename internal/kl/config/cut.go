package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"kld/pkg/addr"
)

// Cut says what to keep of one module's source, and how.
type Cut struct {
	IsRoot bool
	// Keep is asked about each declaration.
	Keep func(*Decl) Keep
	// KeepsArgument is asked about each argument of a call that is kept.
	KeepsArgument func(call *Decl, name string) bool
	// Narrowed holds the keys that stay of some resources and calls, each of which CanNarrow. With count, none can stay.
	Narrowed map[*Decl][]string
	// CreateBeforeDestroy are resources that inherit the flag from a dependent which is cut.
	CreateBeforeDestroy []addr.Block
	Relocation          Relocation
}

// Keep is how much of a declaration a cut keeps.
type Keep int

const (
	// Nothing leaves the declaration out.
	Nothing Keep = iota
	// Blank is NameOnly for a variable that is to be null: it also loses its default, and may be null.
	Blank
	// NameOnly keeps a variable without its validations, or a provider without its configuration.
	// It can then be named, but reads nothing.
	NameOnly
	// Everything keeps the declaration.
	Everything
)

// CanNarrow reports whether a cut is able to rewrite the count or for_each of a declaration.
func (d *Decl) CanNarrow() bool {
	repetition := d.Repetition()
	return repetition != nil && repetition.Uses.Any(OneExpression)
}

// Cut returns the files of a cut copy of s, by name. It fails if a file has changed since it was loaded.
func (s *Source) Cut(cut Cut) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, file := range s.Files {
		isKept := slices.ContainsFunc(file.Pieces, func(piece *Piece) bool { return cut.Keep(piece.decl) != Nothing })
		if !isKept {
			continue
		}

		text, err := s.cutFile(file, cut)
		if err != nil {
			return nil, err
		}
		files[file.name] = text
	}

	if len(cut.CreateBeforeDestroy) > 0 {
		files[s.lastOverrideName()] = forceCreateBeforeDestroy(cut.CreateBeforeDestroy)
	}
	if len(files) == 0 {
		files[placeholderName] = nil
	}
	return files, nil
}

// The files that a cut may add.
const (
	placeholderName = "empty.tf"
	overrideName    = "kl_override.tf.json"
)

// NamesInCut returns every name that a file may have in a cut of s.
func (s *Source) NamesInCut() []string {
	names := []string{placeholderName, s.lastOverrideName()}
	for _, file := range s.Files {
		names = append(names, file.name)
	}
	return names
}

func (s *Source) cutFile(file *File, cut Cut) ([]byte, error) {
	text, err := file.Text()
	if err != nil {
		return nil, err
	}

	var edits []Edit
	for _, piece := range file.Pieces {
		keep := cut.Keep(piece.decl)
		if keep == Nothing {
			edits = append(edits, piece.Removal)
			continue
		}

		for _, item := range piece.Items {
			if keep == Blank && item.Name == "default" {
				edits = append(edits, item.setToNull())
				continue
			}
			if !cut.keepsItem(item, keep) {
				edits = append(edits, Edit{Span: item.Span})
				continue
			}

			rewrites, err := s.rewrite(item, cut)
			if err != nil {
				return nil, err
			}
			edits = append(edits, rewrites...)
		}
	}
	return file.edited(text, edits), nil
}

func (c Cut) keepsItem(item *Item, keep Keep) bool {
	decl := item.Decl()
	switch {
	case decl.Kind == Call:
		return c.KeepsArgument(decl, item.Name)
	case keep == Everything:
		return true
	case decl.Kind == Provider:
		return item.Name == "alias" || item.Name == "version"
	}
	return item.Name != "validation" && (keep != Blank || item.Name != "nullable")
}

// lastOverrideName returns a name that sorts after every override file, since they merge in that order.
func (s *Source) lastOverrideName() string {
	name := overrideName
	for _, file := range s.Files {
		if file.Override && file.name >= name {
			name = file.name + "_" + name
		}
	}
	return name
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

// Edit replaces a span with text. The span's line breaks are kept, so that the binary's errors point at real lines.
type Edit struct {
	Span
	Text string
}

// edited returns the file's text with some edits, which must not overlap.
func (f *File) edited(text []byte, edits []Edit) []byte {
	text = applyEdits(text, edits)
	if f.json {
		dropStrayCommas(text)
	}
	return text
}

// applyEdits applies insertions at one place in the order in which they are given.
func applyEdits(text []byte, edits []Edit) []byte {
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })

	var out []byte
	done := 0
	for _, edit := range edits {
		lineBreaks := bytes.Count(text[edit.Start:edit.End], []byte("\n"))

		out = append(out, text[done:edit.Start]...)
		out = append(out, edit.Text...)
		out = append(out, bytes.Repeat([]byte("\n"), lineBreaks)...)
		done = edit.End
	}
	return append(out, text[done:]...)
}
