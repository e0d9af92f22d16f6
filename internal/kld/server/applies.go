package server

import (
	"crypto/sha256"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

func (s *Server) beginApply(r *request) error {
	begin, err := readJSON[api.BeginApply](r)
	if err != nil {
		return err
	}
	all := begin.Writes.Plus(begin.Reads)
	switch {
	case !begin.Mode.Valid():
		return errBadMode
	case begin.ID == uuid.Nil || len(begin.TokenHash) != sha256.Size || len(begin.Who) > 500 || slices.Contains(all.Blocks, addr.Block{}):
		return badParam(`an apply needs an "id", the SHA-256 of its token, valid addresses and a short "who"`)
	}
	if err := r.checkAddresses(max(len(all.Blocks)+len(all.Outputs), len(begin.Checks), len(begin.Scope))); err != nil {
		return err
	}
	err = s.store.BeginApply(r.ctx, r.state, store.ApplyStart{Claim: begin.Claim, Caller: r.caller, Who: begin.Who, SecretHash: begin.TokenHash, Lease: s.limits.Lease})
	return reply(r, api.Lease{Seconds: s.limits.Lease.Seconds()}, err)
}

func (s *Server) renewApply(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}
	return reply(r, api.Lease{Seconds: s.limits.Lease.Seconds()}, s.store.RenewApply(r.ctx, r.state, id, s.limits.Lease))
}

func (s *Server) finishApply(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}
	finish, err := readJSON[api.FinishApply](r)
	if err != nil {
		return err
	}
	if !finish.Outcome.Final() {
		return badParam(`outcome is "succeeded", "failed", "interrupted" or "aborted"`)
	}
	apply, err := s.store.EndApply(r.ctx, r.state, id, finish.Outcome, r.caller.Actor, finish.Resumes)
	return reply(r, apply, err)
}

func (s *Server) listApplies(r *request) error {
	applies, next, err := paged(r, newestFirst, func(apply model.Apply) int64 { return apply.Number },
		func(below int64, limit int) ([]model.Apply, error) {
			return s.store.Applies(r.ctx, r.state, below, limit)
		})
	return reply(r, api.Applies{Applies: applies, Page: api.Page{Next: next}}, err)
}

// The next four routes are the HTTP backend that the binary sees during a scoped apply.

func (s *Server) getSlice(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}
	file, err := s.store.ApplySlice(r.ctx, r.state, id)
	if model.KindOf(err) == model.NotFound {
		// The binary would take a 404 for an empty state.
		return model.Errorf(model.Conflict, model.CodeLeaseLost, "%v", err)
	} else if err != nil {
		return err
	}
	return r.stream(r.acceptsGzip(), file.Write)
}

func (s *Server) saveSlice(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}
	file, err := r.readState()
	if err != nil {
		return err
	}
	return r.done(s.store.SaveSlice(r.ctx, r.state, id, file, r.caller, s.limits.Lease))
}

func (s *Server) lockSlice(r *request) error {
	if _, err := r.readBytes(maxLockDocument); err != nil {
		return err
	}
	return s.renewApply(r)
}

// unlockSlice frees the reservations as soon as the binary is done, even if kl has died.
func (s *Server) unlockSlice(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}
	if _, err = r.readBytes(maxLockDocument); err == nil {
		_, err = s.store.EndApply(r.ctx, r.state, id, model.Released, r.caller.Actor, nil)
	}
	return r.done(err)
}
