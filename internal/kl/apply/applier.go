// Package apply applies a plan: it takes the reservations, runs the real
// binary in the real directory against kld, and sees that nothing it created goes unrecorded.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/workspace"
	"kld/internal/token"
	"kld/internal/ui"
	"kld/pkg/model"
)

// Applier applies plans in one workspace.
type Applier struct {
	Workspace *workspace.Workspace
	Binary    engine.Binary
	State     client.State
	Streams   ui.Streams
	// Output takes the binary's standard output. It should be a file, which the binary
	// then inherits: writing to a pipe would kill it, should kl die first.
	Output io.Writer
	// LockTimeout is how long to wait for what others hold.
	LockTimeout time.Duration
	// Args are further arguments for the binary.
	Args []string
}

// ErrFailed says that the binary has reported a failure itself.
var ErrFailed = errors.New("the apply failed")

// Who describes the user and the machine, as the binaries do in a lock.
func Who() string {
	name := "unknown"
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname() // a courtesy
	return name + "@" + host
}

// Apply applies the binary's saved plan at planFile. Ending ctx interrupts it gracefully.
// The record is zero if nothing was started.
func (a Applier) Apply(ctx context.Context, manifest planfile.Manifest, planFile string) (model.Apply, error) {
	if err := a.requireNoErroredState(); err != nil {
		return model.Apply{}, err
	}
	claim, secret := manifest.Claim, token.New(model.ApplyToken)
	lease, err := a.begin(ctx, api.BeginApply{Claim: claim, Who: Who(), TokenHash: token.Hash(secret)})
	if err != nil {
		return model.Apply{}, err
	}
	// From here on, an interrupt stops the binary but none of the bookkeeping.
	steady := context.WithoutCancel(ctx)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stopHeartbeats := a.keepAlive(steady, claim, lease, stop)
	code, err := 0, a.State.RecordOrigins(running, model.Provenance{Origins: manifest.Creates})
	if err == nil && !manifest.Empty {
		code, err = a.runBinary(running, manifest, planFile, secret)
	}
	stopHeartbeats()
	outcome := model.Succeeded
	if err != nil || code != 0 {
		outcome, err = model.Failed, cmp.Or(context.Cause(running), err, ErrFailed)
		a.rescueErroredState(steady, claim)
	}
	if outcome == model.Failed && ctx.Err() != nil {
		outcome = model.Interrupted
	}
	if outcome == model.Succeeded {
		if err := persistently(func() error { return a.State.RecordOrigins(steady, manifest.Provenance) }); err != nil {
			a.Streams.Notef("warning: the source files were not recorded (%s); `kl provenance record` makes up for it", err)
		}
	}
	return a.finish(steady, claim, api.FinishApply{Outcome: outcome, Resumes: manifest.Resumes}), err
}

func (a Applier) begin(ctx context.Context, request api.BeginApply) (time.Duration, error) {
	deadline, told := time.Now().Add(a.LockTimeout), false
	for {
		lease, err := a.State.BeginApply(ctx, request)
		if model.KindOf(err) != model.Locked {
			return lease, err
		}
		if !time.Now().Before(deadline) {
			return 0, fmt.Errorf("%w; -lock-timeout waits for it", err)
		}
		if !told {
			a.Streams.Notef("waiting: %s", err)
			told = true
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(min(time.Until(deadline), 250*time.Millisecond+rand.N(250*time.Millisecond))):
		}
	}
}

// keepAlive renews the lease until the returned function is called. If the reservations are lost, it calls lost.
func (a Applier) keepAlive(ctx context.Context, claim model.Claim, lease time.Duration, lost func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Often enough that an abort is noticed soon, whatever the lease.
		for ticks := time.Tick(max(min(lease/4, 3*time.Second), 10*time.Millisecond)); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
			err := a.State.RenewApply(attempt, claim.ID)
			cancel()
			if kind := model.KindOf(err); kind == model.Conflict || kind == model.Unauthenticated || kind == model.Forbidden || model.HasCode(err, "apply_not_found") {
				a.Streams.Notef("stopping: %s", err)
				lost(err)
				return
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (a Applier) runBinary(ctx context.Context, manifest planfile.Manifest, planFile, secret string) (int, error) {
	id, keepCredentials := manifest.Claim.ID.String(), manifest.ReadsRemoteState && a.Workspace.Backend.PasswordFromEnv
	env := a.State.BackendEnv(a.State.URL("applies", id, "state"), a.State.URL("applies", id, "lock"), secret, keepCredentials)
	if manifest.Claim.Mode == model.Full {
		env = a.State.BackendEnv(a.State.URL()+"?apply="+id, a.State.URL("lock"), a.State.Token, keepCredentials)
	}
	diagnostics, err := relay(filepath.Dir(planFile), a.Streams.Err, manifest.ModuleDirs)
	if err != nil {
		return 0, err
	}
	defer diagnostics.close()
	defer context.AfterFunc(ctx, func() { a.Streams.Notef("Waiting for %s to stop and save what it has done.", a.Binary.Name()) })()
	args := slices.Concat([]string{"apply", "-input=false", "-lock=true", "-lock-timeout=" + a.LockTimeout.String()}, a.Args, []string{planFile})
	return a.Binary.Run(ctx, engine.Run{Chdir: a.Workspace.Chdir, Args: args, Env: env, Stdout: a.Output, Stderr: diagnostics.writer})
}

func (a Applier) finish(ctx context.Context, claim model.Claim, report api.FinishApply) (record model.Apply) {
	err := persistently(func() (err error) {
		record, err = a.State.FinishApply(ctx, claim.ID, report)
		return err
	})
	if err != nil {
		a.Streams.Notef("warning: the outcome was not recorded (%s); any reservations end with their lease", err)
		return model.Apply{ID: claim.ID, Mode: claim.Mode, Scope: claim.Scope, Outcome: report.Outcome}
	}
	return record
}

// persistently outlasts a restart of kld.
func persistently(do func() error) error {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		if err := do(); !client.Transient(err) || time.Now().After(deadline) {
			return err
		}
	}
}
