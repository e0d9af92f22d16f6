package engine

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"kld/pkg/statefile"
)

// The members of the binary's saved plan, which is a zip unless it is encrypted.
const (
	planMember    = "tfplan"
	stateMember   = "tfstate"
	rootModuleDir = "tfconfig/m-"
)

// RefreshedState returns the state that a saved plan will start from. Unlike the
// JSON, it shows the bookkeeping that an apply rewrites without any change.
func RefreshedState(planFile string) (*statefile.File, error) {
	archive, err := zip.OpenReader(planFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = archive.Close() }()

	member, err := archive.Open(stateMember)
	if err != nil {
		return nil, err
	}
	return statefile.Read(member, statefile.Widest)
}

// Encrypted reports whether OpenTofu has encrypted a saved plan. kl can then neither read nor edit it.
func Encrypted(plan []byte) bool { return !bytes.HasPrefix(plan, []byte("PK")) }

// Holds reports whether any part of a saved plan holds some text. An encrypted plan shows nothing.
func Holds(plan []byte, text string) bool {
	archive, err := zip.NewReader(bytes.NewReader(plan), int64(len(plan)))
	if err != nil {
		return false
	}

	return slices.ContainsFunc(archive.File, func(file *zip.File) bool {
		member, err := file.Open()
		if err != nil {
			return false
		}
		content, _ := io.ReadAll(member) // what could be read is what a reader would see
		return bytes.Contains(content, []byte(text))
	})
}

// editMembers returns a saved plan in which edit has replaced the members that wanted picks. The rest is copied as it is.
func editMembers(plan []byte, wanted func(name string) bool, edit func(name string, content []byte) ([]byte, error)) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(plan), int64(len(plan)))
	if err != nil {
		return nil, err
	}

	var edited bytes.Buffer
	writer := zip.NewWriter(&edited)
	for _, file := range archive.File {
		if !wanted(file.Name) {
			if err := writer.Copy(file); err != nil {
				return nil, err
			}
			continue
		}

		content, err := fs.ReadFile(archive, file.Name)
		if err != nil {
			return nil, err
		}
		content, err = edit(file.Name, content)
		if err != nil {
			return nil, err
		}

		member, err := writer.CreateHeader(&zip.FileHeader{Name: file.Name, Method: zip.Store})
		if err != nil {
			return nil, err
		}
		if _, err := member.Write(content); err != nil {
			return nil, err
		}
	}

	if err := writer.Close(); err != nil {
		return nil, err
	}
	return edited.Bytes(), nil
}

// WithoutBackendBlock returns a saved plan whose copy of the configuration has null for every setting of a backend
// block. They may be credentials, and an apply does not read them. An encrypted plan is returned as it is.
func WithoutBackendBlock(plan []byte) ([]byte, error) {
	if Encrypted(plan) {
		return plan, nil
	}

	inRootModule := func(name string) bool { return path.Dir(name) == rootModuleDir }
	return editMembers(plan, inRootModule, func(name string, text []byte) ([]byte, error) {
		return blankBackend(name, text), nil
	})
}

// blankBackend keeps every line where it was, for the binary's messages.
func blankBackend(name string, text []byte) []byte {
	if !bytes.Contains(text, []byte("backend")) {
		return text
	}

	isJSON := strings.HasSuffix(name, ".json")
	var file *hcl.File
	var problems hcl.Diagnostics
	if isJSON {
		file, problems = hcljson.Parse(text, name)
	} else {
		file, problems = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if problems.HasErrors() {
		return text
	}

	var settings []*hcl.Attribute
	for _, terraform := range blocksIn(file.Body, hcl.BlockHeaderSchema{Type: "terraform"}) {
		for _, backend := range blocksIn(terraform.Body, hcl.BlockHeaderSchema{Type: "backend", LabelNames: []string{"type"}}) {
			attributes, _ := backend.Body.JustAttributes() // the HTTP backend has no nested blocks
			for _, attribute := range attributes {
				settings = append(settings, attribute)
			}
		}
	}

	// From the last to the first, so that the earlier offsets stay true.
	slices.SortFunc(settings, func(a, b *hcl.Attribute) int { return b.Range.Start.Byte - a.Range.Start.Byte })
	for _, setting := range settings {
		start := setting.NameRange.End.Byte
		end := setting.Range.End.Byte

		blank := " = null"
		if isJSON {
			blank = ": null"
		}
		blank += strings.Repeat("\n", bytes.Count(text[start:end], []byte("\n")))
		text = slices.Concat(text[:start], []byte(blank), text[end:])
	}
	return text
}

func blocksIn(body hcl.Body, header hcl.BlockHeaderSchema) hcl.Blocks {
	// The binary has accepted the file.
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{header}})
	return content.Blocks
}
