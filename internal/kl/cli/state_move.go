package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/pkg/addr"
	"kld/pkg/model"
)

type moveFlags struct {
	repairFlags
	to string
	as []string
	// expectTarget is negative if it was not given. Zero expects that the target does not exist.
	expectTarget int64
}

func (a *app) newStateMove() *cobra.Command {
	var flags moveFlags

	cmd := &cobra.Command{
		Use:   "move ADDRESS... --to ENVIRONMENT/NAME",
		Short: "Preview and move modules, resources or instances to another state",
		Long: `Preview and move modules, resources or instances to another state on the same server, which need not exist yet.

Both states get a new version, or neither does. It needs the write role for both. Move the blocks to the other
configuration too, or the next plan here creates the objects again, and the next plan there destroys them.
To give something another address within its state, use kl state mv.`,
		Example: `  kl state move module.app --to prod/app
  kl state move module.app aws_iam_role.app --to prod/app --apply
  kl state move 'module.region["eu"]' --to prod/eu --as module.region
  kl state move module.network --to prod/network --as .`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			return a.moveToState(ctx, state, args, flags)
		}),
	}

	set := cmd.Flags()
	set.StringVar(&flags.to, "to", "", "the state to move to, as ENVIRONMENT/NAME")
	set.StringArrayVar(&flags.as, "as", nil, "the new address, once for each ADDRESS and in their order; . is the root module")
	set.Int64Var(&flags.expectTarget, "expect-target-version", -1, "refuse unless the other state is still at the version that was previewed")
	cmd.Flag("expect-target-version").DefValue = "0" // so that the help shows none
	_ = cmd.MarkFlagRequired("to")

	flags.registerForEdit(cmd)
	return cmd
}

func (a *app) moveToState(ctx context.Context, state client.State, args []string, flags moveFlags) error {
	addresses, err := parseEach(args, addr.ParseTarget)
	if err != nil {
		return err
	}
	if _, err := model.ParseStateName(flags.to); err != nil {
		return fmt.Errorf("--to: %w", err)
	}

	request := api.MoveRequest{
		Addresses:     addresses,
		To:            flags.to,
		As:            flags.as,
		Apply:         flags.apply,
		ExpectVersion: flags.expectedVersion(),
	}
	if flags.expectTarget >= 0 {
		request.ExpectTargetVersion = &flags.expectTarget
	}

	report, err := state.Move(ctx, request)
	if flags.apply && model.KindOf(err) == model.Unavailable {
		return fmt.Errorf("%w; the move was made in both states or in neither, and `kl versions` shows which", err)
	}
	return show(a, report, err, func() { a.printMove(state.Name, report) })
}

func (a *app) printMove(source model.StateName, report api.StateMove) {
	target := report.Target

	standing := fmt.Sprintf("version %d", target.CurrentVersion)
	if target.CurrentVersion == 0 {
		standing = "a new state"
	}
	a.Printf("From %s (version %d) to %s (%s).\n", source, report.CurrentVersion, target.State, standing)

	a.printRepairChanges(report.Repair)
	a.printCuts(report)
	a.printRepairWarnings(report.Repair)

	if report.Applied {
		a.Printf("Done: %s is now at version %d, and %s at version %d.", source, report.NewVersion, target.State, target.NewVersion)
		return
	}
	a.Printf("This was a preview. To do exactly this, add: --apply --expect-version %d --expect-target-version %d",
		report.CurrentVersion, target.CurrentVersion)
}

func (a *app) printCuts(report api.StateMove) {
	if len(report.Cuts) == 0 {
		a.Printf("\nNo recorded dependency is cut.")
		return
	}

	a.Printf("\nThese dependencies are cut. Replace such references with outputs and terraform_remote_state, or with data sources:")
	for _, cut := range report.Cuts {
		format := "  %s stays, and depends on %s, which moves%s"
		if cut.DependentMoves {
			format = "  %s moves, and depends on %s, which stays%s"
		}

		extent := ""
		if cut.Partly {
			extent = " in part"
		}
		a.Printf(format, cut.Dependent, cut.Dependency, extent)
	}

	if report.MoreCuts {
		a.Printf("  and more; `kl graph ADDRESS --dependents` shows those of one address")
	}
}
