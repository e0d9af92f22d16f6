package plans

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"

	"kld/internal/testkit/labtest"
)

// thing is a declaration of a generated configuration. It refers only to earlier things of its own module.
type thing struct {
	kind, name, file string
	value            int
	// repeat is 0 for a single instance, above for count, below for for_each.
	repeat                      int
	reads, triggers, waits      []reference
	createBeforeDestroy, checks bool
	// source is the module of a call.
	source             *module
	formerName         string
	deleted, forgotten bool
}

// reference picks one of several ways to read a thing.
type reference struct {
	to  *thing
	way int
}

type module struct {
	dir    string
	things []*thing
}

type generator struct {
	*rand.Rand
	modules []*module
	names   int
}

func pick[T any](g *generator, options ...T) T { return options[g.IntN(len(options))] }

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for _, dir := range []string{"modules/inner", "modules/outer", "."} {
		m, size := &module{dir: dir}, 2+g.IntN(3)
		if dir == "." {
			size = 8 + g.IntN(8)
		}
		for _, name := range []string{"a", "b"} {
			m.things = append(m.things, &thing{kind: "variable", name: name, file: "variables.tf"})
		}
		for range size {
			g.add(m, pick(g, "resource", "resource", "resource", "resource", "local", "data", "module"))
		}
		g.add(m, "output").name, g.add(m, "output").name = "x", "y"
		g.modules = append(g.modules, m)
	}
	return g
}

func (g *generator) newName() string { g.names++; return "n" + strconv.Itoa(g.names) }

func (g *generator) someFile(m *module) string {
	if m.dir != "." {
		return pick(g, "main.tf", "more.tf.json")
	}
	return pick(g, "f0.tf", "f1.tf", "f2.tf", "f3.tf", "f4.tf", "f5.tf", "f6.tf", "f7.tf.json")
}

func (g *generator) add(m *module, kind string) *thing {
	callable := slices.DeleteFunc(slices.Clone(g.modules), func(other *module) bool { return other.dir >= m.dir && m.dir != "." || other.dir == "." })
	if kind == "module" && len(callable) == 0 {
		kind = "resource"
	}
	t := &thing{kind: kind, name: g.newName(), file: g.someFile(m), checks: g.IntN(8) == 0}
	m.things = append(m.things, t)
	t.reads = g.references(m, t, g.IntN(3))
	if kind == "resource" || kind == "module" {
		t.repeat, t.triggers = pick(g, 0, 0, 0, 2, -2), g.references(m, t, g.IntN(2))
		t.createBeforeDestroy = g.IntN(6) == 0
	}
	if kind != "local" && g.IntN(4) == 0 {
		t.waits = g.references(m, t, 1)
	}
	if kind == "module" {
		t.source = pick(g, callable...)
	}
	return t
}

func (g *generator) references(m *module, from *thing, count int) (refs []reference) {
	earlier := slices.DeleteFunc(slices.Clone(m.things[:slices.Index(m.things, from)]), func(t *thing) bool { return t.deleted || t.kind == "output" })
	for range min(count, len(earlier)) {
		refs = append(refs, reference{pick(g, earlier...), g.IntN(12)})
	}
	return refs
}

// calls reports whether the root module is, or reaches, a directory.
func (g *generator) calls(dir string) bool {
	return dir == "." || slices.ContainsFunc(g.modules, func(m *module) bool {
		return slices.ContainsFunc(m.things, func(t *thing) bool { return !t.deleted && t.source != nil && t.source.dir == dir }) && g.calls(m.dir)
	})
}

// edit changes one thing as a person might.
func (g *generator) edit() {
	m := pick(g, g.modules[0], g.modules[1], g.modules[2], g.modules[2], g.modules[2], g.modules[2])
	t := pick(g, m.things...)
	movable := !t.deleted && (t.kind == "resource" || t.kind == "module")
	switch choice := g.IntN(12); {
	case choice == 0 || t.deleted:
		g.add(m, pick(g, "resource", "resource", "module", "output"))
	case choice == 1 && t.kind != "variable":
		t.reads, t.waits = g.references(m, t, g.IntN(3)), g.references(m, t, g.IntN(2))
	case choice == 2 && movable:
		t.repeat = pick(g, 0, 1, 3, -1, -3)
	case choice == 3 && movable:
		t.createBeforeDestroy, t.triggers = !t.createBeforeDestroy, g.references(m, t, 1)
	case choice == 4 && movable && t.formerName == "":
		t.formerName, t.name = t.name, g.newName()
	case (choice == 5 || choice == 6) && (movable || t.kind == "data" || t.kind == "local") && t.formerName == "":
		t.deleted, t.forgotten = true, movable && g.IntN(4) == 0
	case choice == 7 && t.kind != "variable":
		t.file = g.someFile(m)
	default:
		t.value++
	}
}

func (t *thing) address(name string) string {
	return map[string]string{"resource": "terraform_data.", "data": "data.terraform_remote_state.", "local": "local.", "variable": "var.", "module": "module."}[t.kind] + name
}

func (r reference) expression() string {
	address := r.to.address(r.to.name)
	field := []string{"id", "output"}[r.way%2]
	switch r.to.kind {
	case "data":
		return address + ".outputs.v"
	case "local", "variable":
		return address
	case "module":
		if field = []string{"x", "y"}[r.way%2]; r.way < 2 {
			return address
		}
	}
	switch {
	case r.to.repeat > 0 && r.way < 6:
		return address + "[0]." + field
	case r.to.repeat > 0:
		return address + "[*]." + field
	case r.to.repeat < 0 && r.way < 6:
		return address + `["k0"].` + field
	case r.to.repeat < 0:
		return "[for v in " + address + " : v." + field + "]"
	}
	return address + "." + field
}

func live(refs []reference) []reference {
	return slices.DeleteFunc(slices.Clone(refs), func(r reference) bool { return r.to.deleted })
}

// digest is a short string that depends on a number and on some references.
func digest(value int, refs []reference) string {
	parts := []string{strconv.Itoa(value)}
	for _, r := range live(refs) {
		parts = append(parts, r.expression())
	}
	return "md5(jsonencode([" + strings.Join(parts, ", ") + "]))"
}

// block is a block in both syntaxes at once.
type block struct{ native, json []string }

func (b *block) set(name, expression string) {
	b.raw(name, expression, string(labtest.JSON("${"+expression+"}")))
}

func (b *block) raw(name, native, json string) {
	b.native, b.json = append(b.native, name+" = "+native), append(b.json, strconv.Quote(name)+": "+json)
}

func (b *block) nest(inner block, labels ...string) {
	native, json := labels[0], "{"+strings.Join(inner.json, ",\n")+"}"
	for _, label := range labels[1:] {
		native += " " + strconv.Quote(label)
	}
	for _, label := range slices.Backward(labels[1:]) {
		json = "{" + strconv.Quote(label) + ": " + json + "}"
	}
	b.native = append(b.native, native+" {\n"+strings.Join(inner.native, "\n")+"\n}")
	b.json = append(b.json, strconv.Quote(labels[0])+": "+json)
}

func (t *thing) render(m *module, file *block) {
	var body, lifecycle, condition block
	condition.set("condition", digest(0, t.reads)+` != path.module`)
	condition.set("error_message", `"never"`)
	if t.repeat > 0 {
		body.set("count", strconv.Itoa(t.repeat))
	} else if t.repeat < 0 {
		body.set("for_each", fmt.Sprintf(`toset([for i in range(%d) : "k${i}"])`, -t.repeat))
	}
	if waits := live(t.waits); len(waits) > 0 && t.kind != "local" {
		address := waits[0].to.address(waits[0].to.name)
		body.raw("depends_on", "["+address+"]", `["`+address+`"]`)
	}
	if t.checks && len(live(t.reads)) > 0 {
		lifecycle.nest(condition, "precondition")
	}
	switch value := digest(t.value, t.reads); t.kind {
	case "variable":
		body.raw("default", strconv.Itoa(t.value), strconv.Itoa(t.value))
		file.nest(body, "variable", t.name)
	case "local":
		body.set(t.name, value)
		file.nest(body, "locals")
	case "output":
		body.set("value", value)
		file.nest(body, "output", t.name)
	case "data":
		body.set("backend", `"local"`)
		body.set("config", `{ path = "${path.root}/empty.state" }`)
		body.set("defaults", "{ v = "+value+" }")
		body.nest(lifecycle, "lifecycle")
		file.nest(body, "data", "terraform_remote_state", t.name)
	case "module":
		source := strconv.Quote("./" + t.source.dir)
		if m.dir != "." {
			source = strconv.Quote("../" + path.Base(t.source.dir))
		}
		body.raw("source", source, source)
		body.set("a", value)
		if len(live(t.triggers)) > 0 {
			body.set("b", digest(0, t.triggers))
		}
		file.nest(body, "module", t.name)
	default:
		body.set("input", value)
		body.set("triggers_replace", digest(t.value/2, t.triggers))
		if t.createBeforeDestroy {
			lifecycle.raw("create_before_destroy", "true", "true")
		}
		body.nest(lifecycle, "lifecycle")
		file.nest(body, "resource", "terraform_data", t.name)
	}
}

// files renders the configuration, by path.
func (g *generator) files() map[string]string {
	blocks := map[string]*block{}
	in := func(m *module, name string) *block {
		if blocks[path.Join(m.dir, name)] == nil {
			blocks[path.Join(m.dir, name)] = &block{}
		}
		return blocks[path.Join(m.dir, name)]
	}
	for _, m := range g.modules {
		for _, t := range m.things {
			var history, lifecycle block
			switch {
			case t.forgotten:
				history.raw("from", t.address(t.name), strconv.Quote(t.address(t.name)))
				lifecycle.raw("destroy", "false", "false")
				history.nest(lifecycle, "lifecycle")
				in(m, t.file).nest(history, "removed")
			case t.formerName != "":
				history.raw("from", t.address(t.formerName), strconv.Quote(t.address(t.formerName)))
				history.raw("to", t.address(t.name), strconv.Quote(t.address(t.name)))
				in(m, "moved.tf").nest(history, "moved")
			}
			if !t.deleted {
				t.render(m, in(m, t.file))
			}
		}
	}
	files := map[string]string{"empty.state": `{"version":4,"serial":1,"lineage":"empty","outputs":{},"resources":[]}` + "\n"}
	for name, b := range blocks {
		if files[name] = strings.Join(b.native, "\n") + "\n"; strings.HasSuffix(name, ".json") {
			files[name] = "{" + strings.Join(b.json, ",\n") + "}\n"
		}
	}
	return files
}
