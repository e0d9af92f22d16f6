package history

import (
	"context"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

func (r *Reader) follows(address addr.Instance) bool {
	_, isOutput := OutputName(address)
	return r.FollowMoves && !isOutput
}

func (r *Reader) plannedMoves(ctx context.Context, to addr.Instance, events []store.Event) (map[uuid.UUID]store.Departure, error) {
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
func (r *Reader) departureFor(ctx context.Context, step Step, planned map[uuid.UUID]store.Departure, older []store.EventSize) (*store.Departure, error) {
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
			return r.withObject(ctx, step.State, move)
		}
	}
	return r.inferDeparture(ctx, step)
}

// withObject completes a departure that lacks its object. It returns nil if that is unknown, as after a prune.
func (r *Reader) withObject(ctx context.Context, state model.StateName, move store.Departure) (*store.Departure, error) {
	if move.Object != nil {
		return &move, nil
	}

	position := Position{State: state, Address: move.From, Below: move.Version + 1}
	sizes, err := r.sizes(ctx, position, 1)
	if err != nil || len(sizes) == 0 || sizes[0].Version != move.Version {
		return nil, err
	}

	// The best candidate so far may be in memory too.
	if err := r.holdBeyond(2 * copiesOfEvent * bytesOf(sizes[0])); err != nil {
		return nil, err
	}

	events, err := r.events(ctx, position, 1)
	if err != nil || len(events) == 0 || events[0].Before == nil {
		return nil, err
	}

	move.Object = events[0].Before
	return &move, nil
}

// maxCandidates is the most objects with one id among which an origin is sought.
const maxCandidates = 1000

// candidateBytes is how much of the candidates is read at once, which is too little to be worth holding. The rest are read singly.
const candidateBytes = 512 << 10

// inferDeparture finds the moves of which kld was not told, such as those of a plain apply or of `state mv`:
// an object arrives in the very version in which one of its type and id leaves another address.
func (r *Reader) inferDeparture(ctx context.Context, step Step) (*store.Departure, error) {
	id := idOf(step.After)
	hasArrived := step.After != nil && (step.Before == nil || idOf(step.Before) != id)
	if !hasArrived || step.Version == 1 {
		return nil, nil
	}

	stateID, err := r.stateID(ctx, step.State)
	if err != nil {
		return nil, err
	}

	candidates, err := r.Store.Departures(ctx, stateID, step.Version, step.Address.Resource.Block(), id, maxCandidates, candidateBytes)
	if err != nil {
		return nil, err
	}
	if len(candidates) == 1 && id != "" {
		return r.withObject(ctx, step.State, candidates[0])
	}

	// Where the id does not tell them apart, all of the attributes must.
	var match *store.Departure
	attributes := attributesOf(step.After)
	for _, listed := range candidates {
		candidate, err := r.withObject(ctx, step.State, listed)
		if err != nil {
			return nil, err
		}
		if candidate == nil || attributesOf(candidate.Object) != attributes {
			continue
		}
		if match != nil {
			return nil, nil
		}
		match = candidate
	}
	return match, nil
}

func idOf(object []byte) string { return gjson.GetBytes(object, "attributes.id").Str }

func attributesOf(object []byte) string { return gjson.GetBytes(object, "attributes").Raw }
