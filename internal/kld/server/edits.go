package server

import (
	"kld/internal/api"
	"kld/pkg/slice"
)

// getOutputs sends a state file that holds the root outputs and nothing else.
func (s *Server) getOutputs(r *request) error {
	head, err := r.rowsAt("")
	if err != nil {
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

	// With a lineage of its own, the file cannot be pushed over the whole state by mistake.
	file.Header = file.Header.With(slice.Lineage(head.Commit), head.Serial)
	return r.stream(r.acceptsGzip(), file.Write)
}

func (s *Server) removeInstances(r *request) error {
	query, err := readExactJSON[api.RemoveRequest](r)
	if err != nil {
		return err
	}
	if err := r.checkAddresses(len(query.Addresses)); err != nil {
		return err
	}

	report, err := s.repairs.Remove(r.ctx, r.state, query, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, report)
}

func (s *Server) renameInstances(r *request) error {
	query, err := readExactJSON[api.RenameRequest](r)
	if err != nil {
		return err
	}

	report, err := s.repairs.Rename(r.ctx, r.state, query, r.caller.Actor)
	if err != nil {
		return err
	}
	return reply(r, report)
}
