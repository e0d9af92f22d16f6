package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"kld/internal/ui"
	"kld/pkg/model"
	"kld/pkg/store"
)

func newCheck(db *database, streams ui.Streams) *cobra.Command {
	type result struct {
		State    model.StateName `json:"state"`
		Head     int64           `json:"head"`
		Problems []string        `json:"problems"`
	}
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check [ENVIRONMENT/NAME...]",
		Short:   "Verify the rows of every state against its versions and graph",
		Example: "  kld check\n  kld check prod/network --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			results, damaged := []result{}, 0
			err := db.use(cmd.Context(), func(s *store.Store) error {
				states, err := chosenStates(cmd.Context(), s, args)
				for _, state := range states {
					problems, err := s.Check(cmd.Context(), state)
					if err != nil {
						return err
					}
					results = append(results, result{state.StateName, state.Number, append([]string{}, problems...)})
					damaged += min(len(problems), 1)
				}
				return err
			})
			if err != nil {
				return err
			}
			if asJSON {
				err = ui.JSON(streams, results)
			} else {
				for _, r := range results {
					for _, problem := range r.Problems {
						streams.Printf("%s: %s", r.State, problem)
					}
				}
				streams.Printf("%s checked, %d damaged", ui.Plural(len(results), "state"), damaged)
			}
			if damaged > 0 {
				return fmt.Errorf("%s damaged; roll back to a sound version, or restore a backup", ui.Plural(damaged, "state"))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
