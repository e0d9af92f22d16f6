package addr

import "strings"

// Provider is the address of a provider configuration, as a state records it.
type Provider struct {
	Module Module
	// Source is "host/namespace/type", or the bare type in states from Terraform 0.12.
	Source string
	Alias  string
}

// ParseProvider parses [module.m.]provider["source"][.alias][["key"]] and the
// older provider.type[.alias]. It drops the key.
func ParseProvider(text string) (Provider, error) {
	steps, err := scan(text, make([]step, 0, 8))
	if err != nil {
		return Provider{}, err
	}

	module, rest := takeModules(steps)
	provider := Provider{Module: module.module}
	switch {
	case len(rest) > 0 && rest[0].name == "provider" && rest[0].key.kind == StringKeyKind:
		provider.Source = rest[0].key.text
		rest = rest[1:]
	case len(rest) > 1 && rest[0] == step{name: "provider"}:
		provider.Source = rest[1].name
		rest = rest[2:]
	}

	if provider.Source == "" || len(rest) > 1 {
		return Provider{}, invalid(text, `expected provider["SOURCE"], perhaps followed by an alias`)
	}
	if len(rest) == 1 {
		provider.Alias = rest[0].name
	}
	return provider, nil
}

// Type returns the last part of the source, such as "aws".
func (p Provider) Type() string { return p.Source[strings.LastIndexByte(p.Source, '/')+1:] }

func (p Provider) String() string {
	return join(join(p.Module.text, "provider["+quote(p.Source)+"]"), p.Alias)
}
