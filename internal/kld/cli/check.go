package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/store"
)

// checkResult is what `kld check` found in one state.
type checkResult struct {
	State    model.StateName `json:"state"`
	Head     int64           `json:"head"`
	Problems []string        `json:"problems"`
}

func newCheck(db *database, streams ui.Streams) *cobra.Command {
	var asJSON bool

	cmd := &cobra.Command{
		Use:     "check [ENVIRONMENT/NAME...]",
		Short:   "Verify the rows of every state against its versions and graph",
		Example: "  kld check\n  kld check prod/network --json",
		RunE: func(cmd *cobra.Command, names []string) error {
			return db.use(cmd.Context(), func(s *store.Store) error {
				results, err := checkStates(cmd.Context(), s, names)
				if err != nil {
					return err
				}
				return reportCheck(streams, results, asJSON)
			})
		},
	}

	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func checkStates(ctx context.Context, db *store.Store, names []string) ([]checkResult, error) {
	heads, err := chosenStates(ctx, db, names)
	if err != nil {
		return nil, err
	}

	results := make([]checkResult, len(heads))
	for i, head := range heads {
		problems, err := db.Check(ctx, head)
		if err != nil {
			return nil, err
		}

		// A sound state has [] as its problems in JSON, and not null.
		results[i] = checkResult{State: head.StateName, Head: head.Number, Problems: append([]string{}, problems...)}
	}
	return results, nil
}

// reportCheck prints the results, and returns an error if any state is damaged.
func reportCheck(streams ui.Streams, results []checkResult, asJSON bool) error {
	damaged := 0
	for _, result := range results {
		if len(result.Problems) > 0 {
			damaged++
		}
	}

	var printErr error
	if asJSON {
		printErr = ui.JSON(streams, results)
	} else {
		for _, result := range results {
			for _, problem := range result.Problems {
				streams.Printf("%s: %s", result.State, problem)
			}
		}
		streams.Printf("%s checked, %d damaged", ui.Plural(len(results), "state"), damaged)
	}

	if damaged > 0 {
		return fmt.Errorf("%s damaged; roll back to a sound version, or restore a backup", ui.Plural(damaged, "state"))
	}
	return printErr
}
