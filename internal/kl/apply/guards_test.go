package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

var app = model.StateName{Environment: "prod", Name: "app"}

// offline returns an applier that has neither a server nor a binary. A plan must be refused before it needs them.
func offline(t *testing.T, guards Guards) Applier {
	return Applier{
		Workspace:  &workspace.Workspace{Root: t.TempDir()},
		Invocation: &workspace.Invocation{},
		Binary:     engine.Binary{Version: engine.Version{Product: engine.OpenTofu, Number: "1.11.5"}},
		State:      client.State{Name: app},
		Guards:     guards,
	}
}

func savedPlan() planfile.Saved {
	return planfile.Saved{
		Manifest: planfile.Manifest{Format: planfile.Format, State: app, Claim: model.Claim{Mode: model.Reduced}},
		Reasons:  []reason.Reason{{Code: reason.Dependents, Message: "it reaches b"}},
		Binary:   "OpenTofu v1.11.5",
		Plan:     []byte("PK"),
	}
}

func TestSavedPlansThatAreRefused(t *testing.T) {
	for want, c := range map[string]struct {
		guards Guards
		edit   func(*planfile.Saved)
	}{
		"a plan for the state prod/other": {edit: func(s *planfile.Saved) { s.State.Name = "other" }},
		"made with Terraform v1.15.5":     {edit: func(s *planfile.Saved) { s.Binary = "Terraform v1.15.5" }},
		"add --allow-outside":             {edit: func(s *planfile.Saved) { s.Beyond = []string{"a.b"} }},
		"--strict":                        {Guards{Strict: true}, func(s *planfile.Saved) { s.Claim.Mode = model.Full }},
		"it reaches b":                    {Guards{FailOn: []reason.Code{reason.NewState, reason.Dependents}}, func(*planfile.Saved) {}},
		"cannot be checked":               {Guards{FailOn: []reason.Code{reason.NewState}}, func(s *planfile.Saved) { s.Format = 1 }},
	} {
		saved := savedPlan()
		c.edit(&saved)

		record, err := offline(t, c.guards).ApplySaved(t.Context(), saved)
		must.Fail(t, err, want)
		must.Equal(t, record, model.Apply{})
	}
}

func TestASavedPlanThatMeetsTheTermsPasses(t *testing.T) {
	saved := savedPlan()
	saved.Beyond = []string{"a.b"}

	guards := Guards{AllowOutside: true, Strict: true, FailOn: []reason.Code{reason.NewState}}
	must.OK(t, guards.checkSaved(saved, app))
}

func TestVariablesForASavedPlan(t *testing.T) {
	given := func(option string, typed bool) *workspace.Invocation {
		return &workspace.Invocation{Variables: []workspace.VariableSource{{Kind: workspace.OptionValue, Option: option, Typed: typed}}}
	}
	saved := savedPlan()
	saved.VariableOptions = []string{"-var=a=1"}

	must.Fail(t, checkTypedVariables(saved, given("-var=a=2", true)), "holds its variables already")
	must.OK(t, checkTypedVariables(saved, given("-var=a=1", true)))
	must.OK(t, checkTypedVariables(saved, given("-var=a=2", false)))

	saved.EphemeralVariables = true
	must.OK(t, checkTypedVariables(saved, given("-var=secret=2", true)))
}

func proposing(proposal Proposal) func(context.Context) (Proposal, error) {
	return func(context.Context) (Proposal, error) { return proposal, nil }
}

func TestAPersonIsAskedAboutTheNamedState(t *testing.T) {
	decline := func(_ context.Context, state model.StateName) error { return fmt.Errorf("not in %s", state) }
	guards := Guards{Ask: decline}

	_, err := offline(t, guards).PlanAndApply(t.Context(), proposing(Proposal{Saved: savedPlan(), HasChanges: true}))
	must.Fail(t, err, "not in prod/app")

	must.OK(t, guards.approve(t.Context(), Proposal{Saved: savedPlan()}))
}

func TestOnlyAPersonOrAFlagAllowsChangesOutside(t *testing.T) {
	proposal := Proposal{Saved: savedPlan(), HasChanges: true}
	proposal.Beyond = []string{"a.b", "a.c"}

	_, err := offline(t, Guards{}).PlanAndApply(t.Context(), proposing(proposal))
	must.Fail(t, err, "2 changes", "such as a.b", "--allow-outside")

	accept := func(context.Context, model.StateName) error { return nil }
	must.OK(t, Guards{Ask: accept}.approve(t.Context(), proposal))
	must.OK(t, Guards{AllowOutside: true}.approve(t.Context(), proposal))
}

func TestAPlanMadeAgainMayDoNoMore(t *testing.T) {
	plan := func(action string) []byte {
		return fmt.Appendf(nil, `{"resource_changes": [{"address": "a.b", "mode": "managed", "change": {"actions": [%q]}}]}`, action)
	}

	must.OK(t, checkReplanned(plan("update"), plan("no-op")))
	must.Fail(t, checkReplanned(plan("update"), plan("delete")), "changes a.b")
}

func TestAnErroredStateStopsAnApplyBeforeItPlans(t *testing.T) {
	applier := offline(t, Guards{})
	must.OK(t, os.WriteFile(filepath.Join(applier.Workspace.Root, "errored.tfstate"), nil, 0o600))

	_, err := applier.PlanAndApply(t.Context(), func(context.Context) (Proposal, error) { return Proposal{}, errors.New("it planned") })
	must.Fail(t, err, "kl recover errored.tfstate")
}
