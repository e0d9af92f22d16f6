package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"kld/internal/api"
	"kld/internal/kl/client"
	"kld/pkg/model"
)

// begin takes the reservations, and waits for others to give theirs up for as long as lockTimeout. It returns the lease.
func (a Applier) begin(ctx context.Context, request api.BeginApply, lockTimeout time.Duration) (time.Duration, error) {
	told := false
	attempt := func() (time.Duration, error) {
		lease, err := a.State.BeginApply(ctx, request)
		switch {
		case model.KindOf(err) != model.Locked:
			return lease, backoff.Permanent(err)
		case lockTimeout > 0 && !told:
			a.Streams.Notef("waiting: %s", err)
			told = true
		}
		return 0, fmt.Errorf("%w; -lock-timeout waits for it", err)
	}

	// The pauses vary, so that two applies which wait for a third do not keep colliding with each other.
	pauses := &backoff.ExponentialBackOff{InitialInterval: 375 * time.Millisecond, MaxInterval: 375 * time.Millisecond, Multiplier: 1, RandomizationFactor: 0.3}

	// To the library, zero would mean no limit.
	return backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(max(lockTimeout, time.Nanosecond)))
}

// keepAlive renews the lease until the returned function is called. If the reservations are lost, it calls lost.
func (a Applier) keepAlive(ctx context.Context, claim model.Claim, lease time.Duration, lost func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})

	go func() {
		defer close(done)

		// Often enough that an abort is noticed soon, whatever the lease.
		ticks := time.Tick(max(min(lease/4, 3*time.Second), 10*time.Millisecond))
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}

			attempt, cancelAttempt := context.WithTimeout(ctx, 10*time.Second)
			err := a.State.RenewApply(attempt, claim.ID)
			cancelAttempt()

			if endsApply(err) {
				a.Streams.Notef("stopping: %s", err)
				lost(err)
				return
			}
		}
	}()

	return func() {
		cancel()
		<-done
	}
}

// endsApply tells kld's refusal of a renewal from an outage, which the apply may outlive.
func endsApply(err error) bool {
	kind := model.KindOf(err)
	return kind == model.Conflict || kind == model.Unauthenticated || kind == model.Forbidden || model.HasCode(err, "apply_not_found")
}

// finish records the outcome and frees the reservations. If kld cannot be told, the record holds what kl knows.
func (a Applier) finish(ctx context.Context, claim model.Claim, report api.FinishApply) model.Apply {
	var record model.Apply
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
	attempt := func() (struct{}, error) {
		err := do()
		if !client.Transient(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}

	pauses := backoff.NewConstantBackOff(200 * time.Millisecond)
	_, err := backoff.Retry(context.Background(), attempt, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(10*time.Second))
	return err
}
