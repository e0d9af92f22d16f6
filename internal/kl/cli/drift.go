package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/drift"
	"kld/internal/kl/workspace"
	"kld/internal/ui"
	"kld/pkg/model"
)

// mostJobs is the highest default for --jobs. Each job has ten calls to a provider under way, and more invite throttling.
const mostJobs = 4

type driftFlags struct {
	scopeFlags
	run              drift.Options
	list             bool
	detailedExitCode bool
}

func (a *app) newDrift() *cobra.Command {
	var flags driftFlags
	cmd := &cobra.Command{
		Use:   "drift [-f FILE...]",
		Short: "Look for drift, slice by slice, where it was last looked for longest ago",
		Long: `Look for what has changed behind Terraform's back, slice by slice.

kl checks first what was checked longest ago, and tells kld of each slice as it ends.
The next plan with no selection takes in what has drifted. The command takes no lock,
never changes the state, and needs only the role read.

It exits with 1 if anything that it has tried could not be checked.`,
		Example: "  kl drift --budget 20m\n  kl drift --limit 5000 -detailed-exitcode\n  kl drift -f network.tf\n  kl drift --list",
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.list {
				return a.listDrift(cmd, &flags, args)
			}
			return a.runDrift(cmd.Context(), &flags, args)
		},
	}

	set := cmd.Flags()
	flags.registerSelection(a, cmd)
	flags.registerVariables(set)
	set.IntVar(&flags.run.Limit, "limit", 0, "check about so many `instances`")
	set.Var((*ui.Duration)(&flags.run.Budget), "budget", "start no slice that is likely to end after so much time")
	set.IntVar(&flags.run.Jobs, "jobs", min(mostJobs, runtime.GOMAXPROCS(0)), "how many slices to plan side by side")
	set.IntVar(&flags.run.SliceSize, "slice-size", 500, "about how many `instances` to check in one slice")
	set.BoolVar(&flags.list, "list", false, "show what earlier checks have found, and run nothing")
	set.BoolVar(&flags.detailedExitCode, "detailed-exitcode", false, "exit with 2 if there is drift")
	set.Int("parallelism", 0, "limit the concurrent operations of each slice")
	flags.passOn(set, "parallelism")
	set.Lookup("budget").DefValue = "0"
	return cmd
}

// driftOptions refuses a zero, so that an unset shell variable never widens a run to everything.
func (f *driftFlags) driftOptions(args []string) (options drift.Options, err error) {
	options = f.run
	switch {
	case f.set.Changed("limit") && options.Limit < 1, options.Jobs < 1, options.SliceSize < 1:
		return drift.Options{}, errors.New("--limit, --jobs and --slice-size must be above zero")
	case f.set.Changed("budget") && options.Budget == 0:
		return drift.Options{}, errors.New("--budget must be above zero")
	}

	options.Selection, err = f.planOptions(args)
	return options, err
}

func (a *app) runDrift(ctx context.Context, flags *driftFlags, args []string) error {
	options, err := flags.driftOptions(args)
	if err != nil {
		return err
	}

	// The binary's errors are read, to find out which blocks are to blame.
	a.noColor = true
	planner, err := a.newPlanner(ctx, workspace.Plan, flags.binaryOptions)
	if err != nil {
		return err
	}
	defer planner.Invocation.Close()

	progress := &driftProgress{app: a, shown: map[string]bool{}}
	options.Progress = progress.advance
	options.Failed = progress.showFailure

	result, err := drift.Run(ctx, planner, options)
	progress.clear()
	if err := show(a, result, err, func() { a.printDriftRun(result) }); err != nil {
		return err
	}

	if len(result.NotChecked) > 0 {
		return fmt.Errorf("%s could not be checked", ui.Plural(notChecked(result), "instance"))
	}
	return flags.exitFor(result.Drift)
}

func (f *driftFlags) exitFor(findings []model.Finding) error {
	if f.detailedExitCode && len(findings) > 0 {
		return errHasChanges
	}
	return nil
}

func notChecked(result drift.Result) int {
	instances := 0
	for _, failure := range result.NotChecked {
		instances += failure.Instances
	}
	return instances
}

func (a *app) printDriftRun(result drift.Result) {
	a.printFindings(result.Drift)
	a.Printf("Checked %s, and found drift in %s.", ui.Plural(result.Checked, "instance"), ui.Count(len(result.Drift)))

	for _, failure := range result.NotChecked {
		a.Printf("Not checked: %s: %s", ui.Some(failure.Addresses, 3), failure.Error)
	}
	if result.Elsewhere > 0 {
		a.Printf("Left to another run: %s.", ui.Plural(result.Elsewhere, "instance"))
	}
	if result.Remaining > 0 {
		a.Printf("Left for later: %s.", ui.Plural(result.Remaining, "instance"))
	}
	if len(result.Drift) > 0 {
		a.Printf("`kl apply` undoes drift, and `kl apply -refresh-only --target ADDRESS` accepts it.")
	}
}

func (a *app) printFindings(findings []model.Finding) {
	if len(findings) == 0 {
		return
	}

	table(a, "ADDRESS CHANGE ATTRIBUTES", findings, func(finding model.Finding) []string {
		return []string{finding.Address.String(), string(finding.Change), strings.Join(finding.Attributes, ", ")}
	})
}

func (a *app) listDrift(cmd *cobra.Command, flags *driftFlags, args []string) error {
	var needless []string
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "list" && flag.Name != "detailed-exitcode" {
			needless = append(needless, "--"+flag.Name)
		}
	})
	if needless = append(needless, args...); len(needless) > 0 {
		return fmt.Errorf("--list shows all findings and runs nothing, so it does not go with %s", needless[0])
	}

	return a.onState(func(ctx context.Context, state client.State, _ []string) error {
		known, err := state.Drift(ctx)
		if err := show(a, known, err, func() { a.printKnownDrift(known) }); err != nil {
			return err
		}
		return flags.exitFor(known.Drift)
	})(cmd, args)
}

func (a *app) printKnownDrift(known api.Drift) {
	if known.Coverage.Instances == 0 {
		a.Printf("Nothing that kld can see in this state can drift.")
		return
	}

	a.printFindings(known.Drift)
	a.Printf("Drift is known in %s of %s. %s",
		ui.Count(len(known.Drift)), ui.Plural(known.Coverage.Instances, "instance"), describeChecks(known.Coverage))
}

// describeChecks says in a sentence how old the checks for drift are. The state must hold something that can drift.
func describeChecks(coverage model.Coverage) string {
	if coverage.OldestCheck == nil {
		return "Drift has never been looked for."
	}

	// The age is by the database's clock, which this machine's may differ from.
	age := time.Duration(coverage.OldestCheckAge * float64(time.Second))
	when := humanize.Time(time.Now().Add(-max(age, time.Second)))

	if coverage.Unchecked > 0 {
		return fmt.Sprintf("Drift has never been looked for in %s, and the oldest check of the others was %s.", ui.Plural(coverage.Unchecked, "instance"), when)
	}
	return fmt.Sprintf("The oldest check for drift was %s.", when)
}

// driftProgress shows how a run is going: with a bar on a terminal, and otherwise with a line for each slice.
type driftProgress struct {
	*app
	bar *progressbar.ProgressBar
	// shown holds the errors whose diagnostics have been printed. Missing credentials would give the same for every slice.
	shown map[string]bool
}

func (p *driftProgress) advance(done, total int) {
	if !ui.IsTerminal(p.Err) {
		p.Notef("drift: %s of %s", ui.Count(done), ui.Plural(total, "instance"))
		return
	}

	if p.bar == nil {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.Err), progressbar.OptionSetDescription("drift"), progressbar.OptionShowCount())
	}
	p.bar.ChangeMax(total)
	_ = p.bar.Set(done)
}

func (p *driftProgress) showFailure(failure drift.Failure) {
	if p.shown[failure.Error] {
		return
	}
	p.shown[failure.Error] = true

	p.clear()
	_, _ = p.Err.Write([]byte(failure.Diagnostics))
}

func (p *driftProgress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
