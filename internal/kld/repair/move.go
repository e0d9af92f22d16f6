package repair

// A move takes instances to another state. move_read.go reads both states, and this file commits the result.
// move_edits.go works that out, with the help of the other files whose names begin with move.
//
// Whole teams' shares of a state move at once, under one address or under thousands. So nothing in these files
// may cost the number of addresses times that of instances, and nothing makes a query for each address.

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// MoveOrder is a request for a move, whose caller may write to both states.
type MoveOrder struct {
	api.MoveRequest
	Source, Target model.StateName
	Actor          string

	// MaxBytes and MaxObjects are the limits on the size of a state.
	MaxBytes, MaxObjects int64
}

// Move previews or applies the move of modules, resources or instances to another state. Both get a version, or neither.
func (s Service) Move(ctx context.Context, order MoveOrder) (api.StateMove, error) {
	relocations, err := order.relocations()
	if err != nil {
		return api.StateMove{}, err
	}
	if err := s.Store.RequireEnvironment(ctx, order.Target.Environment); err != nil {
		return api.StateMove{}, err
	}

	id := order.moveID()
	return untilNotOvertaken(ctx, func() (api.StateMove, error) {
		// An attempt that was overtaken leaves nothing in memory.
		defer s.memory.rewind(s.memory.inUse())

		return s.attemptMove(ctx, order, id, relocations)
	})
}

// relocations checks the order, and pairs each of its addresses with the one in the target.
func (o MoveOrder) relocations() ([]relocation, error) {
	switch {
	case len(o.Addresses) == 0 || slices.Contains(o.Addresses, addr.Target{}):
		return nil, errNoAddresses
	case len(o.As) > 0 && len(o.As) != len(o.Addresses):
		return nil, model.Errorf(model.Invalid, "invalid_request",
			"the number of new addresses is %d, and of old ones %d; give one for each, in the same order, or none", len(o.As), len(o.Addresses))
	case o.Source == o.Target:
		return nil, model.Errorf(model.Invalid, "invalid_request",
			"%s is both the source and the target; `kl state mv` gives another address within a state", o.Source)
	}

	relocations := make([]relocation, len(o.Addresses))
	for i, from := range o.Addresses {
		to, err := o.newAddress(i)
		if err != nil {
			return nil, model.Errorf(model.Invalid, "invalid_address", "%v", err)
		}

		relocations[i], err = newRelocation(from, to)
		if err != nil {
			return nil, err
		}
	}
	return relocations, nil
}

func (o MoveOrder) newAddress(i int) (addr.Target, error) {
	switch {
	case len(o.As) == 0:
		return o.Addresses[i], nil
	case o.As[i] == api.RootModule:
		return addr.Target{}, nil
	}
	return addr.ParseTarget(o.As[i])
}

// moveID covers the whole request, so that an ID which is used again for another one cannot get the first one's answer.
func (o MoveOrder) moveID() uuid.UUID {
	if o.ID == uuid.Nil {
		return uuid.New()
	}

	request, _ := json.Marshal(o.MoveRequest) // the API's types always marshal
	return uuid.NewSHA1(o.ID, fmt.Appendf(request, " %s", o.Source))
}

func (s Service) attemptMove(ctx context.Context, order MoveOrder, id uuid.UUID, relocations []relocation) (api.StateMove, error) {
	source, err := s.Store.Head(ctx, order.Source)
	if err != nil {
		return api.StateMove{}, err
	}
	target, err := s.Store.Head(ctx, order.Target)
	if err != nil {
		return api.StateMove{}, err
	}

	// This comes after the heads: if they show the work of an earlier request with this id, it finds that request.
	earlier, preview, err := s.Store.FindStateMove(ctx, id)
	if err != nil {
		return api.StateMove{}, err
	}
	if earlier != nil {
		var report api.StateMove
		err := json.Unmarshal(preview, &report)
		return asApplied(report, earlier.Version, earlier.OtherVersion), err
	}

	if err := order.requireHeads(source, target); err != nil {
		return api.StateMove{}, err
	}

	p, err := s.readMove(ctx, order, source, target, relocations)
	if err != nil {
		return api.StateMove{}, err
	}

	p.id = id
	report, edit, err := p.propose()
	if err != nil {
		return api.StateMove{}, err
	}

	edit.Actor = order.Actor
	edit.MaxBytes = order.MaxBytes
	edit.MaxObjects = order.MaxObjects
	edit.Source.Exact = order.ExpectVersion != nil
	edit.Target.Exact = order.ExpectTargetVersion != nil
	if !order.Apply {
		return report, s.Store.CheckStateMove(ctx, edit)
	}

	edit.Report, _ = json.Marshal(report) // the API's types always marshal
	source, target, err = s.Store.MoveBetweenStates(ctx, edit)
	return asApplied(report, source.Number, target.Number), err
}

func (o MoveOrder) requireHeads(source, target model.Snapshot) error {
	err := cmp.Or(
		source.RequireExists(),
		source.RequireRows(),
		requireVersion(o.Source, source.Number, o.ExpectVersion),
		requireVersion(o.Target, visibleVersion(target), o.ExpectTargetVersion))
	if err != nil || !target.Exists() {
		return err
	}
	return target.RequireRows()
}

// visibleVersion is 0 for a deleted state, so that a deletion since the preview counts as a change.
func visibleVersion(head model.Snapshot) int64 {
	if !head.Exists() {
		return 0
	}
	return head.Number
}

func asApplied(report api.StateMove, sourceVersion, targetVersion int64) api.StateMove {
	report.Applied = true
	report.NewVersion = sourceVersion
	report.Target.NewVersion = targetVersion
	return report
}
