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

// WhoAmI returns the caller as kld sees it.
func (c *Client) WhoAmI(ctx context.Context) (model.Caller, error) {
	return get[model.Caller](ctx, c, "/v1/whoami", nil)
}

// Ready returns an error unless kld and its database answer.
func (c *Client) Ready(ctx context.Context) error { return errorOf(get[none](ctx, c, "/readyz", nil)) }

// Environments lists the environments that the caller can reach.
func (c *Client) Environments(ctx context.Context) (api.Environments, error) {
	_, found, err := all(ctx, c, "/v1/environments", nil, 0, func(p api.Environments) []model.Named { return p.Environments })
	return api.Environments{Environments: found}, err
}

// CreateEnvironment adds an environment.
func (c *Client) CreateEnvironment(ctx context.Context, name string) error {
	return errorOf(change[none](ctx, c, http.MethodPost, "/v1/environments", api.Name{Name: name}))
}

// States lists the states of an environment.
func (c *Client) States(ctx context.Context, environment string, withDeleted bool) (api.States, error) {
	query := url.Values{"deleted": {strconv.FormatBool(withDeleted)}}
	_, found, err := all(ctx, c, environmentPath(environment, "states"), query, 0, func(p api.States) []model.Snapshot { return p.States })
	return api.States{States: found}, err
}

// Search lists instances across the states of an environment.
func (c *Client) Search(ctx context.Context, environment string, filter url.Values, limit int) (api.Resources, error) {
	return c.resources(ctx, environmentPath(environment, "resources"), filter, limit)
}

// Members lists the members.
func (c *Client) Members(ctx context.Context) (api.Members, error) {
	_, found, err := all(ctx, c, "/v1/members", nil, 0, func(p api.Members) []model.Named { return p.Members })
	return api.Members{Members: found}, err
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
	_, found, err := all(ctx, c, environmentPath(environment, "grants"), nil, 0, func(p api.Grants) []model.Grant { return p.Grants })
	return api.Grants{Grants: found}, err
}

// SetGrant gives a member a role.
func (c *Client) SetGrant(ctx context.Context, grant model.Grant) error {
	return errorOf(change[none](ctx, c, http.MethodPut, environmentPath(grant.Environment, "grants/"+url.PathEscape(grant.Member)), api.GrantRequest{Role: grant.Role}))
}

// RevokeGrant takes a member's role away.
func (c *Client) RevokeGrant(ctx context.Context, environment, member string) error {
	return errorOf(change[none](ctx, c, http.MethodDelete, environmentPath(environment, "grants/"+url.PathEscape(member)), none{}))
}

// Tokens lists the tokens that the caller manages.
func (c *Client) Tokens(ctx context.Context) (api.Tokens, error) {
	_, found, err := all(ctx, c, "/v1/tokens", nil, 0, func(p api.Tokens) []model.Token { return p.Tokens })
	return api.Tokens{Tokens: found}, err
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, query api.TokenRequest) (api.NewToken, error) {
	return change[api.NewToken](ctx, c, http.MethodPost, "/v1/tokens", query)
}

// RevokeToken revokes a token by its id.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return errorOf(change[none](ctx, c, http.MethodDelete, "/v1/tokens/"+url.PathEscape(id), none{}))
}

// Audit lists the audit trail of an environment, or all of it.
func (c *Client) Audit(ctx context.Context, environment string, filter url.Values, limit int) (api.Audit, error) {
	path := "/v1/audit"
	if environment != "" {
		path = environmentPath(environment, "audit")
	}
	_, found, err := all(ctx, c, path, filter, limit, func(p api.Audit) []model.AuditEvent { return p.Events })
	return api.Audit{Events: found}, err
}
