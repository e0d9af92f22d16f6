// Package server is kld's HTTP API.
//
// routes.go lists every route with its access rule, its cost and its handler. A request passes
// through four layers: observe logs and times it, guard checks its token against the route's rule,
// answer takes it through admission, and the handler does the work.
//
// A handler reads its input through the methods of request, calls the
// store or a service, and ends with reply, stream or an error. fail turns an error into a status.
//
// To add a route, put its bodies in package api, write a handler, list it in routes.go,
// and describe it in docs/openapi.yaml.
//
// "The binaries" are terraform and tofu, whose HTTP backend is one of this server's clients.
// The other words are explained in package api.
package server

import (
	"context"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"kld/internal/kld/access"
	"kld/internal/kld/admission"
	"kld/internal/kld/console"
	"kld/internal/kld/identity"
	"kld/internal/kld/metrics"
	"kld/internal/kld/repair"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

// Limits bounds what a client may ask of a daemon. docs/operating.md gives the flag of each one.
type Limits struct {
	// Body is the most bytes in one request, after decompression.
	Body int64
	// InFlight is the most bytes that all large requests together hold in memory.
	InFlight int64
	// Wait is how long a request waits for its turn.
	Wait time.Duration
	// Spool is the most bytes of bodies and replies that are kept in SpoolDirectory for their clients.
	Spool int64
	// SpoolDirectory is empty for the system's directory of temporary files.
	SpoolDirectory string
	// Depth is the deepest nesting of JSON in a state.
	Depth int
	// Objects is the most resources, instances and outputs in a state.
	Objects int
	// Addresses is the most addresses in one request.
	Addresses int
	// Page is the most items on a page of a list.
	Page int
	// FailedLogins is the most wrong tokens a minute from one network address.
	FailedLogins int
	// Exchanges is the most job tokens a minute for one subject.
	Exchanges int
	// JobTokenLifetime is how long a job's token lasts.
	JobTokenLifetime time.Duration
	// ClientTimeout is how long a client may stall while it sends or receives.
	ClientTimeout time.Duration
	// Lease is how long the reservations of an apply last without a heartbeat.
	Lease time.Duration
}

// DefaultLimits lie above what users are known to bring.
var DefaultLimits = Limits{
	Body:          1 << 30,
	InFlight:      2 << 30,
	Wait:          30 * time.Second,
	Spool:         8 << 30,
	Depth:         1000,
	Objects:       5_000_000,
	Addresses:     250_000,
	Page:          10_000,
	FailedLogins:  100,
	ClientTimeout: 30 * time.Second,
	Lease:         time.Minute,

	Exchanges:        120,
	JobTokenLifetime: 6 * time.Hour,
}

// Server answers requests. All that must last is in the database, so any daemon can serve any request.
type Server struct {
	store   *store.Store
	graphs  *graphcache.Cache
	repairs repair.Service
	auth    *access.Authenticator
	metrics *metrics.Metrics
	limits  Limits
	sizes   measurements

	gate    *admission.Gate
	spooler *admission.Spooler

	exchanger *identity.Exchanger
	// provider is nil unless people can sign in.
	provider *identity.Provider

	console  *console.Console
	browsing *browsing

	rules  map[routeKey]access.Rule
	engine *gin.Engine
}

type routeKey struct{ method, path string }

// New returns a Server.
func New(db *store.Store, graphs *graphcache.Cache, operator *access.OperatorTokens, instruments *metrics.Metrics, limits Limits) *Server {
	gin.SetMode(gin.ReleaseMode)

	s := &Server{
		store:   db,
		graphs:  graphs,
		repairs: repair.Service{Store: db, Graphs: graphs},
		auth:    access.NewAuthenticator(db, operator, limits.FailedLogins),
		metrics: instruments,
		limits:  limits,
		rules:   map[routeKey]access.Rule{},
		engine:  gin.New(),
	}

	s.gate = admission.NewGate(admission.Limits{
		Connections: db.Stats().Limit,
		Cores:       runtime.NumCPU(),
		Memory:      limits.InFlight,
		Wait:        limits.Wait,
	}, instruments.Waited)
	s.spooler = admission.NewSpooler(admission.SpoolLimits{
		Directory: limits.SpoolDirectory,
		// One caller gets half, and that must hold the largest save.
		Disk:   max(limits.Spool, 2*limits.Save()),
		Memory: limits.InFlight / 4,
	})
	instruments.WatchAdmission(s.gate, s.spooler)

	s.exchanger = identity.NewExchanger(db, identity.ExchangeLimits{
		Lifetime: limits.JobTokenLifetime,
		Tokens:   limits.Exchanges,
		Failures: limits.FailedLogins,
	})

	s.console = &console.Console{API: s, Sessions: db}
	s.browsing = newBrowsing(db)

	// The binaries follow a redirect with GET, and would take its 200 for a lock or a write.
	s.engine.RedirectTrailingSlash = false

	s.engine.Use(s.observe, s.guard)
	for _, route := range slices.Concat(s.routes(), s.consoleRoutes()) {
		s.rules[routeKey{method: route.method, path: route.path}] = route.rule
		instruments.Refusals.WithLabelValues(route.path) // so that Prometheus sees the first one as an increase
		s.engine.Handle(route.method, route.path, s.handle(route))
	}
	s.engine.NoRoute(func(c *gin.Context) { s.fail(c, noRoute(c.Request.URL.Path)) })

	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.engine.ServeHTTP(w, r) }

// request is one call on its way through a handler.
type request struct {
	gin    *gin.Context
	ctx    context.Context
	server *Server
	caller model.Caller
	// state comes from the path. It has no Name on an environment's route, and is empty on a route that names neither.
	state model.StateName

	cost cost
	// isSave is set if the body is a save in mid-apply.
	isSave bool
	ticket *admission.Ticket
	body   receivedBody
	out    *outbox
}

const callerKey = "caller"

// callerOf returns whom guard has authenticated, or the zero Caller.
func callerOf(c *gin.Context) model.Caller {
	value, _ := c.Get(callerKey)
	caller, _ := value.(model.Caller)
	return caller
}

// guard authenticates the caller and applies the route's rule, before any body is read.
// A route without a rule admits nobody.
func (s *Server) guard(c *gin.Context) {
	// Looking up a token comes before admission, and may have to wait for a connection too.
	c.Request = c.Request.WithContext(withPatience(c.Request.Context(), s.limits.Wait))

	rule := s.rules[routeKey{method: c.Request.Method, path: c.FullPath()}]
	if c.FullPath() == "" {
		// No route matches, and only a caller with a token is told so.
		rule = access.SignedIn
	}
	if rule.IsPublic() {
		return
	}

	caller, err := s.authenticate(c)
	if err != nil {
		s.fail(c, err)
		return
	}

	// This comes before the rule, so that the log names a caller who is refused.
	c.Set(callerKey, caller)
	announceExpiry(c, caller)

	if err := s.allow(c, rule, caller); err != nil {
		s.fail(c, err)
	}
}

// handle adapts a handler to gin.
func (s *Server) handle(route route) gin.HandlerFunc {
	return func(c *gin.Context) {
		if err := checkTarget(c); err != nil {
			s.fail(c, err)
			return
		}

		r := &request{
			gin:    c,
			ctx:    c.Request.Context(),
			server: s,
			caller: callerOf(c),
			state:  model.StateName{Environment: c.Param("environment"), Name: c.Param("state")},
			cost:   route.cost,
		}

		if err := r.answer(route.serve); err != nil {
			s.fail(c, err)
			r.drainUnread()
		}
	}
}

// answer takes a request through its three phases. It holds a place only while serve runs.
func (r *request) answer(serve func(*request) error) (err error) {
	r.isSave, err = r.carriesSave()
	if err != nil {
		return err
	}

	described := r.describe()
	r.ticket = r.server.gate.NewTicket(described)
	r.ctx = withPatience(r.ctx, r.ticket.Patience())

	r.body.spool = r.server.spooler.NewSpool(described)
	r.out = &outbox{
		spool:  r.server.spooler.NewSpool(described),
		client: &pacedWriter{out: r.gin.Writer, pace: r.newPace()},
	}

	// This is what the outbox is told if serve panics.
	err = http.ErrAbortHandler
	defer func() {
		r.ticket.Leave()
		_ = r.body.spool.Close()
		err = r.out.finish(err)
	}()

	if err := r.receive(); err != nil {
		return err
	}
	if err := r.admit(); err != nil {
		return err
	}
	return serve(r)
}

func checkPathNames(params gin.Params) error {
	for _, param := range params {
		// A version may be a time, and a member an email address. They are checked where they are parsed.
		if param.Key == "version" || param.Key == "member" {
			continue
		}
		if err := model.CheckName(param.Key, param.Value); err != nil {
			return err
		}
	}
	return nil
}

func noRoute(path string) error {
	// To the binaries a 404 would mean an empty state, and so a plan to create everything.
	if strings.Contains(strings.ToLower(path), "state") && !strings.HasPrefix(path, console.Root) {
		return model.Errorf(model.Invalid, model.CodeNoRoute,
			"no such route; a state's address is /v1/states/ENVIRONMENT/NAME, without a slash at its end")
	}
	return model.Errorf(model.NotFound, model.CodeNoRoute, "no such route")
}
