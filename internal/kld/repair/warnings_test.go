package repair

import (
	"context"
	"testing"

	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// warningsOf inspects steps against a head that is a file in memory.
func warningsOf(t must.T, head *statefile.File, steps []step) []string {
	findTwins := func(_, id string) ([]addr.Instance, error) {
		var twins []addr.Instance
		for _, resource := range head.Resources {
			for _, o := range resource.Objects {
				if o.Facts().ID == id && len(twins) < maxTwins {
					twins = append(twins, addr.Instance{Resource: resource.Addr, Key: o.Key})
				}
			}
		}
		return twins, nil
	}

	return must.Get(inspect(context.Background(), graphOf(head), findTwins, steps))(t)
}

func TestWarnings(t *testing.T) {
	needsA := []string{"t.a"}

	for _, c := range []struct {
		name      string
		now, then []object
		want      []string
	}{{
		name: "a removed block has dependents, which is said once",
		now:  []object{{name: "a", key: 0}, {name: "a", key: 1}, {name: "b", needs: needsA}},
		then: []object{{name: "b", needs: needsA}},
		want: []string{"t.a[0] is removed, but has dependents: t.b"},
	}, {
		name: "the dependents go too",
		now:  []object{{name: "a"}, {name: "b", needs: needsA}},
	}, {
		name: "only some instances of the dependent go",
		now:  []object{{name: "a"}, {name: "b", key: 0, needs: needsA}, {name: "b", key: 1, needs: needsA}},
		then: []object{{name: "b", key: 1, needs: needsA}},
		want: []string{"t.a is removed, but has dependents: t.b"},
	}, {
		name: "a dependency is gone",
		then: []object{{name: "b", needs: needsA}},
		want: []string{"t.b depends on what is no longer in the state: t.a"},
	}, {
		name: "the dependency comes back too",
		then: []object{{name: "a"}, {name: "b", needs: needsA}},
	}, {
		name: "the siblings have a newer schema",
		now:  []object{{name: "a", key: 0, schema: 2}},
		then: []object{{name: "a", key: 0, schema: 2}, {name: "a", key: 1, schema: 1}},
		want: []string{"t.a[1] had schema version 1, and its resource now has 2"},
	}, {
		name: "the provider differs",
		now:  []object{{name: "a", provider: "us"}},
		then: []object{{name: "a", provider: "eu"}},
		want: []string{`t.a had the provider provider["example.com/test/t"].eu, and its resource now has provider["example.com/test/t"].us; ` +
			"a provider goes back only with all instances of its resource"},
	}, {
		name: "the object was replaced",
		now:  []object{{name: "a", id: "new"}},
		then: []object{{name: "a", id: "old"}},
		want: []string{"t.a now records another object, with a different id, which the state will no longer track"},
	}, {
		name: "the object lives at another address",
		now:  []object{{name: "b", id: "1"}},
		then: []object{{name: "a", id: "1"}, {name: "b", id: "1"}},
		want: []string{"t.a has the same id as t.b: two addresses would manage one object"},
	}, {
		name: "a move is undone",
		now:  []object{{name: "b", id: "1"}},
		then: []object{{name: "a", id: "1"}},
	}, {
		name: "deposed objects come and go",
		now:  []object{{name: "a"}, {name: "a", deposed: "00000002"}},
		then: []object{{name: "a"}, {name: "a", deposed: "00000001"}},
		want: []string{
			"t.a loses the record of its deposed object 00000002, which may still exist",
			"t.a regains the deposed object 00000001, which the next apply will destroy",
		},
	}} {
		t.Run(c.name, func(t *testing.T) {
			now := stateOf(t, c.now...)
			must.Equal(t, warningsOf(t, now, stepsBetween(now, stateOf(t, c.then...))), c.want)
		})
	}
}

func TestTooManyInstancesWithOneIDAreNotPassedOver(t *testing.T) {
	var twins []object
	for i := range maxTwins + 1 {
		twins = append(twins, object{name: "b", key: i, id: "1"})
	}
	now := stateOf(t, twins...)

	warnings := warningsOf(t, now, stepsFor(t, now, stateOf(t, object{name: "a", id: "1"}), "t.a"))
	must.Equal(t, len(warnings), 2)
	must.Hold(t, warnings[1], "100 or more instances share an id")
}

func TestWholeStateWarnings(t *testing.T) {
	var head, target model.Snapshot
	must.Equal(t, wholeStateWarnings(head, target, nil), nil)

	target.Number = 3
	target.Format = statefile.Encrypted
	target.Lineage = "another"
	removal := stepsBetween(stateOf(t, object{name: "a"}), stateOf(t))

	must.Equal(t, wholeStateWarnings(head, target, removal), []string{
		"version 3 comes back with its own serial, which is sealed inside it",
		"version 3 has another lineage, which comes back with it",
		"what was created after version 3 is removed from the state, and may still exist",
	})
}
