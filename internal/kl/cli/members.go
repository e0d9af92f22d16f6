package cli

import (
	"context"

	"github.com/spf13/cobra"

	"kld/internal/ui"
	"kld/pkg/model"
)

// serverCommand is a command with a fixed number of arguments and no flags.
func (a *app) serverCommand(use, short, example string, arguments int, run func(context.Context, server, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Example: "  " + example, Args: cobra.ExactArgs(arguments), RunE: a.onServer(run)}
}

func (a *app) printNamed(items []model.Named) {
	table(a, "name created", items, func(n model.Named) []string { return []string{n.Name, ui.Time(n.CreatedAt)} })
}

func (a *app) newEnv() *cobra.Command {
	return parent("env", "Manage environments",
		a.serverCommand("list", "List the environments that you can reach", "kl env list", 0, func(ctx context.Context, c server, _ []string) error {
			found, err := c.Environments(ctx)
			return show(a, found, err, func() { a.printNamed(found.Environments) })
		}),
		a.serverCommand("create NAME", "Create an environment", "kl env create prod", 1, func(ctx context.Context, c server, args []string) error {
			return a.confirm(c.CreateEnvironment(ctx, args[0]), "Created the environment %s.", args[0])
		}))
}

func (a *app) newMember() *cobra.Command {
	return parent("member", "Manage the people who may hold personal tokens",
		a.serverCommand("list", "List the members", "kl member list", 0, func(ctx context.Context, c server, _ []string) error {
			found, err := c.Members(ctx)
			return show(a, found, err, func() { a.printNamed(found.Members) })
		}),
		a.serverCommand("add NAME", "Add a member", "kl member add oncall-1", 1, func(ctx context.Context, c server, args []string) error {
			return a.confirm(c.AddMember(ctx, args[0]), "Added %s, who has no access until given a grant.", args[0])
		}),
		a.serverCommand("remove NAME", "Remove a member, with all grants and personal tokens", "kl member remove oncall-1", 1, func(ctx context.Context, c server, args []string) error {
			return a.confirm(c.RemoveMember(ctx, args[0]),
				"Removed %s, with all grants and personal tokens. Automation tokens stay; `kl token list` shows who made each.", args[0])
		}))
}

func (a *app) newGrant() *cobra.Command {
	return parent("grant", "Manage members' roles in an environment",
		a.serverCommand("list ENVIRONMENT", "List the grants", "kl grant list prod", 1, func(ctx context.Context, c server, args []string) error {
			found, err := c.Grants(ctx, args[0])
			return show(a, found, err, func() {
				table(a, "member role", found.Grants, func(g model.Grant) []string { return []string{g.Member, string(g.Role)} })
			})
		}),
		a.serverCommand("set ENVIRONMENT MEMBER ROLE", "Give a member the role view, read, write or admin", "kl grant set prod oncall-1 write", 3,
			func(ctx context.Context, c server, args []string) error {
				return a.confirm(c.SetGrant(ctx, model.Grant{Environment: args[0], Member: args[1], Role: model.Role(args[2])}), "%s now has %s in %s.", args[1], args[2], args[0])
			}),
		a.serverCommand("revoke ENVIRONMENT MEMBER", "Take a member's role away", "kl grant revoke prod oncall-1", 2, func(ctx context.Context, c server, args []string) error {
			return a.confirm(c.RevokeGrant(ctx, args[0], args[1]), "%s no longer has a role in %s.", args[1], args[0])
		}))
}
