package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/model"
)

func (a *app) newShare() *cobra.Command {
	open := &cobra.Command{
		Use:   "open ENVIRONMENT",
		Short: "Open the state's outputs to another environment",
		Long: `Open all the outputs of the state, also the sensitive ones, to another environment.

Whoever has the role outputs, read, write or admin there can then read them with their own token, and nothing else of the state.`,
		Example: "  kl share open dev --state prod/network",
		Args:    cobra.ExactArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			err := state.OpenOutputs(ctx, args[0])
			return a.confirm(err, "The outputs of %s are open to %s, at %s", state.Name, args[0], state.URL("outputs"))
		}),
	}

	list := &cobra.Command{
		Use:     "list [ENVIRONMENT]",
		Short:   "List which outputs of an environment are open to others",
		Example: "  kl share list prod",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			environment := c.state.Environment
			if len(args) > 0 {
				environment = args[0]
			}
			if environment == "" {
				return errors.New("name the environment, as in `kl share list prod`")
			}

			found, err := c.Shares(ctx, environment)
			return show(a, found, err, func() { a.printShares(found.Shares) })
		}),
	}

	closeOutputs := &cobra.Command{
		Use:     "close ENVIRONMENT",
		Short:   "Close the state's outputs to an environment",
		Example: "  kl share close dev --state prod/network",
		Args:    cobra.ExactArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			err := state.CloseOutputs(ctx, args[0])
			return a.confirm(err, "The outputs of %s are closed to %s. States there keep the values that they have read.", state.Name, args[0])
		}),
	}

	return parent("share", "Let another environment read a state's outputs", open, list, closeOutputs)
}

func (a *app) printShares(shares []model.Share) {
	table(a, "state recipient creator created", shares, func(share model.Share) []string {
		return []string{share.State, share.Recipient, share.CreatedBy, ui.Time(share.CreatedAt)}
	})
}

func (a *app) newReaders() *cobra.Command {
	return &cobra.Command{
		Use:     "readers",
		Short:   "List the states that read this one's outputs",
		Example: "  kl readers --state prod/network",
		Args:    cobra.ExactArgs(0),
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			found, err := state.Readers(ctx)
			if found.SharedOutOfView {
				a.Notef("The outputs are also open to an environment that you may not view. Readers there are not listed.")
			}
			return show(a, found, err, func() { a.printReaders(found.Readers) })
		}),
	}
}

func (a *app) printReaders(readers []api.Reader) {
	table(a, "state outputs", readers, func(reader api.Reader) []string {
		switch {
		case reader.Outputs == nil:
			return []string{reader.State, "(any)"}
		case len(reader.Outputs) == 0:
			return []string{reader.State, "(none)"}
		}
		return []string{reader.State, strings.Join(reader.Outputs, ", ")}
	})
}
