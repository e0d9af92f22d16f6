package server

import (
	"context"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
)

func (s *Server) precedents(r *request) error {
	query, err := readJSON[api.PrecedentsRequest](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(query.Units)); err != nil {
		return err
	}

	var body api.Precedents
	head, err := s.store.Head(r.ctx, r.state)
	if err != nil {
		return err
	}
	if !head.Exists() {
		return reply(r, body)
	}

	body.Last, err = s.store.LastSourcedApply(r.ctx, head.StateID)
	if err != nil {
		return err
	}
	if len(query.Units) > 0 {
		body.Reversals, err = measured(r, func(ctx context.Context) ([]model.Reversal, error) {
			return s.store.Reversals(ctx, head.StateID, query.Units)
		})
		if err != nil {
			return err
		}
	}
	return reply(r, body)
}

// checkTrace checks what a claim says of its source and its moves.
func checkTrace(claim model.Claim) error {
	if len(claim.Moves) > api.MaxMoves {
		return model.Errorf(model.TooLarge, "too_large", "the apply lists %d moves, and the limit is %d", len(claim.Moves), api.MaxMoves)
	}

	isIncomplete := func(move model.Move) bool { return move.From == addr.Instance{} || move.To == addr.Instance{} }
	if slices.ContainsFunc(claim.Moves, isIncomplete) {
		return badParam(`a move needs "from" and "to"`)
	}

	if claim.Source == nil {
		return nil
	}
	return claim.Source.Check()
}
