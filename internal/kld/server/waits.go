package server

import (
	"log/slog"
	"slices"

	"kld/internal/api"
	"kld/pkg/slice"
	"kld/pkg/store"
)

// noteRefusal remembers who has found a lock or a reservation in their way. err may be nil, or any other error.
func (s *Server) noteRefusal(r *request, id, who string, err error) {
	waiter := store.Wait{ID: id, Actor: r.caller.Actor, Who: who}

	// The client must hear of the refusal, whether or not it was noted.
	if err := s.store.NoteRefusal(r.ctx, r.state, waiter, err); err != nil {
		slog.Warn("a wait could not be noted", "state", r.state.String(), "error", err)
	}
}

func (s *Server) listWaits(r *request) error {
	limit, err := r.pageSize()
	if err != nil {
		return err
	}

	waits, err := s.store.Waits(r.ctx, r.state, limit+1)
	if err != nil {
		return err
	}

	body := api.Waits{Waits: []api.Wait{}, More: len(waits) > limit}
	for _, wait := range waits[:min(len(waits), limit)] {
		body.Waits = append(body.Waits, api.Wait(wait))
	}
	return reply(r, body)
}

func (s *Server) getApply(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}
	limit, err := r.pageSize()
	if err != nil {
		return err
	}

	apply, writes, reads, err := s.store.Reserved(r.ctx, r.state, id)
	if err != nil {
		return err
	}
	return reply(r, api.ReservedApply{Apply: apply, Writes: firstNames(writes, limit), Reads: firstNames(reads, limit)})
}

// firstNames returns up to limit of a selection's blocks and outputs, sorted.
func firstNames(selection slice.Selection, limit int) []string {
	names := []string{}
	for _, block := range selection.Blocks {
		names = append(names, block.String())
	}
	for _, output := range selection.Outputs {
		names = append(names, "output."+output)
	}

	slices.Sort(names)
	return names[:min(len(names), limit)]
}
