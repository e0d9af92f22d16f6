package values

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
)

// Given is a value for a variable of the root module.
type Given struct {
	// Assignment is set if it comes from a variable file.
	Assignment *config.Item
	// Text is otherwise that of a -var or a TF_VAR_.
	Text string
}

// secret is the mark of a sensitive value. cty passes it on to whatever is made from that, as in the binaries.
type secret struct{}

// IsSensitive reports whether a variable or an output is declared sensitive.
func IsSensitive(decl *config.Decl) bool { return isSet(decl, "sensitive") }

// IsEphemeral reports whether a variable or an output is declared ephemeral.
func IsEphemeral(decl *config.Decl) bool { return isSet(decl, "ephemeral") }

// isSet counts a flag that kl cannot read as set.
func isSet(decl *config.Decl, flag string) bool {
	return decl.Item(flag) != nil && decl.Constant(flag) != "false"
}

// withSecrecy keeps an ephemeral value out of everything that kl derives, by not knowing it.
func withSecrecy(decl *config.Decl, value cty.Value) cty.Value {
	switch {
	case IsEphemeral(decl):
		return cty.DynamicVal
	case IsSensitive(decl):
		return value.Mark(secret{})
	}
	return value
}

// UsesEach reports whether an item's value may differ from key to key of its declaration.
func UsesEach(item *config.Item) bool { return slices.ContainsFunc(item.Refs, config.Ref.IsEach) }

func (i *Instance) variable(node *refgraph.Node) cty.Value {
	// All instances of a call share an argument that does not use each. It may be the whole map of services.
	if i.Caller.Each != nil && (node.Argument == nil || !UsesEach(node.Argument)) {
		if first := i.Caller.Children(i.Module.Call)[0]; first != i {
			return first.Value(node)
		}
	}

	declared, readable := i.evaluator.constraintOf(node.Decl)
	if !readable {
		return cty.DynamicVal
	}

	value, isGiven := i.givenFor(node, declared)
	refusesNull := node.Decl.Constant("nullable") == "false"
	if !isGiven || refusesNull && value.IsNull() {
		value = literal(node.Decl.Item("default"))
	}

	if declared.defaults != nil && !value.IsNull() {
		value = declared.defaults.Apply(value)
	}
	value, err := convert.Convert(value, declared.kind)
	if err != nil {
		return cty.DynamicVal
	}
	return withSecrecy(node.Decl, value)
}

// constraint is the type of a variable.
type constraint struct {
	kind     cty.Type
	defaults *typeexpr.Defaults
	// takesText says that the text of a -var is the value, rather than an expression.
	takesText bool
}

func (e *Evaluator) constraintOf(variable *config.Decl) (declared constraint, readable bool) {
	item := variable.Item("type")
	if item == nil {
		return constraint{kind: cty.DynamicPseudoType, takesText: true}, true
	}

	expression := e.prepare(item)
	if expression == nil {
		return constraint{}, false
	}

	// The binaries still accept these two without the type of their elements.
	switch hcl.ExprAsKeyword(expression) {
	case "list":
		return constraint{kind: cty.List(cty.DynamicPseudoType)}, true
	case "map":
		return constraint{kind: cty.Map(cty.DynamicPseudoType)}, true
	}

	kind, defaults, diagnostics := typeexpr.TypeConstraintWithDefaults(expression)
	return constraint{kind: kind, defaults: defaults, takesText: kind.IsPrimitiveType()}, !diagnostics.HasErrors()
}

// KeepsEntriesApart reports whether each entry of a variable's value depends on that entry of its argument alone.
// Under a type such as map(any), all entries are converted to one type that suits them all.
func (e *Evaluator) KeepsEntriesApart(variable *config.Decl) bool {
	declared, readable := e.constraintOf(variable)
	return readable && (declared.kind == cty.DynamicPseudoType || !declared.kind.HasDynamicTypes())
}

func (i *Instance) givenFor(variable *refgraph.Node, declared constraint) (value cty.Value, isGiven bool) {
	if i.Module.Parent != nil {
		return i.Caller.Evaluate(variable.Argument), variable.Argument != nil
	}

	given, isGiven := i.evaluator.Given[variable.Decl.Name]
	switch {
	case !isGiven:
		return cty.DynamicVal, false
	case given.Assignment != nil:
		return literal(given.Assignment), true
	case declared.takesText:
		return cty.StringVal(given.Text), true
	}

	expression, diagnostics := hclsyntax.ParseExpression([]byte(given.Text), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return cty.DynamicVal, true
	}
	return valueWithoutScope(expression), true
}

// literal returns the value of an argument that may refer to nothing, and in JSON holds no template.
func literal(item *config.Item) cty.Value {
	if item == nil {
		return cty.DynamicVal
	}

	expression, err := item.Value()
	if err != nil {
		return cty.DynamicVal
	}
	return valueWithoutScope(expression)
}

func valueWithoutScope(expression hcl.Expression) cty.Value {
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

// String returns the text of a value that is known and converts to a string.
func String(value cty.Value) (text string, known bool) {
	value, _ = value.Unmark()
	value, err := convert.Convert(value, cty.String)
	if err != nil || !value.IsKnown() || value.IsNull() {
		return "", false
	}
	return value.AsString(), true
}

// StringIn is String for one attribute of an object or a map.
func StringIn(object cty.Value, attribute string) (text string, known bool) {
	value, diagnostics := hcl.GetAttr(object, attribute, nil)
	if diagnostics.HasErrors() {
		return "", false
	}
	return String(value)
}
