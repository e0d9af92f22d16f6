package cut_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/cut"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
)

// scopeOf returns the scope of a selection before any change is known. Every move is taken to be pending.
func scopeOf(t *testing.T, loaded *configtest.Config, selection seeds.Selection) *scope.Scope {
	t.Helper()
	pending := refgraph.IndexMoves(loaded.Graph.Moves)

	found := must.Get(seeds.Find(selection, seeds.Evidence{Values: loaded.Values, VarFiles: loaded.VarFiles, Pending: pending}))(t)
	must.Equal(t, found.Fallback, nil)
	return scope.Close(scope.Basis{Graph: loaded.Graph, Pending: pending, KnowsKeys: loaded.Values.KnowsKeys}, found.Seeds, scope.Findings{})
}

func scopeOfTargets(t *testing.T, loaded *configtest.Config, addresses ...string) *scope.Scope {
	t.Helper()
	var selection seeds.Selection
	for _, address := range addresses {
		selection.Targets = append(selection.Targets, must.Get(addr.ParseTarget(address))(t))
	}
	return scopeOf(t, loaded, selection)
}

func cutOf(t *testing.T, loaded *configtest.Config, planned *scope.Scope) cut.Cut {
	t.Helper()
	use := cut.FilesUsedBy(planned, loaded.Values)
	relocation := config.Relocation{Mirror: "/mirror", ReadRealFiles: use.ReadRealFiles}
	return must.Get(cut.Of(planned, relocation, cut.BlankUnread(planned, loaded.Values, loaded.VarFiles, use)))(t)
}

// words returns a text without its layout.
func words(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }

func TestWhatIsOnlyNamedReadsNothing(t *testing.T) {
	loaded := configtest.Files{
		"main.tf": `variable "unread" {
  default = 1
  validation { condition = var.unread == t.other.id }
}
provider "t" {
  alias = "spare"
  token = t.other.token
}
module "m" {
  source    = "./m"
  providers = { t.spare = t.spare }
  read      = 1
  unread    = t.other.id
  mistyped  = 2
}`,
		"other.tf":  `resource "t" "other" {}`,
		"m/main.tf": "variable \"read\" {}\nvariable \"unread\" {}\n" + `resource "t" "a" { v = var.read }`,
	}.Load(t)
	written := cutOf(t, loaded, scopeOfTargets(t, loaded, "module.m.t.a"))

	inner := planfile.CutDir(0) + "/main.tf"
	must.Equal(t, slices.Sorted(maps.Keys(written.Files)), slices.Sorted(slices.Values([]string{inner, "main.tf"})))
	must.Equal(t, words(written.Files[inner]), `variable "read" {} resource "t" "a" { v = var.read }`)
	must.Equal(t, words(written.Files["main.tf"]), `variable "unread" { default = 1 } provider "t" { alias = "spare" } `+
		`module "m" { source = "./m" providers = { t.spare = t.spare } read = 1 mistyped = 2 }`)
}

func TestOnlyEqualCutsOfAModuleShareADirectory(t *testing.T) {
	loaded := configtest.Files{
		"main.tf.json": `{"module": {"x": {"source": "./m"}, "y": {"source": "./m"}, "z": {"source": "./m"}}}`,
		"m/main.tf":    "resource \"t\" \"a\" {}\nresource \"t\" \"b\" {}",
	}.Load(t)
	written := cutOf(t, loaded, scopeOfTargets(t, loaded, "module.x.t.a", "module.y.t.b", "module.z.t.a"))
	must.Equal(t, written.Dirs, planfile.ModuleDirs{"m", "m"})

	var declared []string
	for _, module := range readAnew(t, written).Modules[1:] {
		for _, node := range module.Nodes {
			declared = append(declared, node.String())
		}
	}
	must.Equal(t, declared, []string{"module.x.t.a", "module.y.t.b", "module.z.t.a"})
}

func TestANarrowedForEachHasJustItsKeysWithTheirValues(t *testing.T) {
	const odd = `"$${odd}\"\n"`

	for name, files := range map[string]configtest.Files{
		"map":  {"main.tf": `resource "t" "a" { for_each = { a = "a", b = "b", ` + odd + ` = ` + odd + ` } }`},
		"set":  {"main.tf": "resource \"t\" \"a\" {\n for_each = toset([ # all\n\"a\", \"b\", " + odd + "\n]) # three\n}"},
		"JSON": {"main.tf.json": `{"locals": {"k": ["a", "b", ` + odd + `]}, "resource": {"t": {"a": {"for_each": "${toset(local.k)}"}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			loaded := files.Load(t)
			written := cutOf(t, loaded, scopeOfTargets(t, loaded, `t.a["a"]`, `t.a["gone"]`, `t.a[`+odd+`]`))

			for name, text := range written.Files {
				files[name] = string(text)
			}
			narrowed := files.Load(t)

			elements, _ := narrowed.Values.Root.Elements(narrowed.Node(t, "t.a"))
			got := map[string]string{}
			for _, each := range elements {
				got[each.Key] = each.Value.AsString()
			}
			must.Equal(t, got, map[string]string{"a": "a", "${odd}\"\n": "${odd}\"\n"})
		})
	}
}

func TestAnInheritedCreateBeforeDestroyOutranksEveryOverride(t *testing.T) {
	loaded := configtest.Files{
		"main.tf":        "resource \"t\" \"a\" {}\nresource \"t\" \"b\" {\n a = t.a.id\n lifecycle { create_before_destroy = true }\n}",
		"zz_override.tf": "resource \"t\" \"a\" {\n lifecycle { create_before_destroy = false }\n}",
	}.Load(t)

	root := readAnew(t, cutOf(t, loaded, scopeOfTargets(t, loaded, "t.a"))).Root
	must.Equal(t, len(root.Nodes), 1)
	must.Equal(t, root.Nodes[0].Decl.CreateBeforeDestroy, true)
}

func TestALargeValueIsBlankedOnlyIfNothingReadsItOrItsFile(t *testing.T) {
	loaded := configtest.Files{
		"main.tf": `variable "large" { nullable = false }
variable "small" {}
resource "t" "apart" {}
resource "t" "by_name" { v = var.large }
resource "t" "by_file" { v = filemd5("terraform.tfvars") }`,
		"terraform.tfvars": "small = 1\nlarge = \"" + strings.Repeat("x", config.LargeValue) + "\"\n",
	}.Load(t)

	for target, want := range map[string]map[string][]byte{
		"t.apart":   {loaded.Root + "/terraform.tfvars": []byte("small = 1\nlarge = null\n")},
		"t.by_name": nil,
		"t.by_file": nil,
	} {
		planned := scopeOfTargets(t, loaded, target)
		must.Equal(t, cut.BlankUnread(planned, loaded.Values, loaded.VarFiles, cut.FilesUsedBy(planned, loaded.Values)).Files, want)

		refusesNull := strings.Contains(string(cutOf(t, loaded, planned).Files["main.tf"]), "nullable")
		must.Equal(t, refusesNull, want == nil)
	}
}

func TestTypesIncludeThoseThatOnlyAnAddressNames(t *testing.T) {
	loaded := configtest.Files{"main.tf.json": `{
  "data": {"t_data": {"a": {}}},
  "action": {"t_action": {"a": {}}},
  "check": {"c": {"data": {"t_checked": {"a": {}}}}},
  "moved": [{"from": "t_old.a", "to": "t_new.a"}, {"from": "module.a", "to": "module.b"}],
  "removed": {"from": "t_removed.a"}
}`}.Load(t)

	must.Equal(t, cut.Types(loaded.Graph.Root.Nodes), []string{"t_action", "t_checked", "t_data", "t_new", "t_old", "t_removed"})
}
