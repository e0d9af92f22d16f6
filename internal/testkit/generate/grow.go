package generate

import (
	"math/rand/v2"
	"slices"
)

// choices bounds the stored random numbers that choose takes. Every small count of options divides it.
const choices = 2520

// New returns the estate of a seed.
func New(seed uint64, provider Provider) *Estate {
	e := &Estate{random: rand.New(rand.NewPCG(seed, 0)), provider: provider}

	for range 3 {
		e.dataFiles = append(e.dataFiles, e.newDataFile())
	}
	e.dataFiles[2].optional = true

	e.inner = e.newChildModule("modules/inner")
	e.outer = e.newChildModule("modules/outer")
	e.growRoot()

	return e
}

func (e *Estate) newChildModule(dir string) *module {
	m := &module{dir: dir, blocks: []*block{
		{kind: variableKind, name: "a", file: "variables.tf"},
		{kind: variableKind, name: "b", file: "variables.tf"},
		{kind: tableKind, name: "entries", file: "variables.tf", table: &table{origin: fromCaller}},
	}}

	anchor := e.add(m, resourceKind)
	anchor.name = "anchor"
	makePermanent(anchor)

	e.add(m, pick(e, resourceKind, resourceKind, resourceKind, localKind, dataKind))
	if e.inner != nil && !e.oneIn(3) {
		e.add(m, callKind)
	}

	for _, name := range []string{"x", "y"} {
		output := e.add(m, outputKind)
		output.name = name
		output.permanent = true
	}

	return m
}

func (e *Estate) growRoot() {
	e.root = &module{dir: "."}

	for range 2 {
		e.root.blocks = append(e.root.blocks, e.newVariable())
	}
	for range 1 + e.random.IntN(2) {
		e.root.blocks = append(e.root.blocks, e.newTable())
	}

	first := e.add(e.root, resourceKind)
	first.typeName = "terraform_data"
	first.repetition = repetition{kind: single}
	first.moves = []move{{from: Bystander + `["gone"]`, to: first.address(), keyed: true}}

	e.fragile = e.add(e.root, resourceKind)
	makePermanent(e.fragile)

	kinds := []kind{resourceKind, resourceKind, resourceKind, callKind, localKind}
	for range 1 + e.random.IntN(3) {
		kinds = append(kinds, pick(e, resourceKind, resourceKind, dataKind, dataKind, callKind))
	}
	e.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })

	for _, k := range kinds {
		e.add(e.root, k)
	}

	// An ordering of three resources, for an edit to reverse.
	resources := e.root.live(resourceKind)
	middle := resources[len(resources)-1]
	middle.waits = []reference{e.referenceTo(resources[len(resources)-2])}
	middle.reads = nil
	last := e.add(e.root, resourceKind)
	last.reads = append(last.reads, e.referenceTo(middle))

	e.add(e.root, outputKind)
	output := e.add(e.root, outputKind)

	if e.oneIn(3) {
		// A resource with no instance, which is read all the same.
		empty := &block{kind: resourceKind, typeName: "terraform_data", name: e.newName("n"), file: e.someFile(e.root)}
		empty.repetition = repetition{kind: byCount, size: 0}
		e.root.blocks = slices.Insert(e.root.blocks, slices.Index(e.root.blocks, last), empty)

		reader := pick(e, last, output)
		reader.reads = append(reader.reads, reference{to: empty, way: wholeCollection})
	}
}

func makePermanent(resource *block) {
	resource.permanent = true
	resource.typeName = "terraform_data"
	resource.repetition = repetition{kind: single}
}

// add appends a block that reads some of those before it.
func (e *Estate) add(m *module, k kind) *block {
	b := &block{kind: k, name: e.newName("n"), file: e.someFile(m), hasPrecondition: e.oneIn(10)}
	m.blocks = append(m.blocks, b)

	b.reads = e.references(m, b, pick(e, 0, 1, 1, 2))
	if e.oneIn(4) {
		b.fileRead = e.newFileRead(pick(e, e.dataFiles...))
	}
	if k != localKind && e.oneIn(5) {
		b.waits = e.references(m, b, 1)
	}

	switch k {
	case resourceKind:
		e.completeResource(m, b)
	case dataKind:
		e.completeDataSource(m, b)
	case callKind:
		e.completeCall(m, b)
	case outputKind:
		b.reads = e.references(m, b, pick(e, 1, 1, 2))
	}

	return b
}

func (e *Estate) completeResource(m *module, b *block) {
	b.typeName = "terraform_data"
	if e.provider == Random && e.oneIn(2) {
		b.typeName = "random_id"
	}
	if e.provider == TLS && e.oneIn(3) {
		b.typeName = "tls_private_key"
	}

	b.repetition = e.someRepetition(m, b)
	b.triggers = e.references(m, b, pick(e, 0, 0, 1))
	b.createBeforeDestroy = e.oneIn(8)
	if e.oneIn(4) {
		b.replacedBy = e.references(m, b, 1)
	}
}

func (e *Estate) completeDataSource(m *module, b *block) {
	b.typeName = "terraform_remote_state"
	if e.provider == Local {
		b.typeName = "local_file"
	}

	b.repetition = e.someRepetition(m, b)

	if e.oneIn(2) {
		b.fileRead = e.newFileRead(pick(e, e.requiredDataFiles()...))
		return
	}

	own := e.newDataFile()
	own.private = true
	b.fileRead = e.newFileRead(own)
}

func (e *Estate) completeCall(m *module, b *block) {
	b.call = &call{source: e.inner, dataFile: pick(e, e.requiredDataFiles()...)}
	if m == e.root {
		b.call.source = pick(e, e.inner, e.outer)
		b.call.passesAlias = e.provider == TLS && !e.oneIn(4)
	}
	if e.oneIn(2) {
		b.call.entries = pick(e, m.live(tableKind)...)
	}

	b.repetition = e.someRepetition(m, b)
	b.triggers = e.references(m, b, pick(e, 0, 1))
}

func (e *Estate) someFile(m *module) string {
	if m != e.root {
		return pick(e, "main.tf", "other.tf", "more.tf.json")
	}

	return pick(e, "f0.tf", "f1.tf", "f2.tf", "f3.tf", "f4.tf", "f5.tf", "f6.tf", "f7.tf.json")
}

func (e *Estate) someRepetition(m *module, b *block) repetition {
	kinds := []repetitionKind{single, single, single, byTable, byTable, byTable, byTable, byCount, bySet}
	switch {
	case b.typeName == "tls_private_key":
		// Reading all its instances would make the reader sensitive, which a root output refuses.
		kinds = []repetitionKind{single}
	case b.kind == callKind:
		kinds = append(kinds, byTable, byTable)
	case m != e.root || b.kind == dataKind:
		// Instances multiply down the calls, and each costs time.
		kinds = append(kinds, single, single, single, single, single)
	}

	r := repetition{kind: pick(e, kinds...), size: pick(e, 0, 1, 2, 2), use: e.random.IntN(choices)}
	if r.kind == byTable {
		r.table = pick(e, m.live(tableKind)...)
	}

	return r
}

// references returns references to blocks before from, favouring those that have instances.
func (e *Estate) references(m *module, from *block, count int) []reference {
	var candidates []*block
	for _, b := range m.blocks[:slices.Index(m.blocks, from)] {
		if b.deleted || b.kind == outputKind {
			continue
		}

		candidates = append(candidates, b)
		if b.is(resourceKind, dataKind, callKind) {
			candidates = append(candidates, b)
		}
	}

	var references []reference
	for range count {
		references = append(references, e.referenceTo(pick(e, candidates...)))
	}

	return references
}

func (e *Estate) referenceTo(b *block) reference {
	return reference{to: b, way: e.random.IntN(choices), field: e.random.IntN(choices)}
}
