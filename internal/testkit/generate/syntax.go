package generate

import (
	"slices"
	"strconv"
	"strings"
)

// body is the content of a block or a file, kept in the native syntax and in JSON at once.
// Generated text is ASCII, which Go, HCL and JSON all quote alike.
type body struct{ native, json []string }

func (b *body) add(name, native, json string) {
	b.native = append(b.native, name+" = "+native)
	b.json = append(b.json, strconv.Quote(name)+": "+json)
}

func (b *body) set(name, expression string) {
	b.add(name, expression, strconv.Quote("${"+expression+"}"))
}

// setLiteral sets a value that is written alike in both syntaxes.
func (b *body) setLiteral(name, literal string) { b.add(name, literal, literal) }

// setKeyword sets an address or a type, which JSON holds as a plain string.
func (b *body) setKeyword(name, keyword string) { b.add(name, keyword, strconv.Quote(keyword)) }

// setAddresses sets a list of addresses, unless it is empty.
func (b *body) setAddresses(name string, addresses []string) {
	if len(addresses) == 0 {
		return
	}

	var quoted []string
	for _, address := range addresses {
		quoted = append(quoted, strconv.Quote(address))
	}

	b.add(name, "["+strings.Join(addresses, ", ")+"]", "["+strings.Join(quoted, ", ")+"]")
}

func (b *body) nest(inner body, blockType string, labels ...string) {
	native := blockType
	for _, label := range labels {
		native += " " + strconv.Quote(label)
	}
	native += " {"
	for _, item := range inner.native {
		native += "\n  " + strings.ReplaceAll(item, "\n", "\n  ")
	}
	b.native = append(b.native, native+"\n}")

	json := "{" + strings.Join(inner.json, ",\n  ") + "}"
	for _, label := range slices.Backward(labels) {
		json = "{" + strconv.Quote(label) + ": " + json + "}"
	}
	b.json = append(b.json, strconv.Quote(blockType)+": "+json)
}

// text returns the body as a file, in the syntax that the file's name asks for.
func (b *body) text(fileName string) string {
	if strings.HasSuffix(fileName, ".json") {
		return "{" + strings.Join(b.json, ",\n") + "}\n"
	}

	return strings.Join(b.native, "\n") + "\n"
}
