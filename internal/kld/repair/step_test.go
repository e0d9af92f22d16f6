package repair

import (
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func TestStepsListWhatDiffers(t *testing.T) {
	from := stateOf(t,
		object{name: "same", id: "1"},
		object{name: "changed", id: "1"},
		object{name: "list", key: 0, id: "1"},
		object{name: "list", key: 1, id: "1"},
		object{name: "moved_provider", id: "1"},
		object{name: "with_deposed", id: "1"})
	to := stateOf(t,
		object{name: "same", id: "1"},
		object{name: "changed", id: "2"},
		object{name: "list", key: 1, id: "1"},
		object{name: "list", key: 2, id: "1"},
		object{name: "moved_provider", id: "1", provider: "eu"},
		object{name: "with_deposed", id: "1"},
		object{name: "with_deposed", id: "0", deposed: "00000001"})

	steps := stepsBetween(from, to)
	must.Equal(t, describe(steps), []string{
		"replace t.changed", "remove t.list[0]", "restore t.list[2]", "replace t.moved_provider", "replace t.with_deposed",
	})

	// What differs outside the current object is named too.
	report := must.Get(Service{}.reportOfSteps(t.Context(), model.Snapshot{}, steps, nil))(t)
	must.Equal(t, report.Changes[3].Attributes[0].Path, "(resource provider)")
	must.Equal(t, report.Changes[4].Attributes[0].Path, "(deposed objects)")
}

func TestADiffGivesOutputsFirst(t *testing.T) {
	from := stateWithOutputs(t, map[string]string{"gone": "1", "same": "1", "url": "1"})
	to := stateWithOutputs(t, map[string]string{"same": "1", "url": "2"}, object{name: "a", id: "1"})

	found, _, err := differences(t.Context(), Service{}.newComparer(attrs.Values), from, to)
	must.OK(t, err)

	var got []string
	for _, difference := range found {
		got = append(got, string(difference.Change)+" "+difference.Address)
	}
	must.Equal(t, got, []string{"delete output.gone", "update output.url", "create t.a"})
}

func TestALongReportKeepsRemovalsAndCountsTheRest(t *testing.T) {
	var many []object
	for i := range maxListed + 5 {
		many = append(many, object{name: "a", key: i})
	}
	now := stateOf(t, object{name: "z"})
	steps := stepsBetween(now, stateOf(t, many...))

	report := must.Get(Service{}.reportOfSteps(t.Context(), model.Snapshot{}, steps, nil))(t)
	must.Equal(t, len(report.Changes), maxListed)
	must.Equal(t, report.Omitted, 6)
	must.Equal(t, report.Changes[0].Action, api.Remove)

	must.Equal(t, warningsOf(t, now, steps), []string{
		"only the instances that are listed were checked for warnings, and not the other 6",
	})
}

func TestALargeReportStopsComparingAndSaysSo(t *testing.T) {
	large := []byte(`{"value":"` + strings.Repeat("x", 6<<20) + `"}`)
	outputs := []outputStep{{name: "a", to: large}, {name: "b", to: large}, {name: "c", to: large}}

	report := must.Get(Service{}.reportOfSteps(t.Context(), model.Snapshot{}, nil, outputs))(t)
	must.Equal(t, report.Changes[0].Attributes[0].Path, "value")
	must.Equal(t, report.Changes[2].Attributes[0].Path, notCompared)
	must.Equal(t, report.Changes[2].Action, api.Restore)
}

func TestARollbackNamesAddressesOrTheWholeState(t *testing.T) {
	one := []addr.Instance{must.Get(addr.ParseInstance("t.a"))(t)}

	must.OK(t, checkRollback(api.RollbackRequest{Addresses: one, To: 1}))
	must.OK(t, checkRollback(api.RollbackRequest{WholeState: true, To: 1}))

	must.Fail(t, checkRollback(api.RollbackRequest{To: 1}), "either")
	must.Fail(t, checkRollback(api.RollbackRequest{Addresses: one, WholeState: true, To: 1}), "either")
	must.Fail(t, checkRollback(api.RollbackRequest{Addresses: []addr.Instance{{}}, To: 1}), "either")
	must.Fail(t, checkRollback(api.RollbackRequest{WholeState: true}), `"to"`)
}
