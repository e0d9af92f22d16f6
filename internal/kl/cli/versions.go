package cli

import (
	"cmp"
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
			found, err := c.States(ctx, cmp.Or(environment, c.state.Environment, "default"), deleted)
			return show(a, found, err, func() {
				table(a, "state version written actor instances size status", found.States, func(s model.Snapshot) []string {
					return []string{s.String(), strconv.FormatInt(s.Number, 10), ui.Time(s.CreatedAt), s.Actor, instancesIn(s.Version), ui.Bytes(s.Bytes),
						map[bool]string{true: "deleted"}[s.Deleted]}
				})
			})
		}),
	}
	cmd.Flags().StringVar(&environment, "env", "", "the environment; by default the current state's")
	cmd.Flags().BoolVar(&deleted, "deleted", false, "list deleted states too")
	return cmd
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
			return show(a, found, err, func() {
				table(a, "version serial time actor kind instances size", found.Versions, func(v model.Version) []string {
					return []string{strconv.FormatInt(v.Number, 10), strconv.FormatUint(v.Serial, 10), ui.Time(v.CreatedAt), v.Actor, string(v.Kind), instancesIn(v), ui.Bytes(v.Bytes)}
				})
				if found.Deleted {
					a.Notef("The state has been deleted; `kl rollback state` brings it back.")
				}
			})
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most this many")
	return cmd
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
			var ends [2]moment
			for i, arg := range args {
				if err := ends[i].Set(arg); err != nil {
					return err
				}
			}
			diff, err := state.Diff(ctx, string(ends[0]), string(ends[1]))
			for _, change := range diff.Changes {
				view.changes(change.Attributes)
			}
			return show(a, diff, err, func() {
				a.Printf("From version %d to %d: %s", diff.From, diff.To, ui.Plural(len(diff.Changes), "change"))
				for _, change := range diff.Changes {
					if a.Printf("  %s %s", change.Change, change.Address); change.Change == api.Update {
						a.printAttributeChanges(change.Attributes)
					}
				}
			})
		}),
	}
	view.register(cmd)
	return cmd
}
