package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/kl/apply"
	"kld/internal/kl/engine"
	"kld/internal/kl/hcltext"
	"kld/internal/kl/plan"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/standin"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/model"
)

// errHandOver is how a call that kl has changed nothing for asks to go to the binary.
var errHandOver = errors.New("the call is the binary's")

// newStandIn serves the help. Main takes a real call before cobra can read any of its flags.
func newStandIn(product engine.Product) *cobra.Command {
	name := product.Program()
	return &cobra.Command{
		Use:   name + " ARGUMENTS...",
		Short: fmt.Sprintf("Take the command line of %s, and scope its plans and applies", name),
		Long: fmt.Sprintf(`Take the command line of %[1]s. A link to kl named kl-%[1]s does the same.

plan and apply cover what differs from kld's record, and -replace adds to that. show and apply read kl's saved plans.
Every other command, any option whose meaning kl cannot keep, and any backend but kld go to %[1]s unchanged.
If the backend has no credentials, init and the other commands that read no data source get kl's token.

Standard output, prompts and exit codes are those of %[1]s. KL_FAIL_ON takes the place of --fail-on.`, name),
		Example:            fmt.Sprintf("  kl %[1]s plan -out=change.tfplan\n  kl %[1]s apply change.tfplan\n  TG_TF_PATH=kl-%[1]s terragrunt run --all plan", name),
		DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return fmt.Errorf("kl's own flags do not go with `kl %s`; write that first, and the binary's flags after it", name)
		},
	}
}

// standIn carries out a command line of the binary, and returns the exit code that the binary would.
func (a *app) standIn(ctx context.Context, product engine.Product, args []string) int {
	call := standin.Parse(args)

	binary, err := engine.Find(ctx, engine.Search{Chdir: call.Chdir, Preferred: product, Only: true})
	if err != nil {
		a.report(ctx, err)
		return exitFailed
	}
	a.chdir = call.Chdir
	a.standsInFor = &binary

	code := 0
	if call.Kind == standin.ShowSaved {
		code, err = call.Show(ctx, binary, a.Streams)
	} else {
		err = a.keep(ctx, call)
	}

	if errors.Is(err, errHandOver) && ctx.Err() == nil {
		err = a.lendToken(ctx, args)
		if err == nil {
			err = binary.HandOver(args)
		}
	}
	if err != nil {
		code = a.report(ctx, err)
	}

	// The binaries have no code of their own for an interrupt.
	if code == exitInterrupted {
		return exitFailed
	}
	return code
}

// keep plans or applies on a slice, or returns errHandOver.
func (a *app) keep(ctx context.Context, call standin.Call) error {
	if call.Kind != standin.ApplySaved {
		if err := a.requireKeepable(ctx, call); err != nil {
			return err
		}
	}

	failOn, err := failOnInEnvironment()
	if err != nil {
		return err
	}

	commands := map[standin.Kind]workspace.Command{standin.Plan: workspace.Plan, standin.Apply: workspace.Apply, standin.ApplySaved: workspace.ApplySaved}
	planner, err := a.newPlanner(ctx, commands[call.Kind], call.Options)
	if err != nil {
		return err
	}
	invocation := planner.Invocation
	defer invocation.Close()

	if call.JSON && call.Kind != standin.ApplySaved {
		invocation.PlanOptions = append(invocation.PlanOptions, "-json")
		invocation.ApplyOptions = append(invocation.ApplyOptions, "-json")
	}

	kept := &keptCall{
		app:     a,
		call:    call,
		options: plan.Options{Replace: call.Replace, ReplaceAdds: true, AlwaysRunsBinary: true, FailOn: failOn},
		output:  &standin.ApplyOutput{Out: a.Out, Call: call},
	}
	kept.printer = a.newPlanPrinter(&planner, false)
	kept.planner = planner

	if call.Kind == standin.Plan {
		return kept.runPlan(ctx)
	}
	return kept.runApply(ctx)
}

// requireKeepable returns errHandOver unless the options allow a slice and the backend is kld.
func (a *app) requireKeepable(ctx context.Context, call standin.Call) error {
	if call.Kind == standin.HandOver && call.Obstacle == "" {
		return errHandOver
	}

	opened, err := workspace.Open(a.chdir)
	if err != nil || !standin.MayBeKld(opened.Backend) {
		return errHandOver
	}
	if call.Kind == standin.HandOver {
		a.Notef("kl: because of %s, %s runs on the whole state", call.Obstacle, a.standsInFor.Name())
		return errHandOver
	}

	// The planner connects again, and gives any warning then.
	quiet := *a
	quiet.Err = io.Discard
	s, err := quiet.open()
	if err != nil {
		return err
	}
	state, err := s.connectState(ctx)
	if err != nil {
		return err
	}
	a.jobToken = quiet.jobToken

	isKld, err := standin.IsKld(ctx, state.Client)
	if err == nil && !isKld {
		return errHandOver
	}
	return err
}

// failOnInEnvironment reads KL_FAIL_ON, since the binary's command line has no room for --fail-on.
func failOnInEnvironment() ([]reason.Code, error) {
	words := strings.Fields(strings.ReplaceAll(os.Getenv("KL_FAIL_ON"), ",", " "))

	codes, err := parseEach(words, parseReasonCode)
	if err != nil {
		return nil, fmt.Errorf("KL_FAIL_ON: %w", err)
	}
	return codes, nil
}

// keptCall is a plan or an apply of the binary's that kl carries out.
type keptCall struct {
	*app
	call    standin.Call
	planner plan.Planner
	options plan.Options
	printer *planPrinter
	output  *standin.ApplyOutput
	// printed is set once standard output has a plan, and it is too late to hand over.
	printed bool
}

func (k *keptCall) plan(ctx context.Context) (*plan.Result, error) {
	result, err := k.planner.Plan(ctx, k.options)
	if err == nil {
		return result, nil
	}

	// The binary would not keep to KL_FAIL_ON.
	mayHandOver := !k.printed && len(k.options.FailOn) == 0 && ctx.Err() == nil
	if !mayHandOver || !k.call.BinaryMayDoBetter(err) {
		return nil, err
	}

	k.Notef("kl: on a slice, %s; so %s runs on the whole state", ui.OneLine(err), k.standsInFor.Name())
	return nil, errHandOver
}

// print gives standard output to the binary's text alone.
func (k *keptCall) print(result *plan.Result) error {
	k.printed = true
	k.printer.printReasons(result.Reasons)
	k.Notef("kl: %s, in %s", result.Summary, k.planner.State.Name)

	_, err := k.Out.Write(result.Text)
	_, _ = k.Err.Write(result.Diagnostics)

	if unrefreshed := result.Trunk.Instances - result.Slice.Instances; unrefreshed > 0 {
		k.Notef("kl: not refreshed: %s; `kl drift` looks for drift in those", ui.Plural(unrefreshed, "instance"))
	}
	return err
}

func (k *keptCall) runPlan(ctx context.Context) error {
	invocation := k.planner.Invocation
	k.options.Untraced = invocation.Out == ""
	k.options.TextOnly = k.options.Untraced && !invocation.DetailedExitCode

	result, err := k.plan(ctx)
	if err != nil {
		return err
	}
	defer result.Close()

	if invocation.Out != "" {
		saved, err := savedForm(result, k.planner)
		if err != nil {
			return err
		}
		if err := planfile.Write(k.path(invocation.Out), saved, k.planner.State.Token, k.planner.Workspace.Backend.Password); err != nil {
			return err
		}
	}

	if err := k.print(result); err != nil {
		return err
	}
	if invocation.DetailedExitCode && result.HasChanges {
		return errHasChanges
	}
	return nil
}

func (k *keptCall) runApply(ctx context.Context) error {
	applier := k.newApplier(k.planner, apply.Guards{FailOn: k.options.FailOn})
	applier.Output = k.output

	var (
		record model.Apply
		err    error
	)
	if k.call.Kind == standin.ApplySaved {
		record, err = k.applySaved(ctx, applier)
	} else {
		if !k.planner.Invocation.AutoApprove {
			applier.Guards.Ask = k.ask
		}
		record, err = applier.PlanAndApply(ctx, k.propose)
	}

	// The apply stands, whatever becomes of its outputs.
	finishErr := k.output.Finish(func() ([]hcltext.Output, error) { return fetchOutputs(ctx, k.planner.State) })
	if finishErr != nil && model.KindOf(finishErr) != model.NotFound {
		k.Notef("kl: warning: the outputs cannot be shown: %s", ui.OneLine(finishErr))
	}
	return errors.Join(err, k.printApply(record, k.planner.State.Name))
}

func (k *keptCall) applySaved(ctx context.Context, applier apply.Applier) (model.Apply, error) {
	saved, err := planfile.Read(k.path(k.call.PlanFile))
	if err != nil {
		return model.Apply{}, err
	}
	return applier.ApplySaved(ctx, k.readied(saved))
}

func (k *keptCall) propose(ctx context.Context) (apply.Proposal, error) {
	result, err := k.plan(ctx)
	if err != nil {
		return apply.Proposal{}, err
	}
	defer result.Close()

	saved, err := savedForm(result, k.planner)
	if err != nil {
		return apply.Proposal{}, err
	}
	return apply.Proposal{Saved: k.readied(saved), HasChanges: result.HasChanges, JSON: result.JSON}, k.print(result)
}

// readied tells the output which plan is about to be applied. It has the binary apply even an empty one,
// for the sake of its closing lines.
func (k *keptCall) readied(saved planfile.Saved) planfile.Saved {
	k.output.WholeState = saved.Claim.Mode == model.Full
	saved.Empty = len(saved.Plan) == 0
	return saved
}

// ask puts the binary's question. Like the binary, it takes the answer from a pipe too.
func (k *keptCall) ask(ctx context.Context, _ model.StateName) error {
	_, _ = io.WriteString(k.Out, k.call.Question(k.standsInFor.Version.Product))

	answer, err := untilInterrupted(ctx, func() ([]byte, error) { return bufio.NewReader(k.In).ReadBytes('\n') })
	k.Printf("")
	if err != nil && len(answer) == 0 {
		return fmt.Errorf("error asking for approval: %w", err)
	}

	if strings.TrimSpace(string(answer)) != "yes" {
		k.Printf("Apply cancelled.")
		return apply.ErrFailed
	}
	return nil
}
