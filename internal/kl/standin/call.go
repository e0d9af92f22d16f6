package standin

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
	"kld/pkg/addr"
)

// Kind says what kl does with a call.
type Kind int

// The kinds of call.
const (
	// HandOver leaves the call to the binary.
	HandOver Kind = iota
	// Plan and Apply are scoped as with no selection.
	Plan
	Apply
	// ApplySaved and ShowSaved name a saved plan of kl, which the binary cannot read.
	ApplySaved
	ShowSaved
)

// Call is a command line of the binary.
type Call struct {
	Kind Kind
	// Chdir is the -chdir option, or "".
	Chdir string
	// Obstacle names the option, if any, for which a plan or an apply is handed over.
	Obstacle string

	// Options are those that were typed, without the ones that have a field here. For ShowSaved they are as typed,
	// and PlanArgument is the index of the one that ends with the PlanFile.
	Options      []string
	PlanArgument int
	PlanFile     string

	Replace []addr.Instance
	JSON    bool
	// MayPrompt is set if the binary would ask for a variable that has no value.
	MayPrompt     bool
	NoColor       bool
	ShowSensitive bool
}

// The options that mean the same on a slice. Any other, and so any that a later binary adds, is an obstacle.
var (
	sharedOptions = []string{
		"var", "var-file", "replace", "refresh", "parallelism", "input", "lock", "lock-timeout", "json", "no-color",
		"compact-warnings", "consolidate-warnings", "consolidate-errors", "concise", "deprecation", "show-sensitive",
	}
	ownOptions = map[Kind][]string{
		Plan:  {"out", "detailed-exitcode"},
		Apply: {"auto-approve"},
	}
)

// Parse decides on the binary's arguments. What it cannot read is handed over, so that the binary reports it.
func Parse(args []string) Call {
	var call Call
	if len(args) > 0 && strings.HasPrefix(args[0], "-chdir=") {
		call.Chdir = strings.TrimPrefix(args[0], "-chdir=")
		args = args[1:]

		if call.Chdir == "" {
			return call
		}
	}
	if len(args) == 0 || slices.ContainsFunc(args, asksAboutBinary) {
		return call
	}

	switch args[0] {
	case "plan":
		return call.withOptions(Plan, workspace.Plan, args[1:])
	case "apply":
		return call.withOptions(Apply, workspace.Apply, args[1:])
	case "show":
		return call.withShown(args[1:])
	}
	return call
}

// asksAboutBinary is true of the words that the binaries act on wherever they stand.
func asksAboutBinary(arg string) bool {
	return slices.Contains([]string{"-h", "-help", "--help", "-v", "-version", "--version"}, arg)
}

// Path resolves a file's name after -chdir.
func (c Call) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.Chdir, name)
}

func (c Call) handedOver(obstacle string) Call {
	return Call{Kind: HandOver, Chdir: c.Chdir, Obstacle: obstacle}
}

func (c Call) withShown(args []string) Call {
	for i, arg := range args {
		// OpenTofu also takes the file as an option.
		name := strings.TrimPrefix(strings.TrimPrefix(arg, "--plan="), "-plan=")
		if planfile.Is(c.Path(name)) {
			return Call{Kind: ShowSaved, Chdir: c.Chdir, Options: args, PlanArgument: i, PlanFile: name}
		}
	}
	return c
}

func (c Call) withOptions(kind Kind, command workspace.Command, args []string) Call {
	options, operands, err := workspace.SplitCommandLine(command, args)
	if err != nil {
		return c
	}

	c.Kind = kind
	if len(operands) > 0 {
		if kind != Apply || len(operands) > 1 || !planfile.Is(c.Path(operands[0])) {
			return c.handedOver("")
		}
		c.Kind = ApplySaved
		c.PlanFile = operands[0]
	}

	c.JSON = isOn(options, "json", false)
	c.NoColor = isOn(options, "no-color", false)
	c.ShowSensitive = isOn(options, "show-sensitive", false)

	inputByDefault, err := strconv.ParseBool(os.Getenv("TF_INPUT"))
	c.MayPrompt = !c.JSON && isOn(options, "input", true) && (err != nil || inputByDefault)

	// The binary refuses this, since it cannot ask.
	if c.Kind == Apply && c.JSON && !isOn(options, "auto-approve", false) {
		return c.handedOver("")
	}

	for _, option := range options {
		// Only kl can apply its plan, whatever the options.
		if c.Kind != ApplySaved && !c.keeps(option) {
			return c.handedOver("-" + option.Name)
		}
		c.add(option)
	}
	return c
}

// keeps reports whether kl can give an option the meaning that it has for the binary.
func (c Call) keeps(option workspace.Option) bool {
	switch option.Name {
	case "json":
		// An Invocation refuses this in TF_CLI_ARGS*, and -replace too.
		_, err := strconv.ParseBool(option.Value)
		return !option.InEnvironment && (option.Value == "" || err == nil)

	case "replace":
		_, err := addr.ParseInstance(option.Value)
		return !option.InEnvironment && err == nil

	case "lock":
		// kl's applies always reserve what they change.
		return c.Kind == Plan || isOn([]workspace.Option{option}, "lock", true)

	case "var-file":
		// A pipe can be read only once, and the call may yet be handed over after kl has tried it.
		info, err := os.Stat(c.Path(option.Value))
		return err == nil && info.Mode().IsRegular()
	}
	return slices.Contains(sharedOptions, option.Name) || slices.Contains(ownOptions[c.Kind], option.Name)
}

func (c *Call) add(option workspace.Option) {
	switch {
	case option.InEnvironment:
		// The Invocation reads it from there.
	case c.Kind == ApplySaved:
		c.Options = append(c.Options, option.Word)
	case option.Name == "replace":
		instance, _ := addr.ParseInstance(option.Value) // keeps has checked it
		c.Replace = append(c.Replace, instance)
	case option.Name != "json":
		c.Options = append(c.Options, option.Word)
	}
}

// isOn returns the last value of a boolean option.
func isOn(options []workspace.Option, name string, byDefault bool) bool {
	for _, option := range slices.Backward(options) {
		if option.Name == name {
			value, _ := strconv.ParseBool(option.Value) // whoever carries out the call reports a bad one
			return value || option.Value == ""
		}
	}
	return byDefault
}
