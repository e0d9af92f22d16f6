package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/statefile"
)

// onInstance makes a command whose argument is the address of one instance.
func (a *app) onInstance(run func(context.Context, client.State, addr.Instance) error) runFunc {
	return a.onState(func(ctx context.Context, state client.State, args []string) error {
		address, err := addr.ParseInstance(args[0])
		if err != nil {
			return err
		}
		return run(ctx, state, address)
	})
}

func (a *app) newResource() *cobra.Command {
	var (
		at   moment
		view valueView
	)
	cmd := &cobra.Command{
		Use:               "resource ADDRESS",
		Short:             "Show one instance",
		Example:           "  kl query resource aws_db_instance.main\n  kl query resource 'module.app[\"eu\"].aws_instance.web[0]' --at 41",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onInstance(func(ctx context.Context, state client.State, address addr.Instance) error {
			found, err := state.Resource(ctx, address, string(at))
			found.Instance = view.object(address.Resource, found.Instance)
			for i := range found.Deposed {
				found.Deposed[i] = view.object(address.Resource, found.Deposed[i])
			}
			return show(a, found, err, func() { a.printResource(found) })
		}),
	}
	cmd.Flags().Var(&at, "at", atUsage)
	view.register(cmd)
	return cmd
}

func (a *app) printResource(r api.Resource) {
	a.Printf("%s in version %d", r.Address, r.Version)
	a.Printf("  provider:     %s", r.Provider)
	a.Printf("  source file:  %s", cmp.Or(strings.Join(r.Files, ", "), "not recorded"))
	if (statefile.Object{Body: r.Instance}).Facts().Tainted {
		a.Printf("  status:       tainted")
	}
	for _, body := range r.Deposed {
		object, _ := statefile.ParseObject(body) // kld has checked it
		a.Printf("  deposed:      %s", object.Deposed)
	}
	printList(a, "Dependencies", r.Dependencies)
	printList(a, "Dependents", slices.SortedFunc(slices.Values(r.Dependents), addr.Block.Compare))
	if r.MoreDependents > 0 {
		a.Printf("  and %s more, which `kl graph --dependents` shows", ui.Count(r.MoreDependents))
	}
	leaves, width := attrs.Attributes(r.Address.Resource, r.Instance), 0
	for _, leaf := range leaves {
		width = max(width, min(len(leaf.Path), 48))
	}
	if len(leaves) > 0 {
		a.Printf("\nAttributes:")
	}
	for _, leaf := range leaves {
		a.Printf("  %-*s = %s", width, leaf.Path, readable(leaf.Raw))
	}
}

func printList[T any](a *app, title string, items []T) {
	if len(items) > 0 {
		a.Printf("\n%s:", title)
	}
	for _, item := range items {
		a.Printf("  %s", item)
	}
}

func (a *app) newHistory() *cobra.Command {
	var (
		view  valueView
		limit int
	)
	cmd := &cobra.Command{
		Use:               "history ADDRESS",
		Short:             "Show every change to one instance",
		Example:           "  kl query history aws_db_instance.main",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onInstance(func(ctx context.Context, state client.State, address addr.Instance) error {
			found, err := state.History(ctx, address, limit)
			for _, event := range found.History {
				view.changes(event.Attributes)
			}
			return show(a, found, err, func() {
				table(a, "version time actor kind change attributes", found.History, func(e api.HistoryEvent) []string {
					paths := make([]string, len(e.Attributes))
					for i, change := range e.Attributes {
						paths[i] = change.Path
					}
					return []string{strconv.FormatInt(e.Version, 10), ui.Time(e.At), e.Actor, string(e.Kind), string(e.Change), shorten(strings.Join(paths, ", "))}
				})
				if found.PrunedThrough > 0 {
					a.Notef("The changes up to version %d have been pruned.", found.PrunedThrough)
				}
			})
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most this many")
	view.register(cmd)
	return cmd
}
