package server

// These routes tell which states read which. The store leaves out what the caller may not view before it
// cuts a page, so that neither a page's length nor its cursor gives away a state.

import (
	"slices"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/store"
)

func (s *Server) listLinks(r *request) error {
	links, page, err := s.pageOfLinks(r, model.StateName{})
	if err != nil {
		return err
	}
	return reply(r, api.Links{Links: links, Page: page})
}

// listReaders also answers for a deleted state, whose readers are the ones that will fail.
func (s *Server) listReaders(r *request) error {
	if _, err := r.headEvenIfDeleted(); err != nil {
		return err
	}

	links, page, err := s.pageOfLinks(r, r.state)
	if err != nil {
		return err
	}
	readers := make([]api.Reader, len(links))
	for i, link := range links {
		readers[i] = api.Reader{State: link.Reader, Outputs: link.Outputs}
	}

	recipients, err := s.store.Recipients(r.ctx, r.state)
	if err != nil {
		return err
	}
	isOutOfView := func(environment string) bool { return !r.caller.RoleIn(environment).Includes(model.View) }

	return reply(r, api.Readers{Readers: readers, SharedOutOfView: slices.ContainsFunc(recipients, isOutOfView), Page: page})
}

// pageOfLinks returns the links to one source or, if that is zero, to all.
func (s *Server) pageOfLinks(r *request, source model.StateName) ([]model.Link, api.Page, error) {
	filter := store.LinkFilter{Environments: access.VisibleEnvironments(r.caller), Source: source}

	key := func(link model.Link) [2]string { return [2]string{link.Reader, link.Source} }
	fetch := func(after [2]string, limit int) ([]model.Link, error) {
		return s.store.Links(r.ctx, filter, model.Link{Reader: after[0], Source: after[1]}, limit)
	}
	return paged(r, [2]string{}, key, fetch)
}

func (s *Server) recordOutputUses(r *request) error {
	body, err := readJSON[api.OutputUses](r)
	if err != nil {
		return err
	}

	for _, use := range body.Uses {
		if use.Block == (addr.Block{}) {
			return badParam("each use needs the block of a terraform_remote_state")
		}
	}

	return r.done(s.store.RecordOutputUses(r.ctx, r.state, body.Uses, body.Partial))
}
