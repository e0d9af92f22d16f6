package generate

import "fmt"

func (b *block) instance(key string) string { return fmt.Sprintf("%s[%q]", b.address(), key) }

func (b *block) dropKeyedMoves() {
	b.moves = filter(b.moves, func(m move) bool { return !m.keyed })
}

// rename leaves a moved block, which stays after the move has finished.
func (e *Estate) rename(m *module, _ Limits) (Edit, bool) {
	b := e.someBlock(m, notPermanent, pick(e, resourceKind, callKind))
	if b == nil {
		return Edit{}, false
	}

	from := b.address()
	b.name = e.newName("n")
	b.dropKeyedMoves()
	b.moves = append(b.moves, move{from: from, to: b.address()})

	return Edit{Text: describe("rename "+from+" to", m, b)}, true
}

func (e *Estate) moveIntoModule(m *module, limits Limits) (Edit, bool) {
	isSingle := func(b *block) bool { return !b.permanent && b.repetition.kind == single }

	resource := e.someBlock(m, isSingle, resourceKind)
	caller := e.someBlock(m, isSingle, callKind)
	if resource == nil || caller == nil || limits.StayInPlace {
		return Edit{}, false
	}

	arrived := e.add(caller.call.source, resourceKind)
	arrived.typeName = resource.typeName
	arrived.repetition = resource.repetition

	resource.deleted = true
	resource.dropKeyedMoves()
	resource.moves = append(resource.moves, move{from: resource.address(), to: caller.address() + "." + arrived.address()})

	return Edit{Text: describe("move into "+caller.address()+":", m, resource), Rewires: true}, true
}

func (e *Estate) dropMoves(m *module, limits Limits) (Edit, bool) {
	b := e.someBlock(m, func(b *block) bool { return len(b.moves) > 0 }, resourceKind, callKind)
	if b == nil || limits.StayInPlace {
		return Edit{}, false
	}

	b.moves = nil

	return Edit{Text: describe("drop the moved blocks of", m, b)}, true
}

// renameKey gives an entry a new key, and moves its instances along.
func (e *Estate) renameKey(_ *module, _ Limits) (Edit, bool) {
	b := e.someBlock(e.root, anyBlock, tableKind)

	from := pick(e, b.table.keys()...)
	if from == lastingKey {
		return Edit{}, false
	}

	to := e.newName("key")
	b.table.entries[to] = b.table.entries[from]
	delete(b.table.entries, from)

	for _, user := range e.root.live(resourceKind, callKind) {
		if user.repetition.table == b {
			user.moves = append(user.moves, move{from: user.instance(from), to: user.instance(to), keyed: true})
		}
	}

	return Edit{Text: fmt.Sprintf("rename the key %s of %s to %s", from, b.address(), to)}, true
}
