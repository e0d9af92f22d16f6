package server

// These routes give a state's outputs to the states that read them, and say who may.

import (
	"log/slog"

	"github.com/gin-gonic/gin"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// getOutputs sends a state file that holds the root outputs and nothing else.
func (s *Server) getOutputs(r *request) error {
	head, err := r.headWithOutputs()
	if err != nil {
		return err
	}

	size, err := s.store.OutputBytes(r.ctx, head)
	if err != nil {
		return err
	}

	// The rows are joined into one object, and that is put into the header.
	const copies = 3
	if err := r.holdMemory(copies * size); err != nil {
		return err
	}
	if err := s.auditOutputsRead(r, head); err != nil {
		return err
	}

	names, err := s.store.OutputNames(r.ctx, head)
	if err != nil {
		return err
	}
	file, err := s.store.ReadPart(r.ctx, head, slice.Selection{Outputs: names})
	if err != nil {
		return err
	}

	// The stored header may have fields that kld does not know, and that this caller must not see.
	// With a lineage of its own, the file cannot be pushed over the whole state by mistake.
	file.Header = statefile.NewHeader(slice.Lineage(head.Commit), head.Serial).WrittenBy(file.Header)
	return r.stream(r.acceptsGzip(), file.Write)
}

// headOutputs lets kl tell whether the outputs have changed. It sends no value, and so is not audited.
func (s *Server) headOutputs(r *request) error {
	head, err := r.headWithOutputs()
	if err != nil {
		return err
	}

	commit, err := s.store.OutputsCommit(r.ctx, head)
	if err != nil {
		return err
	}

	r.gin.Header(api.OutputsCommitHeader, commit.String())
	r.gin.Header("Cache-Control", "no-store")
	return nil
}

// headWithOutputs refuses a state that is missing, deleted or kept whole. Each has no rows of outputs,
// and a reader would take that for a state without any, and fall back on its defaults.
func (r *request) headWithOutputs() (model.Snapshot, error) {
	head, err := r.head()
	if err != nil {
		return head, err
	}

	if head.Format == statefile.Encrypted {
		return head, model.Errorf(model.Conflict, model.CodeOpaqueState,
			"%s is encrypted, so kld cannot tell its outputs from the rest; a reader needs the whole state and its key", head.StateName)
	}
	return head, head.RequireRows()
}

// auditOutputsRead lets a read through on a full disk, as auditRead does.
func (s *Server) auditOutputsRead(r *request, head model.Snapshot) error {
	err := s.store.AuditOutputsRead(r.ctx, r.caller.Actor, head)
	if model.KindOf(err) == model.DiskFull {
		slog.Error("a read of outputs could not be audited", "state", r.state.String(), "actor", r.caller.Actor)
		return nil
	}
	return err
}

// allow applies a route's rule. Where that refuses but yields to a share, it looks for one.
// The refusal is the same whether or not the state exists.
func (s *Server) allow(c *gin.Context, rule access.Rule, caller model.Caller) error {
	refusal := rule.Allow(caller, c.Param("environment"), c.Param("apply"))
	if refusal == nil || !rule.YieldsToShares() {
		return refusal
	}

	name, err := model.ParseStateName(c.Param("environment") + "/" + c.Param("state"))
	if err != nil {
		return refusal
	}

	recipients, err := s.store.Recipients(c.Request.Context(), name)
	if err != nil {
		return err
	}
	if access.ReceivesShare(caller, recipients) {
		return nil
	}
	return refusal
}

func (s *Server) openOutputs(r *request) error {
	recipient := r.gin.Param("recipient")
	if recipient == r.state.Environment {
		return badParam("%s is in %s already; give its readers there the role outputs", r.state, recipient)
	}

	return r.done(s.store.OpenOutputs(r.ctx, r.state, recipient, r.caller.Actor))
}

func (s *Server) closeOutputs(r *request) error {
	return r.done(s.store.CloseOutputs(r.ctx, r.state, r.gin.Param("recipient"), r.caller.Actor))
}

func (s *Server) listShares(r *request) error {
	if err := r.requireEnvironment(); err != nil {
		return err
	}

	key := func(share model.Share) [2]string { return [2]string{share.State, share.Recipient} }
	fetch := func(after [2]string, limit int) ([]model.Share, error) {
		return s.store.Shares(r.ctx, r.state.Environment, model.Share{State: after[0], Recipient: after[1]}, limit)
	}
	shares, page, err := paged(r, [2]string{}, key, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Shares{Shares: shares, Page: page})
}
