package server

// Large requests share a budget of memory, Limits.InFlight. A request holds its share before it
// allocates, and gives it back when its handler returns. When the budget is spent, kld answers
// "busy" and does not run out of memory.

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"kld/pkg/model"
)

const (
	// Requests up to this many bytes never wait for memory, so large ones cannot starve them.
	smallRequest = 1 << 20
	memoryWait   = 10 * time.Second
)

// holdMemory raises this request's share of the budget to size. It never lowers it.
func (r *request) holdMemory(size int64) error {
	// A request that needs more than the whole budget may still run, alone.
	size = min(size, r.server.limits.InFlight)
	if size <= max(r.held, smallRequest) {
		return nil
	}

	granted := r.server.memory.TryAcquire(size - r.held)

	// Only a request that holds nothing yet may wait, or two could wait for each other.
	if !granted && r.held == 0 {
		ctx, cancel := context.WithTimeout(r.ctx, memoryWait)
		defer cancel()
		granted = r.server.memory.Acquire(ctx, size) == nil
	}

	if !granted {
		return model.Errorf(model.Throttled, "busy",
			"kld is handling too many large requests (--max-in-flight is %s); try again shortly",
			humanize.IBytes(uint64(r.server.limits.InFlight)))
	}

	r.held = size
	return nil
}

func (r *request) releaseMemory() {
	if r.held > 0 {
		r.server.memory.Release(r.held)
	}
}

// holdForValue holds extra for one huge value, such as an encrypted state, which the parser must copy as it grows.
func (r *request) holdForValue(size int64) error {
	const copies = 3

	limit := r.server.limits.InFlight / copies
	if size > limit {
		return model.Errorf(model.TooLarge, "too_large",
			"a single value in the state is larger than %s, a third of --max-in-flight", humanize.IBytes(uint64(limit)))
	}

	return r.holdMemory(copies * size)
}

// holdWholeState holds memory for some copies of the state, going by the size of its head.
func (r *request) holdWholeState(copies int64) error {
	head, err := r.server.store.Head(r.ctx, r.state)
	if err != nil {
		return err
	}
	return r.holdMemory(copies * head.Bytes)
}
