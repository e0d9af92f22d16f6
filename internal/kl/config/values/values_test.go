package values_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"kld/internal/kl/config/values"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

const unknown = "unknown"

// spell writes a value as JSON, and says if it is sensitive.
func spell(t *testing.T, value cty.Value) string {
	if !value.IsWhollyKnown() {
		return unknown
	}

	plain, marks := value.UnmarkDeep()
	text := string(must.Get(ctyjson.SimpleJSONValue{Value: plain}.MarshalJSON())(t))
	if plain.IsNull() {
		text = "null"
	}
	if len(marks) > 0 {
		return "sensitive " + text
	}
	return text
}

func valueOf(t *testing.T, loaded *configtest.Config, symbol string) string {
	return spell(t, loaded.Values.Root.Value(loaded.Node(t, symbol)))
}

func TestVariablesFromEachSource(t *testing.T) {
	for name, c := range map[string]struct{ body, tfvars, json, text, want string }{
		"default":              {body: `default = 1`, want: `1`},
		"no value":             {want: unknown},
		"file":                 {body: `default = 1`, tfvars: `v = 2`, want: `2`},
		"file, converted":      {body: `type = set(string)`, tfvars: `v = [2, 1, 2]`, want: `["1","2"]`},
		"file, wrong type":     {body: `type = number`, tfvars: `v = "two"`, want: unknown},
		"file, with a call":    {tfvars: `v = upper("a")`, want: unknown},
		"JSON has no template": {json: `{"v": "${a}"}`, want: `"${a}"`},
		"text":                 {text: `[1]`, want: `"[1]"`},
		"text of a number":     {body: `type = number`, text: `01`, want: `1`},
		"text of a list":       {body: `type = list(string)`, text: `[1]`, want: `["1"]`},
		"text of any type":     {body: `type = any`, text: `{ a = 1 }`, want: `{"a":1}`},
		"text of a bare map":   {body: `type = map`, text: `{ a = 1 }`, want: `{"a":1}`},
		"text that is broken":  {body: `type = list(string)`, text: `[1`, want: unknown},
		"null":                 {body: `default = 1`, tfvars: `v = null`, want: `null`},
		"null, refused":        {body: "default = 1\nnullable = false", tfvars: `v = null`, want: `1`},
		"optional attributes":  {body: `type = map(object({ n = optional(number, 5) }))`, tfvars: `v = { a = {} }`, want: `{"a":{"n":5}}`},
		"sensitive":            {body: `sensitive = true`, text: `s`, want: `sensitive "s"`},
		"ephemeral":            {body: `ephemeral = true`, text: `s`, want: unknown},
	} {
		t.Run(name, func(t *testing.T) {
			files := configtest.Files{"main.tf": "variable \"v\" {\n" + c.body + "\n}", "terraform.tfvars": c.tfvars}
			if c.json != "" {
				files["terraform.tfvars.json"] = c.json
			}

			loaded := files.Load(t)
			if c.text != "" {
				loaded.Values.Given["v"] = values.Given{Text: c.text}
			}
			must.Equal(t, valueOf(t, loaded, "var.v"), c.want)
		})
	}
}

// around is what the expressions of the tests may refer to.
var around = configtest.Files{
	"around.tf": `resource "terraform_data" "r" {}
variable "secret" {
  default   = "s"
  sensitive = true
}
module "m" {
  source = "./m"
  given  = { secret = var.secret }
}`,
	"m/main.tf": `variable "given" { type = object({ secret = string, size = optional(number, 5) }) }
output "size" { value = var.given.size }
output "dir" { value = path.module }`,
	"texts/a.txt":      "one",
	"texts/deep/b.txt": "two",
	"texts/.hidden":    "three",
	"greeting.tpl":     "%{ for name in names }hello ${upper(name)} %{ endfor }",
	"itself.tpl":       `${templatefile("itself.tpl", {})}`,
}

func TestWhatIsInDoubtIsUnknown(t *testing.T) {
	for expression, want := range map[string]string{
		`[module.m.size, module.m.dir, path.root]`: `[5,"m","."]`,
		`{ a = 1, b = terraform_data.r.id }.a`:     `1`,
		`try({}.missing, "fallback")`:              `"fallback"`,
		`join("/", ["a", 1])`:                      `"a/1"`,
		`join("/", ["a", var.secret])`:             `sensitive "a/s"`,
		`try(file("missing"), "fallback")`:         `"fallback"`,
		`try(join("/", ["a"]), "fallback")`:        `"a"`,
		`upper(var.secret)`:                        `sensitive "S"`,
		`replace("a", "a", var.secret)`:            `sensitive "s"`,
		`lookup({ s = 1 }, var.secret, 2)`:         `sensitive 1`,

		`terraform_data.r.id`:                     unknown,
		`module.m`:                                unknown,
		`local.x`:                                 unknown,
		`join("/", ["a", terraform_data.r.id])`:   unknown,
		`upper("a", "b")`:                         unknown,
		`timestamp()`:                             unknown,
		`try(terraform_data.r.id, "fallback")`:    unknown,
		`try(cidrhost("10.0.0.0/8", 1), "other")`: unknown,
		`can(provider::t::f())`:                   unknown,
		`templatefile("greeting.tpl", {})`:        unknown,
		`templatefile("itself.tpl", {})`:          unknown,
	} {
		t.Run(expression, func(t *testing.T) {
			loaded := around.With(configtest.Files{"main.tf": "locals { x = " + expression + " }"}).Load(t)
			must.Equal(t, valueOf(t, loaded, "local.x"), want)
		})
	}
}

func TestKeys(t *testing.T) {
	for forEach, want := range map[string]string{
		`toset(["b", "a", ""])`:        `["" "a" "b"]`,
		`{ a = terraform_data.r.id }`:  `["a"]`,
		`{ a = var.secret }`:           `["a"]`,
		`fileset("texts", "**/*.txt")`: `["a.txt" "deep/b.txt"]`,
		`{}`:                           `[]`,

		`toset(["a", terraform_data.r.id])`: unknown,
		`{ (terraform_data.r.id) = 1 }`:     unknown,

		// The binaries refuse these, and must get to see them.
		`["a"]`:               unknown,
		`toset([1])`:          unknown,
		`toset(["a", null])`:  unknown,
		`toset([var.secret])`: unknown,
		`null`:                unknown,
	} {
		t.Run(forEach, func(t *testing.T) {
			loaded := around.With(configtest.Files{"main.tf": `resource "t" "a" { for_each = ` + forEach + " }"}).Load(t)
			node := loaded.Node(t, "t.a")
			must.Equal(t, loaded.Values.KnowsKeys(node), want != unknown)

			if elements, known := loaded.Values.Root.Elements(node); known {
				var keys []string
				for _, each := range elements {
					keys = append(keys, each.Key)
				}
				must.Equal(t, fmt.Sprintf("%q", keys), want)
			}
		})
	}
}

func TestWhichModuleInstancesAreDeclared(t *testing.T) {
	loaded := configtest.Files{
		"main.tf.json": `{"module": {
  "single":  {"source": "./leaf"},
  "counted": {"source": "./leaf", "count": 2},
  "off":     {"source": "./leaf", "count": 0},
  "late":    {"source": "./leaf", "for_each": "${t.a.keys}"},
  "keyed":   {"source": "./inner", "for_each": {"a": ["x"], "b": ["y"]}, "names": "${each.value}"}}}`,
		"inner/main.tf": "variable \"names\" {}\nmodule \"leaf\" {\n source = \"../leaf\"\n for_each = toset(var.names)\n}",
		"leaf/main.tf":  "",
	}.Load(t)

	for address, want := range map[string]string{
		`module.single`:                      "true",
		`module.single[0]`:                   "true",
		`module.single["a"]`:                 "false",
		`module.counted`:                     "true",
		`module.counted[1]`:                  "true",
		`module.counted[2]`:                  "false",
		`module.off`:                         "false",
		`module.off[0]`:                      "false",
		`module.gone`:                        "false",
		`module.late["a"]`:                   unknown,
		`module.keyed[0]`:                    "false",
		`module.keyed["a"].module.leaf["x"]`: "true",
		`module.keyed["b"].module.leaf["x"]`: "false",
	} {
		declared, known := loaded.Values.Declares(must.Get(addr.ParseModuleInstance(address))(t))
		got := fmt.Sprint(declared)
		if !known {
			got = unknown
		}
		must.Equal(t, address+" "+got, address+" "+want)
	}
}

func spellRead(read values.FileRead, root string) string {
	text := read.Function + ":" + strings.TrimPrefix(read.Path, root+"/")
	if !read.Known() {
		text += "?" + read.Suffix
	}
	if read.InTemplate {
		text += ",template"
	}
	if read.Transient {
		text += ",transient"
	}
	return text
}

func TestWhichFilesAreRead(t *testing.T) {
	for body, want := range map[string]string{
		`text = true ? file("a") : filemd5("b/../c")`:                           "file:a filemd5:c",
		`text = file(join("/", ["a", "b"]))`:                                    "file:a/b",
		`text = try(file("a"), file("b"))`:                                      "file:a file:b",
		`text = [for name in ["a", "b"] : file(name)]`:                          "file:a file:b",
		`text = [for name in fileset("texts", "*.txt") : file("x/${name}")]`:    "fileset:texts/*.txt file:x/a.txt",
		`text = [for name in terraform_data.r.id : file("x/${name}/k.pem")]`:    "file:?k.pem",
		`text = file(trimspace(file("texts/a.txt")))`:                           "file:one file:texts/a.txt",
		`text = file(uuidv5("dns", "a"))`:                                       "file:?",
		`text = templatestring("$${file(name)}", { name = "a" })`:               "file:a,template",
		"count = 2\ntext = file(\"${count.index}.txt\")":                        "file:0.txt file:1.txt",
		"dynamic \"b\" {\nfor_each = [\"a\"]\ncontent { t = file(b.value) }\n}": "file:a",
		`connection { key = file("a") }`:                                        "file:a,transient",

		`filename = "a"`:                    ":a",
		`filename = terraform_data.r.id`:    ":?",
		`anything = "${path.module}/a"`:     ":a",
		`settings = { values = ["a.yml"] }`: ":a.yml",
		`source = terraform_data.r.id`:      "",
		`source = "s3://bucket/a.zip"`:      "",
		`output_path = "a.zip"`:             "",
	} {
		t.Run(body, func(t *testing.T) {
			loaded := around.With(configtest.Files{"main.tf": "resource \"t\" \"a\" {\n" + body + "\n}"}).Load(t)

			var reads []string
			for _, reader := range loaded.Values.ReadersIn(loaded.Node(t, "t.a")) {
				for _, read := range reader.Files {
					reads = append(reads, spellRead(read, loaded.Root))
				}
			}
			must.Equal(t, strings.Join(reads, " "), want)
		})
	}
}

func TestWhatAReadMayBeOf(t *testing.T) {
	file := values.FileRead{Function: "file", Path: "/r/a/b"}
	dir := values.FileRead{Path: "/r/a", MayBeDir: true}
	pattern := func(path string) values.FileRead { return values.FileRead{Function: "fileset", Path: path} }

	for _, c := range []struct {
		read           values.FileRead
		path           string
		asFile, asADir bool
	}{
		{read: file, path: "/r/a/b", asFile: true, asADir: true},
		{read: file, path: "/r/a", asADir: true},
		{read: file, path: "/r/a/bc"},
		{read: dir, path: "/r/a/deep/x", asFile: true, asADir: true},
		{read: dir, path: "/r/ab"},
		{read: pattern("/r/*/x.txt"), path: "/r/a", asADir: true},
		{read: pattern("/r/*.txt"), path: "/r/a.txt", asFile: true},
		{read: pattern("/r/**/x.txt"), path: "/r/a/b", asADir: true},
		{read: pattern("/r/{a/x,y}"), path: "/r/a", asADir: true},
		{read: pattern("/r/a/*"), path: "/r/b"},
		{read: values.FileRead{Function: "file", Suffix: ".pem"}, path: "/any/key.pem", asFile: true},
		{read: values.FileRead{Function: "file", Suffix: ".pem"}, path: "/any/key.txt"},
	} {
		if c.read.MayRead(c.path) != c.asFile || c.read.MayReadBelow(c.path) != c.asADir {
			t.Errorf("%+v may read %s: %t, and below it: %t", c.read, c.path, c.read.MayRead(c.path), c.read.MayReadBelow(c.path))
		}
	}
}

func TestBracketsInTheNameOfTheRootAreNoPattern(t *testing.T) {
	root := t.TempDir() + "/infra[prod]"
	configtest.Files{"main.tf": `locals { x = fileset(path.module, "texts/*") }`, "texts/a.txt": ""}.WriteTo(t, root)

	loaded, _ := configtest.Read(t, configtest.LoaderFor(t, root, nil))
	must.Equal(t, valueOf(t, loaded, "local.x"), `["texts/a.txt"]`)
}
