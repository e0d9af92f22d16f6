package plans

import (
	"fmt"
	"slices"
	"testing"

	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

// The chain has three instances: a network, an app that reads its output, and one that has nothing to do with either.
const (
	network   = `resource "terraform_data" "network" { input = %q }`
	app       = `resource "terraform_data" "app" { input = terraform_data.network.output }`
	unrelated = `resource "terraform_data" "unrelated" { input = %q }`
)

func writeChain(s *site.Site) {
	s.MustWrite("network.tf", fmt.Sprintf(network, "old"))
	s.MustWrite("app.tf", app)
	s.MustWrite("unrelated.tf", fmt.Sprintf(unrelated, "old"))
}

// applyWithRecord creates the state with kl, which leaves a record.
func applyWithRecord(s *site.Site) {
	s.MustIaC("init", "-no-color")
	s.MustKl("apply", "--auto-approve")
}

func recordedChain(t *testing.T, binary string) *site.Site {
	s := site.New(t, binary)
	writeChain(s)
	applyWithRecord(s)
	return s
}

func requireReason(s *site.Site, plan *site.Plan, code reason.Code) {
	s.T.Helper()
	if !slices.ContainsFunc(plan.Reasons, func(given reason.Reason) bool { return given.Code == code }) {
		s.T.Fatalf("%s is not among the reasons %v", code, plan.Reasons)
	}
}

// requireBarePlan checks that a plan with no selection is scoped, equals a full one, and changes some addresses.
func requireBarePlan(s *site.Site, addresses ...string) *site.Plan {
	s.T.Helper()

	plan := s.KlPlan()
	if plan.Mode == model.Full {
		s.T.Fatalf("the plan is full, because %v", plan.Reasons)
	}

	must.Equal(s.T, plan.Changes(), s.FullPlan())
	must.Equal(s.T, plan.Changes().Addresses(), addresses)
	return plan
}

// requireSettled checks that the record vouches for everything.
func requireSettled(s *site.Site) {
	s.T.Helper()
	must.Hold(s.T, s.MustKl("plan"), "Nothing differs from what was last applied")
}

func TestTheFirstBarePlanIsFullAndItsEmptyApplyWritesTheRecord(t *testing.T) {
	t.Parallel()
	s := site.New(t, "terraform")
	writeChain(s)
	s.Converge()

	first := s.KlPlan()
	must.Equal(t, first.Mode, model.Full)
	requireReason(s, first, reason.NoRecord)
	requireRefusal(s, []string{"no-record"}, "plan", "--fail-on", "no-record")

	s.MustKl("apply", "--auto-approve")
	s.MustWrite("app.tf", "# Comments and layout are no edit.\n\n"+app+"\n")
	requireSettled(s)

	s.MustWrite("network.tf", fmt.Sprintf(network, "new"))
	plan := requireBarePlan(s, "terraform_data.app", "terraform_data.network")
	must.Equal(t, plan.Slice.Instances, 2)

	must.Hold(t, s.MustKl("apply", "--auto-approve"), "terraform_data.network was edited")
	requireSettled(s)
}

func TestASelectedApplySettlesOnlyWhatItPlanned(t *testing.T) {
	t.Parallel()
	s := recordedChain(t, "tofu")

	s.MustWrite("network.tf", fmt.Sprintf(network, "new"))
	s.MustWrite("unrelated.tf", fmt.Sprintf(unrelated, "new"))
	s.MustKl("apply", "-f", "network.tf", "--auto-approve", "--allow-outside")

	plan := requireBarePlan(s, "terraform_data.unrelated")
	must.Equal(t, plan.Slice.Instances, 1)
}

func TestAFailedApplyLeavesItsWorkUnsettled(t *testing.T) {
	t.Parallel()
	s := recordedChain(t, "tofu")

	s.MustWrite("network.tf", fmt.Sprintf(network, "new"))
	s.MustWrite("failing.tf", `resource "terraform_data" "failing" {
  input = terraform_data.app.output
  provisioner "local-exec" { command = "exit 1" }
}`)
	requireRefusal(s, nil, "apply", "--auto-approve")
	requireBarePlan(s, "terraform_data.failing")

	// The files are again what the record was made from, but the state is not.
	s.MustWrite("network.tf", fmt.Sprintf(network, "old"))
	s.MustRemove("failing.tf")
	requireBarePlan(s, "terraform_data.app", "terraform_data.failing", "terraform_data.network")
}

func TestOtherWritersVoidTheRecord(t *testing.T) {
	t.Parallel()
	s := recordedChain(t, "tofu")
	first := must.Get(s.Daemon.State(s.Name).Status(t.Context()))(t).Head.Number

	s.MustWrite("unrelated.tf", fmt.Sprintf(unrelated, "new"))
	s.MustKl("apply", "--auto-approve")
	s.MustKl("rollback", "state", "--to", fmt.Sprint(first), "--apply")
	requireBarePlan(s, "terraform_data.unrelated")
	s.MustKl("apply", "--auto-approve")

	// A plain apply from another checkout changes the network, and this one then takes the same edit.
	s.MustWrite("network.tf", fmt.Sprintf(network, "new"))
	s.MustIaC("apply", "-auto-approve", "-target=terraform_data.network")
	requireBarePlan(s, "terraform_data.app")
	s.MustKl("apply", "--auto-approve")

	s.MustIaC("state", "rm", "terraform_data.unrelated")
	plan := requireBarePlan(s, "terraform_data.unrelated")
	must.Equal(t, plan.Slice.Instances, 0)
}

func TestRecordingOnTheUsersWord(t *testing.T) {
	t.Parallel()
	s := site.New(t, "tofu")
	writeChain(s)
	s.Converge()

	s.MustRemove("app.tf")
	requireRefusal(s, []string{"terraform_data.app", "no file declares"}, "provenance", "record", "--converged")

	s.MustWrite("app.tf", app)
	s.MustKl("provenance", "record", "--converged")
	requireSettled(s)

	s.MustRemove("app.tf")
	requireBarePlan(s, "terraform_data.app")
}

func TestASavedPlanRecordsWhatWasPlannedAndNotWhatIsThereAtItsApply(t *testing.T) {
	t.Parallel()
	s := recordedChain(t, "terraform")

	s.MustWrite("unrelated.tf", fmt.Sprintf(unrelated, "planned"))
	s.MustKl("plan", "-out", "bare.plan")
	s.MustWrite("unrelated.tf", fmt.Sprintf(unrelated, "later"))
	s.MustKl("apply", "bare.plan")
	requireBarePlan(s, "terraform_data.unrelated")

	s.MustWrite("unrelated.tf", fmt.Sprintf(unrelated, "planned"))
	requireSettled(s)
}

func TestRefreshOnlyAndDestroyCoverEverythingAndSettleNothing(t *testing.T) {
	t.Parallel()
	s := recordedChain(t, "tofu")
	s.MustWrite("unrelated.tf", fmt.Sprintf(unrelated, "new"))

	must.Equal(t, s.KlPlan("-refresh-only").Mode, model.Full)
	s.MustKl("apply", "-refresh-only", "--auto-approve")
	requireBarePlan(s, "terraform_data.unrelated")

	s.MustKl("apply", "-destroy", "--auto-approve")
	must.Equal(t, storedObjects(s).Addresses(), nil)
	requireBarePlan(s, "terraform_data.app", "terraform_data.network", "terraform_data.unrelated")
}
