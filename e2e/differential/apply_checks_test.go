package differential

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
)

// outcome is what an apply by kl began with and left.
type outcome struct {
	before, after []byte
	// reference is a full apply on a copy of before. It tells the binary's own failings from kl's,
	// and is run only when something looks wrong.
	reference func() reference
}

type reference struct {
	state plainState
	// result is the state file right after the apply.
	result []byte
	err    error
}

// klApply runs an apply that must succeed if the binary's does, and must store no cycle.
func (tr *trial) klApply(args ...string) outcome {
	tr.tell("kl apply %s", strings.ReplaceAll(strings.Join(args, " "), tr.savedPlan(), "PLAN"))

	o := outcome{before: tr.Pull()}
	o.reference = sync.OnceValue(func() reference {
		state := tr.copyOf(o.before)
		_, err := state.apply()
		return reference{state: state, result: state.pull(), err: err}
	})

	_, err := tr.Run(tr.T.Context(), append([]string{"apply"}, args...)...)
	if err != nil {
		tr.abandonIfReferenceFails(o)
		tr.T.Fatalf("FAILED APPLY: a full apply of the same state succeeds, but: %v", err)
	}
	o.after = tr.Pull()

	cycle := cycleIn(o.after)
	if cycle != nil && cycleIn(o.before) == nil && cycleIn(o.reference().result) == nil {
		tr.T.Fatalf("CYCLE: the stored dependencies hold %s", strings.Join(cycle, " -> "))
	}

	return o
}

func (tr *trial) abandonIfReferenceFails(o outcome) {
	err := o.reference().err
	if err != nil {
		tr.abandon("the binary cannot apply its own plan", err)
	}
}

// applyPlanned applies what klPlan has just shown. Mostly that is the saved plan, which spares planning again.
func (tr *trial) applyPlanned(selection []string, flags ...string) outcome {
	if tr.oneIn(8) {
		return tr.klApply(tr.withVariables(slices.Concat([]string{"--auto-approve"}, flags, selection)...)...)
	}

	return tr.klApply(append(flags, tr.savedPlan())...)
}

// requireSettled runs a full apply on state, which holds what kl left. That apply
// must find just the changes that kl left out, and keep what kl wrote as it is.
func (tr *trial) requireSettled(o outcome, state plainState, left site.Changes) {
	found, err := state.apply()
	if err != nil {
		tr.abandonIfReferenceFails(o)
		tr.T.Fatalf("BROKEN STATE: a full apply succeeds in place of kl's, but not after it: %v", err)
	}

	if !maps.Equal(found, actionsOf(left)) {
		tr.abandonIfReferenceFails(o)
		again, err := o.reference().state.apply()
		if err != nil || len(again) > 0 {
			tr.abandon("the binary does not converge in one apply", again)
		}

		tr.T.Fatalf("NOT CONVERGED: after kl's apply a full plan shows\n%s\nbut kl's plan left out\n%s", found, left)
	}

	written := site.ObjectsIn(tr.T, o.after).WrittenSince(site.ObjectsIn(tr.T, o.before))
	maps.DeleteFunc(written, func(address, _ string) bool {
		// What kl left out has been applied since, and a data source may have read it.
		_, isLeft := left[address]
		return isLeft || len(left) > 0 && strings.Contains("."+address, ".data.")
	})

	err = site.CheckBookkeeping(written, site.ObjectsIn(tr.T, state.pull()), func() site.Objects {
		tr.abandonIfReferenceFails(o)
		return site.ObjectsIn(tr.T, o.reference().result)
	})
	if err != nil {
		tr.T.Fatalf("STORED DIFFERENTLY: %v", err)
	}
}

// requireDestroyable destroys a copy of what kl left, since a full apply after it would have mended the dependencies.
func (tr *trial) requireDestroyable(o outcome) {
	state := tr.copyOf(o.after)

	_, err := state.apply("-destroy")
	if err != nil {
		tr.abandonIfReferenceFails(o)
		_, own := o.reference().state.apply("-destroy")
		if own != nil {
			tr.abandon("the binary cannot destroy its own result", own)
		}

		tr.T.Fatalf("NO DESTROY: it works after a full apply, but after kl's: %v", err)
	}

	must.Equal(tr.T, site.ObjectsIn(tr.T, state.pull()).Addresses(), nil)
	tr.tally.count("destroys")
}
