package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/model"
)

type auditOptions struct {
	environment string
	actor       string
	action      string
	since       startTime
	limit       listLimit
}

// startTime is a flag that holds a time in the form that kld takes. Unlike a moment, a whole second means its start.
type startTime string

func (s *startTime) Set(text string) error {
	var age ui.Duration
	if age.Set(text) == nil {
		*s = startTime(momentAt(time.Now().Add(-time.Duration(age))))
		return nil
	}

	for _, layout := range timeLayouts {
		parsed, err := time.Parse(layout, strings.Replace(text, " ", "T", 1))
		if err == nil {
			*s = startTime(momentAt(parsed))
			return nil
		}
	}
	return errors.New("expected a time such as 2026-01-02T15:04:05Z, 2026-01-02 or 7d (ago); a time without a zone is UTC")
}

func (s *startTime) String() string { return string(*s) }
func (s *startTime) Type() string   { return "when" }

func (a *app) newAudit() *cobra.Command {
	var o auditOptions

	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Show who wrote, read, repaired or changed access, newest first",
		Example: "  kl audit --env prod --action lock.break\n  kl audit --state prod/network --actor oncall-1 --since 7d",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			trail, err := a.fetchAudit(ctx, c, o)
			trail.Events = cutList(a.Streams, trail.Events, o.limit)
			return show(a, trail, err, func() { a.printAudit(trail.Events) })
		}),
	}

	flags := cmd.Flags()
	flags.StringVar(&o.environment, "env", "", "only this environment; by default all, or for an admin the current one")
	flags.StringVar(&o.actor, "actor", "", "only this actor: a member's name, a token's ID, or operator")
	flags.Var(&o.since, "since", "only from this time on, such as 2026-01-02T15:04:05Z, 2026-01-02 or 7d (ago)")
	flags.StringVar(&o.action, "action", "", "only actions that start with this")
	flags.IntVar((*int)(&o.limit), "limit", 100, "list at most this many; 0 for all")
	return cmd
}

func (a *app) fetchAudit(ctx context.Context, c server, o auditOptions) (api.Audit, error) {
	environment := o.environment
	filter := url.Values{"actor": {o.actor}, "action": {o.action}, "since": {string(o.since)}}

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
