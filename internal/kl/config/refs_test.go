package config

import (
	"strings"
	"testing"

	"kld/internal/testkit/must"
)

// firstDecl returns the first declaration of a text, which is JSON if it starts with a brace.
func firstDecl(t *testing.T, text string) *Decl {
	t.Helper()
	name := "main.tf"
	if strings.HasPrefix(text, "{") {
		name += ".json"
	}

	decls := ParseText(name, []byte(text)).Decls
	if len(decls) == 0 {
		t.Fatalf("nothing is declared in %s", text)
	}
	return decls[0]
}

func localOf(t *testing.T, expression string) *Item {
	t.Helper()
	return firstDecl(t, "locals {\n  x = "+expression+"\n}\n").Items[0]
}

// spell writes a reference with each step after a slash. A transient one ends in a tilde.
func spell(ref Ref) string {
	text := ref.Name
	for _, step := range ref.Steps {
		switch step.Kind {
		case ByName:
			text += "/" + step.Text
		case ByNumber:
			text += "/#" + step.Text
		case ByRef:
			text += "/(" + spell(*step.Ref) + ")"
		case ByExpression:
			text += "/?"
		case BySplat:
			text += "/*"
		}
	}

	if ref.Transient {
		text += "~"
	}
	return text
}

func spellAll(items ...*Item) string {
	var refs []string
	for _, item := range items {
		for _, ref := range item.Refs {
			refs = append(refs, spell(ref))
		}
	}
	return strings.Join(refs, " ")
}

func TestReferencesAndTheirSteps(t *testing.T) {
	for expression, want := range map[string]string{
		`var.a`:                                "var.a",
		`var.a.b["c"][0]`:                      "var.a/b/c/#0",
		`t.a.0.id`:                             "t.a/#0/id",
		`resource.t.a.id`:                      "t.a/id",
		`[data.t.a.id, ephemeral.t.b.id]`:      "data.t.a/id ephemeral.t.b/id",
		`module.m[each.key].id`:                "module.m/(each.key)/id each.key",
		`t.a[var.keys.first].id`:               "t.a/(var.keys/first)/id var.keys/first",
		`t.a[lower(each.key)].id`:              "t.a/?/id each.key",
		`t.a[count.index].id`:                  "t.a/?/id",
		`lookup(var.a.b, each.key, 0).c`:       "var.a/b/(each.key)/?/c each.key",
		`t.a[*].id`:                            "t.a/*/id/?",
		`t.a.*.tags[0]`:                        "t.a/*/tags/?/#0",
		`(t.a)[each.key]`:                      "t.a each.key",
		`[for each in var.a : t.a[each.key]]`:  "var.a t.a/?",
		`{ for k, v in var.a : k => v.id }`:    "var.a",
		`{ name = 1, (local.key) = each }`:     "local.key each.value",
		`"%{if var.a}${local.b}%{endif}"`:      "var.a local.b",
		`"$${var.escaped}"`:                    "",
		`[path.module, self.id, terraform.id]`: "",
	} {
		t.Run(expression, func(t *testing.T) { must.Equal(t, spellAll(localOf(t, expression)), want) })
	}
}

func TestWhichItemsReferAndWhichReachNoState(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"iterator": {
			text: "resource \"t\" \"a\" {\n dynamic \"rule\" {\n for_each = rule.outer\n content { port = t.b[rule.key].id }\n }\n}",
			want: "rule.outer t.b/?/id",
		},
		"lifecycle": {
			text: "resource \"t\" \"a\" {\n lifecycle {\n ignore_changes = [tags.name]\n replace_triggered_by = [t.b.id]\n precondition { condition = var.ok }\n }\n}",
			want: "t.b/id var.ok",
		},
		"quoted depends_on": {text: `resource "t" "a" { depends_on = ["t.b"] }`, want: "t.b"},
		"provider with key": {text: `resource "t" "a" { provider = t.by_region[var.region] }`, want: "var.region"},
		"provisioner":       {text: "resource \"t\" \"a\" {\n provisioner \"p\" { command = var.a }\n}", want: "var.a~"},
		"write-only":        {text: "resource \"t\" \"a\" {\n user { password_wo = var.a }\n password_wo_version = var.b\n}", want: "var.a~ var.b"},
		"JSON":              {text: `{"resource": {"t": {"a": {"//": "${var.no}", "tags": {"${var.k}": ["${t.b.id}"]}, "depends_on": ["t.c"]}}}}`, want: "var.k t.b/id t.c"},
		"JSON default":      {text: `{"variable": {"v": {"default": "${var.literal}"}}}`, want: ""},

		// These only share a name with something of the language.
		"local":           {text: `locals { connection = var.a }`, want: "var.a"},
		"local in JSON":   {text: `{"locals": {"validation": {"key_wo": "${var.a}"}}}`, want: "var.a"},
		"module argument": {text: "module \"m\" {\n connection = var.a\n key_wo = var.b\n}", want: "var.a var.b"},
		"inner block":     {text: "resource \"t\" \"a\" {\n source {\n connection { password = var.a }\n }\n}", want: "var.a"},
		"provider's own":  {text: "resource \"t\" \"a\" {\n validation { token = var.a }\n}", want: "var.a"},
	} {
		t.Run(name, func(t *testing.T) { must.Equal(t, spellAll(firstDecl(t, c.text).Items...), c.want) })
	}
}

func TestUses(t *testing.T) {
	for expression, want := range map[string]Uses{
		`upper(path.root)`:                0,
		`core::file("a")`:                 UsesFiles,
		`templatestring(local.text, {})`:  UsesFiles,
		`fileset(path.module, "*")`:       UsesFiles | UsesModulePath,
		`[path.cwd, pathexpand("~")]`:     UsesLocation,
		`abspath(".")`:                    UsesAbspath | UsesLocation,
		`[for x in [1] : try(uuid(), x)]`: UsesChance,
	} {
		t.Run(expression, func(t *testing.T) { must.Equal(t, localOf(t, expression).Uses&^OneExpression, want) })
	}
}

func TestProviderFunctions(t *testing.T) {
	item := localOf(t, `provider::t::f(provider::u::east::g())`)
	must.Equal(t, item.ProviderFunctions(), []ProviderRef{{Name: "t"}, {Name: "u", Alias: "east"}})
}
