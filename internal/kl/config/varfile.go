package config

import (
	"bytes"
	"os"
	"strings"

	"kld/internal/reason"
)

// LargeValue is the length of text from which the value of a variable is worth not parsing.
const LargeValue = 256 << 10

// VarFile is a file of values for the root module's variables.
type VarFile struct {
	*File
	// Assignments holds each value by the name of its variable.
	Assignments map[string]*Item
}

func newVarFile(file *File) *VarFile {
	assignments := make(map[string]*Item, len(file.Pieces))
	for _, piece := range file.Pieces {
		assignments[piece.Labels[0]] = piece.Items[0]
	}
	return &VarFile{File: file, Assignments: assignments}
}

// formatOfVarFile follows OpenTofu, which goes by the content where the name does not tell.
func formatOfVarFile(name string, text []byte) format {
	looksLikeJSON := !strings.HasSuffix(name, ".tfvars") && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	return format{Values: true, JSON: strings.HasSuffix(name, ".json") || looksLikeJSON}
}

// LoadVarFile reads a variable file. The reason, if any, says why only the binary can read it.
func (l Loader) LoadVarFile(absolute string) (*VarFile, *reason.Reason, error) {
	text, err := os.ReadFile(absolute)
	if err != nil {
		return nil, nil, err
	}

	cache := l.openCache(absolute)
	content := DigestOf(text)
	summary := cache.summaryOf("", content, text, formatOfVarFile(absolute, text))
	cache.save()

	name := RelativePath(l.Root, absolute)
	if summary.Problem != nil {
		return nil, summary.Problem.in(name), nil
	}

	file := newFile(name, summary)
	file.absolute = absolute
	file.text = text
	for _, target := range LinkChain(absolute) {
		file.Targets = append(file.Targets, RelativePath(l.Root, target))
	}
	return newVarFile(file), nil, nil
}

// ParseVarText reads an earlier text of a variable file. It returns nil if kl cannot read it.
func ParseVarText(filePath string, text []byte) *VarFile {
	summary := summarise(text, formatOfVarFile(filePath, text))
	if summary.Problem != nil {
		return nil
	}

	file := newFile(filePath, summary)
	file.text = text
	return newVarFile(file)
}

// Absolute returns the path from which the file was loaded.
func (f *VarFile) Absolute() string { return f.absolute }

// WithNull returns the file's text with null for the values of some variables.
func (f *VarFile) WithNull(names []string) []byte {
	var edits []Edit
	for _, name := range names {
		edits = append(edits, f.Assignments[name].setToNull())
	}
	return f.edited(f.text, edits)
}
