package engine_test

import (
	"fmt"
	"testing"

	"kld/internal/kl/engine"
	"kld/internal/testkit/must"
)

func changeOf(address, actions string) string {
	return fmt.Sprintf(`[{"address": %q, "mode": "managed", "change": {"actions": [%s]}}]`, address, actions)
}

func TestWhetherAPlanHasChanges(t *testing.T) {
	for name, c := range map[string]struct {
		members     string
		refreshOnly bool
		want        bool
	}{
		"nothing":             {`"resource_changes": ` + changeOf("a.b", `"no-op"`) + `, "output_changes": {"o": {"actions": ["no-op"]}}`, false, false},
		"an ephemeral":        {`"resource_changes": ` + changeOf("ephemeral.a.b", `"open"`), false, false},
		"drift":               {`"resource_drift": ` + changeOf("a.b", `"update"`), false, false},
		"drift, refresh only": {`"resource_drift": ` + changeOf("a.b", `"update"`), true, true},
		"a deferred read":     {`"resource_changes": ` + changeOf("data.a.b", `"read"`), false, true},
		"a forget":            {`"resource_changes": ` + changeOf("a.b", `"forget"`), false, true},
		"an unknown action":   {`"resource_changes": ` + changeOf("a.b", `"teleport"`), false, true},
		"more than a no-op":   {`"resource_changes": ` + changeOf("a.b", `"no-op", "teleport"`), false, true},
		"no action at all":    {`"resource_changes": ` + changeOf("a.b", ""), false, true},
		"a move":              {`"resource_changes": [{"address": "a.b", "previous_address": "a.c", "change": {"actions": ["no-op"]}}]`, false, true},
		"an import":           {`"resource_changes": [{"address": "a.b", "change": {"actions": ["no-op"], "importing": {}}}]`, false, true},
		"an output":           {`"output_changes": {"o": {"actions": ["update"]}}`, false, true},
		"an invocation":       {`"action_invocations": [{"address": "action.a.b"}]`, false, true},
		"Terraform's word":    {`"applyable": true`, false, true},
	} {
		plan := must.Get(engine.ParsePlan([]byte("{" + c.members + "}")))(t)
		if plan.HasChanges(c.refreshOnly) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestEveryPairWithCreateIsAReplacement(t *testing.T) {
	for actions, verb := range map[string]string{
		`"delete", "create"`: "replace",
		`"create", "delete"`: "replace",
		`"create", "forget"`: "replace",
		`"forget", "create"`: "replace",
		`"create"`:           "create",
		`"teleport"`:         "teleport",
	} {
		change := must.Get(engine.ParsePlan([]byte(`{"resource_changes": ` + changeOf("a.b", actions) + "}")))(t).Changes[0]
		must.Equal(t, change.Verb(), verb)
		must.Equal(t, change.Replaces(), verb == "replace")
	}
}

func TestAForgetOrAnUnknownActionIsAnEffectOfItsOwn(t *testing.T) {
	effects := func(actions string) engine.Effects {
		return engine.EffectsOf([]byte(`{"resource_changes": ` + changeOf("a.b", actions) + "}"))
	}

	for _, c := range []struct {
		earlier, later string
		beyond         bool
	}{
		{`"create"`, `"create", "forget"`, true},
		{`"update"`, `"forget"`, true},
		{`"forget", "create"`, `"delete", "create"`, true},
		{`"update"`, `"teleport"`, true},
		{`"forget", "create"`, `"update"`, false},
		{`"teleport"`, `"teleport"`, false},
	} {
		if beyond := len(effects(c.later).Beyond(effects(c.earlier))) > 0; beyond != c.beyond {
			t.Errorf("%s after %s: got %v", c.later, c.earlier, beyond)
		}
	}
}

func TestVariableValuesAreExactAndLeaveOutEphemeralOnes(t *testing.T) {
	const plan = `{
		"variables": {"big": {"value": 123456789012345678901234567890}, "null": {}, "e": {"value": "default"}, "a.b": {"value": [1]}},
		"configuration": {"root_module": {"variables": {"e": {"ephemeral": true}}}}}`

	must.Equal(t, string(engine.VariableValues([]byte(plan))), `{"a.b":[1],"big":123456789012345678901234567890,"null":null}`)
}
