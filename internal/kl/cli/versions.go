package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// instancesIn gives the format instead of the count where kld cannot see inside a version.
func instancesIn(version model.Version) string {
	if version.Format != statefile.V4 {
		return "(" + string(version.Format) + ")"
	}
	return ui.Count(version.Instances)
}

// contentOf sums up a version for a sentence, as in "12 instances, 3.4 KB".
func contentOf(version model.Version) string {
	if version.Format != statefile.V4 {
		return ui.Bytes(version.Bytes) + " " + instancesIn(version)
	}
	return ui.Plural(version.Instances, "instance") + ", " + ui.Bytes(version.Bytes)
}

func (a *app) newStates() *cobra.Command {
	var (
		environment string
		deleted     bool
	)

	cmd := &cobra.Command{
		Use:     "states",
		Short:   "List the states of an environment",
		Example: "  kl states\n  kl states --env prod --deleted",
		Args:    cobra.NoArgs,
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			found, err := c.States(ctx, environmentOf(environment, c), deleted)
			return show(a, found, err, func() { a.printStates(found.States) })
		}),
	}

	cmd.Flags().StringVar(&environment, "env", "", "the environment; by default the current state's")
	cmd.Flags().BoolVar(&deleted, "deleted", false, "list deleted states too")
	return cmd
}

func (a *app) printStates(heads []model.Snapshot) {
	table(a, "state version written actor instances size status", heads, func(head model.Snapshot) []string {
		status := ""
		if head.Deleted {
			status = "deleted"
		}

		return []string{
			head.String(),
			strconv.FormatInt(head.Number, 10),
			ui.Time(head.CreatedAt),
			head.Actor,
			instancesIn(head.Version),
			ui.Bytes(head.Bytes),
			status,
		}
	})
}

func (a *app) newVersions() *cobra.Command {
	var limit int

	cmd := &cobra.Command{
		Use:     "versions",
		Short:   "List the versions of the state, newest first",
		Example: "  kl versions --limit 10",
		Args:    cobra.NoArgs,
		RunE: a.onState(func(ctx context.Context, state client.State, _ []string) error {
			found, err := state.Versions(ctx, limit)
			return show(a, found, err, func() { a.printVersions(found) })
		}),
	}

	cmd.Flags().IntVar(&limit, "limit", 0, "list at most this many")
	return cmd
}

func (a *app) printVersions(found api.Versions) {
	table(a, "version serial time actor kind instances size commit message job", found.Versions, func(version model.Version) []string {
		return []string{
			strconv.FormatInt(version.Number, 10),
			strconv.FormatUint(version.Serial, 10),
			ui.Time(version.CreatedAt),
			version.Actor,
			string(version.Kind),
			instancesIn(version),
			ui.Bytes(version.Bytes),
			commitCell(version.Source),
			messageCell(version.Source),
			jobCell(version.Source),
		}
	})

	if found.Deleted {
		a.Notef("The state has been deleted; `kl rollback state` brings it back.")
	}
}

func (a *app) newDiff() *cobra.Command {
	var view valueView

	cmd := &cobra.Command{
		Use:     "diff FROM [TO]",
		Short:   "Compare two versions, by resource and attribute",
		Long:    "Compare two versions, by resource and attribute. TO is the head unless given.\nEach is " + atUsage + ".",
		Example: "  kl diff 41 42\n  kl diff 24h",
		Args:    cobra.RangeArgs(1, 2),
		RunE: a.onState(func(ctx context.Context, state client.State, args []string) error {
			from, to, err := parseDiffEnds(args)
			if err != nil {
				return err
			}

			diff, err := state.Diff(ctx, string(from), string(to))
			if err != nil {
				return err
			}

			for _, difference := range diff.Changes {
				view.maskChanges(difference.Attributes)
			}
			return show(a, diff, nil, func() { a.printDiff(diff) })
		}),
	}

	view.register(cmd)
	return cmd
}

// parseDiffEnds reads the one or two arguments of `kl diff`.
func parseDiffEnds(args []string) (from, to moment, err error) {
	err = from.Set(args[0])
	if err == nil && len(args) > 1 {
		err = to.Set(args[1])
	}
	return from, to, err
}

func (a *app) printDiff(diff api.Diff) {
	a.Printf("From version %d to %d: %s", diff.From, diff.To, ui.Plural(len(diff.Changes), "change"))

	for _, difference := range diff.Changes {
		a.Printf("  %s %s", difference.Change, difference.Address)
		if difference.Change == api.Update {
			a.printAttributeChanges(difference.Attributes)
		}
	}
}
