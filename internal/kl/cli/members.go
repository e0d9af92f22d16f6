package cli

import (
	"context"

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
		Short:   "Add a member",
		Example: "  kl member add oncall-1",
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

func (a *app) newGrant() *cobra.Command {
	list := &cobra.Command{
		Use:     "list ENVIRONMENT",
		Short:   "List the grants",
		Example: "  kl grant list prod",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			found, err := c.Grants(ctx, args[0])
			return show(a, found, err, func() { a.printGrants(found.Grants) })
		}),
	}

	set := &cobra.Command{
		Use:     "set ENVIRONMENT MEMBER ROLE",
		Short:   "Give a member the role outputs, view, read, write or admin",
		Example: "  kl grant set prod oncall-1 write",
		Args:    cobra.ExactArgs(3),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			grant := model.Grant{Environment: args[0], Member: args[1], Role: model.Role(args[2])}
			err := c.SetGrant(ctx, grant)
			return a.confirm(err, "%s now has %s in %s.", grant.Member, grant.Role, grant.Environment)
		}),
	}

	revoke := &cobra.Command{
		Use:     "revoke ENVIRONMENT MEMBER",
		Short:   "Take a member's role away",
		Example: "  kl grant revoke prod oncall-1",
		Args:    cobra.ExactArgs(2),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			environment := args[0]
			member := args[1]
			err := c.RevokeGrant(ctx, environment, member)
			return a.confirm(err, "%s no longer has a role in %s.", member, environment)
		}),
	}

	return parent("grant", "Manage members' roles in an environment", list, set, revoke)
}

func (a *app) printNamed(items []model.Named) {
	table(a, "name created", items, func(item model.Named) []string {
		return []string{item.Name, ui.Time(item.CreatedAt)}
	})
}

func (a *app) printGrants(grants []model.Grant) {
	table(a, "member role", grants, func(grant model.Grant) []string {
		return []string{grant.Member, string(grant.Role)}
	})
}
