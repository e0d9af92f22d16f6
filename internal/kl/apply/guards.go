package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/model"
)

// Guards are the user's terms for applying a plan.
type Guards struct {
	// Ask gets a person's approval for changing a state, or returns an error. It is nil with --auto-approve.
	Ask func(ctx context.Context, state model.StateName) error
	// AllowOutside lets a full plan that nobody confirms change what its selection does not reach.
	AllowOutside bool

	// Strict and FailOn are checked here for a saved plan. A fresh one has been held to them while it was made.
	Strict bool
	FailOn []reason.Code
}

// approve decides on a fresh plan.
func (g Guards) approve(ctx context.Context, proposal Proposal) error {
	if g.Ask == nil {
		return g.checkBeyond(proposal.Manifest)
	}
	if !proposal.HasChanges {
		return nil
	}
	return g.Ask(ctx, proposal.State)
}

// checkSaved decides on a plan from a file, in a directory that uses the given state.
func (g Guards) checkSaved(saved planfile.Saved, state model.StateName) error {
	if saved.State != state {
		return fmt.Errorf("this is a plan for the state %s, and this directory uses %s", saved.State, state)
	}
	if g.Strict && saved.Claim.Mode == model.Full {
		return errors.New("refused: --strict allows no plan on the whole state")
	}

	if len(g.FailOn) > 0 && saved.Format < 2 {
		return errors.New("refused: an older kl saved this plan without its reasons, so --fail-on cannot be checked; plan again")
	}
	for _, given := range saved.Reasons {
		if slices.Contains(g.FailOn, given.Code) {
			return fmt.Errorf("refused: --fail-on names %s, and the plan has that reason: %s", given.Code, given.Message)
		}
	}

	return g.checkBeyond(saved.Manifest)
}

func (g Guards) checkBeyond(manifest planfile.Manifest) error {
	if len(manifest.Beyond) == 0 || g.AllowOutside {
		return nil
	}
	return fmt.Errorf("this full plan has %s that the selection does not reach, such as %s; review it, then add --allow-outside",
		ui.Plural(len(manifest.Beyond), "change"), manifest.Beyond[0])
}

// checkReplanned holds a plan that was made again to the effects of the first. Both are documents of `show -json`.
func checkReplanned(first, later []byte) error {
	gained := engine.EffectsOf(later).Beyond(engine.EffectsOf(first))
	if len(gained) == 0 {
		return nil
	}
	return fmt.Errorf("refused: the new plan changes %s in a way that the first did not, and may undo the apply that came between; "+
		"bring this checkout up to date, and run this again", gained[0])
}

// checkTypedVariables refuses a -var or -var-file that would have no effect. One that the plan was made with may be
// repeated. Those in TF_CLI_ARGS* are there for every command, and pass.
func checkTypedVariables(saved planfile.Saved, invocation *workspace.Invocation) error {
	if saved.NeedsVariablesAgain() {
		return nil
	}

	for _, source := range invocation.Variables {
		if source.Typed && !slices.Contains(saved.VariableOptions, source.Option) {
			return errors.New("a saved plan holds its variables already; only ephemeral ones, and those that decrypt it, are given again")
		}
	}
	return nil
}

// checkBinary refuses what the binary would, before the plan is used up.
func checkBinary(saved planfile.Saved, version engine.Version) error {
	if saved.Binary == "" || saved.Binary == version.String() {
		return nil
	}
	return fmt.Errorf("the plan was made with %s, and cannot be applied with %s; plan again, or name that binary in KL_IAC_BIN", saved.Binary, version)
}

// requireNoErroredState keeps what an earlier apply could not save.
func (a Applier) requireNoErroredState() error {
	if !a.hasErroredState() {
		return nil
	}
	return fmt.Errorf("%s is left from an earlier apply, and another failure would overwrite it; merge it with `kl recover errored.tfstate`, or move it away", a.erroredState())
}
