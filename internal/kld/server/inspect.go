package server

import (
	"strconv"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

const maxDependents = 200

func (s *Server) getResource(r *request) error {
	address, err := r.address()
	if err != nil {
		return err
	}
	state, err := r.rowsAt(r.gin.Query("at"))
	if err != nil {
		return err
	}
	objects, provider, err := s.store.ReadInstance(r.ctx, state, address)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return s.repairs.NotFound(r.ctx, address, state)
	}
	body := api.Resource{Version: state.Number, Address: address, Provider: provider, Dependents: []addr.Block{},
		Dependencies: append([]addr.Target{}, statefile.Resource{Addr: address.Resource, Objects: objects}.Dependencies()...)}
	for _, object := range objects {
		if !r.seesValues() {
			object.Body = attrs.Bookkeeping(object.Body)
		}
		if object.Deposed == "" {
			body.Instance = object.Body
		} else {
			body.Deposed = append(body.Deposed, object.Body)
		}
	}
	block := address.Resource.Block()
	origins, err := s.store.Origins(r.ctx, state.StateID, []addr.Symbol{block.Symbol()}, nil)
	for _, origin := range origins {
		body.Files = append(body.Files, origin.File)
	}
	if err != nil || r.gin.Query("at") != "" {
		return reply(r, body, err)
	}
	graph, err := s.graphs.Get(r.ctx, state)
	if err != nil {
		return err
	}
	for _, member := range graph.Closure(closure.Query{From: []addr.Target{block.Target()}, Direction: closure.Dependents, Depth: 1}).Members[1:] {
		if len(body.Dependents) < maxDependents {
			body.Dependents = append(body.Dependents, member.Block)
		} else {
			body.MoreDependents++
		}
	}
	return reply(r, body, nil)
}

// visible is what the caller may see of a diff.
func (r *request) visible(changes []attrs.Change) []attrs.Change {
	if r.seesValues() {
		return changes
	}
	return attrs.NamesOnly(changes)
}

func (s *Server) history(r *request) error {
	address, err := r.address()
	if err != nil {
		return err
	}
	head, err := r.written()
	if err != nil {
		return err
	}
	events, next, err := paged(r, newestFirst, func(event store.Event) int64 { return event.Version },
		func(below int64, limit int) ([]store.Event, error) {
			return s.store.History(r.ctx, head.StateID, address, below, limit)
		})
	if err != nil {
		return err
	}
	if len(events) == 0 && r.gin.Query("cursor") == "" {
		if err := s.requireKnown(r, head, address); err != nil {
			return err
		}
	}
	body := api.History{History: make([]api.HistoryEvent, len(events)), Page: api.Page{Next: next}}
	for i, event := range events {
		body.History[i] = r.describeEvent(address, event)
	}
	oldest, err := s.store.OldestVersion(r.ctx, head.StateID)
	if oldest > 1 {
		body.PrunedThrough = oldest
	}
	return reply(r, body, err)
}

func (r *request) describeEvent(address addr.Instance, event store.Event) api.HistoryEvent {
	entry := api.HistoryEvent{Version: event.Version, Change: api.Update, At: event.At, Actor: event.Actor, Kind: event.Kind}
	switch {
	case event.Opaque:
		entry.Attributes = []attrs.Change{{Path: "(unknown: to or from a state that is encrypted or in format 3)"}}
	case event.Before == nil && event.After == nil:
		entry.Attributes = []attrs.Change{{Path: "(deposed objects)"}}
	case event.Before == nil:
		entry.Change = api.Create
	case event.After == nil:
		entry.Change = api.Delete
	default:
		entry.Attributes = r.visible(attrs.Diff(address.Resource, event.Before, event.After))
	}
	return entry
}

// requireKnown tells a wrong address from one whose history has been pruned.
func (s *Server) requireKnown(r *request, head model.Snapshot, address addr.Instance) error {
	if err := head.RequireRows(); err != nil {
		return err
	}
	if objects, _, err := s.store.ReadInstance(r.ctx, head, address); err != nil || len(objects) > 0 {
		return err
	}
	return s.repairs.NotFound(r.ctx, address, head)
}

func (s *Server) diff(r *request) error {
	if r.gin.Query("from") == "" {
		return badParam("from must be a version or a time")
	}
	from, err := r.rowsAt(r.gin.Query("from"))
	if err != nil {
		return err
	}
	type cursor struct{ To, Block string }
	p, err := pageOf(r, cursor{To: r.gin.Query("to")})
	if err != nil {
		return err
	}
	to, err := r.rowsAt(p.after.To)
	if err != nil {
		return err
	}
	body, err := s.repairs.Diff(r.ctx, from, to, p.after.Block, p.limit)
	if body.Next != "" {
		body.Next = cursorFor(cursor{strconv.FormatInt(to.Number, 10), body.Next})
	}
	for i := range body.Changes {
		body.Changes[i].Attributes = r.visible(body.Changes[i].Attributes)
	}
	return reply(r, body, err)
}
