package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"kld/internal/ui"
	"kld/pkg/model"
)

func (a *app) newAudit() *cobra.Command {
	var (
		environment, actor, action string
		limit                      int
	)
	cmd := a.serverCommand("audit", "Show who wrote, read, repaired or changed access, newest first",
		"kl audit --env prod --action lock.break\n  kl audit --state prod/network", 0,
		func(ctx context.Context, c server, _ []string) error {
			filter := url.Values{"actor": {actor}, "action": {action}}
			if a.state != "" {
				if c.stateErr != nil {
					return c.stateErr
				}
				environment = c.state.Environment
				filter.Set("state", c.state.Name)
			}
			found, err := c.Audit(ctx, environment, filter, limit)
			if model.KindOf(err) == model.Forbidden && environment == "" {
				if c.stateErr != nil {
					return fmt.Errorf("%w; an admin names an environment with --env", err)
				}
				found, err = c.Audit(ctx, c.state.Environment, filter, limit)
			}
			return show(a, found, err, func() {
				table(a, "time actor action environment state detail", found.Events, func(e model.AuditEvent) []string {
					return []string{ui.Time(e.At), e.Actor, e.Action, e.Environment, e.State, shorten(e.Detail)}
				})
			})
		})
	cmd.Flags().StringVar(&environment, "env", "", "only this environment; by default all, or for an admin the current one")
	cmd.Flags().StringVar(&actor, "actor", "", "only this actor")
	cmd.Flags().StringVar(&action, "action", "", "only actions that start with this")
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most this many; 0 for all")
	return cmd
}
