package repair

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"kld/internal/testkit/must"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

func TestAnEditLeavesSiblingsAlone(t *testing.T) {
	now := stateOf(t, object{name: "a", key: 0, id: "new"}, object{name: "a", key: 1, id: "new"})
	then := stateOf(t, object{name: "a", key: 0, id: "old"}, object{name: "a", key: 1, id: "old"})

	edit := must.Get(editFor(model.Snapshot{}, stepsFor(t, now, then, "t.a[1]"), nil))(t)
	must.Equal(t, idsOf(edit.Resources[0].After), map[string]string{"t.a[0]": "new", "t.a[1]": "old"})
}

func TestNoOpsMakeNoEdit(t *testing.T) {
	state := stateOf(t, object{name: "a", id: "1"})

	edit := must.Get(editFor(model.Snapshot{}, stepsFor(t, state, state, "t.a"), nil))(t)
	must.Equal(t, edit, nil)
}

func TestAnEditNamesARemovedOutputWithoutContent(t *testing.T) {
	now := stateWithOutputs(t, map[string]string{"gone": "1"})
	then := stateWithOutputs(t, map[string]string{"back": "1"})

	edit := must.Get(editFor(model.Snapshot{}, nil, outputStepsBetween(now, then)))(t)
	must.Equal(t, edit.Outputs, []string{"back", "gone"})
	must.Equal(t, edit.Content.Outputs, then.Outputs)
}

func TestKindsOfKeyAreNotMixed(t *testing.T) {
	now := stateOf(t, object{name: "a", key: "x"})
	then := stateOf(t, object{name: "a", key: 0})

	_, err := editFor(model.Snapshot{}, stepsFor(t, now, then, "t.a[0]"), nil)
	must.Fail(t, err, `t.a[0] beside t.a["x"]`)

	edit := must.Get(editFor(model.Snapshot{}, stepsBetween(now, then), nil))(t)
	must.Equal(t, idsOf(edit.Resources[0].After), map[string]string{"t.a[0]": ""})
}

func TestKeysThatWereMixedMayComeBackTogether(t *testing.T) {
	then := stateOf(t, object{name: "a", key: 0}, object{name: "a", key: "x"})

	edit := must.Get(editFor(model.Snapshot{}, stepsBetween(stateOf(t), then), nil))(t)
	must.Equal(t, idsOf(edit.Resources[0].After), idsOf(then.Resources...))
}

func TestAProviderGoesBackOnlyWithAllInstances(t *testing.T) {
	now := stateOf(t, object{name: "a", key: 0, provider: "us"}, object{name: "a", key: 1, provider: "us"})
	then := stateOf(t, object{name: "a", key: 0, provider: "eu"}, object{name: "a", key: 1, provider: "eu"})

	_, err := editFor(model.Snapshot{}, stepsFor(t, now, then, "t.a[0]"), nil)
	must.Fail(t, err, "t.a[0] had another provider")

	edit := must.Get(editFor(model.Snapshot{}, stepsBetween(now, then), nil))(t)
	must.Equal(t, edit.Resources[0].After.Provider(), then.Resources[0].Provider())
}

// drawState draws from few addresses and ids, so that two states overlap.
func drawState(t *rapid.T) *statefile.File {
	var objects []object
	for _, name := range []string{"a", "b"} {
		for key := range 3 {
			id := rapid.SampledFrom([]string{"", "1", "2"}).Draw(t, "id")
			if id != "" {
				objects = append(objects, object{name: name, key: key, id: id})
			}
		}
	}
	return stateOf(t, objects...)
}

// idsAfter returns the ids of a state once the edit for some steps is made.
func idsAfter(t must.T, state *statefile.File, steps []step) map[string]string {
	ids := idsOf(state.Resources...)

	edit := must.Get(editFor(model.Snapshot{}, steps, nil))(t)
	if edit == nil {
		return ids
	}

	for _, resource := range edit.Resources {
		for address := range idsOf(resource.Before) {
			delete(ids, address)
		}
		maps.Copy(ids, idsOf(resource.After))
	}
	return ids
}

func TestTheStepsBetweenTwoStatesLeadToTheSecond(t *testing.T) {
	must.Always(t, func(t *rapid.T) {
		from := drawState(t)
		to := drawState(t)
		must.Equal(t, idsAfter(t, from, stepsBetween(from, to)), idsOf(to.Resources...))
	})
}
