package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"kld/internal/api"
	"kld/pkg/model"
)

// Provider is the company's provider. Package identity describes the steps of a sign-in.
type Provider interface {
	Start(ctx context.Context, start api.SignInStart) (string, error)
	Finish(ctx context.Context, finish api.SignInFinish) (api.NewToken, error)
}

const (
	// callbackPath is registered at the provider, and so must not change.
	callbackPath = signInPath + "/callback"

	// attemptCookie holds what ties the provider's answer to the browser that has asked.
	attemptCookie = "kld_sign_in"
	attemptLife   = 10 * time.Minute
	// maxNext keeps that cookie below the 4,096 bytes that browsers store.
	maxNext = 1000
)

var errNoProvider = model.Errorf(model.NotFound, api.CodeNoProvider, "this kld has no provider to sign in with; its operator names one with --oidc-issuer")

// GoToProvider sends the browser to the provider. It is reached by a link, since a form may not lead to another origin.
func GoToProvider(v *Visit) error {
	if v.provider == nil {
		return v.refuseSignIn(errNoProvider)
	}

	state := rand.Text()
	verifier := oauth2.GenerateVerifier()

	start := api.SignInStart{RedirectURI: v.origin() + callbackPath, State: state, Challenge: oauth2.S256ChallengeFromVerifier(verifier)}
	page, err := v.provider.Start(v.request.Context(), start)
	if err != nil {
		return v.refuseSignIn(err)
	}

	attempt := url.Values{"state": {state}, "verifier": {verifier}}
	if next := v.query("next"); len(next) <= maxNext {
		attempt.Set("next", next)
	}

	v.setCookie(attemptCookie, attempt.Encode(), attemptLife)
	return v.redirect(page)
}

// ReturnFromProvider begins a session, with a token that is made for it.
func ReturnFromProvider(v *Visit) error {
	if v.provider == nil {
		return v.refuseSignIn(errNoProvider)
	}

	attempt, err := v.takeAttempt()
	if err != nil {
		return v.refuseSignIn(err)
	}

	finish := api.SignInFinish{RedirectURI: v.origin() + callbackPath, Verifier: attempt.Get("verifier"), Code: v.query("code")}
	made, err := v.provider.Finish(v.request.Context(), finish)
	if err != nil {
		return v.refuseSignIn(err)
	}

	v.session = session{Token: made.Secret, OwnTokenID: made.ID}
	if err := v.beginSession(); err != nil {
		return err
	}
	return v.redirect(ownPage(attempt.Get("next")))
}

// takeAttempt returns what GoToProvider has kept, provided that this is the provider's consent to that very attempt.
// Otherwise a link could sign its victim in as someone else.
func (v *Visit) takeAttempt() (url.Values, error) {
	foreign := model.Errorf(model.Invalid, "no_attempt", "it was not begun in this browser, or has taken more than %.0f minutes", attemptLife.Minutes())

	cookie, err := v.request.Cookie(attemptCookie)
	if err != nil {
		return nil, foreign
	}

	attempt, err := url.ParseQuery(cookie.Value)
	if err != nil || v.query("state") == "" || subtle.ConstantTimeCompare([]byte(attempt.Get("state")), []byte(v.query("state"))) != 1 {
		return nil, foreign
	}
	v.dropCookie(attemptCookie)

	if refusal := v.query("error"); refusal != "" {
		return nil, model.Errorf(model.Forbidden, "provider_refused", "the provider has answered %.100q", refusal)
	}
	return attempt, nil
}
