package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"

	"kld/internal/api"
	"kld/pkg/model"
)

// A job whose subject has used up its exchanges tries again at this interval, for this long.
const (
	exchangePause    = 2 * time.Second
	exchangePatience = time.Minute
)

// Exchange gets a job's token for its identity token. It waits out kld's limit on exchanges,
// which a tool that runs kl in many directories can reach.
func (c *Client) Exchange(ctx context.Context, request api.Exchange) (api.NewToken, error) {
	attempt := func() (api.NewToken, error) {
		made, err := post[api.NewToken](ctx, c, "/v1/tokens/exchange", request)
		if model.HasCode(err, api.CodeTooManyExchanges) {
			return made, err
		}
		return made, backoff.Permanent(err)
	}

	made, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(backoff.NewConstantBackOff(exchangePause)), backoff.WithMaxElapsedTime(exchangePatience))
	if isFromOlderKld(err) {
		return made, model.Errorf(model.NotFound, model.CodeNoRoute, "the kld at %s is too old to take an identity token; upgrade it, or set KL_TOKEN", c.Server)
	}
	return made, err
}

// StartSignIn returns the page at which a person signs in. Its error has api.CodeNoProvider if there is none.
func (c *Client) StartSignIn(ctx context.Context, start api.SignInStart) (api.SignInPage, error) {
	page, err := post[api.SignInPage](ctx, c, "/v1/sign-in/start", start)
	if isFromOlderKld(err) {
		return page, model.Errorf(model.NotFound, api.CodeNoProvider, "the kld at %s is too old to sign in through a provider", c.Server)
	}
	return page, err
}

// isFromOlderKld is for the error of a route that needs no token. A kld that lacks the route asks for one.
func isFromOlderKld(err error) bool { return model.HasCode(err, "no_token") }

// FinishSignIn redeems the provider's code, which works only once.
func (c *Client) FinishSignIn(ctx context.Context, finish api.SignInFinish) (api.NewToken, error) {
	return change[api.NewToken](ctx, c, http.MethodPost, "/v1/sign-in/finish", finish)
}

// Trusts lists the trusts that the caller manages.
func (c *Client) Trusts(ctx context.Context) (api.Trusts, error) {
	items := func(page api.Trusts) []model.Trust { return page.Trusts }
	_, trusts, err := listPages(ctx, c, "/v1/trusts", nil, noLimit, items)
	return api.Trusts{Trusts: trusts}, err
}

// CreateTrust adds a trust.
func (c *Client) CreateTrust(ctx context.Context, request api.TrustRequest) (model.Trust, error) {
	return change[model.Trust](ctx, c, http.MethodPost, "/v1/trusts", request)
}

// RemoveTrust removes a trust by its id.
func (c *Client) RemoveTrust(ctx context.Context, id string) error {
	return errorOf(change[none](ctx, c, http.MethodDelete, "/v1/trusts/"+url.PathEscape(id), none{}))
}

// GroupGrants lists the grants to groups in an environment. An older kld has none.
func (c *Client) GroupGrants(ctx context.Context, environment string) ([]model.GroupGrant, error) {
	items := func(page api.GroupGrants) []model.GroupGrant { return page.Grants }
	_, grants, err := listPages(ctx, c, environmentPath(environment, "group-grants"), nil, noLimit, items)
	if model.HasCode(err, model.CodeNoRoute) {
		return nil, nil
	}
	return grants, err
}

// SetGroupGrant gives a group a role.
func (c *Client) SetGroupGrant(ctx context.Context, grant model.GroupGrant) error {
	path := environmentPath(grant.Environment, "group-grants")
	return errorOf(change[none](ctx, c, http.MethodPut, path, api.GroupGrantRequest{Group: grant.Group, Role: grant.Role}))
}

// RevokeGroupGrant takes a group's role away.
func (c *Client) RevokeGroupGrant(ctx context.Context, environment, group string) error {
	path := environmentPath(environment, "group-grants?group="+url.QueryEscape(group))
	return errorOf(change[none](ctx, c, http.MethodDelete, path, none{}))
}

// RenewToken extends a personal token by its id. Its secret stays the same.
func (c *Client) RenewToken(ctx context.Context, id string) (model.Token, error) {
	return change[model.Token](ctx, c, http.MethodPost, "/v1/tokens/"+url.PathEscape(id)+"/renew", none{})
}

// noteExpiry passes on, once, that kld has announced the end of the token.
func (c *Client) noteExpiry(reply *http.Response) {
	expiry, err := time.Parse(time.RFC3339, reply.Header.Get(api.ExpiryHeader))
	if err == nil && c.OnExpiry != nil {
		c.expiryNoted.Do(func() { c.OnExpiry(expiry) })
	}
}
