package identity

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/model"
	"kld/pkg/store"
)

// redeemTimeout is how long kld waits for the provider to take a code.
const redeemTimeout = 10 * time.Second

// ProviderSettings say how kld is registered at the company's provider.
type ProviderSettings struct {
	Issuer   string
	ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Scopes are asked for beside "openid", "email" and, if the provider offers it, "groups".
	Scopes []string
	// GroupsClaim names the claim that lists a person's groups.
	GroupsClaim string

	// Lifetime is how long the token of a sign-in lasts.
	Lifetime time.Duration
	// SignIns is the most attempts a minute from one network address.
	SignIns int
}

// Check returns an error unless the settings are complete.
func (s ProviderSettings) Check() error {
	if s.Issuer == "" || s.ClientID == "" {
		return errors.New("signing in needs both an issuer and a client id")
	}
	if s.Lifetime <= 0 || s.SignIns <= 0 {
		return errors.New("the lifetime of a sign-in, and the limit on attempts, must be above zero")
	}
	return checkIssuer(s.Issuer)
}

// Provider signs people in. The package's comment has the steps. It is safe for concurrent use.
type Provider struct {
	store    *store.Store
	settings ProviderSettings
	issuer   *issuer
	attempts *access.Allowance
}

// NewProvider takes settings that have passed their Check. It does not contact
// the provider, so that kld starts while that is down.
func NewProvider(db *store.Store, settings ProviderSettings) *Provider {
	return &Provider{
		store:    db,
		settings: settings,
		issuer:   newIssuer(settings.Issuer),
		attempts: access.NewAllowance(settings.SignIns),
	}
}

// Start returns the URL of the provider's page, to which the browser must go.
// The caller answers for the RedirectURI being its own.
func (p *Provider) Start(ctx context.Context, start api.SignInStart) (string, error) {
	if start.State == "" || start.Challenge == "" {
		return "", model.Errorf(model.Invalid, "invalid_request", "a sign-in needs a state and a code_challenge")
	}

	client, err := p.client(ctx, start.RedirectURI)
	if err != nil {
		return "", err
	}

	// The challenge is also the nonce. So a code is of no use without the verifier, even if the provider ignores PKCE.
	return client.AuthCodeURL(start.State,
		oauth2.SetAuthURLParam("code_challenge", start.Challenge),
		oauth2.SetAuthURLParam("code_challenge_method", "S256"),
		oidc.Nonce(start.Challenge)), nil
}

// Finish redeems the provider's code, and makes a token for the member with the verified email address.
// description says what the token is for.
func (p *Provider) Finish(ctx context.Context, finish api.SignInFinish, from Requester, description string) (api.NewToken, error) {
	if finish.Code == "" || finish.Verifier == "" {
		return api.NewToken{}, model.Errorf(model.Invalid, "invalid_request", "a sign-in needs a code and a code_verifier")
	}

	// Each attempt is a request to the provider in kld's name.
	if !p.attempts.Spend(from.Address) {
		return api.NewToken{}, model.Errorf(model.Throttled, "too_many_sign_ins",
			"more than %d sign-ins a minute came from this address; wait and try again", p.attempts.PerMinute())
	}

	verified, err := p.redeem(ctx, finish)
	if err != nil {
		return api.NewToken{}, err
	}

	var claims personClaims
	if err := verified.Claims(&claims); err != nil {
		return api.NewToken{}, err
	}

	member, err := claims.member()
	if err != nil {
		return api.NewToken{}, err
	}

	personal := model.Token{Kind: model.PersonalToken, Member: member, Description: description}
	return from.issue(personal, p.settings.Lifetime, func(made model.Token, hash []byte) (model.Token, error) {
		return p.store.SignIn(ctx, made, claims.groups(p.settings.GroupsClaim), hash)
	})
}

// client returns kld's settings as a client of the provider.
func (p *Provider) client(ctx context.Context, redirectURI string) (*oauth2.Config, error) {
	published, err := p.issuer.current(ctx)
	if err != nil {
		return nil, err
	}

	// The browser goes to this page, so the transport never sees it.
	page, err := url.Parse(published.AuthURL)
	if err == nil {
		err = p.issuer.transport.check(page)
	}
	if err != nil {
		return nil, p.issuer.unavailable(fmt.Errorf("its authorization_endpoint: %w", err))
	}

	// Some providers give groups only for this scope, and others refuse a scope that they do not know.
	scopes := []string{oidc.ScopeOpenID, oidc.ScopeEmail}
	if slices.Contains(published.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	for _, scope := range p.settings.Scopes {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}

	// The library would first try a public client with an empty password, and some providers let that spend the code.
	endpoint := oauth2.Endpoint{AuthURL: published.AuthURL, TokenURL: published.TokenURL}
	if p.settings.ClientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}

	return &oauth2.Config{
		ClientID:     p.settings.ClientID,
		ClientSecret: p.settings.ClientSecret,
		Endpoint:     endpoint,
		RedirectURL:  redirectURI,
		Scopes:       scopes,
	}, nil
}

// redeem returns the identity token for a code, once it has proved to be for kld and for this sign-in.
func (p *Provider) redeem(ctx context.Context, finish api.SignInFinish) (*oidc.IDToken, error) {
	client, err := p.client(ctx, finish.RedirectURI)
	if err != nil {
		return nil, err
	}

	limited, cancel := context.WithTimeout(oidc.ClientContext(ctx, p.issuer.client()), redeemTimeout)
	defer cancel()

	granted, err := client.Exchange(limited, finish.Code, oauth2.VerifierOption(finish.Verifier))
	if err != nil {
		return nil, p.explainRefusal(err)
	}

	text, _ := granted.Extra("id_token").(string) // parseToken reports one that is missing
	identity, err := parseToken(text)
	if err != nil {
		return nil, err
	}
	verified, err := p.issuer.verify(ctx, identity)
	if err != nil {
		return nil, err
	}

	if !slices.Contains(verified.Audience, p.settings.ClientID) {
		return nil, badIdentity("is for another client than kld")
	}
	if verified.Nonce != oauth2.S256ChallengeFromVerifier(finish.Verifier) {
		return nil, badIdentity("belongs to another sign-in")
	}
	return verified, nil
}

// explainRefusal passes on only the provider's status and error code. The rest of its reply may quote the code or the client secret.
func (p *Provider) explainRefusal(err error) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return p.issuer.unavailable(err)
	}

	status := refusal.Response.StatusCode
	if refusal.ErrorCode == "" || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return p.issuer.unavailable(fmt.Errorf("its token endpoint answers with the status %d", status))
	}

	remedy := "sign in again"
	if refusal.ErrorCode != "invalid_grant" {
		remedy = "the operator should check kld's client id and secret"
	}
	return model.Errorf(model.Unauthenticated, "sign_in_refused", "the provider has refused the sign-in with %.60q; %s", refusal.ErrorCode, remedy)
}

// personClaims are the claims of a verified identity token. Providers differ in the types that they give them.
type personClaims map[string]any

// member returns the name of the member whom the claims describe.
func (c personClaims) member() (string, error) {
	email, _ := c["email"].(string)
	if !strings.Contains(email, "@") {
		return "", model.Errorf(model.Forbidden, "no_email", "the provider has given no email address, which kld needs in order to find the member")
	}

	// At many providers people can type in any address.
	verified := c["email_verified"]
	if verified != true && verified != "true" {
		return "", model.Errorf(model.Forbidden, "email_not_verified", "the provider does not say that the email address %.254q is verified", email)
	}

	return access.MemberName(email)
}

// groups reads a claim that is a list of names, or one name. It leaves out those that no grant can have.
func (c personClaims) groups(claim string) []string {
	items, isList := c[claim].([]any)
	if !isList {
		items = []any{c[claim]}
	}

	var groups []string
	for _, item := range items {
		name, isText := item.(string)
		if isText && access.CheckGroup(name) == nil {
			groups = append(groups, name)
		}
	}
	return groups
}
