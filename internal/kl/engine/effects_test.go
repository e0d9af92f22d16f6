package engine_test

import (
	"fmt"
	"testing"

	"kld/internal/kl/engine"
)

func TestEffectsBeyondAnEarlierPlan(t *testing.T) {
	plan := func(actions, before, after string) engine.Effects {
		return engine.EffectsOf(fmt.Appendf(nil, `{"resource_changes":[{"address":"a.b","mode":"managed",
			"change":{"actions":[%s],"before":%s,"after":%s,"after_unknown":{}}}]}`, actions, before, after))
	}
	const update, replace = `"update"`, `"delete","create"`
	resize := plan(update, `{"size":1,"tag":1}`, `{"size":2,"tag":1}`)
	for name, c := range map[string]struct {
		earlier, later engine.Effects
		beyond         bool
	}{
		"the same attribute":      {resize, plan(update, `{"size":3,"tag":2}`, `{"size":2,"tag":2}`), false},
		"nothing left to do":      {resize, plan(`"no-op"`, `{"size":2}`, `{"size":2}`), false},
		"created by another":      {plan(`"create"`, `null`, `{"size":2}`), resize, true},
		"another key of a map":    {plan(update, `{"tags":{"a":1,"b":1}}`, `{"tags":{"a":2,"b":1}}`), plan(update, `{"tags":{"a":1,"b":2}}`, `{"tags":{"a":2,"b":1}}`), true},
		"an update instead":       {plan(replace, `{"size":1}`, `{"size":2}`), resize, false},
		"another attribute":       {resize, plan(update, `{"size":1,"tag":2}`, `{"size":2,"tag":1}`), true},
		"a replacement instead":   {resize, plan(replace, `{"size":3}`, `{"size":2}`), true},
		"a change out of nothing": {plan(`"no-op"`, `{"size":1}`, `{"size":1}`), resize, true},
	} {
		if got := c.later.Beyond(c.earlier); (len(got) > 0) != c.beyond {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
