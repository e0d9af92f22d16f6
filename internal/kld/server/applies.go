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
	if err := r.checkBeginApply(begin); err != nil {
		return err
	}

	start := store.ApplyStart{
		Claim:      begin.Claim,
		Caller:     r.caller,
		Who:        begin.Who,
		SecretHash: begin.TokenHash,
		Lease:      s.limits.Lease,
	}
	if err := s.store.BeginApply(r.ctx, r.state, start); err != nil {
		s.noteRefusal(r, begin.ID.String(), begin.Who, err)
		return err
	}

	return reply(r, api.Lease{Seconds: s.limits.Lease.Seconds(), Narrowed: len(begin.Keys) > 0})
}

func (r *request) checkBeginApply(begin api.BeginApply) error {
	if !begin.Mode.Valid() {
		return errBadMode
	}

	reserved := begin.Writes.Plus(begin.Reads)
	identified := begin.ID != uuid.Nil && len(begin.TokenHash) == sha256.Size
	if !identified || slices.Contains(reserved.Blocks, addr.Block{}) {
		return badParam(`an apply needs an "id", the SHA-256 of its token and valid addresses`)
	}

	if begin.Mode == model.Full && len(begin.Keys) > 0 {
		return badParam(`a full apply takes the whole state, so it cannot have "keys"`)
	}
	if err := checkKeys(begin.Keys); err != nil {
		return err
	}
	if err := checkTrace(begin.Claim); err != nil {
		return err
	}
	if err := checkStoredApply(begin); err != nil {
		return err
	}

	longestList := max(len(reserved.Blocks)+len(reserved.Outputs), len(begin.Checks), len(begin.Scope), len(begin.Keys))
	return r.checkAddresses(longestList)
}

func (s *Server) renewApply(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}

	if err := s.store.RenewApply(r.ctx, r.state, id, s.limits.Lease); err != nil {
		return err
	}
	return reply(r, api.Lease{Seconds: s.limits.Lease.Seconds()})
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
	if err := checkCount("applies to resume", len(finish.Resumes), api.MaxResumes); err != nil {
		return err
	}

	if finish.Outcome == model.Succeeded && finish.Settlement != nil {
		return s.settleApply(r, id, finish)
	}

	apply, err := s.store.EndApply(r.ctx, r.state, id, finish.Outcome, r.caller.Actor, finish.Resumes)
	if err != nil {
		return err
	}
	return reply(r, apply)
}

func (s *Server) listApplies(r *request) error {
	key := func(apply model.Apply) int64 { return apply.Number }
	fetch := func(below int64, limit int) ([]model.Apply, error) {
		return s.store.Applies(r.ctx, r.state, below, limit)
	}
	applies, page, err := paged(r, newestFirst, key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Applies{Applies: applies, Page: page})
}

// The next four routes are the HTTP backend that the binary sees during a scoped apply.

func (s *Server) getSlice(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}

	makeRoom := func(bytes int64) error { return r.holdMemory(rowExpansion * bytes) }
	file, err := s.store.ApplySliceWithin(r.ctx, r.state, id, makeRoom)
	if model.KindOf(err) == model.NotFound {
		// The binary would take a 404 for an empty state.
		return model.Errorf(model.Conflict, model.CodeLeaseLost, "%v", err)
	}
	if err != nil {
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

// lockSlice takes no lock, since the apply holds its reservations already. It only proves that they still stand.
func (s *Server) lockSlice(r *request) error {
	return s.renewApply(r)
}

// unlockSlice frees the reservations as soon as the binary is done, even if kl has died.
func (s *Server) unlockSlice(r *request) error {
	id, err := r.id("apply")
	if err != nil {
		return err
	}

	_, err = s.store.EndApply(r.ctx, r.state, id, model.Released, r.caller.Actor, nil)
	return r.done(err)
}
