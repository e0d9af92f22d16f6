package server

// Every route declares its cost in routes.go, and package admission lets a request work accordingly.
// The declaration covers the request's body. What a request costs beyond that may depend on the
// state: a handler that finds it has much to read says so with holdMemory or holdBulk, before it reads.

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"kld/internal/kld/admission"
	"kld/pkg/model"
	"kld/pkg/store"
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
	// limit is in bytes, after decompression. --max-body and --max-in-flight lower it, and alone limit a state.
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
	stateFile    = bodyKind{expansion: 1, isState: true}
	saveFile     = bodyKind{expansion: 1, isState: true, alwaysSaves: true}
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

	began := time.Now()
	if err := r.takePlace(); err != nil {
		return err
	}

	// The wait for a place counts towards that for the state, or one in a queue would wait twice as long as the first.
	r.ctx = withPatience(r.ctx, r.ticket.Patience()-time.Since(began))
	return nil
}

// withPatience limits the store's waits, but always leaves it the time to open a connection.
func withPatience(ctx context.Context, patience time.Duration) context.Context {
	return store.WithPatience(ctx, max(patience, time.Second))
}

func (r *request) takePlace() error {
	if r.bodyMemory() <= admission.Small {
		return r.ticket.Enter(r.ctx, r.cost.lane)
	}

	// A large change first waits for its state as a small one would, so that it does not sit on memory meanwhile.
	if r.ticket.Changes && r.state.Name != "" {
		if err := r.ticket.Enter(r.ctx, r.cost.lane); err != nil {
			return err
		}
		if err := r.server.store.AwaitChanges(r.ctx, r.state); err != nil {
			return err
		}
	}
	return r.holdBulk(0)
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

func (r *request) bodyMemory() int64 {
	return max(r.body.size*r.cost.body.expansion, r.body.measured)
}

// holdForBody corrects the memory of a body whose content takes more than its size has let expect.
func (r *request) holdForBody(bytes int64) error {
	r.body.measured = bytes
	if r.bodyMemory() <= admission.Small {
		return nil
	}
	return r.holdBulk(0)
}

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

// keptOfEachRow is the memory that stays of a row while work goes through all those of a version.
const keptOfEachRow = 256

// holdToStream prepares for writing out a version. Its instances pass through memory one at a time, and its outputs all at once.
func (r *request) holdToStream(version model.Snapshot) error {
	if version.Bytes <= admission.Small {
		return nil
	}

	const copies = 4
	kept := keptOfEachRow * version.Instances

	// Measuring takes a pass through the rows, which is not worth it if even the worst case leaves room for others.
	worst := kept + copies*version.Bytes
	if worst <= r.server.limits.InFlight/8 {
		return r.holdBulk(worst)
	}

	if err := r.holdBulk(kept); err != nil {
		return err
	}
	atOnce, err := r.server.store.StreamBytes(r.ctx, version)
	if err != nil {
		return err
	}
	return r.holdBulk(kept + copies*atOnce)
}
