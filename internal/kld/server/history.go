package server

import (
	"cmp"
	"slices"
	"strconv"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kld/access"
	"kld/internal/kld/history"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

func (s *Server) history(r *request) error {
	address, err := r.address()
	if err != nil {
		return err
	}

	// A released kl takes a move for a creation, and relies on that.
	follow, err := strconv.ParseBool(cmp.Or(r.gin.Query("follow"), "false"))
	if err != nil {
		return badParam("follow is true or false")
	}

	head, err := r.headEvenIfDeleted()
	if err != nil {
		return err
	}

	wanted, err := readPage(r, history.Start(address))
	if err != nil {
		return err
	}
	steps, more, err := r.historyReader(head, follow).Page(r.ctx, wanted.after, wanted.limit)
	if err != nil {
		return err
	}

	// With no history at all, either the address is wrong or its changes have been pruned.
	if len(steps) == 0 && r.gin.Query("cursor") == "" {
		if _, err := s.currentJSON(r, head, address, r.holdObject); err != nil {
			return err
		}
	}

	body := api.History{History: make([]api.HistoryEvent, len(steps))}
	for i, step := range steps {
		body.History[i] = r.describeStep(step)
	}
	if more {
		body.Next = cursorFor(steps[len(steps)-1].Rest)
	}

	oldest, err := s.store.OldestVersion(r.ctx, head.StateID)
	if err != nil {
		return err
	}
	if oldest > 1 {
		// The oldest version is still there, but not the one before, so what it changed is unknown too.
		body.PrunedThrough = oldest
	}

	return reply(r, body)
}

func (r *request) historyReader(head model.Snapshot, followMoves bool) *history.Reader {
	return &history.Reader{
		Store:       r.server.store,
		Head:        head,
		FollowMoves: followMoves,
		Detail:      r.detail(),
		DetailIn:    r.detailIn,
		Hold:        r.holdMemory,
	}
}

// detailIn says how much the caller may see of a change in any environment.
func (r *request) detailIn(environment string) (detail attrs.Detail, mayView bool) {
	if access.SeesValues(r.caller, environment) {
		return attrs.Values, true
	}
	return attrs.Names, access.RequireRole(r.caller, environment, model.View) == nil
}

// otherState is empty for the request's own state, which a step leaves zero.
func otherState(name model.StateName) string {
	if name == (model.StateName{}) {
		return ""
	}
	return name.String()
}

func (r *request) describeStep(step history.Step) api.HistoryEvent {
	entry := api.HistoryEvent{
		Version: step.Version,
		Change:  api.Update,
		At:      step.At,
		Actor:   step.Actor,
		Kind:    step.Kind,
		Source:  step.Source,
		State:   otherState(step.State),
	}

	if step.IsMove() {
		entry.MovedFrom = step.Rest.Address
	}
	if step.Rest.State != step.State {
		entry.MovedFromState = cmp.Or(step.Rest.State, r.state).String()
	}
	if step.MovedTo != nil {
		entry.MovedTo = step.MovedTo.OtherAddress
		entry.MovedToState = step.MovedTo.Other.String()
	}

	switch {
	case step.Opaque:
		entry.Attributes = []attrs.Change{{Path: "(unknown: to or from a state that is encrypted or in format 3)"}}
	case step.Before == nil && step.After == nil:
		entry.Attributes = []attrs.Change{{Path: "(deposed objects)"}}
	case step.Before == nil:
		entry.Change = api.Create
	case step.After == nil:
		entry.Change = api.Delete
	default:
		entry.Attributes = step.Changes
	}

	return entry
}

// currentJSON returns an instance's current object or a root output. It is nil if only deposed objects remain.
// If the head holds neither, the error suggests other addresses. hold is told the size before anything is read.
func (s *Server) currentJSON(r *request, head model.Snapshot, address addr.Instance, hold func(bytes int64) error) ([]byte, error) {
	if err := head.RequireRows(); err != nil {
		return nil, err
	}

	if name, isOutput := history.OutputName(address); isOutput {
		bytes, err := s.store.NamedOutputBytes(r.ctx, head, []string{name})
		if err != nil {
			return nil, err
		}
		if err := hold(bytes); err != nil {
			return nil, err
		}

		part, err := s.store.ReadPart(r.ctx, head, slice.Selection{Outputs: []string{name}})
		if err != nil {
			return nil, err
		}
		if len(part.Outputs) == 0 {
			return nil, model.Errorf(model.NotFound, "output_not_found", "version %d of %s has no output %.100q", head.Number, head.StateName, name)
		}
		return part.Outputs[0].Body, nil
	}

	objects, _, err := s.readInstance(r, head, address, hold)
	if err != nil {
		return nil, err
	}

	current := slices.IndexFunc(objects, func(object statefile.Object) bool { return object.Deposed == "" })
	if current < 0 {
		return nil, nil
	}
	return objects[current].Body, nil
}

func (s *Server) blame(r *request) error {
	address, err := r.address()
	if err != nil {
		return err
	}
	head, err := r.head()
	if err != nil {
		return err
	}

	reader := r.historyReader(head, true)
	current, err := s.currentJSON(r, head, address, func(bytes int64) error { return reader.HoldForBlame(r.ctx, address, bytes) })
	if err != nil {
		return err
	}

	values, err := reader.Blame(r.ctx, address, current)
	if err != nil {
		return err
	}

	body := api.Blame{Address: address, Version: head.Number, Attributes: make([]api.BlamedValue, len(values))}
	for i, value := range values {
		body.Attributes[i] = describeBlamed(address, value)
	}
	return reply(r, body)
}

func describeBlamed(address addr.Instance, blamed history.Blamed) api.BlamedValue {
	value := api.BlamedValue{Path: blamed.Value.Path, Value: blamed.Value.After, Sensitive: blamed.Value.Sensitive}

	step := blamed.Step
	if step == nil {
		return value
	}

	value.Version = step.Version
	value.At = step.At
	value.Actor = step.Actor
	value.Kind = step.Kind
	value.Source = step.Source
	value.State = otherState(step.State)
	if step.Address != address {
		value.Address = step.Address
	}
	return value
}
