package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"kld/internal/kl/client"
	"kld/internal/kl/config"
	"kld/internal/kl/engine"
	"kld/internal/kl/engine/providerhost"
	"kld/internal/kl/engine/scratch"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/pkg/statefile"
)

// Setup is what all runs of one plan share.
type Setup struct {
	Workspace  *workspace.Workspace
	Invocation *workspace.Invocation
	Binary     engine.Binary
	// State is read only for a plan on the trunk.
	State client.State
	// Env is added to the environment of each run.
	Env map[string]string
	// Host may be nil. Runners that work side by side should share one, so that only the first fills an empty cache.
	Host *providerhost.Host
}

// Runner makes one plan at a time, in a scratch directory of its own.
type Runner struct {
	setup Setup
	dir   scratch.Dir
	// mirror is built when the first slice needs it.
	mirror *scratch.Mirror

	host *providerhost.Host
	// plainWay is set once the host has failed. It is not tried again.
	plainWay *reason.Reason
}

// New returns a Runner, which the caller must Close.
func New(setup Setup) (*Runner, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}

	host := setup.Host
	if host == nil {
		host = providerhost.New(setup.Workspace.Root, setup.Workspace.DataDir)
	}
	return &Runner{setup: setup, dir: dir, host: host}, nil
}

// Close removes the scratch directory, and with it the PlanFile of the last Outcome.
func (r *Runner) Close() { r.dir.Remove() }

// Slice is a cut configuration with the part of the state that belongs to it.
type Slice struct {
	// Files are named relative to the root module, with slashes.
	Files map[string][]byte
	// Modules is the cut's modules.json, and ModuleDirs are the real directories behind it.
	Modules    []byte
	ModuleDirs planfile.ModuleDirs
	// VarFiles are texts that stand in for some of the invocation's variable files, by their paths.
	VarFiles map[string][]byte
	State    *statefile.File
	// Args are further options for the plan: -destroy, -target=, -replace= and -refresh-only.
	Args []string
	// Types are all resource, data source, ephemeral and action types that the cut names, with both ends of each move.
	// The runner adds those of the State. If Types is nil, the providers' schemas stay whole.
	Types []string

	// Paths are the files and directories that the binary itself may read, as with file(). They need not exist yet.
	// Each is absolute, and joined to Workspace.Root as the configuration spells it, with its links unresolved.
	// Unless ReadsAnyPath is set, the mirror may lack everything else.
	Paths        []string
	ReadsAnyPath bool
}

// Trunk is a plan of the real directory on the head of the whole state.
type Trunk struct {
	// Args and Types are as in a Slice. Nil Types say that they are not known.
	Args  []string
	Types []string
	// Unencrypted is set if neither the configuration nor TF_ENCRYPTION encrypts anything. When in doubt, leave it unset.
	Unencrypted bool
	// TextOnly allows the runner to spare the time of `show -json`. The Outcome may then hold only Text and Diagnostics.
	TextOnly bool
}

// Outcome is a plan that the binary has made.
type Outcome struct {
	// Text and Diagnostics are the binary's standard output and error, with the user's own paths in them.
	Text        []byte
	Diagnostics []byte
	// JSON is the document of `show -json`, and Plan its outline.
	JSON []byte
	Plan *engine.Plan
	// HasChanges comes from the JSON, since a wrapper may hide an exit code.
	HasChanges bool
	// PlanFile is the binary's saved plan. It lasts until the runner's next plan, or its Close.
	PlanFile string

	// ProvidersSawRealDirectory is unset if providers may have run in the mirror.
	ProvidersSawRealDirectory bool
	// PlainWay, unless nil, says why this plan or an earlier one of the runner had to go without the provider host.
	PlainWay *reason.Reason
	// Hosting belongs in the plan's manifest.
	Hosting *planfile.Hosting
}

// Failure is a plan that the binary refused. Its output says why.
type Failure struct {
	Text        []byte
	Diagnostics []byte
}

func (f *Failure) Error() string { return "the plan failed" }

// NoScratchError says that the mirror cannot be built, so that only the trunk can be planned.
type NoScratchError struct {
	Cause error
}

func (e *NoScratchError) Error() string {
	return fmt.Sprintf("the scratch directory cannot be set up: %v", e.Cause)
}

func (e *NoScratchError) Unwrap() error { return e.Cause }

// ErrScratchInValues says that the plan of a slice differs from a plain one, because something has seen the mirror.
var ErrScratchInValues = errors.New("a value in the plan holds the path of kl's scratch directory")

// MirrorTop returns the directory that stands for the root of the file system while a slice is planned.
// A cut needs it in order to relocate absolute paths. Its error is a *NoScratchError.
func (r *Runner) MirrorTop() (string, error) {
	if r.mirror == nil {
		mirror, err := r.dir.Mirror(r.setup.Workspace.Root)
		if err != nil {
			return "", &NoScratchError{Cause: err}
		}
		r.mirror = mirror
	}
	return r.mirror.Top, nil
}

// PlanSlice plans a cut in the mirror. What providers create there is copied back to the real directory.
// Among its errors are *Failure, *NoScratchError and ErrScratchInValues.
func (r *Runner) PlanSlice(ctx context.Context, slice Slice) (*Outcome, error) {
	if _, err := r.MirrorTop(); err != nil {
		return nil, err
	}
	standIns, err := r.writeSlice(slice)
	if err != nil {
		return nil, &NoScratchError{Cause: err}
	}

	server, err := serveState(func(_ context.Context, out io.Writer) error { return slice.State.Write(out) })
	if err != nil {
		return nil, err
	}
	defer server.stop()

	work := job{
		chdir: r.mirror.Root,
		reach: &scratch.Reach{
			Everything:  slice.ReadsAnyPath,
			SmallLevels: len(slice.Paths) > 0,
			Paths:       append([]string{r.setup.Workspace.DataDir}, slice.Paths...),
		},
		dataDir:    workspace.DataDirView{Modules: slice.Modules, Backend: server.settings()},
		args:       slice.Args,
		varFiles:   standIns,
		moduleDirs: slice.ModuleDirs,
	}
	outcome, err := r.planWithProviders(ctx, work, r.hostedSlice(slice))
	copyErr := r.mirror.CopyBack()
	if err != nil {
		return nil, err
	}
	if copyErr != nil {
		return nil, copyErr
	}

	if engine.ValuesHold(outcome.JSON, filepath.Base(r.dir.Path)) {
		return nil, ErrScratchInValues
	}
	return outcome, nil
}

// writeSlice fills the mirror. It returns the files that stand in for variable files, by the paths of those.
func (r *Runner) writeSlice(slice Slice) (standIns map[string]string, err error) {
	files := maps.Clone(slice.Files)
	standIns = map[string]string{}

	for path, text := range slice.VarFiles {
		// The binary loads such a file by itself, whether or not it is also named.
		name := filepath.Base(path)
		if filepath.Dir(path) == r.setup.Workspace.Root && config.IsAutoVarFile(name) {
			files[name] = text
		}

		// The end of the name says which syntax it is in.
		standIns[path] = r.dir.Join(fmt.Sprintf("variables-%d-%s", len(standIns), name))
		if err := os.WriteFile(standIns[path], text, 0o600); err != nil {
			return nil, err
		}
	}
	return standIns, r.mirror.Write(files)
}

// PlanTrunk makes a plain plan. Among its errors is *Failure.
func (r *Runner) PlanTrunk(ctx context.Context, trunk Trunk) (*Outcome, error) {
	// The state goes through kl, so that the binary needs no credentials, which it would copy into its plan.
	server, err := serveState(func(ctx context.Context, out io.Writer) error {
		return r.setup.State.Pull(ctx, "", func(file io.Reader, _ int64) error {
			_, err := io.Copy(out, file)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	defer server.stop()

	work := job{
		chdir:   r.setup.Workspace.Chdir,
		dataDir: workspace.DataDirView{Backend: server.settings()},
		args:    trunk.Args,
		// Without the JSON, only the exit code tells of a failure.
		textOnly: trunk.TextOnly && r.setup.Binary.Direct,
	}

	// The address in an encrypted plan could not be changed for the apply, so it must stay out of it.
	if r.setup.Binary.IsOpenTofu() && !trunk.Unencrypted {
		config := r.setup.State.Config
		work.dataDir.Backend = engine.Backend{Headers: config.Headers, SkipVerify: config.SkipVerify}.SealedSettings()
		work.env = map[string]string{"TF_HTTP_ADDRESS": server.url}
	}

	outcome, err := r.planWithProviders(ctx, work, r.hostedTrunk(trunk))
	if readErr := server.failure(); readErr != nil && ctx.Err() == nil {
		return nil, readErr
	}
	return outcome, err
}
