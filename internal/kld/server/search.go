package server

import (
	"cmp"
	"slices"
	"strings"

	"kld/internal/api"
	"kld/internal/kld/access"
	"kld/internal/kld/catalog"
	"kld/pkg/addr"
	"kld/pkg/model"
)

const (
	// maxSearchText is in bytes. Cloud ids are seldom longer than a few hundred.
	maxSearchText = 2000
	// maxOwners is the most instances that a search lists for their id.
	maxOwners = 50
)

// searchCursor is a place in a search.
type searchCursor struct {
	State model.StateName
	catalog.Position
}

func cursorOfHit(hit catalog.Hit) searchCursor {
	return searchCursor{State: hit.State, Position: hit.Position}
}

// catalogOf declares the work of reading all addresses, unless the daemon has them from an earlier version.
func (r *request) catalogOf(head model.Snapshot) (*catalog.Catalog, error) {
	catalogs := r.server.browsing.catalogs

	if !catalogs.Knows(head.StateID) {
		if err := r.holdToStream(head); err != nil {
			return nil, err
		}
	}
	return catalogs.Get(r.ctx, head)
}

func (r *request) searchText() (string, error) {
	text := strings.TrimSpace(r.gin.Query("q"))
	if len(text) > maxSearchText {
		return "", badParam("q has at most %d bytes", maxSearchText)
	}
	return text, nil
}

// searchState finds instances in the head of one state.
func (s *Server) searchState(r *request) error {
	if err := r.requireFilters("q", "module", "type", "block"); err != nil {
		return err
	}

	text, err := r.searchText()
	if err != nil {
		return err
	}
	query := catalog.Query{Text: text, Type: r.gin.Query("type")}

	query.Module, err = addr.ParseModuleInstance(r.gin.Query("module"))
	if err != nil {
		return badParam("%v", err)
	}
	if block := r.gin.Query("block"); block != "" {
		query.Block, err = addr.ParseBlock(block)
		if err != nil {
			return badParam("%v", err)
		}
	}

	head, err := r.rowsAt("")
	if err != nil {
		return err
	}

	body, err := s.searchHeads(r, []model.Snapshot{head}, query)
	if err != nil {
		return err
	}
	return reply(r, body)
}

// searchAll finds instances by address or id in all states that the caller may view.
func (s *Server) searchAll(r *request) error {
	if err := r.requireFilters("q"); err != nil {
		return err
	}
	text, err := r.searchText()
	if err != nil {
		return err
	}

	summaries, err := s.store.Summaries(r.ctx, access.EnvironmentsWith(r.caller, model.View))
	if err != nil {
		return err
	}
	var heads []model.Snapshot
	for _, summary := range summaries {
		if summary.Head.Exists() {
			heads = append(heads, summary.Head)
		}
	}

	body, err := s.searchHeads(r, heads, catalog.Query{Text: text})
	if err != nil {
		return err
	}

	if text != "" && r.gin.Query("cursor") == "" {
		if err := s.addOwners(r, &body, text); err != nil {
			return err
		}
	}
	return reply(r, body)
}

// searchHeads returns the page of matches that the request asks for. heads are in the order of their names.
func (s *Server) searchHeads(r *request, heads []model.Snapshot, query catalog.Query) (api.Search, error) {
	var body api.Search

	fetch := func(after searchCursor, limit int) (hits []catalog.Hit, err error) {
		for _, head := range heads {
			order := compareStates(head.StateName, after.State)
			if order < 0 || len(hits) == limit {
				continue
			}
			if head.RequireRows() != nil {
				body.Skipped = append(body.Skipped, head.StateName)
				continue
			}

			var start catalog.Position
			if order == 0 {
				start = after.Position
			}

			instances, err := r.catalogOf(head)
			if err != nil {
				return nil, err
			}
			found, err := instances.Search(query, start, limit-len(hits))
			if err != nil {
				return nil, err
			}
			hits = append(hits, found...)
		}
		return hits, nil
	}
	hits, page, err := paged(r, searchCursor{}, cursorOfHit, fetch)
	if err != nil {
		return body, err
	}

	body.Page = page
	body.Matches = make([]api.Match, len(hits))
	for i, hit := range hits {
		body.Matches[i] = hit.Match
	}
	return body, nil
}

// addOwners looks for an id only where the caller may see values. An id is one, and whether a guess matches would give it away.
func (s *Server) addOwners(r *request, body *api.Search, id string) error {
	body.IDsNotSearched = slices.DeleteFunc(access.EnvironmentsWith(r.caller, model.View), func(environment string) bool {
		return access.SeesValues(r.caller, environment)
	})

	readable := access.EnvironmentsWith(r.caller, model.Read)
	if readable != nil && len(readable) == 0 {
		return nil
	}

	owners, err := s.store.Owners(r.ctx, readable, id, maxOwners+1)
	if err != nil {
		return err
	}

	body.MoreOwners = len(owners) > maxOwners
	for _, owner := range owners[:min(len(owners), maxOwners)] {
		body.Owners = append(body.Owners, api.Match{State: owner.State, Address: owner.Address, Since: owner.Since})
	}

	slices.SortFunc(body.Owners, func(a, b api.Match) int { return cmp.Or(compareStates(a.State, b.State), a.Address.Compare(b.Address)) })
	return nil
}
