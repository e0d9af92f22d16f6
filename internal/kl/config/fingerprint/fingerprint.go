// Package fingerprint digests all that decides each unit of a configuration.
//
// A unit is what shows in a plan: a resource, a data source, a root output, or a declaration with conditions.
// Where the keys of a for_each are known, each key is a unit of its own. If a unit's fingerprint is what it was
// when an apply last settled it, and nothing that it reads has been written since, no edit has changed its plan.
//
// A fingerprint covers the unit's tokens and, through every reference, those of the locals, variables, module
// arguments, outputs and providers that it reads, as far as the next resource. Of that resource it covers only the
// name: kld watches its attributes, which Inputs lists. Where a value is known, it counts in place of the tokens
// that make it, so that an edit to one entry of a map leaves the readers of the others alone.
package fingerprint

import (
	"bytes"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Scheme numbers the way in which fingerprints are made. Raise it whenever one
// would come out differently, so that kld treats earlier records as none.
const Scheme = 1

// Tools is what decides a plan besides the configuration and its inputs.
type Tools struct {
	// Binary is the name and version of tofu or terraform.
	Binary string
	// Providers holds the locked versions, by the Source of a config.ProviderID.
	Providers map[string]string
	// StateVersion returns something that changes with each write of the state at
	// an address. It reports false for a state that kl's own server does not hold.
	StateVersion func(address string) (version string, known bool)
}

// Entry is the fingerprint of one unit. An estate has a hundred thousand, so it is small.
type Entry struct {
	Place refgraph.Place
	// Restless says why the unit must be planned whatever its fingerprint, or is empty.
	Restless Restless
	Digest   [4 * partSize]byte
}

// Fingerprint returns the entry as the record holds it, without what it reads.
func (e *Entry) Fingerprint() model.Fingerprint {
	return model.Fingerprint{Unit: UnitOf(e.Place), Digest: e.Digest[:]}
}

// Restless is a reason why no fingerprint can vouch for a unit. It completes a sentence about it.
type Restless string

const (
	byChance       Restless = "uses a function whose result changes by itself"
	byUnknownFile  Restless = "reads a file that kl cannot identify"
	byProgram      Restless = "runs a program"
	byForeignState Restless = "reads a state whose changes kld cannot see"
)

// A digest has four parts of this size, so that a plan can say which kind of thing has changed.
const partSize = 8

// Difference is a set of the parts in which two digests differ.
type Difference struct {
	Text, Values, Files, Tools bool
}

// Compare tells how a recorded digest differs from the present one.
func Compare(recorded, present []byte) Difference {
	differs := func(part int) bool {
		start, end := part*partSize, (part+1)*partSize
		return len(recorded) != len(present) || !bytes.Equal(recorded[start:end], present[start:end])
	}
	return Difference{Text: differs(0), Values: differs(1), Files: differs(2), Tools: differs(3)}
}

// Of returns the fingerprint of every unit, in the order of the configuration, for a record with some salt.
func Of(evaluator *values.Evaluator, tools Tools, salt []byte) []Entry {
	d := newDigester(evaluator, tools, salt)
	var entries []Entry

	for _, module := range evaluator.Graph.Modules {
		for _, instance := range evaluator.InstancesOf(module) {
			entries = slices.Grow(entries, len(module.Nodes))
			for _, node := range module.Nodes {
				if node.ShowsInPlan() {
					entries = d.appendEntries(entries, node, instance)
				}
			}
		}
	}
	return entries
}

// UnitOf returns the unit of a place, whose node must show in a plan.
func UnitOf(place refgraph.Place) model.Unit {
	symbol, _ := place.Node.Symbol()
	if place.Keys == (refgraph.Keys{}) {
		return model.Unit{Symbol: symbol}
	}
	return model.Unit{Symbol: symbol, Part: place.Target()}
}

func (d *digester) appendEntries(entries []Entry, node *refgraph.Node, instance *values.Instance) []Entry {
	if !node.Decl.HasForEach() {
		return append(entries, d.entry(node, values.Context{Instance: instance}))
	}

	for _, where := range instance.ContextsOf(node, nil) {
		entries = append(entries, d.entry(node, where))
	}
	return entries
}

func (d *digester) entry(node *refgraph.Node, where values.Context) Entry {
	// Units do not nest, so each can use the room of the one before.
	text := accumulator{pending: d.textRoom[:0]}
	rest := accumulator{pending: d.restRoom[:0]}
	defer func() {
		d.textRoom = text.pending
		d.restRoom = rest.pending
	}()

	// The address is mixed in so that nobody can tell that two units read the same value or file.
	place := refgraph.Place{Node: node, Keys: where.KeysOf(node)}
	rest.addText(d.salt)
	rest.addText(node.Module.Path.String())
	rest.addText(node.Decl.Symbol.String())
	text.addText(d.salt)

	d.addUnit(&text, &rest, node, where)
	outside := rest.total()

	// Most units read no file, and for those one digest does.
	files := d.salted(outside.files)
	if outside.files != (config.Digest{}) {
		files = config.DigestOf(append([]byte(place.String()), files[:]...))
	}

	entry := Entry{Place: place, Restless: outside.restless}
	for i, part := range [...]config.Digest{text.total().values, outside.values, files, d.salted(outside.tools)} {
		copy(entry.Digest[i*partSize:], part[:partSize])
	}
	return entry
}

// salted remembers its results, since most units have the same tools and no files.
func (d *digester) salted(digest config.Digest) config.Digest {
	salted, known := d.saltedDigests[digest]
	if !known {
		salted = config.DigestOf(append([]byte(d.salt), digest[:]...))
		d.saltedDigests[digest] = salted
	}
	return salted
}

// addUnit adds a unit's own tokens to text, and all else that decides it to rest.
func (d *digester) addUnit(text, rest *accumulator, node *refgraph.Node, where values.Context) {
	// A unit that only tests values stores none, so the record must not tell of its secrets.
	withSecrets := node.IsStoredResource() || node.IsRootOutput()

	for _, item := range d.itemsOf(node) {
		if where.Each != nil && item.Name == "for_each" {
			// each.value counts where it is read.
			rest.addText(where.Each.Key)
			continue
		}
		text.addDigest(item.Digest)
		d.addReadBy(rest, item, node, where, withSecrets)
	}

	if node.Is(config.Variable) {
		rest.add(d.node(node, where.Instance, withSecrets))
	}
	d.addSurroundings(rest, node, where.Instance, withSecrets)
	rest.tools = combine(rest.tools, d.binary)

	if node.IsResource(addr.Data) || node.Is(config.Check) {
		d.addDataSource(rest, node, where)
	}
}

// programTypes are the data sources that run a program, which may read anything.
var programTypes = []string{"external", "local_command", "shell_script", "toolbox_external"}

// RunsProgram reports whether a node is a data source that runs a program.
func RunsProgram(node *refgraph.Node) bool {
	return node.IsResource(addr.Data) && slices.Contains(programTypes, typeOf(node))
}

func typeOf(resource *refgraph.Node) string {
	_, resourceType, _ := resource.Decl.Blocks[0].Parts()
	return resourceType
}

func (d *digester) addDataSource(to *accumulator, node *refgraph.Node, where values.Context) {
	switch {
	case RunsProgram(node):
		to.unsettle(byProgram)
	case node.Is(config.Resource) && typeOf(node) == "terraform_remote_state":
		d.addRemoteState(to, node, where)
	}
}

// addRemoteState treats another state like a file, where kl can tell that it has not been written.
func (d *digester) addRemoteState(to *accumulator, node *refgraph.Node, where values.Context) {
	backend, _ := values.String(where.Evaluate(node.Decl.Item("backend")))
	settings := where.Evaluate(node.Decl.Item("config"))

	switch backend {
	case "local":
		if path, known := values.StringIn(settings, "path"); known && node.Decl.Item("workspace") == nil {
			to.add(d.file(values.FileRead{Path: d.evaluator.Resolve(path)}))
			return
		}

	case "http":
		if address, known := values.StringIn(settings, "address"); known {
			if version, isOurs := d.stateVersion(address); isOurs {
				to.files = combine(to.files, config.DigestOf([]byte(version)))
				return
			}
		}
	}
	to.unsettle(byForeignState)
}
