package addr

// Keys returns the key of each step of t: one for each module call, outermost first,
// and then one for the resource, if t names one. A step without a key has the zero Key.
func (t Target) Keys() []Key {
	// The text is canonical, so it scans; that of the root module is empty, and has no steps.
	steps, _ := scan(t.module.text, nil)

	var keys []Key
	for name := 1; name < len(steps); name += 2 {
		keys = append(keys, steps[name].key)
	}

	if instance, isResource := t.Instance(); isResource {
		keys = append(keys, instance.Key)
	}
	return keys
}

// WithKeys returns t with other keys, in the order of Keys. Steps beyond the end of the list get no key.
func (t Target) WithKeys(keys []Key) Target {
	nextKey := func() (key Key) {
		if len(keys) > 0 {
			key, keys = keys[0], keys[1:]
		}
		return key
	}

	steps, _ := scan(t.module.text, nil)
	var module ModuleInstance
	for name := 1; name < len(steps); name += 2 {
		module = module.Child(steps[name].name, nextKey())
	}

	block, isResource := t.Block()
	if !isResource {
		return Target{module: module}
	}

	resource := Resource{text: join(module.text, block.Local().text), block: block}
	return Instance{Resource: resource, Key: nextKey()}.target(module)
}

// Target returns the target that names i.
func (i Instance) Target() Target { return i.target(i.Resource.Module()) }

func (i Instance) target(module ModuleInstance) Target { return Target{module: module, instance: i} }

// Target returns the target that names m.
func (m ModuleInstance) Target() Target { return Target{module: m} }

// Keyless returns t without any of its keys.
func (t Target) Keyless() Target {
	if block, isResource := t.Block(); isResource {
		return block.Target()
	}
	return t.Module().Target()
}

// Text returns the string of a for_each key, without quotes, and "" for any other key.
func (k Key) Text() string { return k.text }
