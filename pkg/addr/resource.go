package addr

import (
	"cmp"
	"fmt"
	"strings"
)

// Mode is the kind of a resource, spelled as in a state file.
type Mode string

// The modes. Ephemeral resources are never stored, but dependencies name them.
const (
	Managed   Mode = "managed"
	Data      Mode = "data"
	Ephemeral Mode = "ephemeral"
)

func localText(mode Mode, resourceType, name string) string {
	if mode == Managed {
		return resourceType + "." + name
	}
	return string(mode) + "." + resourceType + "." + name
}

// Block is a resource block of the configuration: an address without any key.
type Block struct {
	text   string
	prefix int // the length of the module path within text
}

// Block returns the address of a block that m declares. The names are not checked.
func (m Module) Block(mode Mode, resourceType, name string) Block {
	return Block{text: join(m.text, localText(mode, resourceType, name)), prefix: len(m.text)}
}

// ParseBlock parses the address of a resource or instance and drops its keys.
func ParseBlock(text string) (Block, error) {
	instance, err := ParseInstance(text)
	return instance.Resource.block, err
}

// Module returns the module that declares b.
func (b Block) Module() Module { return Module{b.text[:b.prefix]} }

// Local returns b as its own module writes it.
func (b Block) Local() Block { return Block{text: strings.TrimPrefix(b.text[b.prefix:], ".")} }

// Under returns the block that b names when it is written inside m.
func (b Block) Under(m Module) Block {
	return Block{text: join(m.text, b.text), prefix: len(m.Join(b.Module()).text)}
}

// Moved returns the address that b, which from must contain, has after from moves to another path.
func (b Block) Moved(from, to Module) Block {
	inner := Module{strings.TrimPrefix(b.text[len(from.text):b.prefix], ".")}
	return b.Local().Under(to.Join(inner))
}

// Parts returns the mode, type and name of b.
func (b Block) Parts() (mode Mode, resourceType, name string) {
	first, rest, _ := strings.Cut(b.Local().text, ".")
	if second, third, moded := strings.Cut(rest, "."); moded {
		return Mode(first), second, third
	}
	return Managed, first, rest
}

// Mode returns the mode of b.
func (b Block) Mode() Mode {
	mode, _, _ := b.Parts()
	return mode
}

// Compare orders blocks by their text.
func (b Block) Compare(other Block) int { return strings.Compare(b.text, other.text) }

func (b Block) String() string { return b.text }

// MarshalText implements encoding.TextMarshaler.
func (b Block) MarshalText() ([]byte, error) { return []byte(b.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Block) UnmarshalText(text []byte) error { return unmarshal(b, text, ParseBlock) }

// Resource is a block within one module instance.
type Resource struct {
	text  string
	block Block
}

// Resource returns the address of a resource in m, or says which part is not valid.
func (m ModuleInstance) Resource(mode Mode, resourceType, name string) (Resource, error) {
	if mode != Managed && mode != Data && mode != Ephemeral {
		return Resource{}, fmt.Errorf("unknown resource mode %.40q", mode)
	}
	if !isName(resourceType) || !isName(name) || mode == Managed && resourceType == "module" {
		return Resource{}, fmt.Errorf("invalid resource type %.100q or name %.100q", resourceType, name)
	}

	block := m.module.Block(mode, resourceType, name)
	if !m.keyed() {
		return Resource{text: block.text, block: block}, nil
	}
	return Resource{text: join(m.text, block.Local().text), block: block}, nil
}

// ParseResource parses the address of a resource, which has no key at its end.
func ParseResource(text string) (Resource, error) {
	instance, err := ParseInstance(text)
	if err == nil && instance.Key.kind != NoKey {
		err = invalid(text, "expected a resource, without an instance key")
	}
	return instance.Resource, err
}

// Block drops the module keys of r.
func (r Resource) Block() Block { return r.block }

// Module returns the module instance that holds r.
func (r Resource) Module() ModuleInstance {
	local := len(r.block.text) - r.block.prefix
	return ModuleInstance{text: r.text[:len(r.text)-local], module: r.block.Module()}
}

// Compare orders resources by block, then by module instance.
func (r Resource) Compare(other Resource) int {
	return cmp.Or(r.block.Compare(other.block), strings.Compare(r.text, other.text))
}

func (r Resource) String() string { return r.text }

// MarshalText implements encoding.TextMarshaler.
func (r Resource) MarshalText() ([]byte, error) { return []byte(r.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Resource) UnmarshalText(text []byte) error { return unmarshal(r, text, ParseResource) }

// Instance is one instance of a resource. Its deposed objects share the address.
type Instance struct {
	Resource Resource
	Key      Key
}

// ParseInstance parses the address of an instance.
func ParseInstance(text string) (Instance, error) {
	target, err := ParseTarget(text)
	if err != nil {
		return Instance{}, err
	}

	instance, ok := target.Instance()
	if !ok {
		return Instance{}, invalid(text, "expected a resource, not a module")
	}
	return instance, nil
}

// Compare orders instances by resource, then by key.
func (i Instance) Compare(other Instance) int {
	return cmp.Or(i.Resource.Compare(other.Resource), i.Key.Compare(other.Key))
}

func (i Instance) String() string { return i.Resource.text + i.Key.String() }

// MarshalText implements encoding.TextMarshaler.
func (i Instance) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (i *Instance) UnmarshalText(text []byte) error { return unmarshal(i, text, ParseInstance) }
