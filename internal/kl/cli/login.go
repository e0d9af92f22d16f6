package cli

import (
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
		if len(args) > 0 && args[0] != "" {
			a.server = args[0]
		}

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
		RunE:    a.onLogin(a.logIn),
	}
}

// logIn stores a token only once the server has accepted it. That server becomes the default.
func (a *app) logIn(ctx context.Context, s session, server string) error {
	config, err := s.configFor(server)
	if err != nil {
		return err
	}

	config.Token, err = a.readToken(ctx, server)
	if err != nil {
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

	s.logins.Default = server
	s.logins.Servers[server] = credentials.Login{Token: config.Token, CACert: config.CACert}
	err = s.logins.Save()

	return show(a, caller, err, func() { a.Printf("Logged in to %s as %s.", server, caller.Actor) })
}

func (a *app) newLogout() *cobra.Command {
	return &cobra.Command{
		Use:     "logout [URL]",
		Short:   "Forget the stored token for a server",
		Example: "  kl logout https://kld.example.com",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onLogin(func(_ context.Context, s session, server string) error {
			delete(s.logins.Servers, server)
			if s.logins.Default == server {
				s.logins.Default = ""
			}

			err := s.logins.Save()
			return a.confirm(err, "Forgot the token for %s. It stays valid until it is revoked.", server)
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
			return show(a, caller, err, func() { a.printCaller(caller, c.Server) })
		}),
	}
}

func (a *app) printCaller(caller model.Caller, server string) {
	a.Printf("%s on %s (%s token)", caller.Actor, server, caller.Kind)

	// The operator may do everything, and so has no roles.
	if caller.Kind == model.OperatorToken {
		return
	}

	environments := slices.Sorted(maps.Keys(caller.Roles))
	table(a, "environment role", environments, func(environment string) []string {
		return []string{environment, string(caller.Roles[environment])}
	})
}
