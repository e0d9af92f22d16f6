package generate

import (
	"fmt"
	"path"
	"strconv"
	"strings"
)

// digest returns an expression for a short string that depends on a number and on other expressions.
func digest(number int, expressions ...string) string {
	parts := append([]string{strconv.Itoa(number)}, expressions...)
	return "md5(jsonencode([" + strings.Join(parts, ", ") + "]))"
}

func live(references []reference) []reference {
	return filter(references, func(r reference) bool { return !r.to.deleted })
}

// expressions returns what a block writes for some of its references.
func (b *block) expressions(references []reference) []string {
	var expressions []string
	for _, r := range live(references) {
		expressions = append(expressions, r.expression(b))
	}

	return expressions
}

func (r reference) expression(from *block) string {
	address := r.to.address()

	switch {
	case r.to.is(variableKind, localKind):
		return address
	case r.to.kind == tableKind || r.to.repetition.kind == byTable:
		return r.mapExpression(from)
	case r.to.repetition.kind == bySet:
		return r.setExpression()
	case r.to.repetition.kind == byCount:
		return r.listExpression(from)
	default:
		return address + r.attribute()
	}
}

// attribute returns what is read of one instance or entry. It is empty for the whole object.
func (r reference) attribute() string {
	switch r.to.kind {
	case tableKind:
		return choose(r.field, ".size", ".tag", "")
	case callKind:
		return choose(r.field, ".x", ".x", ".y", ".y", "")
	}

	switch r.to.typeName {
	case "terraform_remote_state":
		return choose(r.field, ".outputs.v", ".outputs.w", ".outputs")
	case "local_file":
		return choose(r.field, ".content", ".id")
	case "random_id":
		return choose(r.field, ".hex", ".byte_length", "")
	case "tls_private_key":
		return choose(r.field, ".id", ".algorithm")
	default:
		return choose(r.field, ".id", ".id", ".output", ".output", ".input", "")
	}
}

// sharesKeys reports whether from has an instance for each key of what it refers to.
func (r reference) sharesKeys(from *block) bool {
	table := from.repetition.table
	return table != nil && (table == r.to || table == r.to.repetition.table)
}

func (r reference) mapExpression(from *block) string {
	address := r.to.address()
	attribute := r.attribute()

	if r.sharesKeys(from) && r.way < choices*2/3 {
		key := choose(r.way, "each.key", "each.key", "each.key", "each.value.peer")
		return address + "[" + key + "]" + attribute
	}

	// Only a plain map also gives up an entry as an attribute.
	entry := r.to.instance(lastingKey)
	if r.to.kind == tableKind && r.way >= choices/2 {
		entry = address + "." + lastingKey
	}

	return choose(r.way,
		entry+attribute,
		entry+attribute,
		fmt.Sprintf("try(%s[%q]%s, null)", address, passingKey, attribute),
		fmt.Sprintf("lookup(%s, %q)%s", address, lastingKey, attribute),
		fmt.Sprintf("{ for k, v in %s : k => v%s }", address, attribute),
		fmt.Sprintf("values(%s)[*]%s", address, attribute),
		fmt.Sprintf("length(%s)", address),
		fmt.Sprintf("keys(%s)", address),
		address,
	)
}

// wholeCollection is the way that makes setExpression and listExpression read all of the block.
const wholeCollection = 3

func (r reference) setExpression() string {
	address := r.to.address()

	return choose(r.way,
		fmt.Sprintf(`try(%s["s0"]%s, null)`, address, r.attribute()),
		fmt.Sprintf("[for v in %s : v%s]", address, r.attribute()),
		fmt.Sprintf("length(%s)", address),
		address,
	)
}

func (r reference) listExpression(from *block) string {
	address := r.to.address()

	index := "0"
	if from.repetition.kind == byCount {
		index = "count.index"
	}

	return choose(r.way,
		fmt.Sprintf("try(%s[%s]%s, null)", address, index, r.attribute()),
		fmt.Sprintf("%s[*]%s", address, r.attribute()),
		fmt.Sprintf("length(%s)", address),
		address,
	)
}

// replacementTriggers returns the elements of replace_triggered_by. It leaves out what the
// binary would refuse there: all but resources, and resources that may have no instance.
func (b *block) replacementTriggers() []string {
	var triggers []string

	for _, r := range live(b.replacedBy) {
		if r.to.kind != resourceKind {
			continue
		}

		address := r.to.address()
		attribute := choose(r.field, "", ".id")

		switch {
		case r.to.repetition.kind == single:
			triggers = append(triggers, address+attribute)
		case r.sharesKeys(b):
			triggers = append(triggers, address+"[each.key]"+attribute)
		case r.to.repetition.kind == byTable:
			triggers = append(triggers, choose(r.way, address, fmt.Sprintf("%s[%q]%s", address, lastingKey, attribute)))
		}
	}

	return triggers
}

// ownKey returns what an instance reads of its own key or entry, for its value and for its triggers.
func (r repetition) ownKey() (forValue, forTriggers string) {
	switch r.kind {
	case byCount:
		return "count.index", "0"
	case bySet:
		return "each.key", "0"
	case byTable:
		lookedUp := r.table.address() + "[each.key].tag"
		forValue = choose(r.use, "each.value.tag", "each.value.tag", "each.value", "each.key", lookedUp)
		forTriggers = choose(r.use, "each.value.size", "each.value.size", "0")
		return forValue, forTriggers
	default:
		return "0", "0"
	}
}

// pathExpression returns the file's path as a block of a module would write it.
func (r *fileRead) pathExpression(m *module) string {
	fromModule := r.file.path
	if m.dir != "." {
		fromModule = "../../" + r.file.path
	}

	extension := path.Ext(fromModule)
	styles := []string{
		strconv.Quote(r.file.path),
		`"${path.root}/` + r.file.path + `"`,
		`"${path.module}/` + fromModule + `"`,
		fmt.Sprintf(`format("%%s/%%s%s", path.module, %q)`, extension, strings.TrimSuffix(fromModule, extension)),
	}

	switch {
	case m.dir == ".":
		styles = append(styles, `"${var.base}/`+r.file.path+`"`)
	case !r.file.private:
		// The call decides which file this is.
		styles = append(styles, `"${path.module}/${var.path}"`, `"${path.module}/${var.path}"`)
	}

	return choose(r.pathStyle, styles...)
}

func (r *fileRead) expression(m *module) string {
	file := r.pathExpression(m)

	if r.file.optional {
		return choose(r.function,
			fmt.Sprintf("try(file(%s), null)", file),
			fmt.Sprintf("fileexists(%s)", file),
			fmt.Sprintf(`[for f in fileset(path.root, %q) : filemd5(f)]`, strings.TrimSuffix(r.file.path, path.Ext(r.file.path))+".*"),
		)
	}

	return choose(r.function,
		fmt.Sprintf("file(%s)", file),
		fmt.Sprintf("filemd5(%s)", file),
		fmt.Sprintf("templatefile(%s, {})", file),
		fmt.Sprintf("yamldecode(file(%s)).outputs.v.value", file),
		fmt.Sprintf(`[file(%s), file("${path.root}/%s")]`, file, autoJSON),
	)
}
