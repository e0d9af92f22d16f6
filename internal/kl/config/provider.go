package config

import (
	"cmp"
	"strings"
)

// ProviderRef names a provider configuration as one module writes it.
type ProviderRef struct {
	Name, Alias string
}

// ProviderID identifies a provider configuration across modules, which may each have their own name for it.
type ProviderID struct {
	Source, Alias string
}

// BuiltInProvider is the Source of the provider that is part of the binaries.
const BuiltInProvider = "builtin/terraform"

// ProviderID resolves a module's own name for a provider configuration.
func (s *Source) ProviderID(ref ProviderRef) ProviderID {
	return NewProviderID(cmp.Or(s.providerSources[ref.Name], ref.Name), ref.Alias)
}

// NewProviderID drops the host of a source, since each binary has its own default.
func NewProviderID(source, alias string) ProviderID {
	parts := strings.Split(strings.ToLower(source), "/")
	name := parts[len(parts)-1]

	switch {
	case len(parts) == 1 && name == "terraform":
		return ProviderID{Source: BuiltInProvider, Alias: alias}
	case len(parts) == 1, parts[len(parts)-2] == "-":
		// States from before namespaces have "-" for one.
		return ProviderID{Source: "hashicorp/" + name, Alias: alias}
	}
	return ProviderID{Source: parts[len(parts)-2] + "/" + name, Alias: alias}
}

func impliedProvider(resourceType string) ProviderRef {
	name, _, _ := strings.Cut(resourceType, "_")
	return ProviderRef{Name: name}
}

// LockFile is the name of the file that pins the versions of providers.
const LockFile = ".terraform.lock.hcl"

// LockedVersions returns the versions in the text of a LockFile, by the Source of a ProviderID.
// It reports false if the text does not parse.
func LockedVersions(text []byte) (versions map[string]string, readable bool) {
	reader := &summariser{text: text}
	versions = map[string]string{}

	for _, block := range reader.parse(false) {
		if block.name() != "provider" || len(block.labels()) != 1 {
			continue
		}

		// A file that both binaries have used lists a provider under two hosts.
		source := NewProviderID(block.labels()[0], "").Source
		for _, child := range block.children() {
			if child.name() == "version" {
				versions[source] += textOf(child.constant()) + " "
			}
		}
	}
	return versions, reader.problem == nil
}
