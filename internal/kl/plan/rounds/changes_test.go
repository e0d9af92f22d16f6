package rounds

import (
	"fmt"
	"strings"
	"testing"

	"kld/internal/kl/engine"
	"kld/internal/kl/plan/scope"
	"kld/internal/testkit/configtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

var kindNames = map[scope.ChangeKind]string{
	scope.Refreshed: "refreshed", scope.Renewed: "renewed", scope.Updated: "updated", scope.Other: "other", scope.Replaced: "replaced",
}

func describe(changes []instanceChange) string {
	var lines []string
	for _, change := range changes {
		words := append([]string{change.address.String(), kindNames[change.kind]}, change.attributes...)
		if change.appears {
			words = append(words, "appears")
		}
		if change.goes {
			words = append(words, "goes")
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "; ")
}

// planOf parses some entries of resource_changes.
func planOf(t *testing.T, entries ...string) *engine.Plan {
	return must.Get(engine.ParsePlan([]byte(`{"resource_changes": [` + strings.Join(entries, ",") + `]}`)))(t)
}

func TestTheKindsOfPlannedChanges(t *testing.T) {
	for members, want := range map[string]string{
		`"change": {"actions": ["no-op"]}`:                            "",
		`"change": {"actions": ["create"]}`:                           "t.a other appears",
		`"change": {"actions": ["read"]}`:                             "t.a other appears",
		`"change": {"actions": ["novel"]}`:                            "t.a other appears",
		`"change": {"actions": ["delete"]}`:                           "t.a other goes",
		`"change": {"actions": ["forget"]}`:                           "t.a other goes",
		`"change": {"actions": ["delete", "create"]}`:                 "t.a replaced",
		`"change": {"actions": ["create", "forget"]}`:                 "t.a replaced",
		`"change": {"actions": ["no-op"], "importing": {"id": "1"}}`:  "t.a other appears",
		`"previous_address": "t.b", "change": {"actions": ["no-op"]}`: "t.b other; t.a other appears",

		// Its readers see a new address, or a new object, and not just these attributes.
		`"previous_address": "t.b", "change": {"actions": ["update"], "after": {"v": 1}}`: "t.b other; t.a other appears",
		`"change": {"actions": ["update"], "importing": {}, "after": {"v": 1}}`:           "t.a other appears",
	} {
		t.Run(members, func(t *testing.T) {
			must.Equal(t, describe(plannedChanges(planOf(t, `{"address": "t.a", `+members+`}`).Changes)), want)
		})
	}
}

func TestTheAttributesOfAnUpdate(t *testing.T) {
	for members, want := range map[string]string{
		`"before": {"id": "1", "v": [1, 2]}, "after": {"id": "1", "v": [2, 1]}`:                                "updated v",
		`"before": {"v": 9007199254740992}, "after": {"v": 9007199254740993}`:                                  "updated v",
		`"before": {"same": {"a": 1}, "null": null, "v": "1"}, "after": {"same": {"a":1}, "v": 1}`:             "updated v",
		`"before": {"v": null}, "after": {"v": []}`:                                                            "updated v",
		`"before": {"v": null}, "after": {}, "after_unknown": {"v": true}`:                                     "updated v",
		`"after_unknown": {"deep": [{"a": true}], "shape": [{}, false]}`:                                       "updated deep",
		`"before_sensitive": {"a": true, "b": true}, "after_sensitive": {"b": true, "c": [true], "shape": {}}`: "updated a c",

		// Only a type differs, which the JSON does not show.
		`"before": {"v": []}, "after": {"v": []}`: "other",
	} {
		t.Run(members, func(t *testing.T) {
			plan := planOf(t, `{"address": "t.a", "change": {"actions": ["update"], `+members+`}}`)
			must.Equal(t, describe(plannedChanges(plan.Changes)), "t.a "+want)
		})
	}
}

// stateOf returns a state with one resource.
func stateOf(t *testing.T, module, mode, instances string) *statefile.File {
	const layout = `{"version": 4, "serial": 1, "lineage": "test", "resources": [
		{"module": %q, "mode": %q, "type": "t", "name": "a", "provider": "provider[\"hashicorp/t\"]", "instances": [%s]}]}`
	return must.Get(statefile.Read(strings.NewReader(fmt.Sprintf(layout, module, mode, instances)), statefile.Widest))(t)
}

func TestWhatARefreshHasChanged(t *testing.T) {
	const (
		plain  = `{"attributes": {"id": "1", "v": 1}}`
		marked = `{"attributes": {"id": "1", "v": 1}, "sensitive_attributes": [[{"type": "get_attr", "value": "v"}]]}`
	)

	for name, c := range map[string]struct{ mode, before, after, want string }{
		"drift":        {mode: "managed", before: plain, after: `{"attributes": {"id": "1", "v": 2}}`, want: "t.a refreshed v"},
		"bookkeeping":  {mode: "managed", before: plain, after: `{"attributes": {"v": 1, "id": "1"}, "dependencies": ["t.b"]}`},
		"deposed":      {mode: "managed", before: plain + `, {"deposed": "00000001", "attributes": {}}`, after: plain},
		"another key":  {mode: "data", before: `{"index_key": "a"}`, after: `{"index_key": "b"}`, want: `data.t.a["a"] renewed goes; data.t.a["b"] renewed appears`},
		"new mark":     {mode: "data", before: plain, after: marked, want: "data.t.a refreshed v"},
		"lost mark":    {mode: "data", before: marked, after: plain, want: "data.t.a refreshed v"},
		"planned mark": {mode: "managed", before: plain, after: marked},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := currentObjects(stateOf(t, "", c.mode, c.before)), currentObjects(stateOf(t, "", c.mode, c.after))
			must.Equal(t, describe(refreshedChanges(before, after)), c.want)
		})
	}
}

func TestAnUpdateMayChangeTheTypeOfAnAttributeThatHoldsAny(t *testing.T) {
	changes := plannedChanges(planOf(t, `{"address": "t.a", "change": {"actions": ["update"], "after": {"v": 1}}}`).Changes)
	state := stateOf(t, "", "managed", `{"attributes": {"any": {"type": "string", "value": "a"}, "tags": {"type": "a"}, "v": 0}}`)

	addUntypedAttributes(changes, currentObjects(state))
	must.Equal(t, describe(changes), "t.a updated v any")
}

func TestWhatAllKeysOfABlockMustGetTogether(t *testing.T) {
	resourceOf := func(instance string) statefile.Resource { return stateOf(t, "", "managed", instance).Resources[0] }
	const (
		plain = `{"attributes": {}}`
		north = `{"provider": "provider[\"hashicorp/t\"].by_region[\"north\"]"}`
	)

	must.Equal(t, sharedFactsDiffer(resourceOf(plain), resourceOf(`{"attributes": {"v": 1}}`)), false)
	must.Equal(t, sharedFactsDiffer(resourceOf(plain), resourceOf(`{"create_before_destroy": true}`)), true)
	must.Equal(t, sharedFactsDiffer(resourceOf(plain), resourceOf(north)), true)
	must.Equal(t, sharedFactsDiffer(resourceOf(north), resourceOf(strings.Replace(north, "north", "south", 1))), false)
}

func entryOf(address, action string) string {
	return fmt.Sprintf(`{"address": %q, "change": {"actions": [%q]}}`, address, action)
}

func TestTheInstancesOfACountAreOneFinding(t *testing.T) {
	plan := planOf(t, entryOf(`module.m["a"].t.a[0]`, "create"), entryOf(`module.m["a"].t.a[1]`, "create"), entryOf(`module.m["b"].t.a[0]`, "create"))
	must.Equal(t, len(FindingsOf(plan).Changes[must.Get(addr.ParseBlock("module.m.t.a"))(t)]), 2)
}

func TestWhichModuleInstanceAppearsOrGoesWithAChange(t *testing.T) {
	loaded := configtest.Files{
		"main.tf.json": `{"module": {"m": {"source": "./m", "for_each": {"kept": 1, "new": 1}}, "late": {"source": "./m", "for_each": "${t.x.keys}"}}}`,
		"m/main.tf":    `module "inner" { source = "../leaf" }`,
		"leaf/main.tf": "",
	}.Load(t)

	// With no version there is no state, so that kld is not asked about what the slice lacks.
	slice := Slice{File: stateOf(t, `module.m["kept"]`, "managed", "{}")}

	for entry, want := range map[string]string{
		entryOf(`t.b`, "create"):                               "",
		entryOf(`module.m["kept"].t.b`, "create"):              "",
		entryOf(`module.m["kept"].t.a`, "delete"):              "",
		entryOf(`module.m["kept"].module.inner.t.b`, "create"): `module.m["kept"].module.inner`,
		entryOf(`module.m["new"].module.inner.t.b`, "create"):  `module.m["new"]`,
		entryOf(`module.m["old"].module.inner.t.b`, "delete"):  `module.m["old"]`,
		entryOf(`module.late["a"].t.b`, "delete"):              "",

		`{"address": "module.late[\"a\"].t.b", "action_reason": "delete_because_no_module", "change": {"actions": ["delete"]}}`: `module.late["a"]`,
	} {
		t.Run(entry, func(t *testing.T) {
			plan := planOf(t, entry)
			modules := must.Get(newKnowledge(Job{Values: loaded.Values}, nil).wholeModules(t.Context(), slice, plan, plannedChanges(plan.Changes)))(t)
			must.Equal(t, modules[0].String(), want)
		})
	}
}
