// Package providerhost spares the binary the cost of starting providers. It hands the binary stand-ins
// through TF_REATTACH_PROVIDERS, which answer the schema calls from a cache, cut to the types in use,
// and pass all other calls to real providers that run in the real directory with the user's environment.
//
// A Host decides whether that can be done for a workspace. A Session is one host process, a second
// copy of kl, which serves one run of the binary after another. It is a process of its own so that an
// apply keeps its providers when kl is killed, and so that someone is left to end them afterwards.
//
// To go without a host is the plain way: the binary starts its providers itself.
package providerhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"kld/internal/kl/cachedir"
	"kld/internal/kl/engine/providerhost/installed"
	"kld/internal/kl/engine/scratch"
	"kld/internal/reason"
)

// Host starts sessions for one root module. It is safe for concurrent use.
type Host struct {
	root     string
	packages []installed.Package
	cache    cachedir.Dir
	// ruledOut is why no session can be started, or nil.
	ruledOut error

	// starting lets one session fill the cache for all that start at the same time.
	starting sync.Mutex
}

// Declined is the error that says why the user's own settings call for the plain way.
// Any other error of this package is unexpected.
type Declined string

func (d Declined) Error() string { return string(d) }

const (
	reattachVariable = "TF_REATTACH_PROVIDERS"
	cacheName        = "providers"
)

// New reads a root module's lock file and the user's settings. It starts nothing.
func New(root, dataDir string) *Host {
	h := &Host{root: root}
	h.packages, h.ruledOut = installed.Locked(root, dataDir)

	err := checkSettings()
	if err != nil {
		h.ruledOut = err
	}
	if h.ruledOut == nil && len(h.packages) > 0 {
		h.cache, h.ruledOut = cachedir.Open(cacheName)
	}
	return h
}

func checkSettings() error {
	switch setting := os.Getenv("KL_PROVIDER_HOST"); setting {
	case "", "on":
	case "off":
		return Declined("KL_PROVIDER_HOST is off")
	default:
		return fmt.Errorf("KL_PROVIDER_HOST is %q, which is neither on nor off", setting)
	}

	if runtime.GOOS == "windows" {
		return Declined("the provider host does not run on Windows")
	}
	if os.Getenv(reattachVariable) != "" {
		return Declined(reattachVariable + " is set")
	}

	file := installed.DevelopmentOverrides()
	if file != "" {
		return Declined(file + " has development overrides")
	}
	return nil
}

// RuledOut returns why every run goes the plain way, or nil.
func (h *Host) RuledOut() error { return h.ruledOut }

// IsDeclined reports whether an error only says that the user's settings call for the plain way.
func IsDeclined(err error) bool {
	_, declined := errors.AsType[Declined](err)
	return declined
}

// ReasonFor tells the user of an unexpected error that has led to the plain way.
func ReasonFor(err error) *reason.Reason {
	return &reason.Reason{
		Code:    reason.NoProviderHost,
		Message: "the binary starts its providers itself, which is slower: " + err.Error(),
		Remedy:  "mend that, or set KL_PROVIDER_HOST=off",
	}
}

// Packages returns the providers in the lock file.
func (h *Host) Packages() []installed.Package { return h.packages }

// CachePath returns the directory with the schemas and checksums.
func (h *Host) CachePath() string { return h.cache.Path }

// NamedIn returns the providers that a run on some configuration files and state may use. Whichever
// way they call for a provider, by a source, a block or a resource's type, they spell out its name.
func (h *Host) NamedIn(texts ...[]byte) []installed.Package {
	unnamed := slices.Clone(h.packages)
	var named []installed.Package

	for _, text := range texts {
		if len(unnamed) == 0 {
			break
		}

		text = bytes.ToLower(text)
		unnamed = slices.DeleteFunc(unnamed, func(candidate installed.Package) bool {
			found := bytes.Contains(text, []byte(candidate.Address.Type()))
			if found {
				named = append(named, candidate)
			}
			return found
		})
	}
	return named
}

// Job says what a session must serve.
type Job struct {
	// Packages are the providers. Any other is left to the binary.
	Packages []installed.Package
	// Types are all the types of resources, data sources, ephemeral resources and actions that the
	// runs can touch. If it is nil, schemas are served whole.
	Types []string
	// Mirror, unless nil, is kept current, so that the binary finds the files that providers write.
	Mirror *scratch.Links
	// Log, unless nil, takes the providers' logs as they come. Otherwise they are in each run's Report.
	Log *os.File
}

// Start checks the job's packages against the lock file, and returns a session that is ready for the binary.
// The caller closes it. After an error nothing is left running, and the plain way is open.
func (h *Host) Start(ctx context.Context, job Job) (*Session, error) {
	if h.ruledOut != nil {
		return nil, h.ruledOut
	}

	h.starting.Lock()
	defer h.starting.Unlock()

	return startSession(ctx, job.Log, setup{
		Root:     h.root,
		Cache:    h.cache,
		Packages: job.Packages,
		Types:    job.Types,
		Mirror:   job.Mirror,
		HasLog:   job.Log != nil,
	})
}
