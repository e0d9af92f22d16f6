package standin

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"kld/internal/kl/config"
)

// setting is one argument of the HTTP backend, as it is known before `init` has run.
type setting struct {
	name string
	// text is a string as it is, and any other value as JSON.
	text string
	// computed is set if the value comes from variables or functions, so that text is unknown.
	computed bool
}

var addressNames = []string{"address", "lock_address", "unlock_address"}

func (s setting) isAddress() bool { return slices.Contains(addressNames, s.name) }

func (s setting) holdsCredentials() bool {
	switch s.name {
	case "password":
		return true
	case "headers":
		// OpenTofu refuses a user name beside this header.
		return s.computed || strings.Contains(strings.ToLower(s.text), "authorization")
	default:
		address, err := url.Parse(s.text)
		return s.isAddress() && err == nil && address.User != nil
	}
}

// addressSettings leaves out the addresses that are not set.
func addressSettings(state, lock, unlock string) []setting {
	var settings []setting
	for i, text := range []string{state, lock, unlock} {
		if text != "" {
			settings = append(settings, setting{name: addressNames[i], text: text})
		}
	}
	return settings
}

// blockSettings reads every backend "http" block in a directory, with those of override files last.
func blockSettings(dir string) (settings []setting, found bool, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, false, err
	}

	var overrides []setting
	for _, entry := range entries {
		if entry.IsDir() || !config.IsConfigFile(entry.Name()) {
			continue
		}

		blocks, err := httpBlocksIn(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, false, err
		}

		for _, block := range blocks {
			found = true
			if config.IsOverrideFile(entry.Name()) {
				overrides = append(overrides, settingsOf(block.Body)...)
			} else {
				settings = append(settings, settingsOf(block.Body)...)
			}
		}
	}
	return append(settings, overrides...), found, nil
}

func httpBlocksIn(path string) (hcl.Blocks, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}

	// A large configuration takes long to parse. In JSON the word could be spelt with escapes.
	if !bytes.Contains(text, []byte("backend")) && !strings.HasSuffix(path, ".json") {
		return nil, nil
	}

	body, err := parse(path, text)
	if err != nil {
		return nil, err
	}

	var blocks hcl.Blocks
	for _, terraform := range blocksIn(body, hcl.BlockHeaderSchema{Type: "terraform"}) {
		backends := blocksIn(terraform.Body, hcl.BlockHeaderSchema{Type: "backend", LabelNames: []string{"type"}})
		blocks = append(blocks, slices.DeleteFunc(backends, func(block *hcl.Block) bool { return block.Labels[0] != "http" })...)
	}
	return blocks, nil
}

func blocksIn(body hcl.Body, header hcl.BlockHeaderSchema) hcl.Blocks {
	// The binary refuses a file in which this finds a problem, and then contacts no backend.
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{header}})
	return content.Blocks
}

// fileSettings reads a file that -backend-config names.
func fileSettings(path string) ([]setting, error) {
	// A pipe can be read only once, and that is for the binary.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("-backend-config names %s, which is not a regular file", path)
	}

	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	body, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	return settingsOf(body), nil
}

// parse leaves the details of a problem to the binary.
func parse(path string, text []byte) (hcl.Body, error) {
	var (
		file     *hcl.File
		problems hcl.Diagnostics
	)
	if strings.HasSuffix(path, ".json") {
		file, problems = hcljson.Parse(text, path)
	} else {
		file, problems = hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	}

	if problems.HasErrors() {
		return nil, fmt.Errorf("%s does not parse", path)
	}
	return file.Body, nil
}

func settingsOf(body hcl.Body) []setting {
	attributes, _ := body.JustAttributes() // the HTTP backend has no nested blocks

	var settings []setting
	for name, attribute := range attributes {
		// Given a context, a string in JSON is a template, as it is for OpenTofu.
		value, problems := attribute.Expr.Value(&hcl.EvalContext{})

		switch {
		case problems.HasErrors():
			settings = append(settings, setting{name: name, computed: true})
		case value.IsNull():
		case value.Type() == cty.String:
			settings = append(settings, setting{name: name, text: value.AsString()})
		default:
			text, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
			settings = append(settings, setting{name: name, text: string(text), computed: err != nil})
		}
	}
	return settings
}
