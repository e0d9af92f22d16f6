package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// showUsageOnWrongArguments adds to cobra's count of arguments what they should be.
func showUsageOnWrongArguments(command *cobra.Command) {
	if check := command.Args; check != nil {
		command.Args = func(cmd *cobra.Command, args []string) error {
			err := check(cmd, args)
			switch {
			case err == nil:
				return nil
			case cmd.HasSubCommands():
				return fmt.Errorf("%w; `%s --help` lists its commands", err, cmd.CommandPath())
			}
			return fmt.Errorf("wrong number of arguments; write `%s %s`", cmd.Parent().CommandPath(), cmd.Use)
		}
	}
	for _, child := range command.Commands() {
		showUsageOnWrongArguments(child)
	}
}

// withDoubleDashes lets long flags be written with one dash, as in tofu and terraform.
func withDoubleDashes(root *cobra.Command, args []string) []string {
	rewritten := make([]string, 0, len(args))
	command := root

	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return append(rewritten, args[i:]...)
		}

		// A word may name a subcommand, whose flags count from here on.
		if !strings.HasPrefix(arg, "-") {
			if sub, _, err := command.Find([]string{arg}); err == nil {
				command = sub
			}
			rewritten = append(rewritten, arg)
			continue
		}

		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		flag := command.Flag(name)
		if len(name) == 1 {
			flag = command.Flags().ShorthandLookup(name)
		} else if flag != nil || !isShorthandWithValue(command, arg) {
			// An unknown flag is then reported by its whole name.
			arg = "--" + strings.TrimLeft(arg, "-")
		}
		rewritten = append(rewritten, arg)

		// A value in the next word stays as it is, even if it starts with a dash.
		valueFollows := flag != nil && flag.NoOptDefVal == "" && !hasValue
		if valueFollows && i+1 < len(args) {
			i++
			rewritten = append(rewritten, args[i])
		}
	}
	return rewritten
}

// isShorthandWithValue reports whether a word is such as -fnetwork.tf, and no flag of the binaries.
func isShorthandWithValue(command *cobra.Command, arg string) bool {
	name, _, _ := strings.Cut(arg[1:], "=")
	if name == "" {
		// A lone dash stands for standard input.
		return true
	}

	_, isBinaryFlag := flagSignposts[name]
	return !isBinaryFlag && command.Flags().ShorthandLookup(name[:1]) != nil
}
