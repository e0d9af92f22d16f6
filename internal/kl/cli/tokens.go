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
	when := func(t *time.Time) string {
		if t == nil {
			return "never"
		}
		return ui.Time(*t)
	}
	return parent("token", "Manage tokens", a.newTokenCreate(),
		a.serverCommand("list", "List the tokens that you manage", "kl token list", 0, func(ctx context.Context, c server, _ []string) error {
			found, err := c.Tokens(ctx)
			return show(a, found, err, func() {
				table(a, "id kind for role creator expires used description", found.Tokens, func(t model.Token) []string {
					expires := when(t.ExpiresAt)
					if t.ExpiresAt != nil && t.ExpiresAt.Before(time.Now()) {
						expires += " (expired)"
					}
					return []string{t.ID, string(t.Kind), t.Environment + t.Member, string(t.Role), t.CreatedBy, expires, when(t.LastUsedAt), t.Description}
				})
			})
		}),
		a.serverCommand("revoke ID", "Revoke a token", "kl token revoke k3vq7n2wzp4d", 1, func(ctx context.Context, c server, args []string) error {
			return a.confirm(c.RevokeToken(ctx, args[0]), "Revoked the token %s.", args[0])
		}))
}

func (a *app) newTokenCreate() *cobra.Command {
	var (
		request api.TokenRequest
		life    ui.Duration
	)
	cmd := a.serverCommand("create (--env ENVIRONMENT --role ROLE | --member NAME)", "Create a token, and print it once",
		"kl token create --env prod --role write --description ci --expires 90d\n  kl token create --member oncall-1", 0,
		func(ctx context.Context, c server, _ []string) error {
			if request.Kind = model.AutomationToken; request.Member != "" {
				request.Kind = model.PersonalToken
			}
			if life > 0 {
				request.ExpiresAt = new(time.Now().Add(time.Duration(life)))
			}
			created, err := c.CreateToken(ctx, request)
			return show(a, created, err, func() {
				a.Notef("Created the %s token %s. It is shown only this once:", created.Kind, created.ID)
				a.Printf("%s", created.Secret)
			})
		})
	cmd.Flags().StringVar(&request.Environment, "env", "", "the environment of an automation token")
	cmd.Flags().StringVar((*string)(&request.Role), "role", "", "its role: view, read, write or admin")
	cmd.Flags().StringVar(&request.Member, "member", "", "the owner of a personal token")
	cmd.Flags().StringVar(&request.Description, "description", "", "what it is for")
	cmd.Flags().Var(&life, "expires", "how long it is valid, such as 90d; by default until it is revoked")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch personal := request.Member != ""; {
		case personal && (request.Environment != "" || request.Role != ""):
			return errors.New("a personal token has its member's roles; give those with `kl grant set`")
		case !personal && (request.Environment == "" || request.Role == ""):
			return errors.New("give --env and --role for an automation token, or --member for a personal one")
		case life == 0 && cmd.Flag("expires").Changed:
			return errors.New("--expires must be above zero; leave it out for a token that does not expire")
		}
		return nil
	}
	return cmd
}
