package config

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strings"

	"kld/internal/reason"
)

// File is one configuration file or variable file.
type File struct {
	// Path is relative to the root module, as are Targets, which a symbolic link leads through and to.
	Path     string
	Targets  []string
	Override bool
	Pieces   []*Piece

	// absolute is where text comes from when it is needed, and content is what it must then digest to.
	absolute string
	content  Digest
	text     []byte
	name     string
	json     bool
}

// newFile gives a summary its place. The summary's pieces then belong to this file alone.
func newFile(filePath string, summary *summary) *File {
	file := &File{Path: filePath, name: path.Base(filePath), Override: IsOverrideFile(filePath), Pieces: summary.Pieces, json: summary.JSON}
	for _, piece := range file.Pieces {
		piece.file = file
		for _, item := range piece.Items {
			item.piece = piece
		}
	}
	return file
}

// Text returns the file's content. It fails if that is no longer what was summarised.
func (f *File) Text() ([]byte, error) {
	if f.text != nil {
		return f.text, nil
	}

	text, err := os.ReadFile(f.absolute)
	if err != nil {
		return nil, err
	}
	if DigestOf(text) != f.content {
		return nil, fmt.Errorf("%s was edited while kl was planning; run this again", f.Path)
	}

	f.text = text
	return text, nil
}

// Requirements returns the entries of the file's required_providers.
func (f *File) Requirements() []Requirement {
	var found []Requirement
	for _, piece := range f.Pieces {
		for _, item := range piece.Items {
			if item.Facts != nil {
				found = append(found, item.Facts.Requirements...)
			}
		}
	}
	return found
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

// problem is why kl cannot work with a file. It names no file, since a summary serves any with that content.
type problem struct {
	Code    reason.Code
	Line    int
	Message string
	Remedy  string
}

func (p *problem) in(filePath string) *reason.Reason {
	return &reason.Reason{Code: p.Code, Message: p.Message, File: filePath, Line: p.Line, Remedy: p.Remedy}
}

var extensions = []string{".tf", ".tf.json", ".tofu", ".tofu.json"}

// splitName returns the name of a configuration file without its extension, and that extension.
// The extension is empty for any other file.
func splitName(file string) (stem, extension string) {
	name := path.Base(file)
	if strings.HasPrefix(name, ".") {
		return name, ""
	}

	for _, extension := range extensions {
		if stem, found := strings.CutSuffix(name, extension); found {
			return stem, extension
		}
	}
	return name, ""
}

// IsConfigFile reports whether either binary would load a file of this name.
func IsConfigFile(file string) bool {
	_, extension := splitName(file)
	return extension != ""
}

// IsOverrideFile reports whether a file is merged into the others.
func IsOverrideFile(file string) bool {
	stem, extension := splitName(file)
	return extension != "" && (stem == "override" || strings.HasSuffix(stem, "_override"))
}

// Shadowed returns the file that OpenTofu ignores when this one exists, or "".
func Shadowed(file string) string {
	_, extension := splitName(file)
	if !strings.HasPrefix(extension, ".tofu") {
		return ""
	}
	return strings.TrimSuffix(file, extension) + strings.Replace(extension, ".tofu", ".tf", 1)
}

// IsVarFile reports whether a file is named like a variable file.
func IsVarFile(file string) bool {
	return strings.HasSuffix(strings.TrimSuffix(file, ".json"), ".tfvars")
}

// IsAutoVarFile reports whether the binaries load a file, named relative to the root module, without being told.
func IsAutoVarFile(file string) bool {
	stem := strings.TrimSuffix(file, ".json")
	return path.Dir(file) == "." && (stem == "terraform.tfvars" || strings.HasSuffix(stem, ".auto.tfvars"))
}
