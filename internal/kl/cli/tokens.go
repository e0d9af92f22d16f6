package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/model"
)

func (a *app) newToken() *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens that you manage",
		Example: "  kl token list",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			found, err := c.Tokens(ctx)
			return show(a, found, err, func() { a.printTokens(found.Tokens) })
		}),
	}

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

	return parent("token", "Manage tokens", a.newTokenCreate(), list, revoke)
}

func (a *app) printTokens(tokens []model.Token) {
	table(a, "id kind for role creator expires used description", tokens, func(token model.Token) []string {
		// A token has one of the two.
		owner := token.Environment + token.Member

		expires := timeOrNever(token.ExpiresAt)
		if token.ExpiresAt != nil && token.ExpiresAt.Before(time.Now()) {
			expires += " (expired)"
		}

		return []string{
			token.ID,
			string(token.Kind),
			owner,
			string(token.Role),
			token.CreatedBy,
			expires,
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
}

func (a *app) newTokenCreate() *cobra.Command {
	var o tokenOptions

	cmd := &cobra.Command{
		Use:     "create (--env ENVIRONMENT --role ROLE | --member NAME)",
		Short:   "Create a token, and print it once",
		Example: "  kl token create --env prod --role write --description ci --expires 90d\n  kl token create --member oncall-1",
		Args:    cobra.ExactArgs(0),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			return o.check(cmd.Flag("expires").Changed)
		},
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			created, err := c.CreateToken(ctx, o.request(time.Now()))
			return show(a, created, err, func() {
				// Only the secret goes to standard output, so that a script can capture it.
				a.Notef("Created the %s token %s. It is shown only this once:", created.Kind, created.ID)
				a.Printf("%s", created.Secret)
			})
		}),
	}

	flags := cmd.Flags()
	flags.StringVar(&o.environment, "env", "", "the environment of an automation token")
	flags.StringVar(&o.role, "role", "", "its role: outputs, view, read, write or admin")
	flags.StringVar(&o.member, "member", "", "the owner of a personal token")
	flags.StringVar(&o.description, "description", "", "what it is for")
	flags.Var(&o.lifetime, "expires", "how long it is valid, such as 90d; by default until it is revoked")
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
	return request
}
