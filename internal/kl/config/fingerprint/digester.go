package fingerprint

import (
	"os"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/pkg/addr"
)

// digester digests the nodes of one configuration, each once.
//
// Its methods take withSecrets. That is false on behalf of whatever reaches no state, such as a provider's
// configuration: a sensitive variable then counts by its name alone, since a reader of the record could test guesses.
type digester struct {
	evaluator *values.Evaluator
	tools     Tools
	salt      string
	binary    config.Digest
	// location stands for all that differs between two checkouts of one commit.
	location sum

	nodes         map[nodeKey]sum
	items         map[*config.Decl][]*config.Item
	files         map[values.FileRead]sum
	states        map[string]stateVersion
	saltedDigests map[config.Digest]config.Digest

	textRoom, restRoom []byte
}

type nodeKey struct {
	node        *refgraph.Node
	instance    *values.Instance
	withSecrets bool
}

type stateVersion struct {
	version string
	known   bool
}

func newDigester(evaluator *values.Evaluator, tools Tools, salt []byte) *digester {
	home, _ := os.UserHomeDir() // without one, pathexpand fails in the binary

	return &digester{
		evaluator:     evaluator,
		tools:         tools,
		salt:          string(salt),
		saltedDigests: map[config.Digest]config.Digest{},
		binary:        config.DigestOf([]byte(tools.Binary)),
		location:      sumOfText(strings.Join([]string{evaluator.Cwd, evaluator.Working, home}, "\x00")),
		nodes:         map[nodeKey]sum{},
		items:         map[*config.Decl][]*config.Item{},
		files:         map[values.FileRead]sum{},
		states:        map[string]stateVersion{},
	}
}

func (d *digester) stateVersion(address string) (version string, known bool) {
	found, asked := d.states[address]
	if !asked && d.tools.StateVersion != nil {
		found.version, found.known = d.tools.StateVersion(address)
		d.states[address] = found
	}
	return found.version, found.known
}

// itemsOf returns the items that count, sorted by name since the order of arguments is only layout.
func (d *digester) itemsOf(node *refgraph.Node) []*config.Item {
	if items, known := d.items[node.Decl]; known && node.Opens == nil {
		return items
	}

	items := slices.DeleteFunc(slices.Clone(node.Items()), func(item *config.Item) bool {
		return item.Name == "description" && (node.Is(config.Variable) || node.Is(config.Output)) ||
			item.Name == "default" && node.Is(config.Variable)
	})
	slices.SortStableFunc(items, func(a, b *config.Item) int { return strings.Compare(a.Name, b.Name) })

	if node.Opens == nil && node.Module.Parent != nil {
		// Only the source of a called module is met more than once.
		d.items[node.Decl] = items
	}
	return items
}

// node returns the digest of the value of a node that is not in the state. Conditions are no part of that.
func (d *digester) node(node *refgraph.Node, instance *values.Instance, withSecrets bool) sum {
	key := nodeKey{node: node, instance: instance, withSecrets: withSecrets && !node.IsProvider()}
	if known, seen := d.nodes[key]; seen {
		return known
	}

	// This ends a cycle of references, which the binary will report.
	d.nodes[key] = sum{}

	var found sum
	switch {
	case node.Decl == nil:
		found = d.providerView(node, instance)
	case node.Is(config.Variable):
		found = d.variable(node, instance, key.withSecrets)
	case node.Is(config.Local):
		found = d.local(node, instance, key.withSecrets)
	default:
		// An ephemeral resource only passes on what it is given, and none of that is stored.
		found = d.ownItems(node, values.Context{Instance: instance}, key.withSecrets && !node.IsResource(addr.Ephemeral))
	}

	d.nodes[key] = found
	return found
}

func repetitionOf(node *refgraph.Node) string {
	if repetition := node.Decl.Repetition(); repetition != nil {
		return repetition.Name
	}
	return ""
}

func (d *digester) ownItems(node *refgraph.Node, where values.Context, withSecrets bool) sum {
	var all accumulator
	for _, item := range d.itemsOf(node) {
		if !item.IsCondition() {
			d.addItem(&all, item, node, where, withSecrets)
		}
	}

	if node.Is(config.Resource) {
		d.addSurroundings(&all, node, where.Instance, withSecrets)
	}
	return all.total()
}

func (d *digester) item(item *config.Item, node *refgraph.Node, where values.Context, withSecrets bool) sum {
	var all accumulator
	d.addItem(&all, item, node, where, withSecrets)
	return all.total()
}

func (d *digester) addItem(to *accumulator, item *config.Item, node *refgraph.Node, where values.Context, withSecrets bool) {
	to.addDigest(item.Digest)
	d.addReadBy(to, item, node, where, withSecrets)
}

// addReadBy adds all that an item reads. The item is written in node, and evaluated in where.
func (d *digester) addReadBy(to *accumulator, item *config.Item, node *refgraph.Node, where values.Context, withSecrets bool) {
	if item.Name == "depends_on" && !node.Is(config.Local) {
		return
	}

	withSecrets = withSecrets && !item.IsCondition()

	for _, ref := range item.Refs {
		if !ref.Transient {
			d.addRef(to, reading{ref: ref, node: node, where: where}, withSecrets)
		}
	}
	for _, provider := range item.ProviderFunctions() {
		to.tools = combine(to.tools, d.providerVersion(where.Module.Source.ProviderID(provider)))
	}

	// What is passed to sensitive may be a file of secrets.
	uses := item.Uses
	if withSecrets || !uses.Any(config.UsesSensitive) {
		uses |= d.addFiles(to, item, node, where)
	}

	if uses.Any(config.UsesModulePath) {
		to.addText(where.Module.Source.Dir)
	}
	if uses.Any(config.UsesLocation) {
		to.add(d.location)
	}
	if uses.Any(config.UsesChance) {
		to.unsettle(byChance)
	}
}

func (d *digester) addRef(to *accumulator, read reading, withSecrets bool) {
	named := read.where.Module.Lookup(read.ref.Symbol())

	switch {
	case read.ref.IsEach():
		to.add(d.part(read, withSecrets))
	case named == nil:
		to.addText("undeclared")
	case named.IsStoredResource():
		// Its name is among the item's tokens. With no instance, the kind of repetition still shows in its value.
		to.addText(repetitionOf(named))
	case named.Opens != nil:
		to.add(d.moduleValue(read.ref, named, read.where, withSecrets))
	case len(read.ref.Steps) > 0 && read.isOfValue():
		to.add(d.part(read, withSecrets))
	default:
		to.add(d.node(named, read.where.Instance, withSecrets))
	}
}

func (d *digester) local(node *refgraph.Node, instance *values.Instance, withSecrets bool) sum {
	// Under a key, a local often picks that key's entry from a shared map, in some way that has no steps to follow.
	// If it is large, it is more likely the map itself, and would be digested again for each key.
	const smallValue = 256

	if instance.Keys != (refgraph.Keys{}) {
		if found, known := sumOfValue(instance.Value(node), withSecrets, smallValue); known {
			return found
		}
	}
	return d.item(node.Decl.Items[0], node, values.Context{Instance: instance}, withSecrets)
}

func (d *digester) variable(node *refgraph.Node, instance *values.Instance, withSecrets bool) sum {
	var all accumulator
	all.add(d.ownItems(node, values.Context{Instance: instance}, false))

	if isHidden(node, withSecrets) {
		return all.total()
	}

	if isWorthEvaluating(node, instance, d.evaluator) {
		if found, known := sumOfValue(instance.Value(node), withSecrets, anySize); known {
			all.add(found)
			return all.total()
		}
	}

	if fallback := node.Decl.Item("default"); fallback != nil {
		all.addDigest(fallback.Digest)
	}

	given := d.evaluator.Given[node.Decl.Name]
	switch {
	case node.Argument != nil:
		d.addItem(&all, node.Argument, node.Module.Call, instance.Caller, withSecrets)
	case node.Module.Parent != nil:
	case given.Assignment != nil:
		all.addDigest(given.Assignment.Digest)
	default:
		all.addText(given.Text)
	}
	return all.total()
}

// isHidden reports whether a variable counts by its declaration alone.
func isHidden(variable *refgraph.Node, withSecrets bool) bool {
	return values.IsEphemeral(variable.Decl) || values.IsSensitive(variable.Decl) && !withSecrets
}

// isWorthEvaluating reports whether a variable should count by its value, which costs a parse.
// The root module's do, whatever their source. A module's do where they differ by key.
func isWorthEvaluating(variable *refgraph.Node, instance *values.Instance, evaluator *values.Evaluator) bool {
	if variable.Module.Parent != nil {
		return instance.Caller.Each != nil && variable.Argument != nil && values.UsesEach(variable.Argument)
	}

	assignment := evaluator.Given[variable.Decl.Name].Assignment
	return assignment == nil || assignment.Size() < config.LargeValue
}

// moduleValue digests what a reference reads of a call: some or all outputs, of some or all instances.
func (d *digester) moduleValue(ref config.Ref, call *refgraph.Node, where values.Context, withSecrets bool) sum {
	taken := refgraph.ReadingOf(call, ref)

	children := where.Children(call)
	switch {
	case taken.HasKey:
		children = where.ChildrenAt(call, taken.Key)
	case taken.SameKey && where.Each != nil:
		children = where.ChildrenAt(call, where.Each.Key)
	}

	outputs := []*refgraph.Node{taken.Output}
	if taken.Output == nil {
		outputs = slices.DeleteFunc(slices.Clone(call.Opens.Nodes), func(node *refgraph.Node) bool { return !node.Is(config.Output) })
		slices.SortFunc(outputs, func(a, b *refgraph.Node) int { return strings.Compare(a.Decl.Name, b.Decl.Name) })
	}

	var all accumulator
	all.addText(repetitionOf(call))
	for _, child := range children {
		all.add(d.call(child, withSecrets))
		for _, output := range outputs {
			all.addText(output.Decl.Name)
			all.add(d.node(output, child, withSecrets))
		}
	}
	return all.total()
}

// call digests the call that makes an instance, without the arguments for its variables, and the calls above it.
func (d *digester) call(instance *values.Instance, withSecrets bool) sum {
	call := instance.Module.Call
	if call == nil {
		return sum{}
	}

	key := nodeKey{instance: instance, withSecrets: withSecrets}
	if known, seen := d.nodes[key]; seen {
		return known
	}
	d.nodes[key] = sum{}

	var all accumulator
	for _, item := range d.itemsOf(call) {
		if instance.Caller.Each != nil && item.Name == "for_each" {
			all.addText(instance.Caller.Each.Key)
		} else {
			d.addItem(&all, item, call, instance.Caller, withSecrets)
		}
	}
	all.add(d.call(instance.Caller.Instance, withSecrets))

	d.nodes[key] = all.total()
	return d.nodes[key]
}

// addSurroundings adds what decides a node without being named in its items: its calls, its provider and its imports.
func (d *digester) addSurroundings(to *accumulator, node *refgraph.Node, instance *values.Instance, withSecrets bool) {
	to.add(d.call(instance, withSecrets))

	for _, edge := range node.Reads {
		if edge.Node.IsProvider() || edge.Node.Is(config.Import) {
			to.add(d.node(edge.Node, instance.Enclosing(edge.Node.Module), withSecrets))
		}
	}
}

// providerView digests a provider configuration as a module sees it.
func (d *digester) providerView(view *refgraph.Node, instance *values.Instance) sum {
	var all accumulator
	all.addText(view.ProviderID().Source)
	all.tools = d.providerVersion(view.ProviderID())

	for _, edge := range view.Reads {
		all.add(d.node(edge.Node, instance.Enclosing(edge.Node.Module), false))
	}
	return all.total()
}

func (d *digester) providerVersion(id config.ProviderID) config.Digest {
	if id.Source == config.BuiltInProvider {
		return config.Digest{}
	}
	return config.DigestOf([]byte(id.Source + " " + d.tools.Providers[id.Source]))
}
