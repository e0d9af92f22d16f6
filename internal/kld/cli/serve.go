package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"kld/internal/kld/access"
	"kld/internal/kld/identity"
	"kld/internal/kld/metrics"
	"kld/internal/kld/server"
	"kld/internal/token"
	"kld/internal/version"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

// databaseWait is how long kld waits at its start for a database that cannot be reached.
const databaseWait = 30 * time.Second

// serve runs the daemon until ctx ends or one of its parts fails.
func serve(ctx context.Context, o serveOptions) error {
	releaseBallast := tuneCollector()
	defer releaseBallast()
	tuneScheduler()

	// These come first, so that a mistake in them shows before a database is started.
	operator, err := o.operatorTokens()
	if err != nil {
		return err
	}
	tlsConfig, err := o.tlsConfig()
	if err != nil {
		return err
	}
	provider, err := o.provider.settings()
	if err != nil {
		return err
	}

	databaseURL := o.url
	if databaseURL == "" {
		cluster, err := o.cluster(true)
		if err != nil {
			return err
		}
		defer cluster.Close()

		if cluster.Attached() {
			return fmt.Errorf("another kld is using %s; several daemons need a shared --database-url", o.dataDir)
		}
		slog.Info("running a private PostgreSQL", "major", cluster.Major, "directory", o.dataDir)
		databaseURL = cluster.URL()
	}

	db, err := openPatiently(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()

	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}

	instruments := metrics.New()
	cache := graphcache.New(db, o.cacheSize, instruments.Refreshed)
	instruments.Watch(cache, db)
	instruments.WatchDrift(ctx, db, o.metricsNameStates)

	handler := server.New(db, cache, operator, instruments, o.limits)
	if provider != nil {
		handler.UseProvider(identity.NewProvider(db, *provider))
	}
	web := o.httpServer(handler, tlsConfig)
	web.RegisterOnShutdown(handler.Close)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return db.Listen(ctx, o.notifyURL, handler.Observer())
	})
	group.Go(func() error {
		cache.Run(ctx)
		return nil
	})
	group.Go(func() error {
		return serveUntilClosed(web, listener)
	})
	group.Go(func() error {
		<-ctx.Done()
		return shutDown(web, o.shutdownTimeout)
	})
	return group.Wait()
}

// httpServer sets no timeout on a whole request, since a large state may take long.
// The handler cuts off a client that stalls.
func (o *serveOptions) httpServer(handler http.Handler, tlsConfig *tls.Config) *http.Server {
	return &http.Server{
		Handler:           handler,
		TLSConfig:         tlsConfig,
		ReadHeaderTimeout: min(o.limits.ClientTimeout, 10*time.Second),
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    256 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
}

func serveUntilClosed(web *http.Server, listener net.Listener) error {
	address := listener.Addr().(*net.TCPAddr)

	var err error
	if web.TLSConfig != nil {
		slog.Info("listening", "url", "https://"+address.String(), "version", version.String())
		err = web.ServeTLS(listener, "", "")
	} else {
		slog.Info("listening", "url", "http://"+address.String(), "version", version.String())
		if !address.IP.IsLoopback() {
			slog.Warn("tokens and states cross the network in the clear unless a proxy adds TLS; see --tls-cert")
		}
		err = web.Serve(listener)
	}

	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// shutDown gives running requests some time to finish, and then cuts them off.
func shutDown(web *http.Server, timeout time.Duration) error {
	slog.Info("shutting down")

	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	if web.Shutdown(ctx) != nil {
		return web.Close()
	}
	return nil
}

// tuneCollector keeps the peak of memory close to the size of the states in flight. Those are a few
// large blocks without pointers, so collecting early is cheap. The ballast, which is never touched
// and so takes no real memory, keeps a small heap from being collected all the time.
func tuneCollector() (releaseBallast func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}

	debug.SetGCPercent(20)
	ballast := make([]byte, 48<<20)
	return func() { runtime.KeepAlive(ballast) }
}

// tuneScheduler lets more goroutines run at once than a small machine has cores. When long requests
// take all that may run, Go looks at the network only every 10 ms, and a short request pays that for
// each of its round trips. The kernel, given more threads, runs one that has just woken at once.
func tuneScheduler() {
	const leastThreads = 8

	// Under a container's quota Go allows fewer than there are cores, since more would be throttled.
	isLimited := os.Getenv("GOMAXPROCS") != "" || runtime.GOMAXPROCS(0) < runtime.NumCPU()
	if !isLimited && runtime.NumCPU() < leastThreads {
		runtime.GOMAXPROCS(leastThreads)
	}
}

// openPatiently waits for a database that is starting too, but not for one that refuses kld.
func openPatiently(ctx context.Context, url string) (*store.Store, error) {
	open := func() (*store.Store, error) {
		db, err := store.Open(ctx, url)
		if model.KindOf(err) != model.Unavailable {
			return db, backoff.Permanent(err)
		}
		return db, err
	}

	var once sync.Once
	warn := func(err error, _ time.Duration) {
		once.Do(func() { slog.Warn("waiting for the database", "error", errors.Unwrap(err)) })
	}

	return backoff.Retry(ctx, open,
		backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)),
		backoff.WithMaxElapsedTime(databaseWait),
		backoff.WithNotify(warn))
}

// operatorTokens takes the tokens from the flag's file, else from the variable, else from the data directory.
func (o *serveOptions) operatorTokens() (*access.OperatorTokens, error) {
	if o.tokenFile != "" {
		return access.OperatorTokensFrom(o.tokenFile)
	}

	// There is no flag for the token itself, since other users can see a process's arguments.
	if text := os.Getenv("KLD_OPERATOR_TOKEN"); text != "" {
		return access.FixedOperatorTokens(text)
	}

	path := filepath.Join(o.dataDir, "operator-token")
	if err := ensureOperatorToken(path); err != nil {
		return nil, err
	}

	slog.Info("the operator token is in a file", "path", path)
	return access.OperatorTokensFrom(path)
}

// ensureOperatorToken writes a new token to a file that is missing, or that a crash has left empty.
func ensureOperatorToken(path string) error {
	info, err := os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	empty := err == nil && info.Size() == 0
	if !missing && !empty {
		return nil
	}

	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(token.New(model.OperatorToken)+"\n"), 0o600)
}
