package providerhost

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"kld/internal/kl/cachedir"
	"kld/internal/kl/engine/providerhost/installed"
	"kld/internal/kl/engine/providerhost/proxy"
	"kld/internal/kl/engine/providerhost/schema"
	"kld/internal/kl/engine/scratch"
)

var cacheLimits = cachedir.Limits{Bytes: 512 << 20, Unused: 30 * 24 * time.Hour}

// stopLimit bounds the wait for providers to end. They are killed after two seconds, but go-plugin
// also waits for any program that has inherited their output.
const stopLimit = 5 * time.Second

// service is the work of the host process.
type service struct {
	setup
	// environment is the user's, for providers.
	environment []string
	logger      hclog.Logger
	// logs holds what the providers have logged since the last report, unless there is a file for it.
	logs spool

	providers []*provider

	mirror        *scratch.Follower
	mirrorFailure atomic.Pointer[error]

	mu      sync.Mutex
	pools   []*proxy.Pool
	stopped bool
}

// provider is one package as the service serves it.
type provider struct {
	installed.Package
	pool   *proxy.Pool
	socket string

	whole schema.Schema
	// types are those of the whole schema.
	types map[string]bool
	// used is set if the job names one of them.
	used bool
}

func newService(request setup) *service {
	s := &service{setup: request}

	// Providers have no business with kl's tokens.
	s.environment = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "KL_TOKEN=") || strings.HasPrefix(entry, "KL_ID_TOKEN=")
	})

	var log io.Writer = &s.logs
	if request.HasLog {
		log = inherited(logFile)
	}
	s.logger = proxy.NewLogger(log)

	if request.Mirror != nil {
		s.mirror = request.Mirror.Follower()
	}
	return s
}

// start readies every provider for the binary.
func (s *service) start(ctx context.Context) readiness {
	var loading errgroup.Group
	for i, locked := range s.Packages {
		p := &provider{Package: locked, socket: filepath.Join(s.Sockets, strconv.Itoa(i))}
		s.providers = append(s.providers, p)
		loading.Go(func() error { return s.load(ctx, p) })
	}
	if err := loading.Wait(); err != nil {
		return readiness{Error: err.Error()}
	}

	kept := s.typesToKeep()
	for _, p := range s.providers {
		if err := s.listen(p, kept); err != nil {
			return readiness{Error: err.Error()}
		}
	}
	return readiness{Reattach: s.reattachValue()}
}

// load checks a package, and only then learns its schema, for which it may have to run it.
func (s *service) load(ctx context.Context, p *provider) error {
	program, err := p.Program()
	if err != nil {
		return err
	}
	checksum, err := p.Verify(s.Cache)
	if err != nil {
		return err
	}
	p.pool = s.newPool(program)

	key := schema.Key(checksum, s.environment)
	var cached bool
	p.whole, cached = schema.Load(s.Cache, key)
	if !cached {
		p.whole, err = p.pool.FetchSchema(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", p.Address, err)
		}

		_ = p.whole.Store(s.Cache, key) // without it, the next session asks again
		s.Cache.Trim(cacheLimits)
	}

	p.types = p.whole.Types()
	p.used = slices.ContainsFunc(s.Types, func(name string) bool { return p.types[name] })
	return nil
}

func (s *service) newPool(program string) *proxy.Pool {
	s.mu.Lock()
	defer s.mu.Unlock()

	pool := proxy.NewPool(proxy.Program{Path: program, Dir: s.Root, Env: s.environment, Logger: s.logger})
	s.pools = append(s.pools, pool)
	if s.stopped {
		pool.Stop()
	}
	return pool
}

// typesToKeep returns nil if schemas are to stay whole. They do when a type is misspelled,
// so that the binary can say what may have been meant.
func (s *service) typesToKeep() map[string]bool {
	if s.Types == nil {
		return nil
	}

	kept := map[string]bool{}
	for _, name := range s.Types {
		known := slices.ContainsFunc(s.providers, func(p *provider) bool { return p.types[name] })
		if !known && name != "terraform_data" && name != "terraform_remote_state" {
			return nil
		}
		kept[name] = true
	}
	return kept
}

func (s *service) listen(p *provider, kept map[string]bool) error {
	listener, err := net.Listen("unix", p.socket)
	if err != nil {
		return err
	}

	served := p.whole
	if kept != nil {
		served = served.Cut(kept)
	}
	proxy.Serve(listener, p.pool, served, s.updateMirror)

	// The provider starts while the binary does.
	if p.used || s.Types == nil {
		p.pool.WarmUp()
	}
	return nil
}

func (s *service) updateMirror() {
	if s.mirror == nil {
		return
	}

	err := s.mirror.CatchUp()
	if err != nil {
		s.mirrorFailure.Store(&err)
	}
}

func (s *service) reattachValue() string {
	type address struct{ Network, String string }
	type entry struct {
		Protocol        string
		ProtocolVersion int
		Pid             int
		Addr            address
		// Without Test, the binary kills the process after its first use, and takes any protocol for version 5.
		Test bool
	}

	entries := map[installed.Address]entry{}
	for _, p := range s.providers {
		entries[p.Address] = entry{
			Protocol:        "grpc",
			ProtocolVersion: p.whole.Protocol,
			Pid:             os.Getpid(),
			Addr:            address{Network: "unix", String: p.socket},
			Test:            true,
		}
	}

	value, _ := json.Marshal(entries) // strings and numbers always marshal
	return string(value)
}

// stop ends every provider, even while start is still at work.
func (s *service) stop() {
	s.mu.Lock()
	s.stopped = true
	pools := s.pools
	s.mu.Unlock()

	var waits []func()
	for _, pool := range pools {
		waits = append(waits, pool.Stop())
	}
	awaitAll(waits)

	_ = os.RemoveAll(s.Sockets)
}

// awaitAll calls functions that wait for providers, for stopLimit at most.
func awaitAll(waits []func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, wait := range waits {
			wait()
		}
	}()

	select {
	case <-done:
	case <-time.After(stopLimit):
	}
}
