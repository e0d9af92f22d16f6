package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kld/internal/kl/apply"
	"kld/internal/kl/engine"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/planfile"
	"kld/internal/ui"
	"kld/pkg/model"
)

type applyOptions struct {
	scopeFlags
	autoApprove, allowOutside bool
}

func (a *app) newApply() *cobra.Command {
	var o applyOptions
	cmd := &cobra.Command{
		Use:   "apply (-f FILE... | PLANFILE)",
		Short: "Apply some files, alongside applies of others",
		Long: `Plan some files, ask, and apply exactly what was shown; or apply a saved plan.

The apply reserves only what it changes and reads, so that others can run at the same time.`,
		Example: "  kl apply -f network.tf\n  kl apply -f app.tf --auto-approve -lock-timeout=5m\n  kl apply change.klplan",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && len(o.Files) == 0 {
				return a.applySaved(cmd.Context(), o, args[0])
			}
			return a.planAndApply(cmd.Context(), o, args)
		},
	}
	o.register(a, cmd)
	cmd.Flags().BoolVar(&o.autoApprove, "auto-approve", false, "do not ask")
	cmd.Flags().BoolVar(&o.allowOutside, "allow-outside", false, "without asking, also apply a full plan's changes that the selection does not reach")
	return cmd
}

func (a *app) planAndApply(ctx context.Context, o applyOptions, args []string) error {
	options, err := o.options(a, args)
	if err != nil {
		return err
	}
	if !o.autoApprove && !ui.IsTerminal(a.In) {
		return errors.New("there is no terminal to ask for approval; add --auto-approve, or apply a plan saved with `kl plan --out`")
	}
	p, err := a.newPlanner()
	if err != nil {
		return err
	}
	// Whoever was waited for has often changed what the plan read. Nobody approved that plan, so another will do.
	var first []byte
	for deadline := time.Now().Add(o.lockTimeout); ; o.lockTimeout = max(0, time.Until(deadline)) {
		err := a.applyOnce(ctx, o, p, options, &first)
		if !model.HasCode(err, model.CodeStalePlan) || !o.autoApprove || o.lockTimeout == 0 {
			return err
		}
		a.Notef("%s", err)
	}
}

// applyOnce fills first with the JSON of the first plan, and holds each later plan to its effects.
func (a *app) applyOnce(ctx context.Context, o applyOptions, p plan.Planner, options plan.Options, first *[]byte) error {
	result, err := p.Plan(ctx, options)
	if err != nil {
		return err
	}
	defer result.Close()
	if err := a.printPlan(result, o.explain, false); err != nil {
		return err
	}
	if *first == nil {
		*first = result.JSON
	} else if gained := engine.EffectsOf(result.JSON).Beyond(engine.EffectsOf(*first)); len(gained) > 0 {
		return fmt.Errorf("refused: the new plan changes %s in a way that the first did not, and may undo the apply that came between; "+
			"bring this checkout up to date, and run this again", gained[0])
	}
	if o.autoApprove {
		err = o.checkBeyond(result.Manifest)
	} else if result.HasChanges {
		err = a.askApproval(ctx)
	}
	if err != nil {
		return err
	}
	return a.apply(ctx, o, p, result.Manifest, result.PlanFile)
}

func (o applyOptions) checkBeyond(manifest planfile.Manifest) error {
	if len(manifest.Beyond) == 0 || o.allowOutside {
		return nil
	}
	return fmt.Errorf("this full plan has %s that the selection does not reach, such as %s; review it, then add --allow-outside",
		ui.Plural(len(manifest.Beyond), "change"), manifest.Beyond[0])
}

func (a *app) applySaved(ctx context.Context, o applyOptions, path string) error {
	if o.ChangedSince != "" || len(o.targets)+len(o.replace) > 0 || o.Destroy || o.Full {
		return errors.New("a saved plan has its scope already; give either the file or options that select")
	}
	p, err := a.newPlanner()
	if err != nil {
		return err
	}
	manifest, plan, err := planfile.Read(a.path(path))
	switch {
	case err != nil:
		return err
	case manifest.State != p.State.Name:
		return fmt.Errorf("%s is a plan for the state %s, and this directory uses %s", path, manifest.State, p.State.Name)
	case len(o.Variables) > 0 && !manifest.EphemeralVariables:
		return errors.New("a saved plan holds its variables already; only ephemeral ones are given again")
	case o.Strict && manifest.Claim.Mode == model.Full:
		return errors.New("refused: --strict allows no plan on the whole state")
	}
	if err := o.checkBeyond(manifest); err != nil {
		return err
	}
	dir, err := scratch.New()
	if err != nil {
		return err
	}
	defer dir.Remove()
	if err := os.WriteFile(dir.Join("plan"), plan, 0o600); err != nil {
		return err
	}
	a.Notef("%s", manifest.Summary)
	return a.apply(ctx, o, p, manifest, dir.Join("plan"))
}

func (a *app) apply(ctx context.Context, o applyOptions, p plan.Planner, manifest planfile.Manifest, planFile string) error {
	args := o.commonArgs(a)
	if manifest.EphemeralVariables {
		args = append(args, o.Variables...)
	}
	record, err := apply.Applier{Workspace: p.Workspace, Binary: p.Binary, State: p.State, Streams: a.Streams,
		Output: a.binaryOutput(), LockTimeout: o.lockTimeout, Args: args}.Apply(ctx, manifest, planFile)
	if record.Outcome == "" {
		return err
	}
	return errors.Join(err, show(a, record, nil, func() {
		wrote := "no new version"
		if len(record.Versions) > 0 {
			wrote = "version " + numbers(record.Versions)
		}
		a.Notef("apply %s %s: %s", record.ID, record.Outcome, wrote)
	}))
}

func numbers(versions []int64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(versions), "[]"), " ", ", ")
}
