package workspace

import (
	"slices"
	"strings"
)

// Option is one of the binary's options, for a caller that must judge it before there is an Invocation.
type Option struct {
	Name string
	// Value is "" if none was given.
	Value string
	// Word is the option as one argument.
	Word string
	// InEnvironment is set if TF_CLI_ARGS* gave it.
	InEnvironment bool
}

// SplitCommandLine reads the arguments of the binary's plan or apply. It returns the options in the order in which
// the binary would see them, those of TF_CLI_ARGS* included, and the operands that follow them.
func SplitCommandLine(command Command, args []string) (options []Option, operands []string, err error) {
	end := 0
	for end < len(args) && strings.HasPrefix(args[end], "-") && args[end] != "--" {
		if slices.Contains(valueOptions, strings.TrimLeft(args[end], "-")) {
			end++
		}
		end++
	}
	end = min(end, len(args))

	operands = args[end:]
	if len(operands) > 0 && operands[0] == "--" {
		operands = operands[1:]
	}

	found, err := optionsFor(command, args[:end])
	if err != nil {
		return nil, nil, err
	}
	for _, given := range found {
		options = append(options, Option{Name: given.name, Value: given.value, Word: given.String(), InEnvironment: given.variable != ""})
	}
	return options, operands, nil
}
