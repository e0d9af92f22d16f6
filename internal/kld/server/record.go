package server

import (
	"context"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/model"
	"kld/pkg/store"
)

func (s *Server) compareRecord(r *request) error {
	query, err := readJSON[api.RecordRequest](r)
	if err != nil {
		return err
	}

	comparison, err := measured(r, func(ctx context.Context) (store.RecordComparison, error) {
		return s.store.CompareRecord(ctx, r.state, query.Scheme, query.Buckets)
	})
	if err != nil {
		return err
	}

	return reply(r, api.Record{
		Exists:    comparison.Exists,
		Salt:      comparison.Salt,
		Head:      comparison.Head,
		Differing: comparison.Differing,
		Entries:   comparison.Entries,
	})
}

func (s *Server) replaceRecord(r *request) error {
	replace, err := readJSON[api.ReplaceRecord](r)
	if err != nil {
		return err
	}
	if err := r.checkSettlementSize(replace.Settlement); err != nil {
		return err
	}

	return r.done(s.store.ReplaceRecord(r.ctx, r.state, replace.Settlement, replace.Commit, r.caller.Actor))
}

// settleApply is finishApply for a success that brings a settlement.
func (s *Server) settleApply(r *request, id uuid.UUID, finish api.FinishApply) error {
	if err := r.checkSettlementSize(*finish.Settlement); err != nil {
		return err
	}

	apply, err := s.store.SettleApply(r.ctx, r.state, id, r.caller.Actor, finish.Resumes, *finish.Settlement)
	if err != nil {
		return err
	}
	return reply(r, apply)
}

// checkSettlementSize applies the limit on a state's objects. That on addresses is too low, since a record grows with its state.
func (r *request) checkSettlementSize(settlement model.Settlement) error {
	count := len(settlement.Fingerprints) + len(settlement.Forget)
	limit := r.server.limits.Objects

	if count > limit {
		return model.Errorf(model.TooLarge, "too_large", "the settlement names %d units, and the limit (--max-objects) is %d", count, limit)
	}
	return checkEach(settlement.Fingerprints, checkStoredFingerprint)
}
