package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kld/internal/kl/plan"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
)

// scopeFlags are the options that plan and apply share.
type scopeFlags struct {
	// options takes the flags that need no parsing.
	options  plan.Options
	targets  []string
	replace  []string
	failOn   []string
	explain  bool
	markdown bool

	// binaryOptions are the options that the binaries have too, in the order in which they were typed.
	// The invocation merges them with TF_CLI_ARGS*.
	binaryOptions []string

	set *pflag.FlagSet
}

func (f *scopeFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()

	f.registerSelection(a, cmd)
	flags.StringArrayVar(&f.replace, "replace", nil, "select an instance and replace it; may be repeated")
	flags.BoolVar(&f.options.Destroy, "destroy", false, "destroy the selected resources and their dependents; with no selection, everything")
	flags.BoolVar(&f.options.RefreshOnly, "refresh-only", false, "only bring the state up to date with the selected resources; with no selection, with all")
	flags.BoolVar(&f.options.Full, "full", false, "plan the whole configuration on the whole state")
	flags.BoolVar(&f.options.Strict, "strict", false, "refuse to plan on the whole state, to destroy an orphan of unknown origin, or to undo an apply outside the selection")
	flags.StringSliceVar(&f.failOn, "fail-on", nil, "refuse a plan that has any of these reason `codes`, separated by commas; may be repeated")
	flags.StringVarP(&f.options.Message, "message", "m", "", "say why, for the history (KL_MESSAGE)")
	flags.BoolVar(&f.explain, "explain", false, "show what pulled each resource into the slice")

	f.registerVariables(flags)
	flags.Bool("refresh", true, "check the slice's resources for drift")
	flags.Int("parallelism", 0, "limit the binary's concurrent operations")
	flags.Bool("compact-warnings", false, "shorten the binary's warnings")
	flags.Duration("lock-timeout", 0, "how long an apply waits for locks and reservations")
	f.passOn(flags, "refresh", "parallelism", "compact-warnings", "lock-timeout")

	// Scripts pass this by habit; kl never prompts for variables.
	flags.Bool("input", false, "")
	_ = flags.MarkHidden("input")

	_ = cmd.RegisterFlagCompletionFunc("replace", a.completeAddress)
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(reasonCodes(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *scopeFlags) registerSelection(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	f.set = flags

	flags.StringArrayVarP(&f.options.Files, "file", "f", nil, "select a file or directory; may be repeated")
	flags.StringArrayVar(&f.targets, "target", nil, "select a resource or module by address; may be repeated")
	flags.StringVar(&f.options.ChangedSince, "changed-since", "", "select every file that this branch has changed since it left a git ref")

	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAddress)
}

func (f *scopeFlags) registerVariables(flags *pflag.FlagSet) {
	flags.String("var", "", "set a variable, as NAME=VALUE; may be repeated")
	flags.String("var-file", "", "load variables from a file; may be repeated")
	f.passOn(flags, "var", "var-file")
}

// passOn makes each use of some flags one of the binaryOptions.
func (f *scopeFlags) passOn(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		flag.Value = passedOn{Value: flag.Value, name: name, options: &f.binaryOptions}

		// The help would not recognise a zero duration in a type of kl's own.
		if flag.DefValue == "0s" {
			flag.DefValue = "0"
		}
	}
}

// passedOn is a flag that notes each of its uses, after checking it as usual.
type passedOn struct {
	pflag.Value
	name    string
	options *[]string
}

func (p passedOn) Set(text string) error {
	if err := p.Value.Set(text); err != nil {
		return err
	}

	value := p.String()
	switch {
	case p.name == "compact-warnings" && value == "true":
		// The binaries take no value for it.
		*p.options = append(*p.options, "-compact-warnings")
	case p.name == "compact-warnings", p.name == "parallelism" && value == "0":
	default:
		*p.options = append(*p.options, "-"+p.name+"="+value)
	}
	return nil
}

// selects reports whether any flag says what to plan.
func (f *scopeFlags) selects() bool {
	options := f.options
	return options.Selects() || len(f.targets)+len(f.replace) > 0 || options.Destroy || options.RefreshOnly || options.Full
}

// planOptions returns what to plan. Further arguments are files, as a shell leaves them after `-f *.tf`.
func (f *scopeFlags) planOptions(moreFiles []string) (options plan.Options, err error) {
	options = f.options
	if len(moreFiles) > 0 && len(options.Files) == 0 {
		return plan.Options{}, fmt.Errorf("unexpected %q; select a file with -f", moreFiles[0])
	}
	options.Files = slices.Concat(options.Files, moreFiles)

	options.Targets, err = parseEach(f.targets, addr.ParseTarget)
	if err != nil {
		return plan.Options{}, err
	}
	options.Replace, err = parseEach(f.replace, addr.ParseInstance)
	if err != nil {
		return plan.Options{}, err
	}
	options.FailOn, err = parseEach(f.failOn, parseReasonCode)
	if err != nil {
		return plan.Options{}, err
	}

	switch {
	case slices.Contains(options.Files, ""):
		// An unset shell variable must never widen a plan to everything.
		return plan.Options{}, errors.New("nothing is selected by an empty -f; name a file")
	case f.set.Changed("changed-since") && options.ChangedSince == "":
		return plan.Options{}, errors.New("nothing is selected by an empty --changed-since; name a git ref")
	case options.RefreshOnly && (options.Destroy || len(options.Replace) > 0):
		return plan.Options{}, errors.New("-refresh-only excludes -destroy and -replace")
	case options.Destroy && len(options.Replace) > 0:
		return plan.Options{}, errors.New("-destroy and -replace exclude each other")
	}
	return options, nil
}

func reasonCodes() []string {
	var codes []string
	for _, code := range reason.All {
		codes = append(codes, string(code))
	}
	return codes
}

// parseReasonCode refuses a mistyped code, which would guard against nothing.
func parseReasonCode(text string) (reason.Code, error) {
	codes := reasonCodes()
	if !slices.Contains(codes, text) {
		return "", fmt.Errorf("--fail-on names %q, which is no reason code; the codes are %s", text, ui.Some(codes, len(codes)))
	}
	return reason.Code(text), nil
}

// colourOptions turns the binary's colours off where they would not be seen as such.
func (a *app) colourOptions() []string {
	// The binary itself uses colours wherever it writes.
	if a.standsInFor != nil {
		return nil
	}

	if a.noColor || os.Getenv("NO_COLOR") != "" || !ui.IsTerminal(a.binaryOutput()) {
		return []string{"-no-color"}
	}
	return nil
}

// binaryOutput is where the binary's text goes. With --json, standard output is for the JSON alone.
func (a *app) binaryOutput() io.Writer {
	if a.json {
		return a.Err
	}
	return a.Out
}

func parseEach[T any](texts []string, parse func(string) (T, error)) ([]T, error) {
	parsed := make([]T, len(texts))
	for i, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil, err
		}
		parsed[i] = value
	}
	return parsed, nil
}
