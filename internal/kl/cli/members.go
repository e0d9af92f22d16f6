package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/ui"
	"kld/pkg/model"
)

func (a *app) newEnv() *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the environments that you can reach",
		Example: "  kl env list",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			found, err := c.Environments(ctx)
			return show(a, found, err, func() { a.printNamed(found.Environments) })
		}),
	}

	create := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create an environment",
		Example: "  kl env create prod",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			err := c.CreateEnvironment(ctx, args[0])
			return a.confirm(err, "Created the environment %s.", args[0])
		}),
	}

	remove := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete an empty environment, with its grants and automation tokens",
		Example: "  kl env delete preview",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			err := c.DeleteEnvironment(ctx, args[0])
			return a.confirm(err, "Deleted the environment %s, with its grants and automation tokens.", args[0])
		}),
	}

	return parent("env", "Manage environments", list, create, remove)
}

func (a *app) newMember() *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the members",
		Example: "  kl member list",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			found, err := c.Members(ctx)
			return show(a, found, err, func() { a.printNamed(found.Members) })
		}),
	}

	add := &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a member, by an email address or a plain name",
		Example: "  kl member add oncall@example.com\n  kl member add oncall-1",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			err := c.AddMember(ctx, args[0])
			return a.confirm(err, "Added %s, who has no access until given a grant.", args[0])
		}),
	}

	remove := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a member, with all grants and personal tokens",
		Example: "  kl member remove oncall-1",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			err := c.RemoveMember(ctx, args[0])
			return a.confirm(err, "Removed %s, with all grants and personal tokens. Automation tokens stay; `kl token list` shows who made each.", args[0])
		}),
	}

	return parent("member", "Manage the people who may hold personal tokens", list, add, remove)
}

// groupPrefix marks a group where a member may stand. No member's name has a colon.
const groupPrefix = "group:"

func (a *app) newGrant() *cobra.Command {
	list := &cobra.Command{
		Use:     "list ENVIRONMENT",
		Short:   "List the grants",
		Example: "  kl grant list prod",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			found, err := fetchGrants(ctx, c, args[0])
			return show(a, found, err, func() { a.printGrants(found) })
		}),
	}

	set := &cobra.Command{
		Use:     "set ENVIRONMENT (MEMBER | group:NAME) ROLE",
		Short:   "Give a member or a group the role outputs, view, read, write or admin",
		Example: "  kl grant set prod oncall@example.com write\n  kl grant set prod group:platform read",
		Args:    cobra.ExactArgs(3),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) (err error) {
			environment := args[0]
			holder := args[1]
			role := model.Role(args[2])

			group, isGroup := strings.CutPrefix(holder, groupPrefix)
			if isGroup {
				err = c.SetGroupGrant(ctx, model.GroupGrant{Environment: environment, Group: group, Role: role})
			} else {
				err = c.SetGrant(ctx, model.Grant{Environment: environment, Member: holder, Role: role})
			}
			return a.confirm(err, "%s now has %s in %s.", holder, role, environment)
		}),
	}

	revoke := &cobra.Command{
		Use:     "revoke ENVIRONMENT (MEMBER | group:NAME)",
		Short:   "Take the grant of a member or a group away",
		Example: "  kl grant revoke prod oncall@example.com",
		Args:    cobra.ExactArgs(2),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) (err error) {
			environment := args[0]
			holder := args[1]

			group, isGroup := strings.CutPrefix(holder, groupPrefix)
			if isGroup {
				err = c.RevokeGroupGrant(ctx, environment, group)
			} else {
				err = c.RevokeGrant(ctx, environment, holder)
			}
			return a.confirm(err, "%s no longer has a grant in %s.", holder, environment)
		}),
	}

	return parent("grant", "Manage the roles of members and groups in an environment", list, set, revoke)
}

// allGrants are those of one environment.
type allGrants struct {
	Members []model.Grant      `json:"grants"`
	Groups  []model.GroupGrant `json:"group_grants,omitempty"`
}

func fetchGrants(ctx context.Context, c server, environment string) (allGrants, error) {
	members, err := c.Grants(ctx, environment)
	if err != nil {
		return allGrants{}, err
	}

	groups, err := c.GroupGrants(ctx, environment)
	return allGrants{Members: members.Grants, Groups: groups}, err
}

func (a *app) printNamed(items []model.Named) {
	table(a, "name created", items, func(item model.Named) []string {
		return []string{item.Name, ui.Time(item.CreatedAt)}
	})
}

func (a *app) printGrants(grants allGrants) {
	var rows [][]string
	for _, grant := range grants.Members {
		rows = append(rows, []string{grant.Member, string(grant.Role)})
	}
	for _, grant := range grants.Groups {
		rows = append(rows, []string{groupPrefix + grant.Group, string(grant.Role)})
	}

	a.Table([]string{"member", "role"}, rows)
}
