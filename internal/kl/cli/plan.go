package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/kl/engine"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/planfile"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

func (a *app) newPlanner() (p plan.Planner, err error) {
	s, err := a.open()
	if err != nil {
		return p, err
	}
	p = plan.Planner{Workspace: s.workspace, Announce: a.printReason}
	if err := s.workspace.RequireInitialised(); err != nil {
		return p, err
	}
	if p.Binary, err = engine.Find(); err == nil {
		p.State, err = s.connectState()
	}
	return p, err
}

func (a *app) newPlan() *cobra.Command {
	var (
		flags            scopeFlags
		out              string
		detailedExitCode bool
	)
	cmd := &cobra.Command{
		Use:   "plan -f FILE...",
		Short: "Plan some files on the slice of the state that they need",
		Long: `Plan some files on the slice of the state that they need.

For the selected blocks, what they depend on, and whatever their changes reach,
the plan shows exactly what a full plan would. It leaves every other block alone.`,
		Example: "  kl plan -f network.tf\n  kl plan -f modules/db --explain\n  kl plan --changed-since origin/main --strict --out change.klplan",
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := flags.options(a, args)
			if err != nil {
				return err
			}
			p, err := a.newPlanner()
			if err != nil {
				return err
			}
			options.TextOnly = !a.json && out == ""
			result, err := p.Plan(cmd.Context(), options)
			if err != nil {
				return err
			}
			defer result.Close()
			if out != "" {
				if err := savePlan(p, result, a.path(out)); err != nil {
					return err
				}
			}
			if err := a.printPlan(result, flags.explain, a.json); err != nil {
				return err
			}
			if out != "" {
				a.Notef("Saved the plan. Apply it with: kl apply %s", out)
			}
			if detailedExitCode && result.HasChanges {
				return errHasChanges
			}
			return nil
		},
	}
	flags.register(a, cmd)
	cmd.Flags().StringVar(&out, "out", "", "save the plan for `kl apply FILE`")
	cmd.Flags().BoolVar(&detailedExitCode, "detailed-exitcode", false, "exit with 2 if there are changes")
	cmd.Flags().Bool("lock", false, "")
	_ = cmd.Flags().MarkHidden("lock")
	return cmd
}

func savePlan(p plan.Planner, result *plan.Result, path string) error {
	plan, err := os.ReadFile(result.PlanFile)
	if err != nil {
		return err
	}
	for _, secret := range []string{p.State.Token, p.Workspace.Backend.Password} {
		if len(secret) >= 16 && engine.Holds(plan, secret) {
			return errors.New("the saved plan would hold your token, because the configuration, a variable or the state does; pass the token in TF_HTTP_PASSWORD instead")
		}
	}
	return planfile.Write(path, result.Manifest, plan)
}

// planJSON is the output of `kl plan --json`.
type planJSON struct {
	Mode     model.Mode         `json:"mode"`
	Reasons  []reason.Reason    `json:"reasons"`
	Version  int64              `json:"version"`
	Slice    statefile.Size     `json:"slice"`
	Trunk    statefile.Size     `json:"trunk"`
	Outside  []plan.Explanation `json:"outside"`
	Included []plan.Explanation `json:"included,omitempty"`
	Plan     json.RawMessage    `json:"plan"`
}

func (a *app) printPlan(result *plan.Result, explain, asJSON bool) error {
	// A fallback's reason came before the plan began.
	if result.Claim.Mode != model.Full {
		for _, given := range result.Reasons {
			a.printReason(given)
		}
	}
	if !explain {
		result.Included = nil
	}
	if asJSON {
		_, _ = a.Err.Write(result.Diagnostics)
		encoder := json.NewEncoder(a.Out)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(planJSON{result.Claim.Mode, append([]reason.Reason{}, result.Reasons...), result.Claim.Version, result.Slice, result.Trunk,
			append([]plan.Explanation{}, result.Outside...), result.Included, result.JSON})
	}
	text := ui.Streams{Out: a.binaryOutput()}
	text.Printf("%s", result.Summary)
	if _, err := text.Out.Write(result.Text); err != nil {
		return err
	}
	_, _ = a.Err.Write(result.Diagnostics)
	if len(result.Outside) > 0 {
		text.Printf("\nChanges outside the selection:")
	}
	for _, change := range result.Outside {
		why := "the selection does not reach it"
		if len(change.Chain) > 0 {
			why = "it" + strings.TrimPrefix(change.Chain[0], change.Address)
		}
		text.Printf("  %s %s: %s", change.Action, change.Address, why)
	}
	if len(result.Included) > 0 {
		text.Printf("\nWhy each resource is in the slice:")
	}
	for _, block := range result.Included {
		text.Printf("  %s", block.Address)
		for _, link := range block.Chain {
			text.Printf("      %s", link)
		}
	}
	return nil
}

func (a *app) printReason(r reason.Reason) {
	var where string
	if r.Line > 0 {
		where = fmt.Sprintf("%s:%d: ", r.File, r.Line)
	} else if r.File != "" {
		where = r.File + ": "
	}
	a.Notef("[%s] %s%s", r.Code, where, r.Message)
	if r.Remedy != "" {
		a.Notef("  what to do: %s", r.Remedy)
	}
}
