package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/kl/apply"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/model"
)

type applyFlags struct {
	scopeFlags
	allowOutside bool
}

func (a *app) newApply() *cobra.Command {
	var flags applyFlags
	cmd := &cobra.Command{
		Use:   "apply [-f FILE... | PLANFILE]",
		Short: "Apply every edit, or a selection, alongside applies of others",
		Long: `Plan as kl plan does, ask, and apply exactly what was shown; or apply a saved plan.

The apply reserves only what it changes and reads, so that others can run at the same time.`,
		Example: "  kl apply\n  kl apply -f app.tf --auto-approve -lock-timeout=5m\n  kl apply change.klplan",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && len(flags.options.Files) == 0 {
				return a.applySaved(cmd.Context(), &flags, args[0])
			}
			return a.planAndApply(cmd.Context(), &flags, args)
		},
	}

	flags.register(a, cmd)
	cmd.Flags().BoolVar(&flags.allowOutside, "allow-outside", false, "without asking, also apply a full plan's changes that the selection does not reach")
	cmd.Flags().Bool("auto-approve", false, "do not ask")
	flags.passOn(cmd.Flags(), "auto-approve")
	return cmd
}

func (a *app) planAndApply(ctx context.Context, flags *applyFlags, args []string) error {
	options, err := flags.planOptions(args)
	if err != nil {
		return err
	}

	planner, err := a.newPlanner(ctx, workspace.Apply, flags.binaryOptions)
	if err != nil {
		return err
	}
	defer planner.Invocation.Close()

	guards := apply.Guards{AllowOutside: flags.allowOutside}
	if !planner.Invocation.AutoApprove {
		if !ui.IsTerminal(a.In) {
			return errors.New("there is no terminal to ask for approval; add --auto-approve, or apply a plan saved with `kl plan --out`")
		}
		guards.Ask = a.askApproval
	}

	printer := a.newPlanPrinter(&planner, flags.explain)
	propose := func(ctx context.Context) (apply.Proposal, error) {
		result, err := planner.Plan(ctx, options)
		if err != nil {
			return apply.Proposal{}, err
		}
		defer result.Close()

		saved, err := savedForm(result, planner)
		if err != nil {
			return apply.Proposal{}, err
		}
		return apply.Proposal{Saved: saved, HasChanges: result.HasChanges, JSON: result.JSON}, printer.printText(result)
	}

	record, err := a.newApplier(planner, guards).PlanAndApply(ctx, propose)
	return errors.Join(err, a.printApply(record, planner.State.Name))
}

func (a *app) applySaved(ctx context.Context, flags *applyFlags, path string) error {
	if flags.selects() {
		return errors.New("a saved plan has its scope already; give either the file or options that select")
	}
	failOn, err := parseEach(flags.failOn, parseReasonCode)
	if err != nil {
		return err
	}

	planner, err := a.newPlanner(ctx, workspace.ApplySaved, flags.binaryOptions)
	if err != nil {
		return err
	}
	defer planner.Invocation.Close()

	saved, err := planfile.Read(a.path(path))
	if err != nil {
		return err
	}

	guards := apply.Guards{AllowOutside: flags.allowOutside, Strict: flags.options.Strict, FailOn: failOn}
	applier := a.newApplier(planner, guards)
	applier.Message = flags.options.Message

	record, err := applier.ApplySaved(ctx, saved)
	return errors.Join(err, a.printApply(record, planner.State.Name))
}

// newApplier returns an applier for the planner's workspace.
func (a *app) newApplier(planner plan.Planner, guards apply.Guards) apply.Applier {
	return apply.Applier{
		Workspace:  planner.Workspace,
		Invocation: planner.Invocation,
		Binary:     planner.Binary,
		State:      planner.State,
		Guards:     guards,
		Streams:    a.Streams,
		Output:     a.binaryOutput(),

		Recheck: func(saved planfile.Saved) []reason.Reason {
			warnings := planner.CompareCheckout(saved)
			for _, warning := range warnings {
				a.printReason(warning)
			}
			return warnings
		},
	}
}

// printApply prints nothing for an apply that never began.
func (a *app) printApply(record model.Apply, state model.StateName) error {
	if record.Outcome == "" {
		return nil
	}

	return show(a, record, nil, func() {
		wrote := "no new version"
		if len(record.Versions) > 0 {
			wrote = "version " + numbers(record.Versions)
		}
		a.Notef("apply %s %s: %s of %s", record.ID, record.Outcome, wrote, state)
	})
}

func numbers(versions []int64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(versions), "[]"), " ", ", ")
}
