// Package apply applies a plan. It decides whether the plan may be applied, takes the reservations, runs the real
// binary in the real directory against kld, and sees that nothing it created goes unrecorded.
package apply

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/user"
	"slices"
	"time"

	"kld/internal/api"
	"kld/internal/kl/capacity"
	"kld/internal/kl/client"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/trace"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
	"kld/internal/token"
	"kld/internal/ui"
	"kld/pkg/model"
)

// Applier applies plans in one workspace. Its methods interrupt the binary gracefully when their context ends,
// and return a zero record if nothing was started.
type Applier struct {
	Workspace  *workspace.Workspace
	Invocation *workspace.Invocation
	Binary     engine.Binary
	State      client.State
	Guards     Guards

	// Recheck, if set, warns of what it finds wrong with applying a saved plan here. The Guards then see those reasons too.
	Recheck func(planfile.Saved) []reason.Reason
	// Message, if set, takes the place of a saved plan's own.
	Message string

	Streams ui.Streams
	// Output takes the binary's standard output. The binary inherits a file. Any other writer
	// is fed through a relay, since writing to a pipe would kill the binary, should kl die first.
	Output io.Writer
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

// Proposal is a plan that has just been made and shown to the user.
type Proposal struct {
	planfile.Saved
	HasChanges bool
	// JSON is the document of `show -json`.
	JSON []byte
}

// PlanAndApply calls propose for a plan, and applies it once it is approved.
//
// Whoever the apply has waited for has often changed what the plan read. If nobody approved that plan, another will
// do, so it calls propose again for as long as the lock timeout lasts.
func (a Applier) PlanAndApply(ctx context.Context, propose func(context.Context) (Proposal, error)) (model.Apply, error) {
	if err := a.requireNoErroredState(); err != nil {
		return model.Apply{}, err
	}

	deadline := time.Now().Add(a.Invocation.LockTimeout)
	lockTimeout := a.Invocation.LockTimeout
	var firstPlan []byte

	for {
		proposal, err := propose(ctx)
		if err != nil {
			return model.Apply{}, err
		}

		if firstPlan == nil {
			firstPlan = proposal.JSON
		} else if err := checkReplanned(firstPlan, proposal.JSON); err != nil {
			return model.Apply{}, err
		}
		if err := a.requireRoom(ctx, proposal.Manifest); err != nil {
			return model.Apply{}, err
		}
		if err := a.Guards.approve(ctx, proposal); err != nil {
			return model.Apply{}, err
		}

		record, err := a.apply(ctx, proposal.Saved, lockTimeout)
		if !model.HasCode(err, model.CodeStalePlan) || a.Guards.Ask != nil || lockTimeout == 0 {
			return record, err
		}

		a.Streams.Notef("%s", err)
		lockTimeout = max(0, time.Until(deadline))
	}
}

// ApplySaved applies a plan from a file. Naming the file is the user's approval.
func (a Applier) ApplySaved(ctx context.Context, saved planfile.Saved) (model.Apply, error) {
	message, err := trace.Message(a.Message)
	if err != nil {
		return model.Apply{}, err
	}
	saved.Claim.Source = trace.AtApply(saved.Claim.Source, message)

	if a.Recheck != nil && saved.State == a.State.Name {
		saved.Reasons = slices.Concat(saved.Reasons, a.Recheck(saved))
	}

	if err := a.Guards.checkSaved(saved, a.State.Name); err != nil {
		return model.Apply{}, err
	}
	if err := checkBinary(saved, a.Binary.Version); err != nil {
		return model.Apply{}, err
	}
	if err := checkTypedVariables(saved, a.Invocation); err != nil {
		return model.Apply{}, err
	}
	if err := a.requireRoom(ctx, saved.Manifest); err != nil {
		return model.Apply{}, err
	}

	if saved.Claim.Version == 0 {
		a.Streams.Notef("warning: the state %s does not exist yet, and this apply creates it", a.State.Name)
	}
	a.Streams.Notef("%s", saved.Summary)
	a.Streams.Notef("state: %s on %s", a.State.Name, a.State.Server)
	return a.apply(ctx, saved, a.Invocation.LockTimeout)
}

// requireRoom refuses a plan that would grow the state past what kld accepts.
// It measures anew, since other applies may have grown the state after the plan was made.
func (a Applier) requireRoom(ctx context.Context, manifest planfile.Manifest) error {
	if manifest.Growth <= 0 || manifest.Empty {
		return nil
	}

	usage, err := capacity.Measure(ctx, a.State, a.Binary.Version.Product)
	if err != nil {
		return err
	}
	return usage.Admit(manifest.Growth)
}

// apply carries out a plan that has passed the guards.
func (a Applier) apply(ctx context.Context, saved planfile.Saved, lockTimeout time.Duration) (model.Apply, error) {
	if err := a.requireNoErroredState(); err != nil {
		return model.Apply{}, err
	}

	if changed := saved.ReadFiles.Changed(a.Workspace.Root); changed != "" {
		a.Streams.Notef("warning: %s has changed since the plan was made, so the next plan looks at these blocks again", changed)
		saved.Settlement = nil
	}

	// All that can fail harmlessly comes before the reservations, since a plan can begin only once.
	secret := token.New(model.ApplyToken)
	prepared, err := a.prepare(ctx, saved, secret, lockTimeout)
	if err != nil {
		return model.Apply{}, err
	}
	defer prepared.dir.Remove()

	claim := saved.Claim
	lease, err := a.begin(ctx, api.BeginApply{Claim: claim, Who: Who(), TokenHash: token.Hash(secret)}, lockTimeout)
	if err != nil {
		return model.Apply{}, err
	}

	// From here on, an interrupt stops the binary but none of the bookkeeping.
	steady := context.WithoutCancel(ctx)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	stopHeartbeats := a.keepAlive(steady, claim, lease, stop)
	err = a.State.RecordOrigins(running, model.Provenance{Origins: saved.Creates})
	if err == nil && !saved.Empty {
		err = a.runBinary(running, prepared, saved.Manifest)
	}
	stopHeartbeats()

	if err == nil {
		a.recordProvenance(steady, saved.Provenance)
		a.recordOutputUses(steady, saved.OutputUses)

		record := a.finish(steady, claim, api.FinishApply{Outcome: model.Succeeded, Resumes: saved.Resumes, Settlement: saved.Settlement})
		if record.Unsettled != "" {
			a.Streams.Notef("note: the record was not brought up to date (%s), so the next plan looks at these blocks again", record.Unsettled)
		}
		a.reportRefresh(steady, saved.Refresh)
		return record, nil
	}

	err = cmp.Or(context.Cause(running), err)
	a.rescueErroredState(steady, claim)

	outcome := model.Failed
	if ctx.Err() != nil {
		outcome = model.Interrupted
	}
	record := a.finish(steady, claim, api.FinishApply{Outcome: outcome, Resumes: saved.Resumes})
	a.reportKeptSaves(steady, record)
	return record, err
}

func (a Applier) recordProvenance(ctx context.Context, provenance model.Provenance) {
	err := persistently(func() error { return a.State.RecordOrigins(ctx, provenance) })
	if err != nil {
		a.Streams.Notef("warning: the source files were not recorded (%s); `kl provenance record` makes up for it", err)
	}
}

func (a Applier) recordOutputUses(ctx context.Context, uses *api.OutputUses) {
	err := a.State.RecordOutputUses(ctx, uses)
	if err != nil {
		a.Streams.Notef("warning: kld was not told which outputs of other states are read here (%s); `kl provenance record` makes up for it", err)
	}
}
