package admission

import (
	"context"
	"time"

	"kld/pkg/model"
)

// Request describes a request to the gate.
type Request struct {
	Party Party
	// Changes is set if the request will change its state.
	Changes bool
	// Save is set for a save in mid-apply. It has a place in reserve, waits longer than others, and
	// is not turned away because many are waiting.
	Save bool
}

// Ticket is one request's way through the gate. Its methods must not be called concurrently.
type Ticket struct {
	Request
	gate *Gate
	place
}

// place is where a ticket stands. The gate's mutex guards it. It is zero while the ticket is in no lane.
type place struct {
	lane    Lane
	groups  [levels]*group
	running bool
	// startedAt is the lane's clock when the ticket began to run.
	startedAt uint64

	// The ticket waits for memory while it has held less than it has wanted.
	held, wanted int64
	// granted is closed when the ticket has what it last asked for.
	granted chan struct{}
}

// NewTicket returns a ticket that holds nothing yet. The caller must call Leave in the end.
func (g *Gate) NewTicket(request Request) *Ticket {
	return &Ticket{Request: request, gate: g}
}

// Patience is how long the request should wait for any one thing.
func (t *Ticket) Patience() time.Duration {
	if t.Save {
		return max(t.gate.limits.Wait, savePatience)
	}
	return t.gate.limits.Wait
}

// Enter gives up what the ticket holds, and waits for a place in a lane.
// It fails with an error of the kind Throttled, or with that of ctx, and the ticket then holds nothing.
func (t *Ticket) Enter(ctx context.Context, lane Lane) error {
	t.gate.mu.Lock()
	t.gate.remove(t)
	t.queueIn(lane, 0)
	crowded := t.isCrowdedOut()
	t.gate.mu.Unlock()

	return t.await(ctx, crowded)
}

// Hold moves the ticket to the Bulk lane, and waits until it holds at least so many bytes.
// A request that needs more than the whole budget gets all of it, and so runs alone. Hold fails as Enter does.
func (t *Ticket) Hold(ctx context.Context, bytes int64) error {
	bytes = min(bytes, t.gate.limits.Memory)

	t.gate.mu.Lock()
	switch {
	case t.lane != Bulk:
		t.gate.remove(t)
		t.queueIn(Bulk, bytes)
	case bytes > t.held:
		t.wanted = bytes
		t.granted = make(chan struct{})
		t.gate.growing = append(t.gate.growing, t)
		t.gate.admit(Bulk)
	}
	crowded := t.isCrowdedOut()
	t.gate.mu.Unlock()

	return t.await(ctx, crowded)
}

// Leave gives back all that the ticket holds. It may be called again.
func (t *Ticket) Leave() {
	t.gate.mu.Lock()
	defer t.gate.mu.Unlock()
	t.gate.remove(t)
}

// queueIn needs the gate's mutex to be held.
func (t *Ticket) queueIn(lane Lane, bytes int64) {
	t.place = place{lane: lane, wanted: bytes, granted: make(chan struct{})}
	t.gate.lanes[lane].join(t)
	t.gate.admit(lane)
}

// isCrowdedOut reports whether too many are waiting for the ticket to join them. It needs the gate's mutex to be held.
func (t *Ticket) isCrowdedOut() bool {
	if t.running || t.Save {
		return false
	}

	state := t.groups[byState]
	return state.members-state.running > maxWaitingForOneState || len(t.gate.lanes[t.lane].waiting) > maxWaiting
}

// await returns when the ticket has what it last asked for.
func (t *Ticket) await(ctx context.Context, crowded bool) error {
	lane, granted := t.lane, t.granted
	if crowded {
		t.Leave()
		return model.Errorf(model.Throttled, model.CodeBusy, "too many requests like this one are waiting already; try again shortly")
	}

	select {
	case <-granted:
		return nil
	default:
	}

	began := time.Now()
	defer func() { t.gate.onWait(lane, time.Since(began)) }()

	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		t.Leave()
		return ctx.Err()
	case <-time.After(t.Patience()):
		t.Leave()
		return t.refusal(lane)
	}
}

func (t *Ticket) refusal(lane Lane) error {
	if lane == Bulk {
		return model.Errorf(model.Throttled, model.CodeBusy,
			"kld is handling too many large requests, and this one has waited for %s (see --max-in-flight and --max-wait); try again shortly", t.Patience())
	}
	return model.Errorf(model.Throttled, model.CodeBusy,
		"kld is handling too many requests like this one, which has waited for %s (see --max-wait); try again shortly", t.Patience())
}
