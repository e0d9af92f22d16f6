package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// newApplies makes `kl applies`, which does the same as `kl applies list`.
func (a *app) newApplies() *cobra.Command {
	cmd := a.newAppliesList("applies")
	cmd.AddCommand(a.newAppliesList("list"), a.newAppliesAbort())
	return cmd
}

func (a *app) newAppliesList(use string) *cobra.Command {
	var limit listLimit

	cmd := &cobra.Command{
		Use:     use,
		Short:   "List past and running applies",
		Example: "  kl applies\n  kl applies --limit 0 --json",
		Args:    cobra.NoArgs,
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			found, err := state.Applies(ctx, limit.toFetch())
			found.Applies = cutList(a.Streams, found.Applies, limit)
			return show(a, found, err, func() { a.printApplies(found.Applies) })
		}),
	}

	cmd.Flags().IntVar((*int)(&limit), "limit", 50, "list at most this many; 0 for all")
	return cmd
}

func (a *app) newAppliesAbort() *cobra.Command {
	return &cobra.Command{
		Use:   "abort ID",
		Short: "End a stuck apply and free its reservations",
		Long: "End a stuck apply and free its reservations. If its kl is alive, it interrupts the binary.\n" +
			"Whatever the binary saves afterwards is kept for `kl recover`.",
		Example: "  kl applies abort 0b9c1f0e-5c1d-4a0e-9d57-2f3a6f1c7b11",
		Args:    cobra.ExactArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			id, err := uuid.Parse(args[0])
			if err != nil {
				return fmt.Errorf("%q is not the id of an apply; `kl status` shows them", args[0])
			}

			ended, err := state.FinishApply(ctx, id, api.FinishApply{Outcome: model.Aborted})
			return show(a, ended, err, func() { a.Printf("The apply %s has ended as %s.", id, ended.Outcome) })
		}),
	}
}

func (a *app) printApplies(applies []model.Apply) {
	table(a, "id started actor who mode outcome writes reads versions scope keys commit message job", applies, func(apply model.Apply) []string {
		return []string{
			apply.ID.String(),
			ui.Time(apply.StartedAt),
			apply.Actor,
			apply.Who,
			string(apply.Mode),
			string(apply.Outcome),
			ui.Count(apply.Exclusive),
			ui.Count(apply.Shared),
			numbers(apply.Versions),
			shorten(strings.Join(apply.Scope, " ")),
			briefKeys(apply.Keys),
			commitCell(apply.Source),
			messageCell(apply.Source),
			jobCell(apply.Source),
		}
	})
}

// briefKeys names the first few keys of each narrowing, as in module.service["a", "b"].
func briefKeys(keys slice.Keys) string {
	const shown = 3

	parts := make([]string, len(keys))
	for i, narrowing := range keys {
		quoted := make([]string, len(narrowing.Keys))
		for j, key := range narrowing.Keys {
			quoted[j] = strconv.Quote(key)
		}
		parts[i] = narrowing.Of.String() + "[" + ui.Some(quoted, shown) + "]"
	}
	return shorten(strings.Join(parts, " "))
}
