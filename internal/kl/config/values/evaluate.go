package values

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
)

// Value returns the value of a variable, a local or an output of the instance's module.
func (i *Instance) Value(node *refgraph.Node) cty.Value {
	if value, known := i.values[node]; known {
		return value
	}

	// As in expand, this ends a cycle.
	if i.values == nil {
		i.values = map[*refgraph.Node]cty.Value{}
	}
	i.values[node] = cty.DynamicVal

	value := cty.DynamicVal
	switch node.Decl.Kind {
	case config.Local:
		value = Context{Instance: i}.Evaluate(node.Decl.Items[0])
	case config.Variable:
		value = i.variable(node)
	case config.Output:
		value = withSecrecy(node.Decl, Context{Instance: i}.Evaluate(node.Decl.Item("value")))
	}

	i.values[node] = value
	return value
}

// Evaluate returns the value of an argument, which may be nil. Any error makes it unknown.
func (c Context) Evaluate(item *config.Item) cty.Value {
	expression := c.evaluator.prepare(item)
	if expression == nil {
		return cty.DynamicVal
	}

	value, diagnostics := expression.Value(c.scopeFor(expression))
	if diagnostics.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

// prepare parses an argument. It returns nil if there is none to be had.
func (e *Evaluator) prepare(item *config.Item) hcl.Expression {
	if expression, known := e.prepared[item]; known || item == nil {
		return expression
	}

	// A file that has changed meanwhile is reported when it is cut.
	expression, _ := item.Value()
	parts, _ := item.Expressions()
	for _, part := range parts {
		e.admitFunctions(part.Syntax)
	}

	e.prepared[item] = expression
	return expression
}

// scopeFor binds just the names that an expression uses, so that nothing else is evaluated.
func (c Context) scopeFor(expression hcl.Expression) *hcl.EvalContext {
	wanted := map[string]map[string]cty.Value{}
	variables := map[string]cty.Value{}
	var calls []hcl.Traversal

	for _, traversal := range expression.Variables() {
		root, name := traversal.RootName(), nameAt(traversal, 1)
		value, isBound := c.lookUp(root, name)

		switch {
		case root == "module" && name != "":
			calls = append(calls, traversal)
		case !isBound:
			variables[root] = cty.DynamicVal
		case wanted[root] == nil:
			wanted[root] = map[string]cty.Value{name: value}
		default:
			wanted[root][name] = value
		}
	}

	if len(calls) > 0 {
		wanted["module"] = c.outputsFor(calls)
	}
	for root, attributes := range wanted {
		if _, isUnknown := variables[root]; !isUnknown {
			variables[root] = cty.ObjectVal(attributes)
		}
	}
	return &hcl.EvalContext{Variables: variables, Functions: c.evaluator.functions}
}

// nameAt returns the attribute at a position of a traversal, or "".
func nameAt(traversal hcl.Traversal, position int) string {
	if position >= len(traversal) {
		return ""
	}
	attribute, _ := traversal[position].(hcl.TraverseAttr)
	return attribute.Name
}

// lookUp returns the value of a name such as var.size. It reports false if all under that root is unknown.
func (c Context) lookUp(root, name string) (value cty.Value, isBound bool) {
	if name == "" {
		return cty.NilVal, false
	}

	switch root {
	case "var", "local":
		return c.valueOfName(root + "." + name), true
	case "each", "count", "path", "terraform", "tofu":
		return c.valueOfKeyword(root + "." + name), true
	}
	return cty.NilVal, false
}

func (c Context) valueOfName(name string) cty.Value {
	node := c.Module.Lookup(config.Ref{Name: name}.Symbol())
	if node == nil {
		return cty.DynamicVal
	}
	return c.Value(node)
}

func (c Context) valueOfKeyword(keyword string) cty.Value {
	hasKey := c.Each != nil && !c.Each.isCount

	switch {
	case keyword == config.EachKey && hasKey:
		return cty.StringVal(c.Each.Key)
	case keyword == config.EachValue && hasKey:
		return c.Each.Value
	case keyword == "count.index" && c.Each != nil:
		return cty.NumberIntVal(int64(c.Each.Index))
	case keyword == "path.module":
		return cty.StringVal(c.Module.Source.Dir)
	case keyword == "path.root":
		return cty.StringVal(".")
	case keyword == "path.cwd":
		return cty.StringVal(c.evaluator.Cwd)
	case keyword == "terraform.workspace", keyword == "tofu.workspace":
		// The HTTP backend has no other.
		return cty.StringVal("default")
	}
	return cty.DynamicVal
}

// outputsFor returns the value of each call that some traversals name. Only named outputs of single calls are followed.
func (c Context) outputsFor(traversals []hcl.Traversal) map[string]cty.Value {
	outputs := map[string]map[string]cty.Value{}
	calls := map[string]cty.Value{}

	for _, traversal := range traversals {
		callName, outputName := nameAt(traversal, 1), nameAt(traversal, 2)
		call := c.Module.Lookup(config.Ref{Name: "module." + callName}.Symbol())

		var output *refgraph.Node
		if call != nil && !call.Decl.ComputesInstances() {
			output = call.Opens.Lookup(config.OutputSymbol(outputName))
		}
		if output == nil {
			calls[callName] = cty.DynamicVal
			continue
		}

		if outputs[callName] == nil {
			outputs[callName] = map[string]cty.Value{}
		}
		outputs[callName][outputName] = c.Children(call)[0].Value(output)
	}

	for name := range outputs {
		if _, isUnknown := calls[name]; !isUnknown {
			calls[name] = cty.ObjectVal(outputs[name])
		}
	}
	return calls
}

// Part returns the part of a variable, a local or each that a reference reads, and how many of its steps lead there.
// It stops before a step that it cannot take. A part that does not exist has a value of its own, since try and lookup go on from there.
func (c Context) Part(ref config.Ref) (value cty.Value, steps int) {
	if ref.IsEach() {
		value = c.valueOfKeyword(ref.Name)
	} else if node := c.Module.Lookup(ref.Symbol()); node != nil && (node.Is(config.Variable) || node.Is(config.Local)) {
		value = c.Value(node)
	} else {
		return cty.DynamicVal, 0
	}

	for _, step := range ref.Steps {
		key := c.keyOf(step)
		if !key.IsKnown() {
			break
		}

		inner, diagnostics := hcl.Index(value, key, nil)
		if diagnostics.HasErrors() {
			return absentFrom(value).WithSameMarks(key), steps + 1
		}
		value = inner
		steps++
	}
	return value, steps
}

// absentFrom stands for any part that a value lacks. lookup converts its default to the elements of a map, so it tells of those.
func absentFrom(collection cty.Value) cty.Value {
	text := "\x00absent"
	if kind := collection.Type(); kind.IsMapType() {
		text += " from " + kind.GoString()
	}
	return cty.StringVal(text).WithSameMarks(collection)
}

// KeysIn returns the keys of as many steps of a reference as are known, and whether that is all of them.
func (c Context) KeysIn(ref config.Ref) (keys []string, isWhole bool) {
	for _, step := range ref.Steps {
		key, known := String(c.keyOf(step))
		if !known {
			return keys, false
		}
		keys = append(keys, key)
	}
	return keys, true
}

func (c Context) keyOf(step config.Step) cty.Value {
	switch step.Kind {
	case config.ByName, config.ByNumber:
		// An index converts it to a number where it must.
		return cty.StringVal(step.Text)
	case config.ByRef:
		if key, steps := c.Part(*step.Ref); steps == len(step.Ref.Steps) {
			return key
		}
	}
	return cty.DynamicVal
}

// Settings returns the values of the arguments of a backend block, and whether all are known.
func (i *Instance) Settings(backend *config.Item) (settings map[string]cty.Value, known bool) {
	arguments, err := backend.Arguments()
	if err != nil {
		return nil, false
	}

	settings = map[string]cty.Value{}
	for name, argument := range arguments {
		if argument == nil {
			return nil, false
		}

		value, diagnostics := argument.Value(Context{Instance: i}.scopeFor(argument))
		if diagnostics.HasErrors() || !value.IsWhollyKnown() || value.ContainsMarked() {
			return nil, false
		}
		settings[name] = value
	}
	return settings, true
}
