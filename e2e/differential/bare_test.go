package differential

import (
	"fmt"

	"kld/internal/testkit/generate"
	"kld/internal/testkit/site"
)

// noSelection returns the arguments of a bare plan or apply.
func noSelection() []string {
	if *control {
		return []string{"--full"}
	}

	return nil
}

func (tr *trial) bareChain(cases int) {
	tr.convergeWithKl()

	for range cases {
		tr.beginRound()
		if tr.oneIn(16) {
			tr.adopt("edit", tr.estate.EditOrdering()...)
		} else {
			tr.edit("edit", 3, generate.Limits{})
		}

		everything := tr.fullPlan()
		plan := tr.requireBarePlan(everything)
		applied := tr.requireBareApply()
		if tr.round == cases {
			tr.requireDestroyable(applied)
		}

		tr.tally.compared(everything)
		tr.tally.measure(plan, site.ObjectsIn(tr.T, applied.before))
	}
}

// convergeWithKl leaves a converged state with kld's record of it. On some seeds kl's apply
// creates the state, and on the others it changes nothing and only writes the record.
func (tr *trial) convergeWithKl() {
	if tr.oneIn(3) {
		_, err := tr.ownState().apply()
		if err != nil {
			tr.abandon("the binary refused the configuration", err)
		}
	}

	_, err := tr.Run(tr.T.Context(), tr.withVariables(append([]string{"apply", "--auto-approve"}, noSelection()...)...)...)
	if err != nil {
		tr.fullPlan()
		tr.T.Fatalf("FAILED APPLY: the first one: %v", err)
	}
}

// requireBarePlan checks that a plan with no selection is the full plan.
func (tr *trial) requireBarePlan(everything site.Changes) *site.Plan {
	plan, err := tr.klPlan(noSelection()...)
	if err != nil {
		tr.T.Fatalf("REFUSED: %v\nthe full plan:\n%s", err, everything)
	}

	missing := tr.requireTrue(plan, everything)
	if len(missing) > 0 {
		tr.failPlan(fmt.Sprintf("MISSING CHANGE: a bare plan leaves out:\n%s", missing), plan, everything)
	}

	return plan
}

// requireBareApply applies the bare plan that was made last, and checks that nothing is left.
func (tr *trial) requireBareApply() outcome {
	applied := tr.applyPlanned(noSelection())

	// A plain apply of the state itself would void the record of whatever it tidied.
	tr.requireSettled(applied, tr.copyOf(applied.after), nil)

	return applied
}
