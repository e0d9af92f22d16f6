package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"kld/internal/kl/apply"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
)

func (a *app) newPlan() *cobra.Command {
	var flags scopeFlags
	cmd := &cobra.Command{
		Use:   "plan [-f FILE...]",
		Short: "Plan every edit, or a selection, on the slice of the state that it needs",
		Long: `Plan every edit, or a selection, on the slice of the state that it needs.

With no selection, kl compares the configuration with kld's record of what was last applied,
and shows every change that an edit or another writer has caused.

With one: for the selected blocks, what they depend on, and whatever their changes reach,
the plan shows exactly what a full plan would. It leaves every other block alone.`,
		Example: "  kl plan\n  kl plan -f network.tf\n  kl plan -f modules/db --explain\n  kl plan --changed-since origin/main --strict --out change.klplan",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runPlan(cmd.Context(), &flags, args)
		},
	}

	flags.register(a, cmd)
	cmd.Flags().String("out", "", "save the plan for `kl apply FILE`")
	cmd.Flags().BoolVar(&flags.markdown, "markdown", false, markdownUsage)
	cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")
	flags.passOn(cmd.Flags(), "out", "detailed-exitcode")

	// Scripts pass this by habit; a plan takes no lock.
	cmd.Flags().Bool("lock", false, "")
	_ = cmd.Flags().MarkHidden("lock")
	return cmd
}

func (a *app) runPlan(ctx context.Context, flags *scopeFlags, args []string) error {
	if flags.markdown && a.json {
		return errTwoFormats
	}
	options, err := flags.planOptions(args)
	if err != nil {
		return err
	}

	planner, err := a.newPlanner(ctx, workspace.Plan, flags.binaryOptions)
	if err != nil {
		return err
	}
	invocation := planner.Invocation
	defer invocation.Close()

	options.Untraced = invocation.Out == "" && !flags.markdown
	options.TextOnly = options.Untraced && !a.json && !invocation.DetailedExitCode
	printer := a.newPlanPrinter(&planner, flags.explain)

	result, err := planner.Plan(ctx, options)
	if err != nil {
		return err
	}
	defer result.Close()

	if invocation.Out != "" {
		saved, err := savedForm(result, planner)
		if err != nil {
			return err
		}
		if err := planfile.Write(a.path(invocation.Out), saved, planner.State.Token, planner.Workspace.Backend.Password); err != nil {
			return err
		}
	}

	switch {
	case flags.markdown:
		err = printer.printMarkdown(planfile.Saved{Manifest: result.Manifest, Reasons: result.Reasons, Report: reportOf(result, planner.State.Server)})
	case a.json:
		err = printer.printJSON(result)
	default:
		err = printer.printText(result)
	}
	if err != nil {
		return err
	}

	if invocation.Out != "" {
		a.Notef("Saved the plan. Apply it with: kl apply %s", invocation.Out)
	}
	if invocation.DetailedExitCode && result.HasChanges {
		return errHasChanges
	}
	return nil
}

// newPlanner reads the workspace and the invocation, finds the binary and connects to the state.
// The caller must close the planner's Invocation.
func (a *app) newPlanner(ctx context.Context, command workspace.Command, binaryOptions []string) (plan.Planner, error) {
	s, err := a.open()
	if err != nil {
		return plan.Planner{}, err
	}
	if err := s.workspace.RequireInitialised(); err != nil {
		return plan.Planner{}, err
	}

	binary, err := s.findBinary(ctx)
	if err != nil {
		return plan.Planner{}, err
	}
	state, err := s.connectState(ctx)
	if err != nil {
		return plan.Planner{}, err
	}

	invocation, err := s.workspace.ReadInvocation(command, slices.Concat(a.colourOptions(), binaryOptions))
	if err != nil {
		return plan.Planner{}, err
	}
	for _, warning := range invocation.Warnings {
		a.Notef("warning: %s", warning)
	}
	for _, name := range apply.ErroredFiles(s.workspace.Root) {
		a.Notef("warning: %s is left from an earlier apply; `kl recover %[1]s` previews merging it, and then it can be deleted", name)
	}

	return plan.Planner{Workspace: s.workspace, Invocation: invocation, Binary: binary, State: state}, nil
}

// findBinary prefers the binary that initialised the directory.
func (s session) findBinary(ctx context.Context) (engine.Binary, error) {
	if s.standsInFor != nil {
		return *s.standsInFor, nil
	}

	search := engine.Search{Chdir: s.workspace.Chdir, Preferred: engine.OpenTofu}
	if s.workspace.InitialisedByTerraform() {
		search.Preferred = engine.Terraform
	}
	return engine.Find(ctx, search)
}

// savedForm returns all that an apply needs of a plan. It outlives the result.
func savedForm(result *plan.Result, planner plan.Planner) (planfile.Saved, error) {
	version := planner.Binary.Version
	saved := planfile.Saved{Manifest: result.Manifest, Reasons: result.Reasons, Binary: version.String()}
	saved.Report = reportOf(result, planner.State.Server)

	if result.PlanFile != "" {
		var err error
		if saved.Plan, err = os.ReadFile(result.PlanFile); err != nil {
			return planfile.Saved{}, err
		}
	}

	for _, source := range planner.Invocation.Variables {
		if source.Option != "" {
			saved.VariableOptions = append(saved.VariableOptions, source.Option)
		}
	}
	if version.ApplyRereadsVariables() {
		saved.Variables = engine.VariableValues(result.JSON)
	}
	return saved, nil
}

func reportOf(result *plan.Result, server string) planfile.Report {
	return planfile.Report{
		Server:      server,
		Slice:       result.Slice,
		Trunk:       result.Trunk,
		HasChanges:  result.HasChanges,
		Outside:     result.Outside,
		Included:    result.Included,
		Edits:       result.Edits,
		Readers:     result.Readers,
		Text:        result.Text,
		Diagnostics: result.Diagnostics,
		JSON:        result.JSON,
	}
}
