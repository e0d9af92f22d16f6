// Package console is kld's web console: pages that are rendered on the server, under /ui/.
//
// A page holds no SQL and no rule of its own. It calls the API's routes in process, with the token
// of its session, so each call passes the same guard, admission and audit as one from outside.
// Where a page looks at the caller's role, that only hides a link which would lead to a refusal.
//
// The server lists every page in its table of routes. For each request it calls Identify, which turns
// the session's cookie into a token, then its own guard, and then Serve or Refuse.
//
// To add a page, write a Page here and a template in templates/pages, and list it in the server's
// console.go. Give a template users' text as plain strings, and a state's values only through valueOf.
package console

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"kld/pkg/model"
)

// Root is the path below which the console is served.
const Root = "/ui/"

// contentPolicy allows no inline script or style, and nothing from another origin.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Sessions is where sessions are kept, so that every daemon knows them. A *store.Store is one.
type Sessions interface {
	CreateSession(ctx context.Context, hash, sealed []byte, life time.Duration) error
	// Session returns nil for one that has ended.
	Session(ctx context.Context, hash []byte) (sealed []byte, err error)
	EndSession(ctx context.Context, hash []byte) error
}

// Console serves pages.
type Console struct {
	// API answers the pages' calls.
	API      http.Handler
	Sessions Sessions
}

// Page answers one request. An error that it returns is shown in place of its content.
type Page func(*Visit) error

// Visit is one request on its way through a Page.
type Visit struct {
	console  *Console
	writer   http.ResponseWriter
	request  *http.Request
	provider Provider

	// session is zero on a public route.
	session session
	// frame is filled in as the page goes, so an error is shown within all that is known by then.
	frame frame
}

func (c *Console) visit(w http.ResponseWriter, r *http.Request, caller model.Caller) *Visit {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")

	v := &Visit{console: c, writer: w, request: r, session: sessionOf(r)}
	v.frame = frame{Caller: caller, Proof: v.session.proof()}
	return v
}

// Serve runs a page for a caller whom the server has admitted. The parameters of the route must be
// the request's path values, and its body must be of a bounded size. provider is nil if there is none.
func (c *Console) Serve(page Page, w http.ResponseWriter, r *http.Request, caller model.Caller, provider Provider) {
	v := c.visit(w, r, caller)
	v.provider = provider

	err := cmp.Or(v.requireShortLink(), v.requireOwnForm())
	if err == nil {
		err = page(v)
	}
	if err != nil {
		v.showError(err)
	}
}

// Refuse answers a request that the server has turned away. The caller is zero if it is not known.
func (c *Console) Refuse(w http.ResponseWriter, r *http.Request, caller model.Caller, refusal error) {
	c.visit(w, r, caller).showError(refusal)
}

// errorPage says what has gone wrong, and what to do next.
type errorPage struct {
	*model.Error
	Status int
	// Address is set if the request was about one, whose history may then be of use.
	Address string
}

func (v *Visit) showError(err error) {
	known, isKnown := errors.AsType[*model.Error](err)
	if !isKnown {
		slog.Error("a page of the console failed", "error", err)
		known = &model.Error{Code: "internal", Message: "kld failed; its log has the cause"}
	}

	if known.Kind == model.Unauthenticated {
		v.askToSignIn()
		return
	}

	page := errorPage{Error: known, Status: statusOf(known), Address: v.query("address")}
	v.frame.Title = http.StatusText(page.Status)
	v.frame.Events = ""

	if err := v.renderAs(page.Status, "error", page); err != nil {
		slog.Error("the console's error page failed", "error", err)
		http.Error(v.writer, known.Message, page.Status)
	}
}
