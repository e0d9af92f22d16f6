package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"kld/internal/api"
	"kld/pkg/model"
)

func environmentPath(name, rest string) string {
	return "/v1/environments/" + url.PathEscape(name) + "/" + rest
}

func grantPath(environment, member string) string {
	return environmentPath(environment, "grants/"+url.PathEscape(member))
}

// WhoAmI returns the caller as kld sees it.
func (c *Client) WhoAmI(ctx context.Context) (model.Caller, error) {
	return get[model.Caller](ctx, c, "/v1/whoami", nil)
}

// Ready returns an error unless kld and its database answer.
func (c *Client) Ready(ctx context.Context) error {
	return errorOf(get[none](ctx, c, "/readyz", nil))
}

// Environments lists the environments that the caller can reach.
func (c *Client) Environments(ctx context.Context) (api.Environments, error) {
	items := func(page api.Environments) []model.Named { return page.Environments }
	_, environments, err := listPages(ctx, c, "/v1/environments", nil, noLimit, items)
	return api.Environments{Environments: environments}, err
}

// CreateEnvironment adds an environment.
func (c *Client) CreateEnvironment(ctx context.Context, name string) error {
	return errorOf(change[none](ctx, c, http.MethodPost, "/v1/environments", api.Name{Name: name}))
}

// DeleteEnvironment removes an empty environment.
func (c *Client) DeleteEnvironment(ctx context.Context, name string) error {
	return errorOf(change[none](ctx, c, http.MethodDelete, "/v1/environments/"+url.PathEscape(name), none{}))
}

// States lists the states of an environment.
func (c *Client) States(ctx context.Context, environment string, withDeleted bool) (api.States, error) {
	query := url.Values{"deleted": {strconv.FormatBool(withDeleted)}}

	items := func(page api.States) []model.Snapshot { return page.States }
	_, states, err := listPages(ctx, c, environmentPath(environment, "states"), query, noLimit, items)
	return api.States{States: states}, err
}

// Search lists instances across the states of an environment.
func (c *Client) Search(ctx context.Context, environment string, filter url.Values, limit int) (api.Resources, error) {
	return c.resources(ctx, environmentPath(environment, "resources"), filter, limit)
}

// Members lists the members.
func (c *Client) Members(ctx context.Context) (api.Members, error) {
	items := func(page api.Members) []model.Named { return page.Members }
	_, members, err := listPages(ctx, c, "/v1/members", nil, noLimit, items)
	return api.Members{Members: members}, err
}

// AddMember adds a member.
func (c *Client) AddMember(ctx context.Context, name string) error {
	return errorOf(change[none](ctx, c, http.MethodPost, "/v1/members", api.Name{Name: name}))
}

// RemoveMember removes a member with all grants and tokens.
func (c *Client) RemoveMember(ctx context.Context, name string) error {
	return errorOf(change[none](ctx, c, http.MethodDelete, "/v1/members/"+url.PathEscape(name), none{}))
}

// Grants lists the grants of an environment.
func (c *Client) Grants(ctx context.Context, environment string) (api.Grants, error) {
	items := func(page api.Grants) []model.Grant { return page.Grants }
	_, grants, err := listPages(ctx, c, environmentPath(environment, "grants"), nil, noLimit, items)
	return api.Grants{Grants: grants}, err
}

// SetGrant gives a member a role.
func (c *Client) SetGrant(ctx context.Context, grant model.Grant) error {
	path := grantPath(grant.Environment, grant.Member)
	return errorOf(change[none](ctx, c, http.MethodPut, path, api.GrantRequest{Role: grant.Role}))
}

// RevokeGrant takes a member's role away.
func (c *Client) RevokeGrant(ctx context.Context, environment, member string) error {
	return errorOf(change[none](ctx, c, http.MethodDelete, grantPath(environment, member), none{}))
}

// Tokens lists the tokens that the caller manages.
func (c *Client) Tokens(ctx context.Context) (api.Tokens, error) {
	items := func(page api.Tokens) []model.Token { return page.Tokens }
	_, tokens, err := listPages(ctx, c, "/v1/tokens", nil, noLimit, items)
	return api.Tokens{Tokens: tokens}, err
}

// CreateToken makes a token. No later reply holds its secret again.
func (c *Client) CreateToken(ctx context.Context, query api.TokenRequest) (api.NewToken, error) {
	return change[api.NewToken](ctx, c, http.MethodPost, "/v1/tokens", query)
}

// RevokeToken revokes a token by its id.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return errorOf(change[none](ctx, c, http.MethodDelete, "/v1/tokens/"+url.PathEscape(id), none{}))
}

// Audit lists the audit trail of an environment, newest first. With no environment it lists the whole trail.
func (c *Client) Audit(ctx context.Context, environment string, filter url.Values, limit int) (api.Audit, error) {
	path := "/v1/audit"
	if environment != "" {
		path = environmentPath(environment, "audit")
	}

	items := func(page api.Audit) []model.AuditEvent { return page.Events }
	_, events, err := listPages(ctx, c, path, filter, limit, items)
	return api.Audit{Events: events}, err
}
