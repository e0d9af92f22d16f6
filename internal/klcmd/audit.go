package klcmd

import (
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"kld/internal/model"
	"kld/internal/ui"
)

func (a *app) newAudit() *cobra.Command {
	var (
		environment, name, actor, action string
		limit                            int
	)
	cmd := a.serverCommand("audit", "Show who wrote, read, repaired or changed access, newest first", "kl audit --env prod --action lock.break", 0,
		func(ctx context.Context, c server, _ []string) error {
			filter := url.Values{"state": {name}, "actor": {actor}, "action": {action}}
			found, err := c.Audit(ctx, environment, filter, limit)
			if model.KindOf(err) == model.Forbidden && environment == "" && c.environment != "" {
				found, err = c.Audit(ctx, c.environment, filter, limit)
			}
			return show(a, found, err, func() {
				table(a, "time actor action environment state detail", found.Events, func(e model.AuditEvent) []string {
					return []string{ui.Time(e.At), e.Actor, e.Action, e.Environment, e.State, shorten(e.Detail)}
				})
			})
		})
	cmd.Flags().StringVar(&environment, "env", "", "only this environment; by default all, or for an admin the current one")
	cmd.Flags().StringVar(&name, "name", "", "only the state with this name")
	cmd.Flags().StringVar(&actor, "actor", "", "only this actor")
	cmd.Flags().StringVar(&action, "action", "", "only actions that start with this")
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most this many; 0 for all")
	return cmd
}
