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

	typed := slices.Clone(args[:end])
	for i, word := range args[end:] {
		switch {
		case i == 0 && word == "--":
		case isViewOption(word):
			typed = append(typed, word)
		default:
			operands = append(operands, word)
		}
	}

	found, err := optionsFor(command.String(), typed)
	if err != nil {
		return nil, nil, err
	}
	return exported(found), operands, nil
}

// InitOptions reads the arguments of the binary's init, which takes no operand. Those of TF_CLI_ARGS* come first.
func InitOptions(args []string) ([]Option, error) {
	found, err := optionsFor("init", args)
	return exported(found), err
}

func exported(found []option) (options []Option) {
	for _, given := range found {
		options = append(options, Option{Name: given.name, Value: given.value, Word: given.String(), InEnvironment: given.variable != ""})
	}
	return options
}

// isViewOption is true of the options that the binaries pick out wherever they stand, even after a plan's file.
func isViewOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return slices.Contains([]string{"-no-color", "-compact-warnings", "-concise"}, word) ||
		slices.Contains([]string{"-consolidate-warnings", "-consolidate-errors", "-deprecation"}, name)
}
