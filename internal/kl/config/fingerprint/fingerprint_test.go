package fingerprint_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"kld/internal/kl/config/fingerprint"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
)

var salt = []byte("salt")

// digestsOf reads the files in a directory of their own, as another checkout would be.
func digestsOf(t *testing.T, files configtest.Files, tools fingerprint.Tools) map[string][]byte {
	digests := map[string][]byte{}
	for _, entry := range fingerprint.Of(files.Load(t).Values, tools, salt) {
		digests[entry.Place.String()] = entry.Digest[:]
	}
	return digests
}

// differing lists the units whose digests differ, or that only one side has.
func differing(before, after map[string][]byte) string {
	units := maps.Clone(before)
	maps.Copy(units, after)
	maps.DeleteFunc(units, func(unit string, _ []byte) bool { return bytes.Equal(before[unit], after[unit]) })
	return strings.Join(slices.Sorted(maps.Keys(units)), " ")
}

// edit is two versions of a configuration. In each text, «old|new» marks where they differ.
type edit struct {
	main  string
	files configtest.Files
	// want are the units that get another fingerprint.
	want string
}

func (e edit) version(side int) configtest.Files {
	files := configtest.Files{"main.tf": e.main}.With(e.files)
	for name, text := range files {
		head, rest, isMarked := strings.Cut(text, "«")
		if isMarked {
			choices, tail, _ := strings.Cut(rest, "»")
			files[name] = head + strings.Split(choices, "|")[side] + tail
		}
	}
	return files
}

func checkEdits(t *testing.T, edits map[string]edit) {
	for name, e := range edits {
		t.Run(name, func(t *testing.T) {
			before := digestsOf(t, e.version(0), fingerprint.Tools{})
			if len(before) == 0 || maps.Equal(e.version(0), e.version(1)) {
				t.Fatal("the case compares nothing")
			}
			must.Equal(t, differing(before, digestsOf(t, e.version(1), fingerprint.Tools{})), e.want)
		})
	}
}

func call(arguments string) string { return "module \"m\" {\nsource = \"./m\"\n" + arguments + "\n}\n" }

func resource(body string) string { return "resource \"t\" \"a\" {\n" + body + "\n}\n" }

// module has an output that passes its variable on, and a resource that reads it.
var module = configtest.Files{"m/main.tf": `variable "v" { default = 0 }
resource "t" "reader" { v = var.v }
resource "t" "other" {}
output "v" { value = var.v }`}

func TestWhatChangesAFingerprint(t *testing.T) {
	checkEdits(t, map[string]edit{
		"its tokens, and not those of its readers": {main: resource("v = «1|2»") + `resource "t" "b" { v = t.a.v }`, want: "t.a"},
		"the kind of repetition that it reads":     {main: resource("«count = 0|for_each = {}»") + `output "o" { value = t.a }`, want: "output.o t.a"},
		"locals at any distance":                   {main: resource("v = local.a") + "locals {\na = local.b\nb = «1|2»\n}", want: "t.a"},
		"a local that picks another resource":      {main: resource("v = local.a.id") + "locals { a = t.«b|c» }", want: "t.a"},
		"the type of a variable":                   {main: resource("v = var.v") + "variable \"v\" {\ndefault = 1\ntype = «string|number»\n}", want: "t.a"},
		"the sensitivity of a part":                {main: resource("v = var.v.a") + "variable \"v\" {\ndefault = { a = 1 }\nsensitive = «false|true»\n}", want: "t.a"},
		"the part of a map that it names":          {main: resource("v = local.m[var.k]") + "locals { m = { a = 1, b = 2 } }\nvariable \"k\" { default = \"«a|b»\" }", want: "t.a"},
		"a part that may be missing":               {main: resource("v = try(local.m.a.x, 0)") + "locals { m = { a = {«| x = 1 »} } }", want: "t.a"},
		"a value under validation":                 {main: "variable \"v\" {\ndefault = «1|2»\nvalidation { condition = var.v > 0 }\n}", want: "var.v"},
		"the configuration of its provider":        {main: resource("") + `provider "t" { region = «1|2» }` + "\n" + `resource "u" "b" {}`, want: "t.a"},
		"an import":                                {main: resource("") + "import {\nto = t.a\nid = «1|2»\n}", want: "t.a"},
		"an override":                              {main: resource("v = 0"), files: configtest.Files{"override.tf": resource("v = «1|2»")}, want: "t.a"},

		"an argument":       {main: call("v = «1|2»") + `output "o" { value = module.m.v }`, files: module, want: "module.m.t.reader output.o"},
		"a lost argument":   {main: call("«v = 1|»"), files: module, want: "module.m.t.reader"},
		"the count":         {main: call("count = local.n") + "locals { n = «1|2» }", files: module, want: "module.m.t.other module.m.t.reader"},
		"what a call waits": {main: call("depends_on = [t.«a|b»]"), files: module, want: "module.m.t.other module.m.t.reader"},

		"a file":             {main: resource(`v = filemd5("f")`), files: configtest.Files{"f": "«1|2»"}, want: "t.a"},
		"a template's file":  {main: resource(`v = templatefile("t", {})`), files: configtest.Files{"t": `${file("f")}`, "f": "«1|2»"}, want: "t.a"},
		"a file of an index": {main: resource("count = 2\nv = file(\"f${count.index}\")"), files: configtest.Files{"f0": "", "f1": "«1|2»"}, want: "t.a"},
		"a provider's file":  {main: resource(`source_dir = "src"`), files: configtest.Files{"src/deep/f": "«1|2»"}, want: "t.a"},
		"a file through a local that is named like a block": {
			main: resource("v = local.connection") + `locals { connection = file("f") }`, files: configtest.Files{"f": "«1|2»"}, want: "t.a",
		},
		"a local state whose path comes from elsewhere": {
			main:  "locals { settings = { path = \"../other.tfstate\" } }\ndata \"terraform_remote_state\" \"s\" {\nbackend = \"local\"\nconfig = local.settings\n}",
			files: configtest.Files{"../other.tfstate": "«1|2»"},
			want:  "data.terraform_remote_state.s",
		},
	})
}

func TestWhatLeavesAFingerprintAlone(t *testing.T) {
	checkEdits(t, map[string]edit{
		"layout and the order of arguments": {main: resource("«a = 1\nb = [2]|b = [\n2, # two\n]\na = 1»")},
		"a description":                     {main: "output \"o\" {\nvalue = 1\ndescription = \"«a|b»\"\n}"},
		"a default that is outranked":       {main: resource("v = var.v") + `variable "v" { default = «1|2» }`, files: configtest.Files{"terraform.tfvars": "v = 3"}},
		"where a value comes from":          {main: resource("v = var.v") + `variable "v" { default = 1 }`, files: configtest.Files{"terraform.tfvars": "«|v = 1»"}},
		"another entry of a map":            {main: resource(`v = local.m["a"]`) + "locals { m = { a = 1, b = «2|t.b.id» } }"},
		"a file that is not read":           {main: resource(`v = [file("${path.module}/f"), fileset(".", "?")]`), files: configtest.Files{"f": "", "g": "«1|2»"}},
		"a file that need only exist":       {main: resource(`v = fileexists("f")`), files: configtest.Files{"f": "«1|2»"}},
		"the file of a provisioner":         {main: resource(`connection { key = file("f") }`), files: configtest.Files{"f": "«1|2»"}},
		"a provider's credentials":          {main: resource("") + `provider "t" { credentials_file = "f" }`, files: configtest.Files{"f": "«1|2»"}},
	})
}

func TestEachKeyHasItsOwnFingerprint(t *testing.T) {
	const entries = "locals { m = { a = 1, b = «2|3» } }\n"

	checkEdits(t, map[string]edit{
		"each.value":     {main: entries + resource("for_each = local.m\nv = each.value"), want: `t.a["b"]`},
		"by each.key":    {main: entries + resource("for_each = local.m\nv = local.m[each.key]"), want: `t.a["b"]`},
		"value not read": {main: entries + resource("for_each = local.m\nv = each.key")},
		"all are read":   {main: entries + resource("for_each = local.m\nv = values(local.m)"), want: `t.a["a"] t.a["b"]`},
		"a new key":      {main: resource(`for_each = toset(["a"«|, "b"»])`), want: `t.a["b"]`},
		"unknown values": {main: resource("for_each = { a = 1, b = t.«b|c».id }\nv = each.value"), want: `t.a["b"]`},
		"unknown keys":   {main: entries + resource("for_each = merge(local.m, t.b.keys)"), want: `t.a`},
		"keys of a call": {main: entries + call("for_each = local.m\nv = each.value"), files: module, want: `module.m["b"].t.reader`},
		"one key's reader": {
			main:  entries + call("for_each = local.m\nv = each.value") + resource("for_each = local.m\nv = module.m[each.key].v") + `output "a" { value = module.m["a"].v }`,
			files: module,
			want:  `module.m["b"].t.reader t.a["b"]`,
		},
		"a reader of all keys": {
			main:  call(`for_each = toset(["a"«|, "b"»])`) + `output "o" { value = length(module.m) }`,
			files: configtest.Files{"m/main.tf": ""},
			want:  "output.o",
		},
		"a module that picks its entry": {
			main:  entries + call("for_each = local.m\nall = local.m\nname = each.key"),
			files: configtest.Files{"m/main.tf": "variable \"all\" {}\nvariable \"name\" {}\nlocals { own = lookup(var.all, var.name) }\n" + resource("v = local.own")},
			want:  `module.m["b"].t.a`,
		},
	})
}

// A map that holds an attribute of a resource has no known value, and counts by the tokens of the entry that is read.
func TestEntriesWhoseValuesAreUnknown(t *testing.T) {
	const entries = "locals { m = { a = { id = t.x.id }, b = { id = t.«x|y».id } } }\n"
	forwarding := func(body string) configtest.Files {
		return configtest.Files{"m/main.tf": "variable \"v\" {\n" + body + "\n}\n" + resource("v = var.v.a")}
	}

	checkEdits(t, map[string]edit{
		"another entry":          {main: entries + resource("v = local.m.a.id")},
		"its own entry":          {main: entries + resource(`v = lookup(local.m, "b", null)`), want: "t.a"},
		"by key":                 {main: entries + resource("for_each = local.m\nv = each.value.id"), want: `t.a["b"]`},
		"through an argument":    {main: entries + call("v = local.m"), files: forwarding("")},
		"beside a computed key":  {main: resource("v = local.m.a") + "locals { m = { a = t.x.id, (t.x.name) = «1|2» } }", want: "t.a"},
		"the later of two":       {main: resource("v = local.m.a") + "locals { m = { a = t.x.id, a = t.«x|y».id } }", want: "t.a"},
		"an entry that forwards": {main: entries + resource("v = local.n.inner.id") + "locals { n = { inner = local.m.b } }", want: "t.a"},
		"a file in an entry": {
			main:  resource(`for_each = { a = [t.x.id, file("a")], b = [t.x.id, file("b")] }` + "\nv = each.value"),
			files: configtest.Files{"a": "", "b": "«1|2»"},
			want:  `t.a["b"]`,
		},
		"a new key beside a file": {
			main:  resource(`for_each = { a = [t.x.id, file("a")]«|, b = []» }` + "\nv = each.value"),
			files: configtest.Files{"a": ""},
			want:  `t.a["b"]`,
		},
		"a default in place of null": {
			main:  call("v = local.maybe") + "locals { maybe = t.x.settings }",
			files: forwarding("nullable = false\ndefault = { a = «1|2» }"),
			want:  "module.m.t.a",
		},
		"a type that makes the entries alike": {
			main:  call("v = { a = t.x.size, b = «1|\"1\"» }"),
			files: forwarding("type = map(any)"),
			want:  "module.m.t.a",
		},
	})
}

// Whoever reads the record could test guesses against it.
func TestOnlySecretsThatTheStateHoldsCount(t *testing.T) {
	secret := func(flag string) string {
		return "variable \"s\" {\n" + flag + " = true\ndefault = { key = \"«a|b»\" }\n}\n"
	}
	sensitive := secret("sensitive")

	checkEdits(t, map[string]edit{
		"stored":                        {main: sensitive + resource("v = var.s.key"), want: "t.a"},
		"stored by an output":           {main: sensitive + `output "o" { value = var.s }`, want: "output.o"},
		"stored through any local":      {main: sensitive + resource("v = local.connection") + `locals { connection = "${var.s.key}@db" }`, want: "t.a"},
		"stored by an inner block":      {main: sensitive + resource("source {\nconnection { key = var.s.key }\n}"), want: "t.a"},
		"ephemeral":                     {main: secret("ephemeral") + resource("v = var.s.key")},
		"provider":                      {main: sensitive + resource("") + `provider "t" { token = local.token }` + "\nlocals { token = upper(var.s.key) }"},
		"provisioner":                   {main: sensitive + resource(`provisioner "p" { command = var.s.key }`)},
		"write-only":                    {main: sensitive + resource("password_wo = var.s.key")},
		"precondition":                  {main: sensitive + resource("lifecycle {\nprecondition { condition = var.s.key != 0 }\n}")},
		"check":                         {main: sensitive + "check \"c\" {\nassert { condition = var.s.key != 0 }\n}"},
		"each.value":                    {main: sensitive + resource("for_each = { a = var.s.key }\npassword_wo = each.value")},
		"through an ephemeral resource": {main: sensitive + resource("v = ephemeral.t.e.v") + `ephemeral "t" "e" { v = var.s }`},
		"through a module": {
			main:  sensitive + call("for_each = { a = 1 }\nv = [each.key, var.s.key]"),
			files: configtest.Files{"m/main.tf": "variable \"v\" {}\n" + resource("password_wo = var.v[1]")},
		},
	})
}

func TestTheCheckoutCountsOnlyWhereItIsRead(t *testing.T) {
	files := configtest.Files{
		"main.tf": `output "cwd" { value = path.cwd }
output "absolute" { value = abspath("f") }
output "in_template" { value = templatefile("t", {}) }
output "relative" { value = file("${path.module}/t") }`,
		"t": `${abspath(".")}`,
	}
	must.Equal(t, differing(digestsOf(t, files, fingerprint.Tools{}), digestsOf(t, files, fingerprint.Tools{})), "output.absolute output.cwd output.in_template")
}

func TestTools(t *testing.T) {
	files := configtest.Files{"main.tf": resource("") + `resource "terraform_data" "plain" {}
output "function" { value = provider::t::f() }
data "terraform_remote_state" "ours" {
  backend = "http"
  config  = { address = "http://127.0.0.1/v1/states/prod/net" }
}`}
	before := digestsOf(t, files, fingerprint.Tools{})

	upgraded := digestsOf(t, files, fingerprint.Tools{Providers: map[string]string{"hashicorp/t": "2"}})
	must.Equal(t, differing(before, upgraded), "output.function t.a")
	must.Equal(t, fingerprint.Compare(before["t.a"], upgraded["t.a"]), fingerprint.Difference{Tools: true})

	must.Equal(t, differing(before, digestsOf(t, files, fingerprint.Tools{Binary: "other"})), differing(before, nil))

	at := func(version string) map[string][]byte {
		return digestsOf(t, files, fingerprint.Tools{StateVersion: func(string) (string, bool) { return version, true }})
	}
	must.Equal(t, differing(at("1"), at("2")), "data.terraform_remote_state.ours")
}

func TestDigestsDoNotTellThatTwoUnitsOrRecordsHaveOneValue(t *testing.T) {
	evaluator := configtest.Files{"main.tf": resource(`for_each = toset(["a", "b"])`)}.Load(t).Values
	entries := fingerprint.Of(evaluator, fingerprint.Tools{}, salt)
	first := entries[0].Digest[:]
	must.Equal(t, fingerprint.Compare(first, entries[1].Digest[:]).Values, true)

	everything := fingerprint.Difference{Text: true, Values: true, Files: true, Tools: true}
	must.Equal(t, fingerprint.Compare(first, fingerprint.Of(evaluator, fingerprint.Tools{}, []byte("other"))[0].Digest[:]), everything)
	must.Equal(t, fingerprint.Compare([]byte("damaged"), first), everything)
}

func TestWhatNoFingerprintVouchesFor(t *testing.T) {
	for text, want := range map[string]bool{
		resource("v = local.m.a") + "locals { m = { a = uuid(), b = 1 } }": true,
		resource("v = local.m.b") + "locals { m = { a = uuid(), b = 1 } }": false,
		resource(`v = templatefile("stamp", {})`):                          true,
		resource(`provisioner "p" { command = timestamp() }`):              false,
		resource("v = file(t.b.path)"):                                     true,
		resource("filename = t.b.path"):                                    false,
		`data "t" "a" { filename = t.b.path }`:                             true,
		`data "external" "a" {}`:                                           true,
		`data "terraform_remote_state" "a" { backend = "local" }`:          true,
	} {
		entries := fingerprint.Of(configtest.Files{"main.tf": text, "stamp": "${timestamp()}"}.Load(t).Values, fingerprint.Tools{}, salt)
		if isRestless := entries[0].Restless != ""; isRestless != want {
			t.Errorf("%s\nis restless: %t", text, isRestless)
		}
	}
}

func TestInputsAreTheNearestAttributesUpstream(t *testing.T) {
	loaded := module.With(configtest.Files{"main.tf": `resource "t" "db" { for_each = toset(["a", "b"]) }
resource "t" "net" {}
locals { net = t.net.id }
resource "t" "waits" { depends_on = [t.net] }
data "t" "waits" { depends_on = [t.net] }
data "t" "reads" { id = t.net.id }
output "o" { value = [module.m["b"].v, data.t.reads, local.net] }
` + call("for_each = toset([\"a\", \"b\"])\nv = [t.db[each.key].host, local.net]")}).Load(t)

	got := map[string][]string{}
	var tracer fingerprint.Tracer
	for _, entry := range fingerprint.Of(loaded.Values, fingerprint.Tools{}, salt) {
		for _, input := range tracer.Inputs(entry.Place) {
			got[entry.Place.String()] = append(got[entry.Place.String()], fmt.Sprintf("%s/%s", input.From, input.Attribute))
		}
	}

	must.Equal(t, got, map[string][]string{
		`module.m["a"].t.reader`: {`t.db["a"]/host`, "t.net/id"},
		`module.m["b"].t.reader`: {`t.db["b"]/host`, "t.net/id"},
		"data.t.waits":           {"t.net/"},
		"data.t.reads":           {"t.net/id"},
		"output.o":               {`t.db["b"]/host`, "t.net/id", "data.t.reads/"},
	})
}
