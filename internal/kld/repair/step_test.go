package repair

import (
	"testing"

	"kld/internal/api"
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
	must.Equal(t, steps[3].change().Attributes[0].Path, "(resource provider)")
	must.Equal(t, steps[4].change().Attributes[0].Path, "(deposed objects)")
}

func TestADiffGivesOutputsFirst(t *testing.T) {
	from := stateWithOutputs(t, map[string]string{"gone": "1", "same": "1", "url": "1"})
	to := stateWithOutputs(t, map[string]string{"same": "1", "url": "2"}, object{name: "a", id: "1"})

	var got []string
	for _, difference := range differences(from, to) {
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

	report := newReport(model.Snapshot{}, steps, nil)
	must.Equal(t, len(report.Changes), maxListed)
	must.Equal(t, report.Omitted, 6)
	must.Equal(t, report.Changes[0].Action, api.Remove)

	must.Equal(t, warningsOf(t, now, steps), []string{
		"only the instances that are listed were checked for warnings, and not the other 6",
	})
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
