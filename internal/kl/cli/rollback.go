package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/addr"
)

// repairFlags are shared by the commands that preview a change to the state, and make it with --apply.
type repairFlags struct {
	valueView
	apply bool
	// expect is negative if it was not given. Zero is a version too: that of a state that has never been written.
	expect int64
}

func (f *repairFlags) register(cmd *cobra.Command) {
	f.valueView.register(cmd)
	cmd.Flags().BoolVar(&f.apply, "apply", false, "change the state; without it, only preview")
	cmd.Flags().Int64Var(&f.expect, "expect-version", -1, "refuse unless the state is still at the version that was previewed")
	cmd.Flag("expect-version").DefValue = "0" // so that the help shows none
}

// expectedVersion returns nil if any version will do.
func (f *repairFlags) expectedVersion() *int64 {
	if f.expect < 0 {
		return nil
	}
	return &f.expect
}

func (a *app) newRollback() *cobra.Command {
	var (
		flags repairFlags
		to    versionNumber
	)

	// Only `kl rollback resource` has arguments, so none means the whole state.
	run := a.onState(func(ctx context.Context, state client.State, args []string) error {
		addresses, err := parseEach(args, addr.ParseInstance)
		if err != nil {
			return err
		}

		report, err := state.Rollback(ctx, api.RollbackRequest{
			Addresses:     addresses,
			WholeState:    len(args) == 0,
			To:            int64(to),
			Apply:         flags.apply,
			ExpectVersion: flags.expectedVersion(),
		})
		if err != nil {
			return err
		}
		return a.showRepair(report, flags)
	})

	resource := &cobra.Command{
		Use:               "resource ADDRESS... --to VERSION",
		Short:             "Return some instances to an earlier version, all or none",
		Example:           "  kl rollback resource aws_db_instance.main --to 41\n  kl rollback resource 'aws_instance.web[0]' 'aws_instance.web[1]' --to 41 --apply",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeAddress,
	}
	wholeState := &cobra.Command{
		Use:     "state --to VERSION",
		Short:   "Return a whole state, even a deleted one, to an earlier version",
		Example: "  kl rollback state --to 41\n  kl rollback state --to 41 --apply --expect-version 44",
		Args:    cobra.NoArgs,
	}

	for _, cmd := range []*cobra.Command{resource, wholeState} {
		cmd.RunE = run
		cmd.Flags().Var(&to, "to", "the version to return to")
		_ = cmd.MarkFlagRequired("to")
		flags.register(cmd)
	}

	return parent("rollback", "Put back what an earlier version recorded", resource, wholeState)
}

// showRepair prints the preview or the result of a rollback or a merge.
func (a *app) showRepair(report api.Repair, flags repairFlags) error {
	for _, change := range report.Changes {
		flags.maskChanges(change.Attributes)
	}
	return show(a, report, nil, func() { a.printRepair(report, flags.apply) })
}

func (a *app) printRepair(report api.Repair, askedToApply bool) {
	if report.TargetVersion > 0 {
		a.Printf("Current version: %d. Target version: %d.\n", report.CurrentVersion, report.TargetVersion)
	} else {
		a.Printf("Current version: %d.\n", report.CurrentVersion)
	}

	a.printRepairChanges(report)
	a.printRepairWarnings(report)

	switch {
	case report.Applied:
		a.Printf("Done: the state is now at version %d.", report.NewVersion)
	case askedToApply:
		a.Printf("There was nothing to change, so no version was written.")
	default:
		a.Printf("This was a preview. To do exactly this, add: --apply --expect-version %d", report.CurrentVersion)
	}
}

func (a *app) printRepairChanges(report api.Repair) {
	for _, change := range report.Changes {
		switch {
		case change.Conflict:
			a.Printf("  %s %s (someone else has changed it too)", change.Action, change.Address)
		case change.To != "" && change.To != change.Address:
			a.Printf("  %s %s to %s", change.Action, change.Address, change.To)
		default:
			a.Printf("  %s %s", change.Action, change.Address)
		}
		a.printAttributeChanges(change.Attributes)
	}
	if report.Omitted > 0 {
		a.Printf("  and %s more", ui.Count(report.Omitted))
	}
}

func (a *app) printRepairWarnings(report api.Repair) {
	for _, warning := range report.Warnings {
		a.Printf("\nWarning: %s.", warning)
	}

	// A line break within an argument would be escaped.
	a.Printf("")
	for line := range strings.SplitSeq(report.Notice, "\n") {
		a.Printf("%s", line)
	}
}
