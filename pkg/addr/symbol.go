package addr

import "strings"

// Symbol names any declaration of a configuration, without keys: a block, a
// module call, "output.id", "module.a.var.size", "provider.aws.eu", "check.dns".
type Symbol struct{ text string }

// Symbol returns the symbol of a declaration in m, from its dotted parts.
func (m Module) Symbol(parts ...string) Symbol {
	text := m.text
	for _, part := range parts {
		text = join(text, part)
	}
	return Symbol{text}
}

// Symbol returns the symbol of b.
func (b Block) Symbol() Symbol { return Symbol{b.text} }

// ParseSymbol parses a symbol.
func ParseSymbol(text string) (Symbol, error) {
	if _, err := scan(text, make([]step, 0, 8)); err != nil {
		return Symbol{}, err
	}
	if strings.Contains(text, "[") {
		return Symbol{}, invalid(text, "a declaration has no keys")
	}
	return Symbol{text}, nil
}

// Under returns the symbol that s names when it is written inside m.
func (s Symbol) Under(m Module) Symbol { return Symbol{join(m.text, s.text)} }

// Split returns the module that s is or lies in, and the parts that follow it.
func (s Symbol) Split() (Module, []string) {
	var module Module
	parts := strings.Split(s.text, ".")
	for len(parts) >= 2 && parts[0] == "module" {
		module = module.Child(parts[1])
		parts = parts[2:]
	}
	return module, parts
}

// Compare orders symbols by their text.
func (s Symbol) Compare(other Symbol) int { return strings.Compare(s.text, other.text) }

func (s Symbol) String() string { return s.text }

// MarshalText implements encoding.TextMarshaler.
func (s Symbol) MarshalText() ([]byte, error) { return []byte(s.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Symbol) UnmarshalText(text []byte) error { return unmarshal(s, text, ParseSymbol) }
