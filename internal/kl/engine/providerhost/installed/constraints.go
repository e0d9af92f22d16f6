package installed

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// constraint is a demand on the version of the provider with a local name.
type constraint struct {
	localName string
	versions  string
	at        hcl.Range
}

// requirements is what a module says about its providers.
type requirements struct {
	// sources are the source addresses, by local names.
	sources     map[string]string
	constraints []constraint
}

// CheckConstraints returns an error if a module rules out the version of a package, as it does
// when a constraint has been edited since `init`.
//
// It may be stricter than the binary: a constraint counts even if an override file replaces it.
// What does not parse is passed over, since the binary refuses that itself.
func CheckConstraints(module Module, packages []Package) error {
	required := requirements{sources: map[string]string{}}
	for name, text := range module {
		if bytes.Contains(text, []byte("required_providers")) || bytes.Contains(text, []byte("provider")) && bytes.Contains(text, []byte("version")) {
			required.read(name, text)
		}
	}

	for _, demand := range required.constraints {
		source := required.sources[demand.localName]
		for _, locked := range packages {
			if locked.Address.answersTo(demand.localName, source) && !allows(demand.versions, locked.Version) {
				return fmt.Errorf("%s:%d asks for %s %q, but %s selects %s",
					demand.at.Filename, demand.at.Start.Line, locked.Address, demand.versions, LockFile, locked.Version)
			}
		}
	}
	return nil
}

// answersTo reports whether a source address, which may lack its leading parts or be empty, can mean this provider.
func (a Address) answersTo(localName, source string) bool {
	if source == "" {
		source = localName
	}
	if !strings.Contains(source, "/") {
		source = "hashicorp/" + source
	}
	return strings.HasSuffix("/"+string(a), "/"+strings.ToLower(source))
}

func allows(constraints, version string) bool {
	allowed, err := versions.MeetingConstraintsStringRuby(constraints)
	if err != nil {
		return false
	}

	parsed, err := versions.ParseVersion(version)
	return err == nil && allowed.Has(parsed)
}

func (r *requirements) read(name string, text []byte) {
	var file *hcl.File
	if strings.HasSuffix(name, ".json") {
		file, _ = json.Parse(text, name)
	} else {
		file, _ = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}

	for _, settings := range blocksOf(file.Body, "terraform") {
		for _, block := range blocksOf(settings.Body, "required_providers") {
			entries, _ := block.Body.JustAttributes()
			for _, entry := range entries {
				r.readEntry(entry)
			}
		}
	}

	// A version in a provider block is deprecated, but still binding.
	for _, block := range blocksOf(file.Body, "provider", "name") {
		content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "version"}}})
		for _, version := range content.Attributes {
			r.constrain(block.Labels[0], version.Expr)
		}
	}
}

// readEntry reads either form of an entry: a constraint alone, or an object with source and version.
func (r *requirements) readEntry(entry *hcl.Attribute) {
	pairs, problems := hcl.ExprMap(entry.Expr)
	if problems.HasErrors() {
		r.constrain(entry.Name, entry.Expr)
		return
	}

	for _, pair := range pairs {
		switch literal(pair.Key) {
		case "source":
			r.sources[entry.Name] = literal(pair.Value)
		case "version":
			r.constrain(entry.Name, pair.Value)
		}
	}
}

func (r *requirements) constrain(localName string, expression hcl.Expression) {
	text := literal(expression)
	if text != "" {
		r.constraints = append(r.constraints, constraint{localName: localName, versions: text, at: expression.Range()})
	}
}

func blocksOf(body hcl.Body, kind string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
	return content.Blocks
}

// literal returns a constant string or number as text, and "" for anything else.
func literal(expression hcl.Expression) string {
	value, problems := expression.Value(nil)
	switch {
	case problems.HasErrors() || value.IsNull() || !value.IsKnown():
		return ""
	case value.Type() == cty.String:
		return value.AsString()
	case value.Type() == cty.Number:
		return value.AsBigFloat().Text('f', -1)
	}
	return ""
}
