package addr

import "strings"

// Target is what a user may name: a module, a resource or an instance.
// A missing key stands for every key.
type Target struct {
	module   ModuleInstance
	instance Instance
}

// ParseTarget parses the address of a module, resource or instance.
func ParseTarget(text string) (Target, error) {
	steps, err := scan(text, make([]step, 0, 8))
	if err != nil {
		return Target{}, err
	}
	module, rest := takeModules(steps)
	if len(rest) == 0 {
		return Target{module: module}, nil
	}

	mode := Managed
	if len(rest) == 3 && (rest[0] == step{name: string(Data)} || rest[0] == step{name: string(Ephemeral)}) {
		mode = Mode(rest[0].name)
		rest = rest[1:]
	}
	if len(rest) != 2 || rest[0].key.kind != NoKey {
		return Target{}, invalid(text, "expected TYPE.NAME or data.TYPE.NAME, after any module.NAME")
	}

	resource, err := module.Resource(mode, rest[0].name, rest[1].name)
	if err != nil {
		return Target{}, invalid(text, err.Error())
	}
	return Target{module: module, instance: Instance{Resource: resource, Key: rest[1].key}}, nil
}

// Target returns the target that names every instance of b.
func (b Block) Target() Target {
	return Target{
		module:   b.Module().Target().module,
		instance: Instance{Resource: Resource{text: b.text, block: b}},
	}
}

// Target returns the target that names every instance of m.
func (m Module) Target() Target { return Target{module: ModuleInstance{text: m.text, module: m}} }

// Module returns the module that t names, or the one that holds its resource.
func (t Target) Module() Module { return t.module.module }

// Instance returns the resource or instance that t names, unless it names a module.
func (t Target) Instance() (Instance, bool) { return t.instance, t.instance.Resource.text != "" }

// Block returns the block that t names, unless it names a module.
func (t Target) Block() (Block, bool) {
	return t.instance.Resource.block, t.instance.Resource.text != ""
}

// Keyed reports whether t has a key anywhere.
func (t Target) Keyed() bool { return t.module.keyed() || t.instance.Key.kind != NoKey }

// Covers reports whether t, ignoring its keys, names b or a module above it.
func (t Target) Covers(b Block) bool {
	if block, ok := t.Block(); ok {
		return block == b
	}
	return t.Module().Contains(b.Module())
}

// Matches reports whether t names r, an instance of r, or a module instance above r.
func (t Target) Matches(r Resource) bool {
	if !t.Covers(r.block) {
		return false
	}
	if !t.module.keyed() {
		return true
	}

	// Both texts are canonical, so they scan.
	wanted, _ := scan(t.module.text, make([]step, 0, 8))
	actual, _ := scan(r.text, make([]step, 0, 8))
	for i, s := range wanted {
		if s.key.kind != NoKey && s.key != actual[i].key {
			return false
		}
	}
	return true
}

// Compare orders targets by their text.
func (t Target) Compare(other Target) int { return strings.Compare(t.String(), other.String()) }

func (t Target) String() string {
	if instance, ok := t.Instance(); ok {
		return instance.String()
	}
	return t.module.text
}

// MarshalText implements encoding.TextMarshaler.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Target) UnmarshalText(text []byte) error { return unmarshal(t, text, ParseTarget) }
