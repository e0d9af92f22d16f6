// Package server is kld's HTTP API.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/semaphore"

	"kld/internal/kld/access"
	"kld/internal/kld/metrics"
	"kld/internal/kld/repair"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

// Limits bounds what a client may ask of a daemon. docs/operating.md explains each one.
type Limits struct {
	Body, InFlight                int64
	Depth, Objects                int
	Addresses, Page, FailedLogins int
	ClientTimeout, Lease          time.Duration
}

// DefaultLimits lie above what users are known to bring.
var DefaultLimits = Limits{
	Body: 1 << 30, InFlight: 2 << 30, Depth: 1000, Objects: 5_000_000,
	Addresses: 250_000, Page: 10_000, FailedLogins: 100, ClientTimeout: 30 * time.Second, Lease: time.Minute,
}

// Server answers requests. It holds nothing that matters: any daemon can serve any request.
type Server struct {
	store   *store.Store
	graphs  *graphcache.Cache
	repairs repair.Service
	auth    *access.Authenticator
	metrics *metrics.Metrics
	limits  Limits
	// memory is the budget of bytes that large requests share.
	memory *semaphore.Weighted
	rules  map[routeKey]access.Rule
	engine *gin.Engine
}

type routeKey struct{ method, path string }

// New returns a Server.
func New(db *store.Store, graphs *graphcache.Cache, operator *access.OperatorTokens, instruments *metrics.Metrics, limits Limits) *Server {
	gin.SetMode(gin.ReleaseMode)
	s := &Server{
		store: db, graphs: graphs, repairs: repair.Service{Store: db, Graphs: graphs}, metrics: instruments, limits: limits,
		auth:   access.NewAuthenticator(db, operator, limits.FailedLogins),
		memory: semaphore.NewWeighted(limits.InFlight), rules: map[routeKey]access.Rule{}, engine: gin.New(),
	}
	// The binaries follow a redirect with GET, and take its 200 for a lock or a write.
	s.engine.RedirectTrailingSlash = false
	s.engine.Use(s.observe, s.guard)
	for _, route := range s.routes() {
		s.rules[routeKey{route.method, route.path}] = route.rule
		s.engine.Handle(route.method, route.path, s.handle(route.serve))
	}
	s.engine.NoRoute(s.handle(noRoute))
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.engine.ServeHTTP(w, r) }

// request is one call on its way through a handler.
type request struct {
	gin    *gin.Context
	ctx    context.Context
	server *Server
	caller model.Caller
	state  model.StateName
	// held is this request's share of the memory budget.
	held int64
}

const callerKey = "caller"

func callerOf(c *gin.Context) model.Caller {
	value, _ := c.Get(callerKey)
	caller, _ := value.(model.Caller)
	return caller
}

// guard runs before any body is read. A route without a rule admits nobody.
func (s *Server) guard(c *gin.Context) {
	rule := s.rules[routeKey{c.Request.Method, c.FullPath()}]
	if c.FullPath() == "" {
		rule = access.SignedIn
	}
	if rule.IsPublic() {
		return
	}
	address, _, _ := net.SplitHostPort(c.Request.RemoteAddr)
	caller, err := s.auth.Authenticate(c.Request, address)
	if err == nil {
		c.Set(callerKey, caller)
		err = rule.Allow(caller, c.Param("environment"), c.Param("apply"))
	}
	if err != nil {
		s.fail(c, err)
	}
}

func (s *Server) handle(serve func(*request) error) gin.HandlerFunc {
	return func(c *gin.Context) {
		r := &request{gin: c, ctx: c.Request.Context(), server: s, caller: callerOf(c),
			state: model.StateName{Environment: c.Param("environment"), Name: c.Param("state")}}
		defer r.releaseMemory()
		for _, param := range c.Params {
			// A version may be a time, and is checked where it is parsed.
			if err := model.CheckName(param.Key, param.Value); err != nil && param.Key != "version" {
				s.fail(c, err)
				return
			}
		}
		if err := serve(r); err != nil {
			s.fail(c, err)
		}
	}
}

// observe logs and times every request. It logs neither path nor query, where a value or a pasted token may stand.
func (s *Server) observe(c *gin.Context) {
	began := time.Now()
	// This bounds how long a refused client can dawdle over the body that nobody reads.
	if c.Request.ContentLength != 0 {
		_ = http.NewResponseController(c.Writer).SetReadDeadline(began.Add(s.limits.ClientTimeout))
	}
	defer func() {
		failure := recover()
		if failure != nil && failure != http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way too
			slog.Error("panic", "value", fmt.Sprint(failure), "stack", string(debug.Stack()))
		}
		s.record(c, time.Since(began), failure != nil)
		if failure != nil {
			panic(http.ErrAbortHandler)
		}
	}()
	c.Next()
}

func (s *Server) record(c *gin.Context, took time.Duration, aborted bool) {
	method, route, status := c.Request.Method, c.FullPath(), c.Writer.Status()
	if aborted {
		status = http.StatusInternalServerError
	}
	if route == "" {
		method, route = "other", "other"
	}
	s.metrics.Requests.WithLabelValues(method, route, strconv.Itoa(status)).Observe(took.Seconds())
	level := slog.LevelInfo
	if status >= 500 {
		level = slog.LevelError
	} else if !strings.HasPrefix(route, "/v1/") && status < 400 {
		level = slog.LevelDebug
	}
	fields := []slog.Attr{slog.String("method", method), slog.String("route", route),
		slog.String("state", fmt.Sprintf("%.200s/%.200s", c.Param("environment"), c.Param("state"))),
		slog.Int("status", status), slog.Duration("took", took), slog.String("actor", callerOf(c).Actor), slog.String("from", c.Request.RemoteAddr)}
	if failure := c.Errors.Last(); failure != nil {
		fields = append(fields, slog.String("error", failure.Error()))
	}
	slog.LogAttrs(c.Request.Context(), level, "request", fields...)
}

func noRoute(r *request) error {
	// To the binaries a 404 would mean an empty state, and a plan to create everything.
	if strings.Contains(strings.ToLower(r.gin.Request.URL.Path), "state") {
		return model.Errorf(model.Invalid, "no_route", "no such route; a state's address is /v1/states/ENVIRONMENT/NAME, without a slash at its end")
	}
	return model.Errorf(model.NotFound, "no_route", "no such route")
}
