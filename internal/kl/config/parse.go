package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/tidwall/gjson"

	"kld/internal/reason"
	"kld/pkg/addr"
)

// blockTypes are the top-level blocks that kl understands, with their numbers of labels.
var blockTypes = map[string]struct {
	kind   Kind
	labels int
}{
	"resource": {Resource, 2}, "data": {Resource, 2}, "ephemeral": {Resource, 2}, "action": {Action, 2},
	"variable": {Variable, 1}, "output": {Output, 1}, "module": {Call, 1}, "provider": {Provider, 1}, "check": {Check, 1},
	"locals": {Local, 0}, "moved": {Moved, 0}, "removed": {Removed, 0}, "import": {Import, 0},
	"terraform": {Settings, 0}, "language": {Settings, 0},
}

var extensions = []string{".tf", ".tf.json", ".tofu", ".tofu.json"}

// splitName returns the name of a configuration file without its extension, and that extension.
func splitName(name string) (stem, extension string) {
	for _, extension := range extensions {
		if stem, ok := strings.CutSuffix(name, extension); ok && !strings.HasPrefix(name, ".") {
			return stem, extension
		}
	}
	return name, ""
}

// IsConfigFile reports whether either binary would load a file of this name.
func IsConfigFile(file string) bool {
	_, extension := splitName(path.Base(file))
	return extension != ""
}

// IsOverrideFile reports whether a file is merged into the others.
func IsOverrideFile(file string) bool {
	stem, extension := splitName(path.Base(file))
	return extension != "" && (stem == "override" || strings.HasSuffix(stem, "_override"))
}

// Shadowed returns the file that OpenTofu ignores when this one exists, or "".
func Shadowed(file string) string {
	if _, extension := splitName(path.Base(file)); strings.HasPrefix(extension, ".tofu") {
		return strings.TrimSuffix(file, extension) + strings.Replace(extension, ".tofu", ".tf", 1)
	}
	return ""
}

// problem is why a file cannot be cut.
func (f *File) problem(code reason.Code, offset int, remedy, format string, args ...any) error {
	return &reason.Reason{Code: code, Message: fmt.Sprintf(format, args...), File: f.Path, Line: f.lineAt(offset), Remedy: remedy}
}

func (f *File) lineAt(offset int) int {
	return 1 + bytes.Count(f.text[:min(offset, len(f.text))], []byte("\n"))
}

// textOf leaves out the carriage returns that a checkout on Windows adds, unless a heredoc may make them part of a value.
func (f *File) textOf(e element) string {
	at := e.removal()
	text := string(f.text[at.start:at.end])
	if strings.Contains(text, "<<") {
		return text
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

const (
	fixTheFile = "fix the file, or upgrade kl if the binary accepts it"
	upgradeKl  = "upgrade kl, or remove what it does not know"
)

func (f *File) topLevel() ([]element, error) {
	if bytes.HasPrefix(f.text, []byte("\xff\xfe")) || bytes.HasPrefix(f.text, []byte("\xfe\xff")) {
		return nil, f.problem(reason.ConfigUnreadable, 0, "save it as UTF-8", "the file is UTF-16, which neither binary reads")
	}
	if f.json {
		var syntax *json.SyntaxError
		if errors.As(json.Unmarshal(f.text, new(json.RawMessage)), &syntax) {
			return nil, f.problem(reason.ConfigUnreadable, int(syntax.Offset), fixTheFile, "the file is not valid JSON: %v", syntax)
		}
		return jsonElement{value: gjson.ParseBytes(f.text)}.children(), nil
	}
	parsed, diags := hclsyntax.ParseConfig(f.text, f.Path, hcl.InitialPos)
	for _, diag := range diags {
		if diag.Severity == hcl.DiagError && diag.Subject != nil {
			return nil, f.problem(reason.ConfigUnreadable, diag.Subject.Start.Byte, fixTheFile, "the file does not parse: %s", diag.Summary)
		}
	}
	return elementsOf(parsed.Body.(*hclsyntax.Body)), nil
}

// parseFile splits a file into pieces, each with a declaration of its own for now.
func parseFile(filePath string, text []byte) (*File, error) {
	f := &File{Path: filePath, name: path.Base(filePath), text: text, json: strings.HasSuffix(filePath, ".json"), Override: IsOverrideFile(filePath), Requires: map[string]string{}}
	elements, err := f.topLevel()
	if err != nil {
		return nil, err
	}
	line, counted := 1, 0
	for _, top := range elements {
		blockType, known := blockTypes[top.name()]
		blocks := top.blocks(blockType.labels)
		if !known || len(blocks) == 0 && !f.json {
			return nil, f.problem(reason.UnknownConstruct, top.removal().start, upgradeKl, "kl does not know this %q block", top.name())
		}
		for _, block := range blocks {
			parts := []element{block}
			if blockType.kind == Local {
				parts = block.children()
			}
			for _, part := range parts {
				line, counted = line+bytes.Count(text[counted:part.removal().start], []byte("\n")), part.removal().start
				piece := &Piece{File: f, Line: line, element: part}
				piece.Decl = newDecl(blockType.kind, piece)
				f.Pieces = append(f.Pieces, piece)
			}
		}
	}
	return f, nil
}

func newDecl(kind Kind, piece *Piece) *Decl {
	e := piece.element
	d, labels := &Decl{Kind: kind, Pieces: []*Piece{piece}}, e.labels()
	if len(labels) > 0 {
		d.Name = labels[len(labels)-1]
	}
	switch kind {
	case Resource:
		d.addBlock(e)
		d.Symbol = d.Blocks[0].Symbol()
	case Local:
		d.Name, d.Symbol = e.name(), local.Symbol("local", e.name())
	case Variable:
		d.Symbol = VariableSymbol(d.Name)
	case Provider:
		d.Provider.Name = d.Name
		for _, child := range e.children() {
			if child.name() == "alias" {
				d.Provider.Alias = textOf(child.constant())
			}
		}
		d.Symbol = local.Symbol("provider", d.Name, d.Provider.Alias)
	case Output, Call, Check, Action:
		d.Symbol = local.Symbol(append([]string{e.name()}, labels...)...)
		if kind == Action {
			d.Provider = impliedProvider(labels[0])
		}
	}
	return d
}

func impliedProvider(resourceType string) ProviderRef {
	name, _, _ := strings.Cut(resourceType, "_")
	return ProviderRef{Name: name}
}

func (d *Decl) addBlock(e element) {
	mode := addr.Mode(e.name())
	if e.name() == "resource" {
		mode = addr.Managed
	}
	d.Blocks = append(d.Blocks, local.Block(mode, e.labels()[0], e.labels()[1]))
	d.Provider = impliedProvider(e.labels()[0])
}

// Declarations lists what the text of a file declares. It serves for earlier versions of files.
func Declarations(filePath string, text []byte) ([]*Decl, error) {
	file, err := parseFile(filePath, text)
	if err != nil {
		return nil, err
	}
	source, err := assemble(&Source{Files: []*File{file}})
	return source.Decls, err
}
