package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"

	"github.com/mattn/go-shellwords"
	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/credentials"
	"kld/internal/ui"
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

type loginOptions struct {
	web       bool
	withToken bool
	port      uint16
}

func (a *app) newLogin() *cobra.Command {
	var o loginOptions

	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Sign in to a server, or store a token for it",
		Long: `Sign in to a server, or store a token for it.

In a terminal, kl opens the page of the company's provider if the server has one, and otherwise asks for a token.
Elsewhere it reads the token from standard input, so that it stays out of the process list. BROWSER names the browser.`,
		Example: "  kl login https://kld.example.com\n  kl login http://127.0.0.1:8080 < ~/.local/share/kld/operator-token",
		Args:    cobra.MaximumNArgs(1),
		RunE:    a.onLogin(func(ctx context.Context, s session, server string) error { return a.logIn(ctx, s, server, o) }),
	}

	flags := cmd.Flags()
	flags.BoolVar(&o.web, "web", false, "sign in through the provider, even without a terminal")
	flags.BoolVar(&o.withToken, "with-token", false, "ask for a token, even if the server has a provider")
	flags.Uint16Var(&o.port, "port", 0, "the loopback port to which the provider sends the browser back; by default any")
	cmd.MarkFlagsMutuallyExclusive("web", "with-token")
	return cmd
}

// logIn stores a token only once the server has accepted it. That server becomes the default.
func (a *app) logIn(ctx context.Context, s session, server string, o loginOptions) error {
	config, err := s.configFor(server)
	if err != nil {
		return err
	}

	config.Token, err = a.obtainToken(ctx, config, o)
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

	return show(a, caller, err, func() {
		a.Printf("Logged in to %s as %s.", server, caller.Actor)
		if caller.ExpiresAt != nil {
			a.Notef("The token expires at %s.", ui.Time(*caller.ExpiresAt))
		}
	})
}

// obtainToken has the user sign in, or give a token.
func (a *app) obtainToken(ctx context.Context, config client.Config, o loginOptions) (string, error) {
	if o.withToken || (!o.web && !ui.IsTerminal(a.In)) {
		return a.readToken(ctx, config.Server)
	}

	config.Token = ""
	config.Remedy = "`kl login --with-token` takes a token instead"
	c, err := client.New(config)
	if err != nil {
		return "", err
	}

	made, err := credentials.SignIn(ctx, c, int(o.port), a.openPage)
	switch {
	case model.HasCode(err, api.CodeNoProvider) && !o.web:
		return a.readToken(ctx, config.Server)
	case model.HasCode(err, api.CodeIssuerUnavailable):
		return "", fmt.Errorf("%w; %s", err, config.Remedy)
	default:
		return made.Secret, err
	}
}

// openPage prints the URL too, since there may be no browser to open it. It does not wait for the browser to end.
func (a *app) openPage(page string) {
	a.Notef("Sign in on this page. kl is waiting for the browser to come back.\n\n  %s\n", page)

	command, err := shellwords.Parse(os.Getenv("BROWSER"))
	if err == nil && len(command) > 0 {
		go func() { _ = exec.Command(command[0], append(command[1:], page)...).Run() }()
		return
	}

	// Standard output is for kl's result.
	browser.Stdout = a.Err
	go func() { _ = browser.OpenURL(page) }()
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
	if caller.ExpiresAt != nil {
		a.Printf("The token expires at %s.", ui.Time(*caller.ExpiresAt))
	}

	// The operator may do everything, and so has no roles.
	if caller.Kind == model.OperatorToken {
		return
	}

	environments := slices.Sorted(maps.Keys(caller.Roles))
	table(a, "environment role", environments, func(environment string) []string {
		return []string{environment, string(caller.Roles[environment])}
	})
}
