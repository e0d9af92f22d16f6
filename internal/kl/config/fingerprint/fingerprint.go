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
	"crypto/sha256"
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

// Entry is the fingerprint of one unit.
type Entry struct {
	Place refgraph.Place
	Unit  model.Unit
	// Restless says why the unit must be planned whatever its fingerprint, or is empty.
	Restless Restless

	text    config.Digest
	outside sum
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

// Digest returns the entry's digest for a record with some salt.
func (e Entry) Digest(salt []byte) []byte {
	digest := make([]byte, 0, 4*partSize)

	// The address is mixed in so that nobody can tell that two units read the same value.
	var buffer [256]byte
	prefix := append(buffer[:0], salt...)
	prefix = append(prefix, e.Unit.Symbol.String()...)
	prefix = append(prefix, e.Unit.Part.String()...)

	for _, part := range [...]config.Digest{e.text, e.outside.values, e.outside.files, e.outside.tools} {
		salted := sha256.Sum256(append(prefix, part[:]...))
		digest = append(digest, salted[:partSize]...)
	}
	return digest
}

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

// Of returns the fingerprint of every unit of a configuration, in the order of the configuration.
func Of(evaluator *values.Evaluator, tools Tools) []Entry {
	d := newDigester(evaluator, tools)

	var entries []Entry
	for _, module := range evaluator.Graph.Modules {
		instances := evaluator.InstancesOf(module)
		for _, node := range module.Nodes {
			if !node.ShowsInPlan() {
				continue
			}
			for _, instance := range instances {
				entries = d.appendEntries(entries, node, instance)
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
	contexts := []values.Context{{Instance: instance}}
	if node.Decl.HasForEach() {
		contexts = instance.ContextsOf(node, nil)
	}

	for _, where := range contexts {
		place := refgraph.Place{Node: node, Keys: where.KeysOf(node)}
		text, outside := d.unit(node, where)
		entries = append(entries, Entry{Place: place, Unit: UnitOf(place), Restless: outside.restless, text: text, outside: outside})
	}
	return entries
}

// unit returns the digest of a unit's own tokens, and that of all else that decides it.
func (d *digester) unit(node *refgraph.Node, where values.Context) (text config.Digest, outside sum) {
	var tokens, rest accumulator

	// A unit that only tests values stores none, so the record must not tell of its secrets.
	withSecrets := node.IsStoredResource() || node.IsRootOutput()

	for _, item := range d.itemsOf(node) {
		if where.Each != nil && item.Name == "for_each" {
			// The key is in the unit's address, and each.value counts where it is read.
			continue
		}
		tokens.addDigest(item.Digest)
		rest.add(d.readBy(item, node, where, withSecrets))
	}

	if node.Is(config.Variable) {
		rest.add(d.node(node, where.Instance, withSecrets))
	}
	rest.add(d.surroundings(node, where.Instance, withSecrets))
	rest.tools = combine(rest.tools, d.binary)

	if node.IsResource(addr.Data) || node.Is(config.Check) {
		d.addDataSource(&rest, node, where)
	}
	return tokens.total().values, rest.total()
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
		// The file has been counted as a path that is given to a provider.
		if _, known := values.StringIn(settings, "path"); known && node.Decl.Item("workspace") == nil {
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
