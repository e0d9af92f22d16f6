package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"kld/internal/kl/plan"
	"kld/internal/ui"
	"kld/pkg/addr"
)

// scopeFlags are the options that plan and apply share.
type scopeFlags struct {
	plan.Options
	targets, replace                  []string
	refresh, explain, compactWarnings bool
	parallelism                       int
	lockTimeout                       time.Duration
}

// passedOn collects -var and -var-file in one list, since their order decides which wins.
type passedOn struct {
	option string
	args   *[]string
}

func (p passedOn) Set(value string) error {
	*p.args = append(*p.args, "-"+p.option+"="+value)
	return nil
}
func (p passedOn) String() string { return "" }
func (p passedOn) Type() string   { return "string" }

func (f *scopeFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.Files, "file", "f", nil, "select a file or directory; may be repeated")
	flags.StringArrayVar(&f.targets, "target", nil, "select a resource or module by address; may be repeated")
	flags.StringVar(&f.ChangedSince, "changed-since", "", "select every file that this branch has changed since it left a git ref")
	flags.StringArrayVar(&f.replace, "replace", nil, "select an instance and replace it; may be repeated")
	flags.BoolVar(&f.Destroy, "destroy", false, "destroy the selected resources and their dependents")
	flags.BoolVar(&f.Strict, "strict", false, "refuse to plan on the whole state, to destroy an orphan of unknown origin, or to undo an apply outside the selection")
	flags.BoolVar(&f.Full, "full", false, "plan the whole configuration on the whole state")
	flags.BoolVar(&f.explain, "explain", false, "show what pulled each resource into the slice")
	flags.Var(passedOn{"var", &f.Variables}, "var", "set a variable, as NAME=VALUE; may be repeated")
	flags.Var(passedOn{"var-file", &f.Variables}, "var-file", "load variables from a file; may be repeated")
	flags.BoolVar(&f.refresh, "refresh", true, "check the slice's resources for drift")
	flags.IntVar(&f.parallelism, "parallelism", 0, "limit the binary's concurrent operations")
	flags.BoolVar(&f.compactWarnings, "compact-warnings", false, "shorten the binary's warnings")
	flags.DurationVar(&f.lockTimeout, "lock-timeout", 0, "how long an apply waits for locks and reservations")
	// Scripts pass this by habit; kl never prompts for variables.
	flags.Bool("input", false, "")
	_ = flags.MarkHidden("input")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAddress)
	_ = cmd.RegisterFlagCompletionFunc("replace", a.completeAddress)
}

// options returns what to plan. Further arguments are files, as a shell leaves them after `-f *.tf`.
func (f *scopeFlags) options(a *app, moreFiles []string) (o plan.Options, err error) {
	o = f.Options
	if len(moreFiles) > 0 && len(o.Files) == 0 {
		return o, fmt.Errorf("unexpected %q; select a file with -f", moreFiles[0])
	}
	o.Files = append(o.Files, moreFiles...)
	if o.Targets, err = parseEach(f.targets, addr.ParseTarget); err != nil {
		return o, err
	}
	if o.Replace, err = parseEach(f.replace, addr.ParseInstance); err != nil {
		return o, err
	}
	switch {
	case !o.Selects() && !o.Full, slices.Contains(o.Files, ""):
		return o, errors.New("nothing is selected; name a file with -f, or use --target, --changed-since or --full")
	case o.Destroy && len(o.Replace) > 0:
		return o, errors.New("-destroy and -replace exclude each other")
	}
	if o.Args = f.commonArgs(a); !f.refresh {
		o.Args = append(o.Args, "-refresh=false")
	}
	return o, nil
}

// commonArgs are the binary's arguments for both plan and apply.
func (f *scopeFlags) commonArgs(a *app) (args []string) {
	if a.noColor || os.Getenv("NO_COLOR") != "" || !ui.IsTerminal(a.binaryOutput()) {
		args = append(args, "-no-color")
	}
	if f.parallelism != 0 {
		args = append(args, "-parallelism="+strconv.Itoa(f.parallelism))
	}
	if f.compactWarnings {
		args = append(args, "-compact-warnings")
	}
	return args
}

// binaryOutput is where the binary's text goes. With --json, standard output is for the JSON alone.
func (a *app) binaryOutput() io.Writer {
	if a.json {
		return a.Err
	}
	return a.Out
}

func parseEach[T any](texts []string, parse func(string) (T, error)) (parsed []T, err error) {
	parsed = make([]T, len(texts))
	for i, text := range texts {
		if parsed[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}
