package main

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"kld/internal/api"
	"kld/internal/token"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// committer is an open scoped apply on the edited block, whose saves each change five instances.
// It uses only routes that a released kld has too.
type committer struct {
	*subject
	name  string
	claim model.Claim
	base  *statefile.File
	saves int
}

func (s *subject) beginCommits(name string) *committer {
	c := &committer{subject: s, name: name}
	s.check(c.begin())
	return c
}

func (c *committer) begin() error {
	state := c.daemon.State(c.name)
	status, err := state.Status(c.ctx)
	if err != nil {
		return err
	}
	if status.Head == nil {
		return fmt.Errorf("the state %s was never written", c.name)
	}

	c.base, err = c.readEdited(c.name)
	if err != nil {
		return err
	}

	c.claim = model.Claim{
		ID:      uuid.New(),
		Mode:    model.Reduced,
		Version: status.Head.Number,
		Commit:  status.Head.Commit,
		Writes:  slice.Selection{Blocks: []addr.Block{c.edited}},
	}
	_, err = state.BeginApply(c.ctx, api.BeginApply{Claim: c.claim, TokenHash: token.Hash(uuid.NewString())})
	return err
}

// readEdited returns a state file that holds only the edited block.
func (s *subject) readEdited(name string) (*statefile.File, error) {
	reply, err := s.daemon.State(name).Slice(s.ctx, api.ClosureRequest{Addresses: []addr.Target{s.edited.Target()}})
	if err != nil {
		return nil, err
	}
	file, err := statefile.Read(bytes.NewReader(reply.State), statefile.Limits{})
	if err != nil {
		return nil, err
	}

	file.Resources = slices.DeleteFunc(file.Resources, func(r statefile.Resource) bool { return r.Addr.Block() != s.edited })
	return file, nil
}

// commit returns the seconds that one save took.
func (c *committer) commit() float64 {
	if c.err != nil {
		return 0
	}
	c.saves++
	c.base.Header = c.base.Header.With(slice.Lineage(c.claim.ID), uint64(c.saves))

	// An earlier apply may have left its mark, and JSON must not have a field twice.
	renamed := fmt.Appendf(nil, `"earlier%.4s":`, c.claim.ID)
	body := touched(bytes.ReplaceAll(c.base.Bytes(), []byte(`"touched":`), renamed), 5, c.saves)

	return c.timed(func() { c.post(c.name+"/applies/"+c.claim.ID.String()+"/state", body) })
}

func (c *committer) end() {
	_, err := c.daemon.State(c.name).FinishApply(c.ctx, c.claim.ID, api.FinishApply{Outcome: model.Succeeded})
	c.check(err)
}
