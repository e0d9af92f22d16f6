package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"kld/internal/kl/credentials"
	"kld/pkg/model"
)

// onLogin makes a command that takes a server as its optional argument.
func (a *app) onLogin(run func(ctx context.Context, s session, server string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		a.server = cmp.Or(append(args, a.server)...)
		s, err := a.open()
		if err != nil {
			return err
		}
		server, err := s.serverURL()
		if err != nil {
			return err
		}
		return run(cmd.Context(), s, server)
	}
}

func (a *app) newLogin() *cobra.Command {
	return &cobra.Command{
		Use:     "login [URL]",
		Short:   "Store a token for a server",
		Long:    "Store a token for a server. kl asks for it, or reads it from standard input, so that it stays out of the process list.",
		Example: "  kl login https://kld.example.com\n  kl login http://127.0.0.1:8080 < ~/.local/share/kld/operator-token",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onLogin(func(ctx context.Context, s session, server string) error {
			config, err := s.configFor(server)
			if err != nil {
				return err
			}
			if config.Token, err = a.readToken(ctx, server); err != nil {
				return err
			}
			c, err := s.clientWith(config)
			if err != nil {
				return err
			}
			caller, err := c.WhoAmI(ctx)
			if err != nil {
				return err
			}
			s.logins.Default, s.logins.Servers[server] = server, credentials.Login{Token: config.Token, CACert: config.CACert}
			return show(a, caller, s.logins.Save(), func() { a.Printf("Logged in to %s as %s.", server, caller.Actor) })
		}),
	}
}

func (a *app) newLogout() *cobra.Command {
	return &cobra.Command{
		Use:     "logout [URL]",
		Short:   "Forget the stored token for a server",
		Example: "  kl logout https://kld.example.com",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onLogin(func(_ context.Context, s session, server string) error {
			if delete(s.logins.Servers, server); s.logins.Default == server {
				s.logins.Default = ""
			}
			return a.confirm(s.logins.Save(), "Forgot the token for %s. It stays valid until it is revoked.", server)
		}),
	}
}

func (a *app) newWhoAmI() *cobra.Command {
	return &cobra.Command{
		Use:     "whoami",
		Short:   "Show who the token belongs to, and its roles",
		Example: "  kl whoami",
		Args:    cobra.NoArgs,
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			caller, err := c.WhoAmI(ctx)
			return show(a, caller, err, func() {
				a.Printf("%s on %s (%s token)", caller.Actor, c.Server, caller.Kind)
				if caller.Kind != model.OperatorToken {
					table(a, "environment role", slices.Sorted(maps.Keys(caller.Roles)), func(name string) []string { return []string{name, string(caller.Roles[name])} })
				}
			})
		}),
	}
}
