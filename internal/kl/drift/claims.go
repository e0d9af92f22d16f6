package drift

import (
	"context"
	"slices"
	"time"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// releaseTimeout keeps a kld that does not answer from holding up an interrupt.
const releaseTimeout = 5 * time.Second

// claim returns the items of a batch that no other run is checking, and holds them until release is called.
// What the user has selected is checked whoever else is at it.
func (r *run) claim(ctx context.Context, batch []*item) (held []*item, release func(), err error) {
	if r.Options.Selection.Selects() {
		return batch, func() {}, nil
	}

	request := model.DriftClaim{Run: r.id, Parts: partsOf(batch), Since: r.queue.listedAt}
	grant, err := r.state.ClaimParts(ctx, request)
	if err != nil {
		return nil, nil, err
	}

	isGranted := map[addr.Instance]bool{}
	for _, part := range grant.Parts {
		isGranted[part] = true
	}

	for _, wanted := range batch {
		if slices.ContainsFunc(wanted.parts, func(part addr.Instance) bool { return isGranted[part] }) {
			held = append(held, wanted)
		} else {
			r.queue.giveUp(wanted)
		}
	}
	if len(held) == 0 {
		return nil, func() {}, nil
	}

	request.Parts = grant.Parts
	return held, r.hold(ctx, request, time.Duration(grant.Seconds*float64(time.Second))), nil
}

// hold renews a claim until release is called. Errors are ignored: at worst
// two runs check the same part, or it waits for the lease to end.
func (r *run) hold(ctx context.Context, claim model.DriftClaim, lease time.Duration) (release func()) {
	renewing, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})

	go func() {
		defer close(stopped)

		ticks := time.Tick(max(lease/3, 10*time.Millisecond))
		for {
			select {
			case <-renewing.Done():
				return
			case <-ticks:
				_, _ = r.state.ClaimParts(renewing, claim)
			}
		}
	}()

	return func() {
		stop()
		<-stopped

		releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()

		claim.Release = true
		_, _ = r.state.ClaimParts(releasing, claim)
	}
}
