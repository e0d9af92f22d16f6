// Package history tells what has happened to one instance or root output, and who last changed each of its values.
//
// The store knows the events at one address. A trail joins those of the addresses that an object has had.
package history

import (
	"context"
	"math"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

// Reader reads the history of one state.
type Reader struct {
	Store *store.Store
	Head  model.Snapshot
	// FollowMoves continues a history at the address from which its object was moved.
	FollowMoves bool
}

// Position is a place in a trail. What follows it are the events at Address below a version.
type Position struct {
	Address addr.Instance
	Below   int64
}

// Start returns the position before the newest event at an address.
func Start(address addr.Instance) Position { return Position{Address: address, Below: math.MaxInt64} }

// Step is one event of a trail.
type Step struct {
	store.Event
	// Address is where the object was after the event.
	Address addr.Instance
	// Rest is where the trail goes on. If it has another address the event is a move, and Before is the object as it was there.
	Rest Position
}

// IsMove reports whether the object came from another address.
func (s Step) IsMove() bool { return s.Rest.Address != s.Address }

// Changes compares the two sides of the event.
func (s Step) Changes() []attrs.Change { return compare(s.Address, s.Before, s.After) }

func compare(address addr.Instance, before, after []byte) []attrs.Change {
	if name, isOutput := OutputName(address); isOutput {
		return attrs.DiffOutput(name, before, after)
	}
	return attrs.Diff(address.Resource, before, after)
}

// OutputName returns the name in an address of the form output.NAME, which parses as that of a resource.
func OutputName(address addr.Instance) (name string, isOutput bool) {
	name, isOutput = strings.CutPrefix(address.String(), "output.")
	return name, isOutput && address.Key.Kind() == addr.NoKey
}

// Trail returns up to limit steps after a position, newest first.
func (r Reader) Trail(ctx context.Context, from Position, limit int) ([]Step, error) {
	var trail []Step
	for len(trail) < limit {
		steps, err := r.stepsAtAddress(ctx, from, limit-len(trail))
		if err != nil {
			return nil, err
		}

		trail = append(trail, steps...)
		if len(steps) == 0 || !steps[len(steps)-1].IsMove() {
			break
		}
		from = steps[len(steps)-1].Rest
	}
	return trail, nil
}

// stepsAtAddress stops after the first move.
func (r Reader) stepsAtAddress(ctx context.Context, from Position, limit int) ([]Step, error) {
	// One more event tells whether the last is the first of its apply.
	events, err := r.events(ctx, from, limit+1)
	if err != nil {
		return nil, err
	}
	planned, err := r.plannedMoves(ctx, from.Address, events)
	if err != nil {
		return nil, err
	}

	var steps []Step
	for i, event := range events[:min(limit, len(events))] {
		step := Step{Event: event, Address: from.Address, Rest: Position{Address: from.Address, Below: event.Version}}

		departure, err := r.departureFor(ctx, step, planned, events[i+1:])
		if err != nil {
			return nil, err
		}
		if departure != nil {
			step.Before = departure.Object
			step.Rest = Position{Address: departure.From, Below: departure.Version}
			return append(steps, step), nil
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (r Reader) events(ctx context.Context, from Position, limit int) ([]store.Event, error) {
	if name, isOutput := OutputName(from.Address); isOutput {
		return r.Store.OutputHistory(ctx, r.Head.StateID, name, from.Below, limit)
	}
	return r.Store.History(ctx, r.Head.StateID, from.Address, from.Below, limit)
}

func (r Reader) follows(address addr.Instance) bool {
	_, isOutput := OutputName(address)
	return r.FollowMoves && !isOutput
}

func (r Reader) plannedMoves(ctx context.Context, to addr.Instance, events []store.Event) (map[uuid.UUID]store.Departure, error) {
	var applies []uuid.UUID
	for _, event := range events {
		if event.Apply != nil {
			applies = append(applies, *event.Apply)
		}
	}

	if len(applies) == 0 || !r.follows(to) {
		return nil, nil
	}
	return r.Store.PlannedMoves(ctx, applies, to)
}

// departureFor returns where the object of a step came from, or nil if it did not move. older are the events before it.
func (r Reader) departureFor(ctx context.Context, step Step, planned map[uuid.UUID]store.Departure, older []store.Event) (*store.Departure, error) {
	if step.Opaque || !r.follows(step.Address) {
		return nil, nil
	}

	if step.Apply != nil {
		move, wasPlanned := planned[*step.Apply]
		if wasPlanned && len(older) > 0 && older[0].Version >= move.Version {
			// The apply has saved several times, and the move belongs to its first event.
			return nil, nil
		}
		if wasPlanned {
			return r.withObject(ctx, move)
		}
	}
	return r.inferDeparture(ctx, step)
}

// withObject completes a planned move. It returns nil if the object is unknown, as after a prune.
func (r Reader) withObject(ctx context.Context, move store.Departure) (*store.Departure, error) {
	events, err := r.Store.History(ctx, r.Head.StateID, move.From, move.Version+1, 1)
	if err != nil || len(events) == 0 || events[0].Version != move.Version || events[0].Before == nil {
		return nil, err
	}

	move.Object = events[0].Before
	return &move, nil
}

// maxCandidates is the most objects with one id among which an origin is sought.
const maxCandidates = 1000

// inferDeparture finds the moves of which kld was not told, such as those of a plain apply or of `state mv`:
// an object arrives in the very version in which one of its type and id leaves another address.
func (r Reader) inferDeparture(ctx context.Context, step Step) (*store.Departure, error) {
	id := idOf(step.After)
	hasArrived := step.After != nil && (step.Before == nil || idOf(step.Before) != id)
	if !hasArrived || step.Version == 1 {
		return nil, nil
	}

	candidates, err := r.Store.Departures(ctx, r.Head.StateID, step.Version, step.Address.Resource.Block(), id, maxCandidates)
	if err != nil {
		return nil, err
	}
	if len(candidates) == 1 && id != "" {
		return &candidates[0], nil
	}

	// Where the id does not tell them apart, all of the attributes must.
	var match *store.Departure
	attributes := attributesOf(step.After)
	for i, candidate := range candidates {
		if attributesOf(candidate.Object) != attributes {
			continue
		}
		if match != nil {
			return nil, nil
		}
		match = &candidates[i]
	}
	return match, nil
}

func idOf(object []byte) string { return gjson.GetBytes(object, "attributes.id").Str }

func attributesOf(object []byte) string { return gjson.GetBytes(object, "attributes").Raw }
