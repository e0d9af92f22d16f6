package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/kld/console"
	"kld/pkg/model"
)

// consoleRoutes is the other half of the table of routes. A page's rule is the least that any of its calls
// to the API needs, and each call is checked again. A page holds no place, or it could wait for its own calls.
func (s *Server) consoleRoutes() []route {
	const (
		get  = http.MethodGet
		post = http.MethodPost

		state       = "/ui/states/:environment/:state"
		apply       = state + "/applies/:apply"
		save        = state + "/saves/:recovery"
		environment = "/ui/environments/:environment"
	)

	return []route{
		// The way in and out.
		{get, "/", access.Public, free, s.page(console.Entrance)},
		{get, "/ui", access.Public, free, s.page(console.Entrance)},
		{get, "/ui/static/:file", access.Public, free, s.page(console.Static)},
		{get, "/ui/sign-in", access.Public, free, s.page(console.SignIn)},
		{post, "/ui/sign-in", access.Public, free, s.page(console.SubmitToken)},
		{get, "/ui/sign-in/provider", access.Public, free, s.page(console.GoToProvider)},
		{get, "/ui/sign-in/callback", access.Public, free, s.page(console.ReturnFromProvider)},
		{post, "/ui/sign-out", access.SignedIn, free, s.page(console.SignOut)},

		// All states.
		{get, "/ui/", access.SignedIn, free, s.page(console.Overview)},
		{get, "/ui/search", access.SignedIn, free, s.page(console.Search)},
		{get, "/ui/connections", access.SignedIn, free, s.page(console.Connections)},
		{get, "/ui/events", access.SignedIn, free, s.events},

		// One state.
		{get, state, access.View, free, s.page(console.Map)},
		{get, state + "/events", access.View, free, s.events},
		{get, state + "/resources", access.View, free, s.page(console.Resources)},
		{get, state + "/resource", access.View, free, s.page(console.Resource)},
		{get, state + "/history", access.View, free, s.page(console.History)},
		{get, state + "/graph", access.View, free, s.page(console.Graph)},
		{get, state + "/versions", access.View, free, s.page(console.Versions)},
		{get, state + "/diff", access.View, free, s.page(console.Diff)},
		{get, state + "/drift", access.View, free, s.page(console.Drift)},
		{get, state + "/applies", access.View, free, s.page(console.Applies)},
		{get, apply, access.View, free, s.page(console.Apply)},
		{get, state + "/saves", access.View, free, s.page(console.Saves)},
		{get, state + "/outputs", access.View, free, s.page(console.Outputs)},
		{post, state + "/reveal", access.Read, free, s.page(console.Reveal)},

		// Changes, each with the page that asks first.
		{get, apply + "/abort", access.Write, free, s.page(console.ConfirmAbort)},
		{post, apply + "/abort", access.Write, free, s.page(console.Abort)},
		{get, state + "/unlock", access.Write, free, s.page(console.ConfirmUnlock)},
		{post, state + "/unlock", access.Write, free, s.page(console.Unlock)},
		{get, state + "/rollback", access.Write, free, s.page(console.PreviewRollback)},
		{post, state + "/rollback", access.Write, free, s.page(console.Rollback)},
		{get, save, access.Write, free, s.page(console.PreviewMerge)},
		{post, save, access.Write, free, s.page(console.Merge)},
		{get, save + "/dismiss", access.Write, free, s.page(console.ConfirmDismiss)},
		{post, save + "/dismiss", access.Write, free, s.page(console.Dismiss)},

		// Access.
		{get, "/ui/tokens", access.SignedIn, free, s.page(console.Tokens)},
		{get, "/ui/tokens/:token/revoke", access.SignedIn, free, s.page(console.ConfirmRevoke)},
		{post, "/ui/tokens/:token/revoke", access.SignedIn, free, s.page(console.Revoke)},
		{get, "/ui/trusts", access.SignedIn, free, s.page(console.Trusts)},
		{get, environment + "/grants", access.Admin, free, s.page(console.Grants)},
		{get, environment + "/audit", access.Admin, free, s.page(console.Audit)},
		{get, "/ui/members", access.Operator, free, s.page(console.Members)},
		{get, "/ui/audit", access.Operator, free, s.page(console.Audit)},
	}
}

// isForConsole also holds for a path below the console that no route matches.
func isForConsole(c *gin.Context) bool { return strings.HasPrefix(c.Request.URL.Path, console.Root) }

// authenticate finds the caller of a request. The console knows only its cookie, and the API only
// its header, so a browser cannot be made to call the API with a session.
func (s *Server) authenticate(c *gin.Context) (model.Caller, error) {
	if isForConsole(c) {
		identified, err := s.console.Identify(c.Request)
		if err != nil {
			return model.Caller{}, err
		}
		c.Request = identified
	}

	return s.auth.Authenticate(c.Request, peerAddress(c))
}

// page adapts a page of the console to the table.
func (s *Server) page(page console.Page) func(*request) error {
	return func(r *request) error {
		form, err := r.readBytes()
		if err != nil {
			return err
		}

		visit := r.gin.Request.Clone(r.gin.Request.Context())
		visit.Body = io.NopCloser(bytes.NewReader(form))
		for _, param := range r.gin.Params {
			visit.SetPathValue(param.Key, param.Value)
		}

		var provider console.Provider
		if s.provider != nil {
			provider = pageProvider{request: r}
		}

		s.console.Serve(page, pageWriter{ResponseWriter: r.gin.Writer, body: r.out}, visit, r.caller, provider)
		return nil
	}
}

// refusePage shows an error that has come before the page.
func (s *Server) refusePage(c *gin.Context, refusal *model.Error) {
	// A connection without deadlines is still served.
	_ = http.NewResponseController(c.Writer).SetWriteDeadline(time.Now().Add(s.limits.ClientTimeout))

	s.console.Refuse(c.Writer, c.Request, callerOf(c), refusal)
	c.Abort()
}

// pageWriter sends a page as any other reply is sent.
type pageWriter struct {
	http.ResponseWriter
	body io.Writer
}

func (w pageWriter) Write(data []byte) (int, error) { return w.body.Write(data) }

// pageProvider is the company's provider for one request. The API's own routes for it serve only callbacks on loopback.
type pageProvider struct {
	request *request
}

func (p pageProvider) Start(ctx context.Context, start api.SignInStart) (string, error) {
	return p.request.server.provider.Start(ctx, start)
}

func (p pageProvider) Finish(ctx context.Context, finish api.SignInFinish) (api.NewToken, error) {
	return p.request.server.provider.Finish(ctx, finish, p.request.requester(), "the console")
}
