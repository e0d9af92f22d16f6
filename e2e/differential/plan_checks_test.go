package differential

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kld/internal/reason"
	"kld/internal/testkit/generate"
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

// needlessFallbacks are the reasons for a full plan that no generated configuration gives cause for.
var needlessFallbacks = []reason.Code{"check-failed", "config-unreadable", "unknown-construct", "path-sensitive", "no-scratch"}

func (tr *trial) savedPlan() string { return tr.Beside("kl.plan") }

// klPlan plans a selection and saves the plan. It fails the test if that changes the state.
func (tr *trial) klPlan(selection ...string) (*site.Plan, error) {
	args := tr.withVariables(selection...)
	tr.tell("%s", strings.Join(slices.Concat(tr.current.Env, []string{"kl", "plan"}, args), " "))

	before := tr.Pull()
	plan, err := tr.TryKlPlan(append(args, "--out", tr.savedPlan())...)
	if string(tr.Pull()) != string(before) {
		tr.T.Fatal("planning changed the state")
	}

	return plan, err
}

// failPlan ends the test with a verdict, and the two plans that it is about.
func (tr *trial) failPlan(verdict string, plan *site.Plan, everything site.Changes) {
	tr.T.Helper()

	var reasons strings.Builder
	for _, given := range plan.Reasons {
		fmt.Fprintf(&reasons, "\n  [%s] %s", given.Code, given.Message)
	}

	tr.T.Fatalf("%s\nthe full plan:\n%s\nkl's plan (%s, %d of %d instances):\n%s%s",
		verdict, everything, plan.Mode, plan.Slice.Instances, plan.Trunk.Instances, plan.Changes(), reasons.String())
}

// requireTrue checks that each of kl's changes is in the full plan, with the same values. It returns those that kl left out.
func (tr *trial) requireTrue(plan *site.Plan, everything site.Changes) (left site.Changes) {
	tr.T.Helper()
	planned := plan.Changes()

	for _, address := range planned.Addresses() {
		got := planned[address]
		want, exists := everything[address]

		if !exists {
			tr.failPlan(fmt.Sprintf("WRONG CHANGE: kl plans %s: %s, and a full plan does not\n  kl:   %s", address, got, got.Values), plan, everything)
		}
		if got != want {
			tr.failPlan(fmt.Sprintf("WRONG CHANGE: %s differs\n  full: %s %s\n  kl:   %s %s", address, want, want.Values, got, got.Values), plan, everything)
		}
	}

	for _, given := range plan.Reasons {
		if slices.Contains(needlessFallbacks, given.Code) {
			tr.failPlan("NEEDLESS FALLBACK: "+string(given.Code), plan, everything)
		}
	}

	return everything.Without(planned.Addresses())
}

// requireWholeModules checks that no module instance is created, moved or destroyed in part.
func (tr *trial) requireWholeModules(plan *site.Plan, everything, left site.Changes) {
	for _, address := range everything.Addresses() {
		module, isAnchor := strings.CutSuffix(address, generate.Anchor)
		anchor := everything[address]
		staysInPlace := anchor.From == "" && (anchor.Action == "update" || anchor.Action == "replace")
		if !isAnchor || staysInPlace {
			continue
		}

		inModule := func(address string) bool { return strings.HasPrefix(address, module) }
		if slices.ContainsFunc(plan.Changes().Addresses(), inModule) && slices.ContainsFunc(left.Addresses(), inModule) {
			tr.failPlan("HALF A MODULE: "+strings.TrimSuffix(module, ".")+" comes, goes or moves only in part", plan, everything)
		}
	}
}

// requireBystandersLeftAlone checks that neither a finished move nor an unused provider has pulled in an unselected edit.
func (tr *trial) requireBystandersLeftAlone(plan *site.Plan, everything site.Changes) {
	if plan.Mode == model.Full {
		return
	}

	usesProvider := false
	for _, resource := range plan.Plan.ResourceChanges {
		usesProvider = usesProvider || strings.HasPrefix(resource.Type, "tls_")
	}

	for address := range plan.Changes() {
		if strings.HasPrefix(address, generate.Bystander) || address == generate.ProviderInput && !usesProvider {
			tr.failPlan("UNSELECTED CHANGE: nothing that is selected needs or reaches "+address, plan, everything)
		}
	}
}

var instanceKeys = regexp.MustCompile(`\[[^]]*]| .*`)

// blockOf returns the block of a generated object, whose keys hold no brackets.
func blockOf(address string) string { return instanceKeys.ReplaceAllString(address, "") }
