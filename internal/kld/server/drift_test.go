package server

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// The parts of a driftFixture's state.
const (
	singlePart  = "local_file.single"
	countedPart = "local_file.counted"
	keyedPart   = `module.m["x"].local_file.keyed["a"]`
	siblingPart = `module.m["x"].local_file.keyed["b"]`
)

// driftFixture is a state of five instances that can drift, and one that cannot.
type driftFixture struct {
	fixture
	kl   client.State
	head model.Version
}

func newDriftFixture(t *testing.T, adjust func(*Limits)) *driftFixture {
	f := &driftFixture{fixture: newFixture(t, adjust)}
	f.kl = client.State{
		Client: must.Get(client.New(client.Config{Server: f.url, Token: operator}))(t),
		Name:   model.StateName{Environment: "default", Name: "app"},
	}

	f.write("first")
	return f
}

// write gives singlePart a value, and leaves the others as they are.
func (f *driftFixture) write(value string) {
	text := state(int(f.head.Number)+1,
		res{Name: "counted", Keys: []string{"0", "1"}},
		res{Name: "single", Value: value},
		res{Module: `module.m["x"]`, Name: "keyed", Keys: []string{`"a"`, `"b"`}},
		res{Name: "inert"})

	f.head = decode[model.Version](f.fixture, f.expect(200, "POST", app, strings.Replace(text, "terraform_data", "local_file", 3)))
}

func (f *driftFixture) instances(addresses ...string) []addr.Instance {
	parsed := []addr.Instance{}
	for _, address := range addresses {
		parsed = append(parsed, must.Get(addr.ParseInstance(address))(f.t))
	}
	return parsed
}

// check returns the report of a check of some instances' parts, which has found each to have drifted.
func (f *driftFixture) check(age float64, drifted ...string) model.DriftReport {
	report := model.DriftReport{Age: age, Version: f.head.Number, Commit: f.head.Commit}
	report.Checked = f.instances(drifted...)

	for _, address := range report.Checked {
		report.Findings = append(report.Findings, model.Finding{Address: address, Change: model.DriftUpdate, Attributes: []string{"tags.Secret"}})
	}
	return report
}

func (f *driftFixture) report(report model.DriftReport) {
	f.t.Helper()
	must.OK(f.t, f.kl.ReportDrift(f.t.Context(), report))
}

func (f *driftFixture) requireFindings(want ...string) {
	f.t.Helper()

	found := []addr.Instance{}
	for _, finding := range must.Get(f.kl.Drift(f.t.Context()))(f.t).Drift {
		found = append(found, finding.Address)
	}
	must.Equal(f.t, string(labtest.JSON(found)), string(labtest.JSON(f.instances(want...))))
	must.Equal(f.t, must.Get(f.kl.Status(f.t.Context()))(f.t).Drifted, int64(len(want)))
}

func TestAFindingLastsUntilItIsOutdated(t *testing.T) {
	f := newDriftFixture(t, func(limits *Limits) { limits.Page = 2 })

	f.report(f.check(100, countedPart+"[0]", countedPart+"[1]", singlePart, keyedPart, siblingPart))
	f.requireFindings(countedPart+"[0]", countedPart+"[1]", singlePart, keyedPart, siblingPart)

	// A clean check clears all indexes of a count, and one key of a for_each. One that began earlier clears nothing.
	f.report(model.DriftReport{Age: 50, Refresh: model.Refresh{Checked: f.instances(countedPart, keyedPart)}})
	f.report(model.DriftReport{Age: 200, Refresh: model.Refresh{Whole: true}})
	f.requireFindings(singlePart, siblingPart)

	// A write outdates a finding, also one that is still on its way.
	onItsWay := f.check(10, singlePart)
	f.write("second")
	f.requireFindings(siblingPart)
	f.report(onItsWay)
	f.requireFindings(siblingPart)

	// So does an apply that mends an instance without writing it, however old its plan.
	f.report(model.DriftReport{Age: 300, Applied: true, Refresh: model.Refresh{Mended: f.instances(siblingPart)}})
	f.report(f.check(10, siblingPart))
	f.requireFindings()

	// A check that has failed proves nothing.
	f.report(f.check(0, singlePart))
	f.report(model.DriftReport{Failed: f.instances(singlePart)})
	f.requireFindings(singlePart)

	f.expect(200, "DELETE", app, "")
	f.write("second")
	f.requireFindings()
}

func TestTheQueueAndTheCoverageFollowTheChecks(t *testing.T) {
	f := newDriftFixture(t, nil)
	coverage := func() model.Coverage { return must.Get(f.kl.Drift(t.Context()))(t).Coverage }
	must.Equal(t, coverage(), model.Coverage{Instances: 5, Unchecked: 5})

	f.report(model.DriftReport{Age: 3600, Applied: true, Refresh: model.Refresh{Checked: f.instances(countedPart)}})
	f.report(model.DriftReport{Refresh: model.Refresh{Checked: f.instances(keyedPart)}})
	f.report(model.DriftReport{Age: 9000, Refresh: model.Refresh{Checked: f.instances("local_file.no_longer_there")}})
	f.report(model.DriftReport{Failed: f.instances(singlePart)})

	must.Equal(t, coverage().Unchecked, 2)
	must.Equal(t, int(coverage().OldestCheckAge/100), 36)

	// The first listing forgets the part that is gone.
	must.Get(f.kl.DriftQueue(t.Context()))(t)
	turns := map[string][2]int{}
	for _, part := range must.Get(f.kl.DriftQueue(t.Context()))(t).Parts {
		turns[part.Address.String()] = [2]int{part.Turn, part.Instances}
	}
	must.Equal(t, turns, map[string][2]int{siblingPart: {0, 1}, countedPart: {1, 2}, keyedPart: {2, 1}, singlePart: {3, 1}})

	f.report(model.DriftReport{Applied: true, Refresh: model.Refresh{Whole: true}})
	must.Equal(t, coverage().Unchecked, 0)
	must.Equal(t, int(coverage().OldestCheckAge/100), 0)
}

func TestTwoRunsTakeDifferentParts(t *testing.T) {
	f := newDriftFixture(t, nil)
	since := must.Get(f.kl.DriftQueue(t.Context()))(t).At
	first, second := uuid.New(), uuid.New()

	granted := func(run uuid.UUID, release bool, parts ...string) int {
		claim := model.DriftClaim{Run: run, Parts: f.instances(parts...), Since: since, Release: release}
		return len(must.Get(f.kl.ClaimParts(t.Context(), claim))(t).Parts)
	}

	must.Equal(t, granted(first, false, singlePart, keyedPart), 2)
	must.Equal(t, granted(second, false, singlePart, keyedPart, siblingPart), 1)
	must.Equal(t, granted(first, false, singlePart, keyedPart), 2)

	granted(second, true, singlePart)
	must.Equal(t, granted(second, false, singlePart), 0)

	// What the first run gives back unchecked is free. What it has checked is not for the second to check again.
	f.report(model.DriftReport{Age: 60, Refresh: model.Refresh{Checked: f.instances(singlePart)}})
	granted(first, true, singlePart, keyedPart)
	must.Equal(t, granted(second, false, singlePart), 0)
	must.Equal(t, granted(second, false, keyedPart), 1)

	// A run that dies holds nothing for longer than the lease.
	f.limits.Lease = time.Microsecond
	must.Equal(t, granted(first, false, countedPart), 1)
	must.Equal(t, granted(second, false, countedPart), 1)
}

func TestDriftRefusesBadReportsAndHidesKeysFromViewers(t *testing.T) {
	f := newDriftFixture(t, nil)

	f.expect(400, "POST", app+"/drift", `{"age":-1}`, "age")
	f.expect(400, "POST", app+"/drift", `{"findings":[{"address":"a.b","change":"create"}]}`, "update")
	f.expect(400, "POST", app+"/drift", `{"findings":[{"change":"update"}]}`, "valid addresses")
	f.expect(400, "POST", app+"/drift/claims", `{"parts":["a.b"]}`, "run")

	otherHistory := f.check(0, singlePart)
	otherHistory.Commit = uuid.New()
	must.Fail(t, f.kl.ReportDrift(t.Context(), otherHistory), "has no version 1")

	f.report(f.check(0, singlePart))
	f.expect(200, "GET", app+"/drift", "", "tags.Secret")

	_, reply := f.send(f.token(`{"kind":"automation","environment":"default","role":"view"}`).Secret, "GET", app+"/drift", "")
	must.Equal(t, decode[api.Drift](f.fixture, reply).Drift[0].Attributes, []string{"tags"})
}
