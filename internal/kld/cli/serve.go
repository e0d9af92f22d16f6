package cli

import (
	"context"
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
	"time"

	"golang.org/x/sync/errgroup"

	"kld/internal/kld/access"
	"kld/internal/kld/metrics"
	"kld/internal/kld/server"
	"kld/internal/token"
	"kld/internal/version"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/store"
)

func serve(ctx context.Context, o serveOptions) error {
	defer tuneCollector()()
	operator, err := o.operatorTokens()
	if err != nil {
		return err
	}
	tlsConfig, err := o.tlsConfig()
	if err != nil {
		return err
	}
	if o.url == "" {
		cluster, err := o.cluster(true)
		if err != nil {
			return err
		}
		defer cluster.Close()
		if cluster.Attached() {
			return fmt.Errorf("another kld is using %s; several daemons need a shared --database-url", o.dataDir)
		}
		slog.Info("running a private PostgreSQL", "major", cluster.Major, "directory", o.dataDir)
		o.url = cluster.URL()
	}
	db, err := openPatiently(ctx, o.url)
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
	web := &http.Server{
		Handler: server.New(db, cache, operator, instruments, o.limits), TLSConfig: tlsConfig,
		ReadHeaderTimeout: min(o.limits.ClientTimeout, 10*time.Second), IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return db.Listen(ctx, o.notifyURL, cache) })
	group.Go(func() error { cache.Run(ctx); return nil })
	group.Go(func() error { return serveUntilClosed(web, listener) })
	group.Go(func() error {
		<-ctx.Done()
		slog.Info("shutting down")
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.shutdownTimeout)
		defer cancel()
		if web.Shutdown(draining) != nil {
			return web.Close()
		}
		return nil
	})
	return group.Wait()
}

// tuneCollector keeps the peak close to the size of the state in flight. That is a few large
// blocks without pointers, so collecting early is cheap. The ballast, which is never touched
// and so takes no real memory, keeps a small heap from being collected all the time.
func tuneCollector() (release func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(20)
	ballast := make([]byte, 48<<20)
	return func() { runtime.KeepAlive(ballast) }
}

func serveUntilClosed(web *http.Server, listener net.Listener) (err error) {
	if web.TLSConfig != nil {
		slog.Info("listening", "url", "https://"+listener.Addr().String(), "version", version.String())
		err = web.ServeTLS(listener, "", "")
	} else {
		slog.Info("listening", "url", "http://"+listener.Addr().String(), "version", version.String())
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			slog.Warn("tokens and states cross the network in the clear unless a proxy adds TLS; see --tls-cert")
		}
		err = web.Serve(listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// openPatiently waits for a database that is starting too, but not for one that refuses kld.
func openPatiently(ctx context.Context, url string) (*store.Store, error) {
	deadline := time.Now().Add(30 * time.Second)
	for attempt := 0; ; attempt++ {
		db, err := store.Open(ctx, url)
		if model.KindOf(err) != model.Unavailable || ctx.Err() != nil || time.Now().After(deadline) {
			return db, err
		}
		if attempt == 0 {
			slog.Warn("waiting for the database", "error", errors.Unwrap(err))
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func (o *serveOptions) operatorTokens() (*access.OperatorTokens, error) {
	if o.tokenFile != "" {
		return access.OperatorTokensFrom(o.tokenFile)
	}
	if text := os.Getenv("KLD_OPERATOR_TOKEN"); text != "" {
		return access.FixedOperatorTokens(text)
	}
	path := filepath.Join(o.dataDir, "operator-token")
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		if err := os.MkdirAll(o.dataDir, 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, []byte(token.New(model.OperatorToken)+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	slog.Info("the operator token is in a file", "path", path)
	return access.OperatorTokensFrom(path)
}
