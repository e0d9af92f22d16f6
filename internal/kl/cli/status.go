package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/plan"
	"kld/internal/kl/workspace"
	"kld/internal/ui"
	"kld/pkg/model"
)

func (a *app) newStatus() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the state's lock, running applies and kept saves",
		Example: "  kl status\n  kl status --state prod/network --json",
		Args:    cobra.NoArgs,
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			status, err := state.Status(ctx)
			return show(a, status, err, func() {
				switch head := status.Head; {
				case head == nil:
					a.Printf("%s has not been written yet.", state.Name)
				case head.Deleted:
					a.Printf("%s was deleted at version %d.", state.Name, head.Number)
				default:
					a.Printf("%s is at version %d (serial %d), written %s by %s: %s.", state.Name, head.Number, head.Serial,
						ui.Time(head.CreatedAt), head.Actor, contentOf(head.Version))
				}
				if lock := status.Lock; lock != nil {
					a.Printf("Locked since %s by %s (%s) for %s; lock ID %s.", ui.Time(lock.Since), lock.Actor, lock.Who, lock.Operation, lock.ID)
				} else if len(status.Applies) == 0 {
					a.Printf("No lock, and no apply is running.")
				}
				if len(status.Applies) > 0 {
					a.Printf("\nRunning applies:")
					a.printApplies(status.Applies)
				}
				if len(status.Recoveries) > 0 {
					a.Printf("\nKept saves, which `kl recover ID` previews:")
					a.printRecoveries(status.Recoveries)
				}
			})
		}),
	}
}

func (a *app) printApplies(applies []model.Apply) {
	table(a, "id started actor who mode outcome writes reads versions scope", applies, func(r model.Apply) []string {
		return []string{r.ID.String(), ui.Time(r.StartedAt), r.Actor, r.Who, string(r.Mode), string(r.Outcome),
			ui.Count(r.Exclusive), ui.Count(r.Shared), numbers(r.Versions), shorten(strings.Join(r.Scope, " "))}
	})
}

func (a *app) newApplies() *cobra.Command {
	var limit int
	list := func(use string) *cobra.Command {
		cmd := &cobra.Command{
			Use:     use,
			Short:   "List past and running applies",
			Example: "  kl applies\n  kl applies --limit 0 --json",
			Args:    cobra.NoArgs,
			RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
				found, err := state.Applies(ctx, limit)
				return show(a, found, err, func() { a.printApplies(found.Applies) })
			}),
		}
		cmd.Flags().IntVar(&limit, "limit", 50, "list at most this many; 0 for all")
		return cmd
	}
	cmd := list("applies")
	cmd.AddCommand(list("list"), &cobra.Command{
		Use:     "abort ID",
		Short:   "End a stuck apply and free its reservations",
		Long:    "End a stuck apply and free its reservations. If its kl is alive, it interrupts the binary.\nWhatever the binary saves afterwards is kept for `kl recover`.",
		Example: "  kl applies abort 0b9c1f0e-5c1d-4a0e-9d57-2f3a6f1c7b11",
		Args:    cobra.ExactArgs(1),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			id, err := uuid.Parse(args[0])
			if err != nil {
				return fmt.Errorf("%q is not the id of an apply; `kl status` shows them", args[0])
			}
			record, err := state.FinishApply(ctx, id, api.FinishApply{Outcome: model.Aborted})
			return show(a, record, err, func() { a.Printf("The apply %s has ended as %s.", id, record.Outcome) })
		}),
	})
	return cmd
}

func (a *app) newProvenance() *cobra.Command {
	return parent("provenance", "Tell kld which file declares what", &cobra.Command{
		Use:   "record",
		Short: "Record the files of the whole configuration",
		Long: "Record which file declares each block. When a block is later deleted, this decides whose orphan it is.\n" +
			"Scoped applies keep the record up to date; run this once for an existing estate, and after plain applies.",
		Example: "  kl provenance record",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := a.newPlanner(cmd.Context(), workspace.Plan, nil)
			if err != nil {
				return err
			}
			defer p.Invocation.Close()
			graph, err := p.Load()
			if err != nil {
				return err
			}
			provenance := plan.Provenance(graph)
			return show(a, struct {
				Origins int `json:"origins"`
			}{len(provenance.Origins)}, p.State.RecordOrigins(cmd.Context(), provenance), func() {
				a.Printf("Recorded the files of %s.", ui.Plural(len(provenance.Origins), "declaration"))
			})
		},
	})
}
