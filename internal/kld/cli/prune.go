package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/store"
)

// removalOptions are shared by the commands that destroy history.
type removalOptions struct {
	apply  bool
	asJSON bool
}

func (o *removalOptions) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.apply, "apply", false, "really remove; without it, only show what would go")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
}

// remover removes history from one state, or only measures it if --apply is not given.
type remover func(*store.Store, model.StateName) (store.Removal, error)

// run calls remove for each of the named states, or for all, and prints the outcome.
func (o *removalOptions) run(ctx context.Context, db *database, streams ui.Streams, names []string, remove remover) error {
	return db.use(ctx, func(s *store.Store) error {
		heads, err := chosenStates(ctx, s, names)
		if err != nil {
			return err
		}

		removals := make([]store.Removal, len(heads))
		for i, head := range heads {
			removals[i], err = remove(s, head.StateName)
			if err != nil {
				return err
			}
		}

		return o.print(streams, removals)
	})
}

func (o *removalOptions) print(streams ui.Streams, removals []store.Removal) error {
	if o.asJSON {
		type report struct {
			Applied bool            `json:"applied"`
			States  []store.Removal `json:"states"`
		}
		return ui.JSON(streams, report{Applied: o.apply, States: removals})
	}

	var rows [][]string
	for _, removal := range removals {
		if removal.Versions+removal.Recoveries > 0 {
			rows = append(rows, []string{
				removal.State.String(),
				ui.Count(removal.Versions),
				ui.Count(removal.Rows),
				ui.Count(removal.Recoveries),
			})
		}
	}
	if len(rows) == 0 {
		streams.Printf("There is nothing to remove.")
		return nil
	}

	streams.Table([]string{"state", "versions", "rows", "kept saves"}, rows)
	if o.apply {
		streams.Printf("Removed for good.")
	} else {
		streams.Printf("This was a dry run. Add --apply to remove them for good.")
	}
	return nil
}

func newPrune(db *database, streams ui.Streams) *cobra.Command {
	var (
		o    removalOptions
		keep store.Retention
	)

	cmd := &cobra.Command{
		Use:     "prune [ENVIRONMENT/NAME...]",
		Short:   "Remove old versions",
		Long:    "Remove old versions of some or all states. With both rules, a version stays if either keeps it. The head always stays.",
		Example: "  kld prune --older-than 365d --keep 100\n  kld prune prod/network --keep 1000 --apply",
		RunE: func(cmd *cobra.Command, args []string) error {
			if keep.Newest < 1 && keep.Within == 0 {
				return errors.New("say what to keep, with --keep or --older-than")
			}

			return o.run(cmd.Context(), db, streams, args, func(s *store.Store, name model.StateName) (store.Removal, error) {
				return s.Prune(cmd.Context(), name, keep, o.apply, localActor())
			})
		},
	}

	cmd.Flags().Int64Var(&keep.Newest, "keep", 0, "keep this many of the newest versions")
	cmd.Flags().Var((*ui.Duration)(&keep.Within), "older-than", "keep the versions that are younger than this")
	o.register(cmd)
	return cmd
}

func newPurge(db *database, streams ui.Streams) *cobra.Command {
	var o removalOptions

	cmd := &cobra.Command{
		Use:     "purge ENVIRONMENT/NAME",
		Short:   "Remove a state and all its history for good",
		Example: "  kld purge staging/preview-41\n  kld purge staging/preview-41 --apply",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), db, streams, args, func(s *store.Store, name model.StateName) (store.Removal, error) {
				return s.Purge(cmd.Context(), name, o.apply, localActor())
			})
		},
	}

	o.register(cmd)
	return cmd
}
