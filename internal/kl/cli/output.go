package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"kld/internal/kl/client"
	"kld/internal/kl/hcltext"
	"kld/internal/ui"
)

func (a *app) newOutput() *cobra.Command {
	var raw, showSensitive bool

	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Show the root module's outputs",
		Long: `Show the root module's outputs, without reading the rest of the state.

As in tofu and terraform, a sensitive value is hidden only in the list: NAME, -raw and -json print it.`,
		Example: "  kl output\n  kl output -raw vpc_id\n  kl output -json --state prod/network",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			if raw && (a.json || len(args) == 0) {
				return errors.New("-raw needs the name of one output, and excludes -json")
			}

			outputs, err := fetchOutputs(ctx, state)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return a.printOutputs(outputs, showSensitive)
			}

			found := slices.IndexFunc(outputs, func(output hcltext.Output) bool { return output.Name == args[0] })
			if found < 0 {
				return fmt.Errorf("%s has no output %q; a new one appears with the next apply", state.Name, args[0])
			}
			return a.printOutput(outputs[found], raw)
		}),
	}

	cmd.Flags().BoolVar(&raw, "raw", false, "print a string, a number or a bool as it is, with no quotes and no newline")
	cmd.Flags().BoolVar(&showSensitive, "show-sensitive", false, "show sensitive values in the list too")
	return cmd
}

func fetchOutputs(ctx context.Context, state client.State) ([]hcltext.Output, error) {
	entries, err := state.Outputs(ctx)
	if err != nil {
		return nil, err
	}
	return hcltext.ReadOutputs(entries)
}

func (a *app) printOutputs(outputs []hcltext.Output, showSensitive bool) error {
	if a.json {
		byName := map[string]hcltext.Output{}
		for _, output := range outputs {
			byName[output.Name] = output
		}
		return ui.JSON(a.Streams, byName)
	}

	if len(outputs) == 0 {
		a.Notef("The state has no outputs.")
	}
	_, err := io.WriteString(a.Out, hcltext.Outputs(outputs, showSensitive))
	return err
}

func (a *app) printOutput(output hcltext.Output, raw bool) error {
	if a.json {
		return json.NewEncoder(a.Out).Encode(output.Value)
	}
	if !raw {
		_, err := fmt.Fprintln(a.Out, output.Text())
		return err
	}

	text, err := output.Raw()
	if err != nil {
		return err
	}
	_, err = io.WriteString(a.Out, text)
	return err
}
