package generate

import (
	"fmt"
	"slices"
)

// Edit tells what was done to an estate.
type Edit struct {
	// Text says it for a person.
	Text string
	// Declaration is set if the edit changed -var or TF_VAR_*, and so no file. It is the variable's file.
	Declaration string
	// Rewires is set if a block may have stopped reading another.
	Rewires bool
	// Refiles is set if a block went to another file.
	Refiles bool
}

// Limits rule out some edits.
type Limits struct {
	// FilesOnly keeps -var and TF_VAR_* as they are, since git does not see them.
	FilesOnly bool
	// StayInPlace keeps each block in its file, so that an earlier edit stays within the files selected for it.
	StayInPlace bool
}

// editor tries one kind of edit in a module. It changes nothing and returns false if there is nothing to edit.
type editor func(e *Estate, m *module, limits Limits) (Edit, bool)

var editors = []struct {
	weight int
	try    editor
}{
	{weight: 6, try: (*Estate).changeValue},
	{weight: 3, try: (*Estate).addBlock},
	{weight: 3, try: (*Estate).deleteBlock},
	{weight: 2, try: (*Estate).rewire},
	{weight: 1, try: (*Estate).reverseOrdering},
	{weight: 2, try: (*Estate).changeRepetition},
	{weight: 1, try: (*Estate).changeLifecycle},
	{weight: 1, try: (*Estate).changeCall},
	{weight: 1, try: (*Estate).refile},
	{weight: 4, try: (*Estate).rename},
	{weight: 1, try: (*Estate).moveIntoModule},
	{weight: 1, try: (*Estate).dropMoves},
	{weight: 3, try: (*Estate).changeVariable},
	{weight: 4, try: (*Estate).changeDataFile},
	{weight: 5, try: (*Estate).changeEntry},
	{weight: 4, try: (*Estate).changeKeys},
	{weight: 1, try: (*Estate).renameKey},
}

// Edit makes one random edit. It may well leave every value as it was.
func (e *Estate) Edit(limits Limits) Edit {
	var weighted []editor
	for _, option := range editors {
		weighted = append(weighted, slices.Repeat([]editor{option.try}, option.weight)...)
	}

	for {
		m := pick(e, append(e.calledModules(), e.root, e.root)...)

		edit, done := pick(e, weighted...)(e, m, limits)
		if done {
			return edit
		}
	}
}

// someBlock returns a live block of one of some kinds that fits, or nil.
func (e *Estate) someBlock(m *module, fits func(*block) bool, kinds ...kind) *block {
	candidates := filter(m.live(kinds...), fits)
	if len(candidates) == 0 {
		return nil
	}

	return pick(e, candidates...)
}

func anyBlock(*block) bool { return true }

func notPermanent(b *block) bool { return !b.permanent }

func describe(what string, m *module, b *block) string {
	return fmt.Sprintf("%s %s in %s/%s", what, b.address(), m.dir, b.file)
}

func (e *Estate) changeValue(m *module, _ Limits) (Edit, bool) {
	b := e.someBlock(m, anyBlock, variableKind, localKind, resourceKind, dataKind, callKind, outputKind)
	b.value++

	return Edit{Text: describe("change", m, b)}, true
}

func (e *Estate) addBlock(m *module, _ Limits) (Edit, bool) {
	k := pick(e, resourceKind, resourceKind, resourceKind, dataKind, callKind, outputKind)
	if k == callKind && m == e.inner {
		return Edit{}, false
	}

	return Edit{Text: describe("add", m, e.add(m, k))}, true
}

func (e *Estate) deleteBlock(m *module, _ Limits) (Edit, bool) {
	b := e.someBlock(m, notPermanent, localKind, resourceKind, dataKind, callKind, outputKind)
	if b == nil {
		return Edit{}, false
	}

	b.deleted = true
	if b.is(resourceKind, callKind) && e.oneIn(4) {
		b.forgotten = true
		b.moves = nil
		return Edit{Text: describe("forget", m, b), Rewires: true}, true
	}

	return Edit{Text: describe("delete", m, b), Rewires: true}, true
}

func (e *Estate) rewire(m *module, _ Limits) (Edit, bool) {
	b := e.someBlock(m, anyBlock, localKind, resourceKind, dataKind, callKind, outputKind)

	b.reads = e.references(m, b, e.random.IntN(3))
	if b.kind != localKind {
		b.waits = e.references(m, b, e.random.IntN(2))
	}

	return Edit{Text: describe("rewire", m, b), Rewires: true}, true
}

func (b *block) referenceLists() []*[]reference {
	return []*[]reference{&b.reads, &b.triggers, &b.waits, &b.replacedBy}
}

func (b *block) refersTo(other *block) bool {
	return slices.ContainsFunc(b.referenceLists(), func(list *[]reference) bool {
		return slices.ContainsFunc(*list, func(r reference) bool { return r.to == other })
	})
}

// reverseOrdering makes a resource wait for something that came after it. If that is two steps
// downstream, its text stays as it is, but the dependencies that the state holds for it become wrong.
func (e *Estate) reverseOrdering(m *module, _ Limits) (Edit, bool) {
	dependentOf := func(upstream *block) *block {
		return e.someBlock(m, func(b *block) bool { return b.refersTo(upstream) }, resourceKind, callKind)
	}

	// Where only depends_on gave the order, reversing it changes no value, which is the hard case.
	isAwaited := func(upstream *block) bool {
		return slices.ContainsFunc(m.live(resourceKind, callKind), func(b *block) bool { return len(b.waits) > 0 && b.waits[0].to == upstream })
	}

	first := e.someBlock(m, isAwaited, resourceKind)
	if first == nil || e.oneIn(4) {
		first = e.someBlock(m, anyBlock, resourceKind)
	}

	last := dependentOf(first)
	if last == nil {
		return Edit{}, false
	}

	further := dependentOf(last)
	if further != nil {
		last = further
	}

	from := slices.Index(m.blocks, first)
	to := slices.Index(m.blocks, last)
	for _, b := range m.blocks[from : to+1] {
		for _, list := range b.referenceLists() {
			*list = filter(*list, func(r reference) bool { return r.to != first })
		}
	}

	m.blocks = slices.Insert(slices.Delete(m.blocks, from, from+1), to, first)
	first.waits = []reference{e.referenceTo(last)}

	return Edit{Text: describe("put after "+last.address()+":", m, first), Rewires: true}, true
}

// changeRepetition also gives the moves that the binary implies, between no key and the index 0.
func (e *Estate) changeRepetition(m *module, _ Limits) (Edit, bool) {
	empty := e.someBlock(m, (*block).isEmpty, resourceKind, callKind)
	if empty != nil && e.oneIn(2) {
		// This changes what a reader sees, from a list to a map or back, and no instance.
		empty.repetition.kind = map[repetitionKind]repetitionKind{byCount: bySet, bySet: byCount}[empty.repetition.kind]
		return Edit{Text: describe("swap an empty count and an empty for_each in", m, empty)}, true
	}

	b := e.someBlock(m, notPermanent, resourceKind, callKind)
	if b == nil {
		return Edit{}, false
	}

	wasSingle := b.repetition.kind == single
	b.repetition = e.someRepetition(m, b)
	b.dropKeyedMoves()

	if wasSingle && b.repetition.kind == byTable && e.oneIn(2) {
		b.moves = append(b.moves, move{from: b.address(), to: b.instance(lastingKey), keyed: true})
	}

	return Edit{Text: describe("change the count or for_each of", m, b), Rewires: true}, true
}

func (e *Estate) changeLifecycle(m *module, _ Limits) (Edit, bool) {
	b := e.someBlock(m, anyBlock, resourceKind)

	b.createBeforeDestroy = !b.createBeforeDestroy
	b.triggers = e.references(m, b, e.random.IntN(2))
	b.replacedBy = e.references(m, b, e.random.IntN(2))

	return Edit{Text: describe("change the lifecycle of", m, b), Rewires: true}, true
}

func (e *Estate) changeCall(m *module, _ Limits) (Edit, bool) {
	b := e.someBlock(m, anyBlock, callKind)
	if b == nil {
		return Edit{}, false
	}

	b.call.dataFile = pick(e, e.requiredDataFiles()...)
	b.call.entries = pick(e, append(m.live(tableKind), nil)...)
	b.call.passesAlias = e.provider == TLS && m == e.root && e.oneIn(2)

	return Edit{Text: describe("change the path, entries and providers of", m, b), Rewires: true}, true
}

func (e *Estate) refile(m *module, limits Limits) (Edit, bool) {
	if limits.StayInPlace {
		return Edit{}, false
	}

	b := e.someBlock(m, anyBlock, localKind, resourceKind, dataKind, callKind, outputKind)
	b.file = e.someFile(m)

	return Edit{Text: describe("now keep", m, b), Refiles: true}, true
}
