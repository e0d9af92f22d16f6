package server

// Every route declares its cost in routes.go, and package admission lets a request work accordingly.
// The declaration covers the request's body. What a request costs beyond that may depend on the
// state: a handler that finds it has much to read says so with holdMemory or holdBulk, before it reads.

import (
	"cmp"
	"math"
	"net/http"

	"github.com/dustin/go-humanize"

	"kld/internal/kld/admission"
	"kld/pkg/model"
)

// cost says in which lane a route works, and what kind of body it takes.
type cost struct {
	// lane is empty for a route that needs no place.
	lane admission.Lane
	body bodyKind
}

// The costs. Package admission explains the lanes. Each takes a small body, unless it is given another.
var (
	// free is for a route that uses neither the database nor much memory, or does so only through
	// calls to other routes, which are admitted one by one. It may last long, as a stream of events does.
	free = cost{body: smallBody}

	vital  = cost{lane: admission.Vital, body: smallBody}
	change = cost{lane: admission.Change, body: smallBody}
	query  = cost{lane: admission.Query, body: smallBody}
	scan   = cost{lane: admission.Scan, body: smallBody}
)

// with returns the cost of a route that takes a larger body.
func (c cost) with(body bodyKind) cost {
	c.body = body
	return c
}

// bodyKind says how large a body may be, and how much memory it takes once it is parsed.
type bodyKind struct {
	// limit is in bytes, after decompression. --max-body lowers it.
	limit int64
	// expansion is the memory that each byte takes.
	expansion int64
	// isState is set for a state file, and alwaysSaves if that can only come from an apply.
	isState, alwaysSaves bool
}

// Parsed addresses take about 16 times the room of their text, which is in memory beside them.
const jsonExpansion = 17

// The kinds of body.
var (
	smallBody    = bodyKind{limit: 64 << 10, expansion: 8}
	addresses    = bodyKind{limit: 64 << 20, expansion: jsonExpansion}
	fingerprints = bodyKind{limit: 256 << 20, expansion: jsonExpansion}
	stateFile    = bodyKind{limit: math.MaxInt64, expansion: 1, isState: true}
	saveFile     = bodyKind{limit: math.MaxInt64, expansion: 1, isState: true, alwaysSaves: true}
)

// describe says to the gate who asks, and for what.
func (r *request) describe() admission.Request {
	mayChange := r.cost.lane == admission.Change || r.cost.lane == admission.Vital

	return admission.Request{
		// A route that names no state counts as one, so it cannot take a lane from other such routes.
		Party: admission.Party{
			Environment: r.state.Environment,
			State:       cmp.Or(r.state.Name, r.gin.FullPath()),
			Caller:      r.caller.Actor,
		},
		Changes: mayChange && r.gin.Request.Method != http.MethodGet,
		Save:    r.isSave,
	}
}

// admit waits until the request may work. Its body must have arrived.
func (r *request) admit() error {
	if r.cost.lane == "" {
		return nil
	}

	if r.bodyMemory() > admission.Small {
		return r.holdBulk(0)
	}
	return r.ticket.Enter(r.ctx, r.cost.lane)
}

// holdMemory makes sure that the request holds size bytes of the budget, beside those for its body.
// It may wait, so it must not be called within a transaction.
func (r *request) holdMemory(size int64) error {
	if size <= admission.Small {
		return nil
	}
	return r.holdBulk(size)
}

// holdBulk is holdMemory for work that is long even if size is small.
func (r *request) holdBulk(size int64) error {
	return r.ticket.Hold(r.ctx, size+r.bodyMemory())
}

func (r *request) bodyMemory() int64 { return r.body.size * r.cost.body.expansion }

// holdForValue holds extra for one huge value, such as an encrypted state, which the parser must copy as it grows.
func (r *request) holdForValue(size int64) error {
	const copies = 3

	limit := r.server.limits.InFlight / copies
	if size > limit && !r.isSave {
		return model.Errorf(model.TooLarge, "too_large",
			"a single value in the state is larger than %s, a third of --max-in-flight", humanize.IBytes(uint64(limit)))
	}

	// One copy is counted with the body.
	return r.holdMemory((copies - 1) * size)
}

// holdToStream prepares for work that goes through all the rows of a version, and keeps only a little of each.
func (r *request) holdToStream(version model.Snapshot) error {
	if version.Bytes <= admission.Small {
		return nil
	}

	const (
		keptOfEach = 256
		// A file without rows, such as an encrypted one, is read in parts of this size.
		blobPart = 4 << 20
	)
	oneRow := int64(blobPart)
	if version.Instances > 0 {
		oneRow = version.Bytes / version.Instances
	}
	return r.holdBulk(keptOfEach*version.Instances + 2*oneRow)
}
