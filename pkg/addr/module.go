package addr

import "strings"

// Module is a path of module calls without keys.
type Module struct{ text string }

// IsRoot reports whether m is the root module.
func (m Module) IsRoot() bool { return m.text == "" }

// Child returns the module that m calls under name.
func (m Module) Child(name string) Module { return Module{join(m.text, "module."+name)} }

// Parent returns the module that calls m, and the name of the call. The root is its own parent.
func (m Module) Parent() (parent Module, call string) {
	if m.IsRoot() {
		return m, ""
	}
	dot := strings.LastIndexByte(m.text, '.')
	return Module{strings.TrimSuffix(m.text[:dot-len("module")], ".")}, m.text[dot+1:]
}

// Contains reports whether other is m or lies below it.
func (m Module) Contains(other Module) bool { return within(other.text, m.text) }

// Join returns the module that relative names when it is written inside m.
func (m Module) Join(relative Module) Module { return Module{join(m.text, relative.text)} }

func (m Module) String() string { return m.text }

// ModuleInstance is a path of module calls with their keys.
type ModuleInstance struct {
	text   string
	module Module
}

// ParseModuleInstance parses the "module" field of a state file. The empty string is the root.
func ParseModuleInstance(text string) (ModuleInstance, error) {
	if text == "" {
		return ModuleInstance{}, nil
	}

	steps, err := scan(text, make([]step, 0, 8))
	if err != nil {
		return ModuleInstance{}, err
	}

	module, rest := takeModules(steps)
	if len(rest) > 0 {
		return ModuleInstance{}, invalid(text, "a module is written module.NAME")
	}
	return module, nil
}

// Child returns one instance of the module that m calls under name.
func (m ModuleInstance) Child(name string, key Key) ModuleInstance {
	module := m.module.Child(name)
	if key.kind == NoKey && !m.keyed() {
		return ModuleInstance{text: module.text, module: module} // one string serves both
	}
	return ModuleInstance{text: join(m.text, "module."+name+key.String()), module: module}
}

// Module drops the keys of m.
func (m ModuleInstance) Module() Module { return m.module }

func (m ModuleInstance) keyed() bool { return len(m.text) != len(m.module.text) }

func (m ModuleInstance) String() string { return m.text }

// Parent returns the module instance that calls m. The root is its own parent.
func (m ModuleInstance) Parent() (parent ModuleInstance) {
	steps, _ := scan(m.text, nil) // the text is canonical, or empty
	parent, _ = takeModules(steps[:max(0, len(steps)-2)])
	return parent
}
