package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/model"
)

type auditOptions struct {
	environment string
	actor       string
	action      string
	limit       listLimit
}

func (a *app) newAudit() *cobra.Command {
	var o auditOptions

	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Show who wrote, read, repaired or changed access, newest first",
		Example: "  kl audit --env prod --action lock.break\n  kl audit --state prod/network",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			trail, err := a.fetchAudit(ctx, c, o)
			trail.Events = cutList(a.Streams, trail.Events, o.limit)
			return show(a, trail, err, func() { a.printAudit(trail.Events) })
		}),
	}

	flags := cmd.Flags()
	flags.StringVar(&o.environment, "env", "", "only this environment; by default all, or for an admin the current one")
	flags.StringVar(&o.actor, "actor", "", "only this actor")
	flags.StringVar(&o.action, "action", "", "only actions that start with this")
	flags.IntVar((*int)(&o.limit), "limit", 100, "list at most this many; 0 for all")
	return cmd
}

func (a *app) fetchAudit(ctx context.Context, c server, o auditOptions) (api.Audit, error) {
	environment := o.environment
	filter := url.Values{"actor": {o.actor}, "action": {o.action}}

	// Only a state that was typed narrows the trail, and not that of the current directory.
	if a.state != "" {
		if c.stateErr != nil {
			return api.Audit{}, c.stateErr
		}
		environment = c.state.Environment
		filter.Set("state", c.state.Name)
	}

	trail, err := c.Audit(ctx, environment, filter, o.limit.toFetch())
	if environment != "" || model.KindOf(err) != model.Forbidden {
		return trail, err
	}

	// The whole trail is the operator's. An admin gets that of the current state's environment.
	if c.stateErr != nil {
		return api.Audit{}, fmt.Errorf("%w; an admin names an environment with --env", err)
	}
	return c.Audit(ctx, c.state.Environment, filter, o.limit.toFetch())
}

func (a *app) printAudit(events []model.AuditEvent) {
	table(a, "time actor action environment state detail", events, func(event model.AuditEvent) []string {
		return []string{ui.Time(event.At), event.Actor, event.Action, event.Environment, event.State, shorten(event.Detail)}
	})
}
