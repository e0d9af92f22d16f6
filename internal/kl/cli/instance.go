package cli

import (
	"cmp"
	"context"
	"slices"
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
			if err != nil {
				return err
			}

			found.Instance = view.maskObject(address.Resource, found.Instance)
			for i, object := range found.Deposed {
				found.Deposed[i] = view.maskObject(address.Resource, object)
			}

			return show(a, found, nil, func() { a.printResource(found) })
		}),
	}

	cmd.Flags().Var(&at, "at", atUsage)
	view.register(cmd)
	return cmd
}

func (a *app) printResource(resource api.Resource) {
	a.Printf("%s in version %d", resource.Address, resource.Version)
	a.Printf("  provider:     %s", resource.Provider)
	a.Printf("  source file:  %s", cmp.Or(strings.Join(resource.Files, ", "), "not recorded"))

	current := statefile.Object{Body: resource.Instance}
	if current.Facts().Tainted {
		a.Printf("  status:       tainted")
	}
	for _, body := range resource.Deposed {
		object, _ := statefile.ParseObject(body) // kld has checked it
		a.Printf("  deposed:      %s", object.Deposed)
	}

	printList(a, "Dependencies", resource.Dependencies)
	printList(a, "Dependents", slices.SortedFunc(slices.Values(resource.Dependents), addr.Block.Compare))
	if resource.MoreDependents > 0 {
		a.Printf("  and %s more, which `kl graph --dependents` shows", ui.Count(resource.MoreDependents))
	}

	a.printAttributes(attrs.Attributes(resource.Address.Resource, resource.Instance))
}

func (a *app) printAttributes(leaves []attrs.Leaf) {
	// A longer path is printed whole, but does not push all other values to the right.
	const maxAligned = 48

	if len(leaves) == 0 {
		return
	}

	width := 0
	for _, leaf := range leaves {
		width = max(width, min(len(leaf.Path), maxAligned))
	}

	a.Printf("\nAttributes:")
	for _, leaf := range leaves {
		a.Printf("  %-*s = %s", width, leaf.Path, readable(leaf.Raw))
	}
}

// printList prints nothing for an empty list.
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
		Short:             "Show every change to one instance, through its moves, or to output.NAME",
		Example:           "  kl query history aws_db_instance.main",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAddress,
		RunE: a.onInstance(func(ctx context.Context, state client.State, address addr.Instance) error {
			found, err := state.Trail(ctx, address, limit)
			if err != nil {
				return err
			}

			for _, event := range found.History {
				view.maskChanges(event.Attributes)
			}
			return show(a, found, nil, func() { a.printHistory(found) })
		}),
	}

	cmd.Flags().IntVar(&limit, "limit", 0, "list at most this many")
	view.register(cmd)
	return cmd
}

func (a *app) printHistory(history api.History) {
	table(a, "version time actor kind change attributes commit message job", history.History, func(event api.HistoryEvent) []string {
		paths := make([]string, len(event.Attributes))
		for i, change := range event.Attributes {
			paths[i] = change.Path
		}

		return []string{
			versionCell(event.Version, event.State),
			ui.Time(event.At),
			event.Actor,
			string(event.Kind),
			string(event.Change),
			attributesCell(event, paths),
			commitCell(event.Source),
			messageCell(event.Source),
			jobCell(event.Source),
		}
	})

	if history.PrunedThrough > 0 {
		a.Notef("The changes up to version %d have been pruned.", history.PrunedThrough)
	}
}

// attributesCell shortens the paths, but not the other end of a move, which is where the reader goes on.
func attributesCell(event api.HistoryEvent, paths []string) string {
	var parts []string

	switch {
	case event.MovedToState != "":
		parts = append(parts, "(moved to "+event.MovedTo.String()+" in "+event.MovedToState+")")
	case event.MovedFromState != "":
		parts = append(parts, "(moved from "+event.MovedFrom.String()+" in "+event.MovedFromState+")")
	case event.MovedFrom != (addr.Instance{}):
		parts = append(parts, "(moved from "+event.MovedFrom.String()+")")
	}

	if len(paths) > 0 {
		parts = append(parts, shorten(strings.Join(paths, ", ")))
	}
	return strings.Join(parts, ", ")
}
