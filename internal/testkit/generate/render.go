package generate

import (
	"fmt"
	"path"
	"strconv"
)

// Checkout renders the estate as it is now.
func (e *Estate) Checkout() Checkout {
	c := Checkout{Files: map[string]string{}, Modules: e.installedModules(e.root, "")}

	files := map[string]*body{}
	for _, m := range e.modules() {
		file := func(name string) *body {
			name = path.Join(m.dir, name)
			if files[name] == nil {
				files[name] = &body{}
			}
			return files[name]
		}

		e.renderFixtures(m, file)
		for _, b := range m.blocks {
			renderHistory(b, file)
			if !b.deleted {
				e.renderBlock(m, b, file(b.file))
			}
		}
	}

	for name, file := range files {
		c.Files[name] = file.text(name)
	}
	e.renderInputs(&c)

	return c
}

func (e *Estate) modules() []*module { return []*module{e.root, e.outer, e.inner} }

func (e *Estate) installedModules(m *module, prefix string) []InstalledModule {
	var installed []InstalledModule

	for _, b := range m.live(callKind) {
		key := prefix + b.name
		installed = append(installed, InstalledModule{Key: key, Source: b.call.sourceFrom(m), Dir: b.call.source.dir})
		installed = append(installed, e.installedModules(b.call.source, key+".")...)
	}

	return installed
}

func (c *call) sourceFrom(caller *module) string {
	if caller.dir == "." {
		return "./" + c.source.dir
	}

	return "../" + path.Base(c.source.dir)
}

// renderFixtures writes the blocks that are the same in every estate.
func (e *Estate) renderFixtures(m *module, file func(name string) *body) {
	if e.provider != BuiltIn {
		var providers, settings body
		providers.setLiteral(string(e.provider), fmt.Sprintf(`{ "source": "hashicorp/%s" }`, e.provider))
		settings.nest(providers, "required_providers")
		file("versions.tf").nest(settings, "terraform")
	}

	if m != e.root {
		file("variables.tf").nest(body{}, "variable", "path")
		return
	}

	var base body
	base.setLiteral("default", `"."`)
	file("base.tf").nest(base, "variable", "base")

	var bystander body
	bystander.set("for_each", `toset(["stays"])`)
	bystander.set("triggers_replace", strconv.Itoa(e.bystanderValue))
	file("bystander.tf").nest(bystander, "resource", "terraform_data", "bystander")

	if e.provider == TLS {
		var input, proxy, provider body
		input.set("triggers_replace", strconv.Itoa(e.providerInputValue))
		file("providers.tf").nest(input, "resource", "terraform_data", "provider_input")

		proxy.set("from_env", ProviderInput+`.id == ""`)
		provider.setLiteral("alias", `"other"`)
		provider.nest(proxy, "proxy")
		file("providers.tf").nest(provider, "provider", "tls")
	}
}

// renderHistory writes a block's moved and removed blocks.
func renderHistory(b *block, file func(name string) *body) {
	for _, m := range b.moves {
		var moved body
		moved.setKeyword("from", m.from)
		moved.setKeyword("to", m.to)
		file("moved.tf").nest(moved, "moved")
	}

	if b.forgotten {
		var lifecycle, removed body
		lifecycle.setLiteral("destroy", "false")
		removed.setKeyword("from", b.address())
		removed.nest(lifecycle, "lifecycle")
		file(b.file).nest(removed, "removed")
	}
}

func (e *Estate) renderBlock(m *module, b *block, file *body) {
	switch b.kind {
	case variableKind:
		var variable body
		if m == e.root {
			// Without a type, a value from a file would be a number and one from -var a string.
			variable.setKeyword("type", "number")
		}
		variable.setLiteral("default", strconv.Itoa(b.value))
		file.nest(variable, "variable", b.name)

	case tableKind:
		renderTable(b, file)

	case localKind:
		var locals body
		locals.set(b.name, b.valueExpression(m))
		file.nest(locals, "locals")

	case outputKind:
		output := b.metaArguments()
		output.set("value", b.valueExpression(m))
		file.nest(output, "output", b.name)

	case dataKind:
		file.nest(b.dataSourceBody(m), "data", b.typeName, b.name)

	case callKind:
		file.nest(b.callBody(m), "module", b.name)

	case resourceKind:
		file.nest(e.resourceBody(m, b), "resource", b.typeName, b.name)
	}
}

func renderTable(b *block, file *body) {
	var locals body

	switch b.table.origin {
	case fromVariableFile, fromCaller:
		file.nest(body{}, "variable", b.name)
		return
	case fromLocal:
		locals.setLiteral(b.name, b.table.json())
	case fromYAML:
		locals.set(b.name, `yamldecode(file("${path.module}/tables/`+b.name+`.yaml"))`)
	case fromFilePerKey:
		files := `fileset(path.module, "tables/` + b.name + `/*/entry.yaml")`
		locals.set(b.name, "{ for f in "+files+" : basename(dirname(f)) => yamldecode(file(f)) }")
	}

	file.nest(locals, "locals")
}

// metaArguments starts a body with count or for_each, and depends_on.
func (b *block) metaArguments() body {
	var arguments body

	switch b.repetition.kind {
	case byCount:
		arguments.set("count", strconv.Itoa(b.repetition.size))
	case bySet:
		arguments.set("for_each", fmt.Sprintf(`toset([for i in range(%d) : "s${i}"])`, b.repetition.size))
	case byTable:
		arguments.set("for_each", b.repetition.table.address())
	}

	var awaited []string
	for _, r := range live(b.waits) {
		awaited = append(awaited, r.to.address())
	}
	arguments.setAddresses("depends_on", awaited)

	return arguments
}

func (b *block) valueExpression(m *module) string {
	parts := b.expressions(b.reads)

	if b.repetition.kind != single {
		ownKey, _ := b.repetition.ownKey()
		parts = append(parts, ownKey)
	}
	if b.fileRead != nil && b.kind != dataKind {
		parts = append(parts, b.fileRead.expression(m))
	}

	return digest(b.value, parts...)
}

func (b *block) triggersExpression() string {
	parts := b.expressions(b.triggers)

	if b.repetition.kind == byTable {
		_, ownKey := b.repetition.ownKey()
		parts = append(parts, ownKey)
	}

	return digest(b.value/2, parts...)
}

func (b *block) dataSourceBody(m *module) body {
	data := b.metaArguments()
	file := b.fileRead.pathExpression(m)

	if b.typeName == "local_file" {
		// The value adds nothing to the name, but defers the read while it is unknown.
		data.set("filename", fmt.Sprintf(`"${%s}${substr(%s, 0, 0)}"`, file, b.valueExpression(m)))
		return data
	}

	data.setLiteral("backend", `"local"`)
	data.set("config", "{ path = "+file+" }")
	data.set("defaults", "{ w = "+b.valueExpression(m)+" }")

	return data
}

func (b *block) callBody(m *module) body {
	arguments := b.metaArguments()
	arguments.setLiteral("source", strconv.Quote(b.call.sourceFrom(m)))
	arguments.setLiteral("path", strconv.Quote("../../"+b.call.dataFile.path))
	arguments.set("a", b.valueExpression(m))

	if len(live(b.triggers)) > 0 || b.repetition.kind == byTable {
		arguments.set("b", b.triggersExpression())
	}

	switch {
	case b.call.entries != nil:
		arguments.set("entries", b.call.entries.address())
	case b.repetition.kind == byTable:
		arguments.set("entries", fmt.Sprintf("{ %s = %s, (each.key) = each.value }", lastingKey, entry{}.json()))
	default:
		arguments.set("entries", fmt.Sprintf("{ %s = %s }", lastingKey, entry{}.json()))
	}

	if b.call.passesAlias {
		arguments.add("providers", "{ tls = tls.other }", `{"tls": "tls.other"}`)
	}

	return arguments
}

func (e *Estate) resourceBody(m *module, b *block) body {
	resource := b.metaArguments()
	value := b.valueExpression(m)

	switch b.typeName {
	case "random_id":
		resource.setLiteral("byte_length", "4")
		resource.set("keepers", fmt.Sprintf("{ value = %s, triggers = %s }", value, b.triggersExpression()))
	case "tls_private_key":
		resource.setLiteral("algorithm", `"ECDSA"`)
		resource.set("ecdsa_curve", fmt.Sprintf(`["P224", "P256", "P384"][parseint(substr(%s, 0, 2), 16) %% 3]`, value))
	default:
		resource.set("input", value)
		resource.set("triggers_replace", b.triggersExpression())
	}

	lifecycle := b.lifecycleBody()
	if len(lifecycle.native) > 0 {
		resource.nest(lifecycle, "lifecycle")
	}

	// An apply that runs a provisioner goes without the provider host, which the real providers are there to test.
	if b == e.fragile && e.provider == BuiltIn {
		var provisioner body
		provisioner.setLiteral("command", strconv.Quote("test -z $"+FailureVariable))
		resource.nest(provisioner, "provisioner", "local-exec")
	}

	return resource
}

func (b *block) lifecycleBody() body {
	var lifecycle body
	lifecycle.setAddresses("replace_triggered_by", b.replacementTriggers())

	if b.createBeforeDestroy {
		lifecycle.setLiteral("create_before_destroy", "true")
	}

	if b.hasPrecondition {
		var precondition body
		precondition.set("condition", digest(0, b.expressions(b.reads)...)+" != path.module")
		precondition.setLiteral("error_message", `"never"`)
		lifecycle.nest(precondition, "precondition")
	}

	return lifecycle
}
