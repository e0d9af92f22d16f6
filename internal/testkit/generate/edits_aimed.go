package generate

// The edits in this file set up one situation each, for a test that knows what must follow from it.

// EditBystanders replaces Bystander and ProviderInput.
func (e *Estate) EditBystanders() Edit {
	e.bystanderValue++
	e.providerInputValue++

	return Edit{Text: "replace the bystanders"}
}

// EditFragile replaces the resource that fails while FailureVariable is set.
// In an estate with a real provider nothing fails.
func (e *Estate) EditFragile() Edit {
	e.fragile.value += 2

	return Edit{Text: describe("replace", e.root, e.fragile)}
}

// EditOrdering reverses an ordering and adds a resource, so that the apply has something to store though
// the blocks in that ordering may all stay as they are. It returns nil if it finds no ordering.
func (e *Estate) EditOrdering() []Edit {
	reversal, done := e.reverseOrdering(e.root, Limits{})
	if !done {
		return nil
	}

	return []Edit{reversal, {Text: describe("add", e.root, e.addLoneResource())}}
}

// addLoneResource adds a root resource in a file of its own.
func (e *Estate) addLoneResource() *block {
	name := e.newName("n")
	b := &block{kind: resourceKind, typeName: "terraform_data", name: name, file: name + ".tf"}
	e.root.blocks = append(e.root.blocks, b)

	return b
}

// EditSiblings edits two entries of a table. It returns one of their instances in a root
// resource or call that is repeated by the table, or "" if there is none and nothing was edited.
func (e *Estate) EditSiblings() (instance string, edits []Edit) {
	hasSiblings := func(b *block) bool {
		return b.repetition.kind == byTable && len(b.repetition.table.table.entries) > 1
	}

	b := e.someBlock(e.root, hasSiblings, resourceKind, callKind)
	if b == nil {
		return "", nil
	}

	table := b.repetition.table
	keys := table.table.keys()
	e.random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })

	return b.instance(keys[0]), []Edit{e.changeEntryAt(table, keys[0]), e.changeEntryAt(table, keys[1])}
}

// EditDataResult gives a data source a new result, and adds a resource that reads it. Every change that follows
// is reached from that resource's file, which it returns, or "" if there is no such data source and nothing was edited.
func (e *Estate) EditDataResult() (readerFile string, edits []Edit) {
	hasOwnFile := func(b *block) bool { return b.fileRead.file.private && b.repetition.kind == single }

	data := e.someBlock(e.root, hasOwnFile, dataKind)
	if data == nil {
		return "", nil
	}
	data.fileRead.file.value++

	reader := e.addLoneResource()
	reader.reads = []reference{{to: data}}

	return reader.file, []Edit{
		{Text: "write " + data.fileRead.file.path + ", which " + data.address() + " reads"},
		{Text: describe("add its reader", e.root, reader)},
	}
}
