package cli

import (
	"context"

	"github.com/spf13/cobra"

	"kld/internal/kl/workspace"
	"kld/internal/ui"
)

func (a *app) newProvenance() *cobra.Command {
	var (
		converged bool
		// Of the flags that plans have, only those for variables are registered.
		flags scopeFlags
	)

	record := &cobra.Command{
		Use:   "record",
		Short: "Record the files of the whole configuration",
		Long: `Record which file declares each block. When a block is later deleted, this decides whose orphan it is.
Applies of kl keep that up to date; run this once for an existing estate, and after plain applies.

With --converged, also write the record that a plan with no selection needs, without planning. That is
your word that a full plan, with these variables, is empty: kl will never plan an edit that it would show.`,
		Example: "  kl provenance record\n  kl provenance record --converged -var-file=prod.tfvars",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.recordProvenance(cmd.Context(), converged, flags.binaryOptions)
		},
	}

	record.Flags().BoolVar(&converged, "converged", false, "also record that the state is just what the configuration says")
	flags.registerVariables(record.Flags())
	return parent("provenance", "Tell kld which file declares what, and what has been applied", record)
}

func (a *app) recordProvenance(ctx context.Context, converged bool, binaryOptions []string) error {
	planner, err := a.newPlanner(ctx, workspace.Plan, binaryOptions)
	if err != nil {
		return err
	}
	defer planner.Invocation.Close()

	recorded, err := planner.Record(ctx, converged)
	return show(a, recorded, err, func() {
		a.Printf("Recorded the files of %s.", ui.Plural(recorded.Origins, "declaration"))
		if converged {
			a.Printf("Recorded %s for %s.", ui.Plural(recorded.Fingerprints, "fingerprint"), planner.State.Name)
		}
	})
}
