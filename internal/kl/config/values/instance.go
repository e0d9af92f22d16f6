package values

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
)

// Instance is one instance of a module. Where the keys of its call are not known, one Instance stands for them all.
type Instance struct {
	Module *refgraph.Module
	// Caller is where the arguments of its call are evaluated. It is zero for the root.
	Caller Context
	Keys   refgraph.Keys

	evaluator  *Evaluator
	values     map[*refgraph.Node]cty.Value
	expansions map[*refgraph.Node]*expansion
}

// Context is where an expression is evaluated: a module instance, and in it perhaps one key of a resource or a call.
type Context struct {
	*Instance
	// Each is nil outside a declaration with count or for_each, and where its keys are not known.
	Each *Each
}

// Each is one element of a count or a for_each.
type Each struct {
	// Key and Value are set for for_each, and Index for count.
	Key   string
	Value cty.Value
	Index int

	isCount bool
}

// expansion is what is known of the instances of a resource or a call.
type expansion struct {
	elements []*Each
	known    bool
	// children are the instances of a call, and byKey finds them.
	children []*Instance
	byKey    map[string]*Instance
}

// Enclosing returns the instance of a module that is, or lies above, this one's.
func (i *Instance) Enclosing(module *refgraph.Module) *Instance {
	for i.Module != module {
		i = i.Caller.Instance
	}
	return i
}

// Elements returns the elements of the count or for_each of a resource or a call, and whether they are known.
func (i *Instance) Elements(node *refgraph.Node) (elements []*Each, known bool) {
	if node.Decl.Repetition() == nil {
		return nil, false
	}

	expanded := i.expand(node)
	return expanded.elements, expanded.known
}

// Children returns the instances of a call: one for each key of a for_each that is known, and otherwise one for all.
func (i *Instance) Children(call *refgraph.Node) []*Instance { return i.expand(call).children }

// ChildrenAt is Children for the one key that a reference picks.
func (i *Instance) ChildrenAt(call *refgraph.Node, key string) []*Instance {
	expanded := i.expand(call)
	if expanded.byKey == nil {
		return expanded.children
	}

	if child := expanded.byKey[key]; child != nil {
		return []*Instance{child}
	}
	return nil
}

func (i *Instance) expand(node *refgraph.Node) *expansion {
	if known := i.expansions[node]; known != nil {
		return known
	}

	// It is noted first, so that a cycle of references, which the binary will report, ends here.
	expanded := &expansion{}
	if i.expansions == nil {
		i.expansions = map[*refgraph.Node]*expansion{}
	}
	i.expansions[node] = expanded

	here := Context{Instance: i}
	switch repetition := node.Decl.Repetition(); {
	case node.KeySource() != nil:
		source := i.expand(node.KeySource())
		for _, each := range source.elements {
			expanded.elements = append(expanded.elements, &Each{Key: each.Key, Value: cty.DynamicVal})
		}
		expanded.known = source.known
	case node.Decl.HasForEach():
		expanded.elements, expanded.known = elementsOfForEach(here.Evaluate(repetition))
	case repetition != nil && node.Opens == nil:
		expanded.elements, expanded.known = elementsOfCount(here.Evaluate(repetition))
	}

	if node.Opens != nil {
		i.addChildren(node, expanded)
	}
	return expanded
}

func (i *Instance) addChildren(call *refgraph.Node, expanded *expansion) {
	if !expanded.known {
		expanded.children = []*Instance{{Module: call.Opens, Caller: Context{Instance: i}, Keys: i.Keys, evaluator: i.evaluator}}
		return
	}

	expanded.byKey = make(map[string]*Instance, len(expanded.elements))
	for _, each := range expanded.elements {
		child := &Instance{
			Module:    call.Opens,
			Caller:    Context{Instance: i, Each: each},
			Keys:      i.Keys.With(i.Module.Depth, each.Key),
			evaluator: i.evaluator,
		}
		expanded.children = append(expanded.children, child)
		expanded.byKey[each.Key] = child
	}
}

// elementsOfForEach knows nothing of a value that the binaries would refuse, so that a cut leaves it for them to report.
func elementsOfForEach(collection cty.Value) (elements []*Each, known bool) {
	if collection.IsMarked() || !collection.IsKnown() || collection.IsNull() {
		return nil, false
	}

	kind := collection.Type()
	if !kind.IsMapType() && !kind.IsObjectType() && !kind.IsSetType() {
		return nil, false
	}

	for key, value := range collection.Elements() {
		if key.Type() != cty.String || !key.IsKnown() || key.IsNull() {
			return nil, false
		}
		elements = append(elements, &Each{Key: key.AsString(), Value: value})
	}
	return elements, true
}

func elementsOfCount(count cty.Value) (elements []*Each, known bool) {
	// Past this, the instances are not worth telling apart.
	const maxCount = 100_000

	count, _ = count.Unmark()
	count, err := convert.Convert(count, cty.Number)
	if err != nil || !count.IsKnown() || count.IsNull() {
		return nil, false
	}

	number, _ := count.AsBigFloat().Int64()
	if number > maxCount {
		return nil, false
	}
	for index := range int(number) {
		elements = append(elements, &Each{Index: index, isCount: true})
	}
	return elements, true
}

// InstancesOf returns every instance of a module.
func (e *Evaluator) InstancesOf(module *refgraph.Module) []*Instance {
	if module.Parent == nil {
		return []*Instance{e.Root}
	}

	var found []*Instance
	for _, caller := range e.InstancesOf(module.Parent) {
		found = append(found, caller.Children(module.Call)...)
	}
	return found
}

// KnowsKeys reports whether a resource or a call has a for_each whose keys are known, in every instance of its module.
func (e *Evaluator) KnowsKeys(node *refgraph.Node) bool {
	if !node.Decl.HasForEach() {
		return false
	}
	return !slices.ContainsFunc(e.InstancesOf(node.Module), func(instance *Instance) bool { return !instance.expand(node).known })
}

// HasKeysOf reports whether each for_each key in a target is known to be one of its call or resource.
func (e *Evaluator) HasKeysOf(target addr.Target) bool {
	node := e.Graph.At(target)
	if node == nil {
		return false
	}

	keys := refgraph.KeysOf(target)
	for level, around := range node.Levels() {
		key, hasKey := keys.At(level)
		hasElement := func(instance *Instance) bool {
			elements, _ := instance.Elements(around)
			return instance.Keys.Overlaps(keys) && slices.ContainsFunc(elements, func(each *Each) bool { return !each.isCount && each.Key == key })
		}

		if hasKey && !slices.ContainsFunc(e.InstancesOf(around.Module), hasElement) {
			return false
		}
	}
	return true
}

// Declares reports whether the configuration has a module instance, and whether kl can tell.
func (e *Evaluator) Declares(module addr.ModuleInstance) (declared, known bool) {
	opened := e.Graph.Module(module.Module())
	if opened == nil {
		return false, true
	}

	instance := e.Root
	keys := module.Target().Keys()
	for level, call := range opened.Call.Levels() {
		child, declared, known := instance.childWith(call, keys[level])
		if !declared || !known {
			return false, known
		}
		instance = child
	}
	return true, true
}

func (i *Instance) childWith(call *refgraph.Node, key addr.Key) (child *Instance, declared, known bool) {
	switch {
	case call.Decl.HasForEach():
		children := i.ChildrenAt(call, key.Text())
		if len(children) == 0 || key.Kind() != addr.StringKeyKind {
			return nil, false, true
		}
		return children[0], true, i.expand(call).known

	case call.Decl.Repetition() != nil:
		// Without a key, it is about to be moved to the first index.
		elements, known := elementsOfCount(Context{Instance: i}.Evaluate(call.Decl.Repetition()))
		inRange := key.Kind() != addr.StringKeyKind && key.Compare(addr.IntKey(len(elements))) < 0 && len(elements) > 0
		return i.Children(call)[0], inRange, known
	}

	// The first index is about to lose its key.
	declared = key.Kind() == addr.NoKey || key == addr.IntKey(0)
	return i.Children(call)[0], declared, !call.Decl.ComputesInstances()
}
