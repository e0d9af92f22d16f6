package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kld/internal/api"
	"kld/pkg/model"
)

func (a *app) newTrust() *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the trusts that you manage",
		Example: "  kl trust list",
		Args:    cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			found, err := c.Trusts(ctx)
			return show(a, found, err, func() { a.printTrusts(found.Trusts) })
		}),
	}

	remove := &cobra.Command{
		Use:     "remove ID",
		Short:   "Remove a trust, and end the tokens of its jobs",
		Example: "  kl trust remove k3vq7n2wzp4d",
		Args:    cobra.ExactArgs(1),
		RunE: a.onServer(func(ctx context.Context, c server, args []string) error {
			err := c.RemoveTrust(ctx, args[0])
			return a.confirm(err, "Removed the trust %s, with the tokens of its jobs.", args[0])
		}),
	}

	return parent("trust", "Let CI jobs in by their platform's identity token", a.newTrustAdd(), list, remove)
}

func (a *app) printTrusts(trusts []model.Trust) {
	table(a, "id environment role issuer audience claims creator description", trusts, func(trust model.Trust) []string {
		var claims []string
		for _, name := range slices.Sorted(maps.Keys(trust.Claims)) {
			claims = append(claims, name+"="+string(trust.Claims[name]))
		}

		return []string{
			trust.ID,
			trust.Environment,
			string(trust.Role),
			trust.Issuer,
			trust.Audience,
			strings.Join(claims, " "),
			trust.CreatedBy,
			trust.Description,
		}
	})
}

type trustOptions struct {
	environment string
	role        string
	issuer      string
	audience    string
	description string
	// These are NAME=VALUE.
	claims     []string
	jsonClaims []string
}

func (a *app) newTrustAdd() *cobra.Command {
	var o trustOptions

	cmd := &cobra.Command{
		Use:   "add --env ENVIRONMENT --role ROLE --issuer URL --claim NAME=VALUE...",
		Short: "Give a role to the jobs whose identity tokens have certain claims",
		Long: `Give a role to the jobs whose identity tokens have certain claims.

Every claim must match exactly; there are no wildcards. Only the operator can add the first trust for an issuer.`,
		Example: "  kl trust add --env prod --role read --issuer https://token.actions.githubusercontent.com --claim repository_id=123456\n" +
			"  kl trust add --env prod --role write --issuer https://gitlab.com --claim project_id=42 --claim ref=main --claim ref_type=branch",
		Args: cobra.ExactArgs(0),
		RunE: a.onServer(func(ctx context.Context, c server, _ []string) error {
			request, err := o.request(c.Server)
			if err != nil {
				return err
			}

			trust, err := c.CreateTrust(ctx, request)
			return show(a, trust, err, func() {
				a.Printf("Added the trust %s. It gives %s in %s, for the audience %s.", trust.ID, trust.Role, trust.Environment, trust.Audience)
			})
		}),
	}

	flags := cmd.Flags()
	flags.StringVar(&o.environment, "env", "", "the environment that the jobs may use")
	flags.StringVar(&o.role, "role", "", "their role: outputs, view, read, write or admin")
	flags.StringVar(&o.issuer, "issuer", "", "the platform's URL, as in the claim iss")
	flags.StringVar(&o.audience, "audience", "", "what the claim aud must hold; by default the server's URL")
	flags.StringArrayVar(&o.claims, "claim", nil, "NAME=TEXT, for a claim that is a string; may be repeated")
	flags.StringArrayVar(&o.jsonClaims, "claim-json", nil, "NAME=JSON, for a claim that is a number, a boolean or a list; may be repeated")
	flags.StringVar(&o.description, "description", "", "what it is for")

	for _, name := range []string{"env", "role", "issuer"} {
		_ = cmd.MarkFlagRequired(name)
	}
	return cmd
}

func (o trustOptions) request(server string) (api.TrustRequest, error) {
	request := api.TrustRequest{
		Issuer:      o.issuer,
		Audience:    cmp.Or(o.audience, server),
		Claims:      map[string]json.RawMessage{},
		Environment: o.environment,
		Role:        model.Role(o.role),
		Description: o.description,
	}

	for i, claim := range slices.Concat(o.claims, o.jsonClaims) {
		name, text, hasValue := strings.Cut(claim, "=")

		value := json.RawMessage(text)
		if i < len(o.claims) {
			value, _ = json.Marshal(text) // a string always marshals
		}

		switch {
		case !hasValue:
			return request, fmt.Errorf("the claim %q is not NAME=VALUE", claim)
		case !json.Valid(value):
			return request, fmt.Errorf("the value of --claim-json %s is not JSON", name)
		case request.Claims[name] != nil:
			return request, fmt.Errorf("the claim %s is given twice; add a trust for each of its values", name)
		}
		request.Claims[name] = value
	}
	return request, nil
}
