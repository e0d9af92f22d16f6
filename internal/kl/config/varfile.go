package config

import (
	"bytes"
	"os"
	"strings"

	"kld/internal/reason"
)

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

// Without returns the file's text without the assignments of some variables.
func (f *VarFile) Without(dropped func(variable string) bool) []byte {
	var edits []Edit
	for _, piece := range f.Pieces {
		if dropped(piece.Labels[0]) {
			edits = append(edits, piece.Removal)
		}
	}
	return f.edited(f.text, edits)
}
