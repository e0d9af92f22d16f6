package generate

import "fmt"

// mostKeys keeps the estate small through a long history.
const mostKeys = 4

// changeVariable sets or unsets a variable in one source, which another may well override.
func (e *Estate) changeVariable(_ *module, limits Limits) (Edit, bool) {
	b := e.someBlock(e.root, anyBlock, variableKind)
	source := pick(e, append(variableFiles, environment, commandLine)...)

	// A source that wins cuts the variable off from the others.
	edit := Edit{Rewires: true}
	if source == environment || source == commandLine {
		if limits.FilesOnly {
			return Edit{}, false
		}
		edit.Declaration = b.file
	}

	_, isSet := b.assigned[source]
	if isSet && e.oneIn(2) {
		delete(b.assigned, source)
		edit.Text = fmt.Sprintf("unset %s in %s", b.address(), source)
		return edit, true
	}

	b.assigned[source] = e.random.IntN(100)
	edit.Text = fmt.Sprintf("set %s in %s", b.address(), source)

	return edit, true
}

func (e *Estate) changeDataFile(m *module, _ Limits) (Edit, bool) {
	reader := e.someBlock(m, func(b *block) bool { return b.fileRead != nil }, localKind, resourceKind, dataKind, callKind, outputKind)
	if reader == nil {
		return Edit{}, false
	}

	file := reader.fileRead.file
	file.value++
	file.missing = file.optional && !file.missing && e.oneIn(2)

	if file.missing {
		return Edit{Text: "delete " + file.path}, true
	}

	return Edit{Text: "write " + file.path}, true
}

func (e *Estate) changeEntry(_ *module, _ Limits) (Edit, bool) {
	b := e.someBlock(e.root, anyBlock, tableKind)
	return e.changeEntryAt(b, pick(e, b.table.keys()...)), true
}

func (e *Estate) changeEntryAt(b *block, key string) Edit {
	changed := b.table.entries[key]

	field := pick(e, "size", "tag")
	if field == "size" {
		changed.size++
	} else {
		changed.tag++
	}
	b.table.entries[key] = changed

	return Edit{Text: fmt.Sprintf("change %s.%s", b.instance(key), field)}
}

func (e *Estate) changeKeys(_ *module, _ Limits) (Edit, bool) {
	b := e.someBlock(e.root, anyBlock, tableKind)

	key := pick(e, b.table.keys()...)
	if key != lastingKey && (len(b.table.entries) >= mostKeys || !e.oneIn(3)) {
		delete(b.table.entries, key)
		return Edit{Text: "remove " + b.instance(key)}, true
	}

	if len(b.table.entries) >= mostKeys {
		return Edit{}, false
	}

	key = e.newName("key")
	b.table.entries[key] = entry{size: e.random.IntN(3)}

	return Edit{Text: "add " + b.instance(key)}, true
}
