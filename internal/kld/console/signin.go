package console

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"kld/pkg/model"
)

const signInPath = Root + "sign-in"

type signInPage struct {
	// Next is where the visitor wanted to go.
	Next string
	// Problem says why the last attempt failed.
	Problem     string
	HasProvider bool
}

// Entrance leads to the overview.
func Entrance(v *Visit) error { return v.redirect(Root) }

// SignIn asks for a token.
func SignIn(v *Visit) error { return v.showSignIn(http.StatusOK, "") }

func (v *Visit) showSignIn(status int, problem string) error {
	v.frame.Title = "Sign in"
	return v.renderAs(status, "signin", signInPage{Next: ownPage(v.query("next")), Problem: problem, HasProvider: v.provider != nil})
}

// refuseSignIn shows a refusal on the form, so that the visitor can try again.
func (v *Visit) refuseSignIn(err error) error {
	refusal, isKnown := errors.AsType[*model.Error](err)
	if !isKnown {
		return err
	}
	return v.showSignIn(statusOf(refusal), refusal.Message)
}

// SubmitToken begins a session, if the API accepts the token.
func SubmitToken(v *Visit) error {
	v.session = session{Token: strings.TrimSpace(v.request.PostForm.Get("token"))}

	if _, err := get[model.Caller](v, "/v1/whoami"); err != nil {
		return v.refuseSignIn(err)
	}
	if err := v.beginSession(); err != nil {
		return err
	}
	return v.redirect(ownPage(v.query("next")))
}

// SignOut ends the session on every daemon.
func SignOut(v *Visit) error {
	if err := v.endSession(); err != nil {
		return err
	}

	if id := v.session.OwnTokenID; id != "" {
		if _, err := call[nothing](v, http.MethodDelete, "/v1/tokens/"+url.PathEscape(id), nil); err != nil {
			return err
		}
	}
	return v.redirect(signInPath)
}

// askToSignIn sends a visitor without a working session to the form, and from there back.
func (v *Visit) askToSignIn() {
	// The token has ended. Were the session to stay, each further visit would count as a wrong guess.
	if v.session.secret != "" {
		if err := v.endSession(); err != nil {
			slog.Warn("a session of the console could not be ended", "error", err)
		}
	}

	next := ""
	if v.request.Method == http.MethodGet && v.request.URL.RequestURI() != Root {
		next = v.request.URL.RequestURI()
	}
	_ = v.redirect(link(signInPath, "next", next))
}

// ownPage returns an address if it is one of the console's, and otherwise the overview's. A link to the
// form could else send someone who has just signed in to a look-alike.
func ownPage(address string) string {
	page, _, _ := strings.Cut(address, "?")

	_, err := url.Parse(address)
	if err != nil || !consolePath.MatchString(page) || path.Clean(page) != strings.TrimSuffix(page, "/") {
		return Root
	}
	return address
}

// consolePath admits only the characters of the console's own paths. Redirects and browsers disagree on what others mean, such as # and \.
var consolePath = regexp.MustCompile(`^` + Root + `[\w./-]*$`)
