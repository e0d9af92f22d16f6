// Package history tells what has happened to one instance or root output, and who last changed each of its values.
//
// The store knows the events at one address. A trail joins those of the addresses that an object has had,
// in this state and in those from which it was moved.
// It is read in batches, each of which is measured first, so a long history takes no more memory than a short one.
package history

import (
	"context"
	"math"
	"strings"

	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

// batchBytes is the most that is read at a time, unless one event is larger. It also ends a page.
const batchBytes = 4 << 20

// copiesOfEvent counts an event and the driver's buffer.
const copiesOfEvent = 2

// Reader reads the history of one state, for one request.
type Reader struct {
	Store *store.Store
	Head  model.Snapshot
	// FollowMoves continues a history at the address from which its object was moved.
	FollowMoves bool
	// Detail is how much the caller may see of a change: attrs.Values or attrs.Names.
	Detail attrs.Detail
	// DetailIn is Detail for the states of any environment, and says whether the caller may view them at all.
	// Only FollowMoves needs it.
	DetailIn func(environment string) (detail attrs.Detail, mayView bool)
	// Hold is told how much memory the Reader needs in all, before that grows. No connection is in use meanwhile.
	Hold func(bytes int64) error

	// kept is the memory for results, and inBatch that for the events at hand.
	kept    int64
	inBatch int64
	// otherStates has the ids of the states that the trail has led to.
	otherStates map[model.StateName]int64
}

// Position is a place in a trail. What follows it are the events at Address below a version.
type Position struct {
	// State is zero for the Reader's own.
	State   model.StateName `json:",omitzero"`
	Address addr.Instance
	Below   int64
}

// below returns the position at the same place before another version.
func (p Position) below(version int64) Position {
	p.Below = version
	return p
}

// Start returns the position before the newest event at an address.
func Start(address addr.Instance) Position { return Position{Address: address, Below: math.MaxInt64} }

// Step is one event of a trail.
type Step struct {
	store.Event
	// State and Address are where the object was after the event. State is zero for the Reader's own.
	State   model.StateName
	Address addr.Instance
	// Rest is where the trail goes on. If that is elsewhere the event is a move, and Before is the object as it was there.
	Rest Position
	// MovedTo is set if the event has taken the object to another state, which the caller may view.
	MovedTo *store.MovedInstance
	// Changes is set on a Page, for an event that has both sides.
	Changes []attrs.Change

	// sourceBytes is the size of Source.
	sourceBytes int64
}

// IsMove reports whether the object came from another address or another state.
func (s Step) IsMove() bool { return s.Rest.Address != s.Address || s.Rest.State != s.State }

// OutputName returns the name in an address of the form output.NAME, which parses as that of a resource.
func OutputName(address addr.Instance) (name string, isOutput bool) {
	name, isOutput = strings.CutPrefix(address.String(), "output.")
	return name, isOutput && address.Key.Kind() == addr.NoKey
}

// Page returns up to limit steps after a position, newest first, and says whether more follow. It ends
// early if the steps are large, but has at least one if there is any.
func (r *Reader) Page(ctx context.Context, from Position, limit int) (page []Step, more bool, err error) {
	comparer := r.newComparer(r.Detail)
	room := int64(batchBytes)

	for len(page) < limit && room > 0 && !comparer.Full() {
		steps, err := r.readBatch(ctx, from, limit-len(page), room)
		if err != nil || len(steps) == 0 {
			return page, false, err
		}

		for _, step := range steps {
			if !step.Opaque && step.Before != nil && step.After != nil {
				comparer.Detail = r.detailOf(step, r.Detail)
				step.Changes, err = compare(ctx, comparer, step.Address, step.Before, step.After)
				if err != nil {
					return nil, false, err
				}
			}

			page = append(page, step)
			from = step.Rest
			room -= int64(len(step.Before)+len(step.After)) + step.sourceBytes
			if comparer.Full() {
				break
			}
		}

		// A page keeps its events. Only a move makes it go on to another batch.
		r.kept += r.inBatch
		if !page[len(page)-1].IsMove() {
			break
		}
	}

	following, err := r.sizes(ctx, from, 1)
	return page, len(following) > 0, err
}

func (r *Reader) newComparer(detail attrs.Detail) *attrs.Comparer {
	return &attrs.Comparer{Detail: detail, Hold: r.holdBeyond}
}

// holdBeyond holds some memory on top of the results and the batch.
func (r *Reader) holdBeyond(bytes int64) error { return r.Hold(r.kept + r.inBatch + bytes) }

func compare(ctx context.Context, comparer *attrs.Comparer, address addr.Instance, before, after []byte) ([]attrs.Change, error) {
	if name, isOutput := OutputName(address); isOutput {
		return comparer.Outputs(ctx, name, before, after)
	}
	return comparer.Objects(ctx, address.Resource, before, after)
}

// readBatch returns the next steps at one address, as far as they fit into some bytes. It stops after the first move.
func (r *Reader) readBatch(ctx context.Context, from Position, limit int, room int64) ([]Step, error) {
	// One more event tells whether the last is the first of its apply.
	sizes, err := r.sizes(ctx, from, limit+1)
	if err != nil || len(sizes) == 0 {
		return nil, err
	}

	count, bytes := fitting(sizes[:min(limit, len(sizes))], room)
	if err := r.Hold(r.kept + r.Detail.Footprint(bytes)); err != nil {
		return nil, err
	}
	r.inBatch = copiesOfEvent * bytes

	// What has been written meanwhile was not measured.
	events, err := r.events(ctx, from.below(sizes[0].Version+1), count)
	if err != nil {
		return nil, err
	}
	planned, err := r.plannedMoves(ctx, from.Address, events)
	if err != nil {
		return nil, err
	}

	var steps []Step
	for i, event := range events {
		step := Step{
			Event:       event,
			State:       from.State,
			Address:     from.Address,
			Rest:        from.below(event.Version),
			sourceBytes: sizes[i].Source,
		}

		if event.Kind == model.KindMove {
			step, err = r.acrossStates(ctx, step)
			if err != nil {
				return nil, err
			}

			steps = append(steps, step)
			if step.IsMove() {
				break
			}
			continue
		}

		departure, err := r.departureFor(ctx, step, planned, sizes[i+1:])
		if err != nil {
			return nil, err
		}
		if departure != nil {
			r.inBatch += int64(len(departure.Object))
			step.Before = departure.Object
			step.Rest = Position{State: from.State, Address: departure.From, Below: departure.Version}
			return append(steps, step), nil
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// fitting counts and measures the first events that fit into some bytes. The very first always does.
func fitting(sizes []store.EventSize, room int64) (count int, bytes int64) {
	for _, size := range sizes {
		if count > 0 && bytes+bytesOf(size) > room {
			break
		}
		count++
		bytes += bytesOf(size)
	}
	return count, bytes
}

func bytesOf(size store.EventSize) int64 { return size.Before + size.After + size.Source }

func (r *Reader) sizes(ctx context.Context, from Position, limit int) ([]store.EventSize, error) {
	stateID, err := r.stateID(ctx, from.State)
	if err != nil {
		return nil, err
	}

	if name, isOutput := OutputName(from.Address); isOutput {
		return r.Store.OutputHistorySizes(ctx, stateID, name, from.Below, limit)
	}
	return r.Store.HistorySizes(ctx, stateID, from.Address, from.Below, limit)
}

func (r *Reader) events(ctx context.Context, from Position, limit int) ([]store.Event, error) {
	stateID, err := r.stateID(ctx, from.State)
	if err != nil {
		return nil, err
	}

	if name, isOutput := OutputName(from.Address); isOutput {
		return r.Store.OutputHistory(ctx, stateID, name, from.Below, limit)
	}
	return r.Store.History(ctx, stateID, from.Address, from.Below, limit)
}
