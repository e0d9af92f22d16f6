package history

// This file follows an object from one state to another, as far as the caller may look.

import (
	"context"

	"kld/internal/attrs"
	"kld/pkg/model"
)

var errHiddenState = model.Errorf(model.Forbidden, "forbidden", "the cursor leads to a state that you may not view")

// stateID is the only way from a position to the rows of another state. A client can send any position as its cursor.
func (r *Reader) stateID(ctx context.Context, name model.StateName) (int64, error) {
	if name == (model.StateName{}) {
		return r.Head.StateID, nil
	}
	if id, isKnown := r.otherStates[name]; isKnown {
		return id, nil
	}

	if _, err := model.ParseStateName(name.String()); err != nil {
		return 0, err
	}
	if !r.mayFollowTo(name) {
		return 0, errHiddenState
	}

	// A state that is gone has the id 0, and so no events.
	head, err := r.Store.Head(ctx, name)
	if err != nil {
		return 0, err
	}

	if r.otherStates == nil {
		r.otherStates = map[model.StateName]int64{}
	}
	r.otherStates[name] = head.StateID
	return head.StateID, nil
}

func (r *Reader) mayFollowTo(name model.StateName) bool {
	if !r.FollowMoves {
		return false
	}

	_, mayView := r.DetailIn(name.Environment)
	return mayView
}

// detailOf lowers a detail for a step in another state, if the caller may not see the values there.
func (r *Reader) detailOf(step Step, detail attrs.Detail) attrs.Detail {
	if step.State == (model.StateName{}) {
		return detail
	}

	if there, _ := r.DetailIn(step.State.Environment); there == attrs.Names {
		return attrs.Names
	}
	return detail
}

// acrossStates completes a step whose version is a move between states.
// If the caller may not view the other state, the step stays a creation or a deletion.
func (r *Reader) acrossStates(ctx context.Context, step Step) (Step, error) {
	if !r.follows(step.Address) {
		return step, nil
	}

	stateID, err := r.stateID(ctx, step.State)
	if err != nil {
		return step, err
	}
	moved, err := r.Store.FindMovedInstance(ctx, stateID, step.Version, step.Address)
	if err != nil || moved == nil || !r.mayFollowTo(moved.Other) {
		return step, err
	}

	if !moved.Incoming {
		step.MovedTo = moved
		return step, nil
	}

	// A move changes no attribute. What was at the address before can only be left from a state that was deleted.
	step.Before = step.After
	step.Opaque = false

	step.Rest = Position{State: moved.Other, Address: moved.OtherAddress, Below: moved.OtherVersion}
	if moved.Other == r.Head.StateName {
		step.Rest.State = model.StateName{}
	}
	return step, nil
}
