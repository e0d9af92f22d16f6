package workspace

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// Command is what the user asked for. It decides which of TF_CLI_ARGS_plan and TF_CLI_ARGS_apply counts.
type Command int

const (
	// Plan only plans.
	Plan Command = iota
	// Apply plans and applies. As in the binaries, TF_CLI_ARGS_apply then counts for the plan too.
	Apply
	// ApplySaved applies a saved plan.
	ApplySaved
)

func (c Command) String() string {
	if c == Plan {
		return "plan"
	}
	return "apply"
}

// Invocation is the command line, TF_CLI_ARGS*, TF_VAR_* and the variable files as one value. Every run of the
// binary gets its options from here, and never sees TF_CLI_ARGS* itself.
type Invocation struct {
	// Variables are where the root module's variables get their values, lowest precedence first.
	Variables []VariableSource

	// These options are kl's to carry out.
	Out              string
	DetailedExitCode bool
	AutoApprove      bool
	LockTimeout      time.Duration

	// PlanOptions and ApplyOptions are passed on to the binary. They hold no variables; see VariableOptions.
	PlanOptions  []string
	ApplyOptions []string

	// Warnings are for the user.
	Warnings []string

	// spooled are the temporary copies of variable files that can be read only once.
	spooled []string
}

// ReadInvocation merges the binary's options from the command line, such as "-var=size=2", with the environment.
// It lists the variable files and parses none. The caller must Close the result.
func (w *Workspace) ReadInvocation(command Command, commandLine []string) (*Invocation, error) {
	options, err := optionsFor(command.String(), commandLine)
	if err != nil {
		return nil, err
	}

	automatic, err := w.automaticFiles()
	if err != nil {
		return nil, err
	}
	invocation := &Invocation{Variables: append(environmentVariables(), automatic...)}

	for _, given := range options {
		if given.setsVariables() {
			err = invocation.addVariables(w, given)
		} else {
			err = invocation.addOption(command, given)
		}
		if err != nil {
			invocation.Close()
			return nil, err
		}
	}

	if command == Apply {
		invocation.warnOfPlanVariables(options)
	}
	return invocation, nil
}

// Close removes the invocation's temporary files.
func (i *Invocation) Close() {
	for _, path := range i.spooled {
		_ = os.Remove(path)
	}
}

// optionsFor returns the options in the order in which the binary would see them. A later one wins.
func optionsFor(command string, commandLine []string) ([]option, error) {
	forCommand, err := optionsInEnvironment("TF_CLI_ARGS_" + command)
	if err != nil {
		return nil, err
	}
	forAll, err := optionsInEnvironment("TF_CLI_ARGS")
	if err != nil {
		return nil, err
	}
	typed, err := parseOptions(commandLine, "")
	if err != nil {
		return nil, err
	}
	return slices.Concat(forCommand, forAll, typed), nil
}

func (i *Invocation) addOption(command Command, given option) (err error) {
	onlyFor := func(owner Command) error {
		if command.String() == owner.String() {
			return nil
		}
		return fmt.Errorf("%s holds -%s, which is no option of %s; move it to TF_CLI_ARGS_%s", given.origin(), given.name, command, owner)
	}

	switch given.name {
	case "out":
		i.Out = given.value
		return onlyFor(Plan)

	case "detailed-exitcode":
		i.DetailedExitCode, err = given.asBool()
		if err != nil {
			return err
		}
		return onlyFor(Plan)

	case "auto-approve":
		i.AutoApprove, err = given.asBool()
		if err != nil {
			return err
		}
		return onlyFor(Apply)

	case "lock-timeout":
		i.LockTimeout, err = given.asDuration()
		return err

	case "input", "lock":
		// kl never prompts for a variable. Its plans take no lock, and its applies always do.

	case "destroy", "refresh-only", "target", "target-file", "exclude", "exclude-file", "replace", "invoke":
		// A saved plan has its scope already, and the binaries ignore these with one.
		if command != ApplySaved {
			return fmt.Errorf("%s holds -%s, which would change what kl plans; unset it, and give kl the option", given.origin(), given.name)
		}

	case "json", "generate-config-out":
		if command != ApplySaved {
			return fmt.Errorf("%s holds -%s, which kl cannot pass on to a plan; unset it", given.origin(), given.name)
		}
		i.ApplyOptions = append(i.ApplyOptions, given.String())

	case "refresh":
		i.PlanOptions = append(i.PlanOptions, given.String())

	case "suppress-forget-errors":
		i.ApplyOptions = append(i.ApplyOptions, given.String())
		return onlyFor(Apply)

	default:
		// The binary reports an option that it does not know.
		i.PlanOptions = append(i.PlanOptions, given.String())
		i.ApplyOptions = append(i.ApplyOptions, given.String())
	}
	return nil
}

// warnOfPlanVariables is for those who expect an apply's plan to be the one that `kl plan` has just shown.
func (i *Invocation) warnOfPlanVariables(applyOptions []option) {
	planOptions, _ := optionsInEnvironment("TF_CLI_ARGS_plan") // an apply has no business refusing it
	for _, planned := range planOptions {
		repeated := slices.ContainsFunc(applyOptions, func(applied option) bool { return applied.String() == planned.String() })
		if planned.setsVariables() && !repeated {
			i.Warnings = append(i.Warnings, "TF_CLI_ARGS_plan sets variables that this apply does not get; as in the binaries, it reads TF_CLI_ARGS_apply")
			return
		}
	}
}
