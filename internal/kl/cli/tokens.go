package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/model"
)

func (a *app) newToken() *cobra.Command {
	revoke := &cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a token",
		Example: "  kl token revoke k3vq7n2wzp4d",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			err := c.RevokeToken(ctx, args[0])
			return a.confirm(err, "Revoked the token %s.", args[0])
		}),
	}

	return parent("token", "Manage tokens", a.newTokenCreate(), a.newTokenList(), a.newTokenRenew(), revoke, a.newTokenPrint())
}

func (a *app) newTokenList() *cobra.Command {
	var withJobs bool

	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens that you manage, which include your own",
		Example: "  kl token list",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			found, err := c.Tokens(ctx)

			// Each run of kl in a CI job has its own, and they would bury the others.
			all := len(found.Tokens)
			if !withJobs {
				found.Tokens = slices.DeleteFunc(found.Tokens, func(token model.Token) bool { return token.Kind == model.JobToken })
			}
			if leftOut := all - len(found.Tokens); leftOut > 0 {
				a.Notef("Not listed without --jobs: %s.", ui.Plural(leftOut, "job token"))
			}

			return show(a, found, err, func() { a.printTokens(found.Tokens) })
		}),
	}

	cmd.Flags().BoolVar(&withJobs, "jobs", false, "also list the short-lived tokens of CI jobs")
	return cmd
}

func (a *app) newTokenRenew() *cobra.Command {
	return &cobra.Command{
		Use:   "renew [ID]",
		Short: "Extend a personal token, by default the one in use",
		Long: `Extend a personal token, by default the one in use. Its secret stays the same.

It then lasts as long as it did when it was made, but not beyond the bound that it was given.`,
		Example: "  kl token renew\n  kl token renew k3vq7n2wzp4d",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			// The warning would only advise this command.
			c.OnExpiry = nil

			id, err := namedOrOwnToken(ctx, c, args)
			if err != nil {
				return err
			}

			renewed, err := c.RenewToken(ctx, id)
			return show(a, renewed, err, func() { a.Printf("Renewed the token %s. %s", id, describeExpiry(renewed)) })
		}),
	}
}

func namedOrOwnToken(ctx context.Context, c server, args []string) (id string, err error) {
	if len(args) > 0 {
		return args[0], nil
	}

	caller, err := c.WhoAmI(ctx)
	if err == nil && caller.Kind != model.PersonalToken {
		return "", fmt.Errorf("only a personal token can be renewed, and the one in use is of the kind %s; name another by its id", caller.Kind)
	}
	return caller.TokenID, err
}

func (a *app) newTokenPrint() *cobra.Command {
	return &cobra.Command{
		Use:   "print",
		Short: "Print the token that kl uses, for another program",
		Long: `Print the token that kl uses, for another program.

In a CI job without a token, this exchanges the job's identity token. Before init, KL_ENVIRONMENT must then name the environment.`,
		Example: "  TF_HTTP_USERNAME=kl TF_HTTP_PASSWORD=$(kl token print) tofu init",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(_ context.Context, c server, _ []string) error {
			if c.Token == "" {
				return fmt.Errorf("there is no token for %s; %s", c.Server, c.RemedyForToken())
			}

			result := struct {
				Token string `json:"token"`
			}{Token: c.Token}
			return show(a, result, nil, func() { a.Printf("%s", c.Token) })
		}),
	}
}

func (a *app) printTokens(tokens []model.Token) {
	table(a, "id kind for role creator expires renewable used description", tokens, func(token model.Token) []string {
		// A token has one of the two.
		owner := token.Environment + token.Member

		expires := timeOrNever(token.ExpiresAt)
		if token.ExpiresAt != nil && token.ExpiresAt.Before(time.Now()) {
			expires += " (expired)"
		}

		renewable := "no"
		if isRenewable(token) {
			renewable = ui.Time(*token.RenewableUntil)
		}

		return []string{
			token.ID,
			string(token.Kind),
			owner,
			string(token.Role),
			token.CreatedBy,
			expires,
			renewable,
			timeOrNever(token.LastUsedAt),
			token.Description,
		}
	})
}

func timeOrNever(t *time.Time) string {
	if t == nil {
		return "never"
	}
	return ui.Time(*t)
}

type tokenOptions struct {
	environment string
	role        string
	member      string
	description string
	// lifetime is zero for a token that does not expire.
	lifetime ui.Duration
	// renewable counts from now. It means something only if renewableGiven is set.
	renewable      ui.Duration
	renewableGiven bool
}

func (a *app) newTokenCreate() *cobra.Command {
	var o tokenOptions

	cmd := &cobra.Command{
		Use:     "create (--env ENVIRONMENT --role ROLE | --member NAME)",
		Short:   "Create a token, and print it once",
		Example: "  kl token create --env prod --role write --description ci --expires 90d\n  kl token create --member oncall@example.com --expires 30d",
		Args:    cobra.ExactArgs(0),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			o.renewableGiven = cmd.Flag("renewable").Changed
			return o.check(cmd.Flag("expires").Changed)
		},
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			created, err := c.CreateToken(ctx, o.request(time.Now()))
			if err == nil && created.ExpiresAt == nil {
				a.Notef("warning: this token never expires; --expires gives one an end, and with `kl trust add` a CI job needs none")
			}

			return show(a, created, err, func() {
				// Only the secret goes to standard output, so that a script can capture it.
				a.Notef("Created the %s token %s. It is shown only this once:", created.Kind, created.ID)
				a.Printf("%s", created.Secret)

				if created.ExpiresAt != nil {
					a.Notef("%s", describeExpiry(created.Token))
				}
			})
		}),
	}

	flags := cmd.Flags()
	flags.StringVar(&o.environment, "env", "", "the environment of an automation token")
	flags.StringVar(&o.role, "role", "", "its role: outputs, view, read, write or admin")
	flags.StringVar(&o.member, "member", "", "the owner of a personal token")
	flags.StringVar(&o.description, "description", "", "what it is for")
	flags.Var(&o.lifetime, "expires", "how long it is valid, such as 90d; by default until it is revoked")
	flags.Var(&o.renewable, "renewable", "how long renewals can make a personal token last in all, or 0; by default four times --expires, up to a year")
	return cmd
}

func (o tokenOptions) check(expiresGiven bool) error {
	personal := o.member != ""

	switch {
	case personal && (o.environment != "" || o.role != ""):
		return errors.New("a personal token has its member's roles; give those with `kl grant set`")
	case !personal && (o.environment == "" || o.role == ""):
		return errors.New("give --env and --role for an automation token, or --member for a personal one")
	case expiresGiven && o.lifetime == 0:
		return errors.New("--expires must be above zero; leave it out for a token that does not expire")
	case o.renewableGiven && (!personal || !expiresGiven):
		return errors.New("--renewable is for a personal token with --expires")
	case o.renewable != 0 && o.renewable < o.lifetime:
		return errors.New("--renewable counts from now, so it must be at least --expires; 0 forbids renewing")
	default:
		return nil
	}
}

func (o tokenOptions) request(now time.Time) api.TokenRequest {
	request := api.TokenRequest{
		Kind:        model.AutomationToken,
		Environment: o.environment,
		Role:        model.Role(o.role),
		Member:      o.member,
		Description: o.description,
	}

	if o.member != "" {
		request.Kind = model.PersonalToken
	}
	if o.lifetime > 0 {
		request.ExpiresAt = new(now.Add(time.Duration(o.lifetime)))
	}
	if o.renewableGiven {
		request.RenewableUntil = new(now.Add(time.Duration(max(o.renewable, o.lifetime))))
	}
	return request
}
