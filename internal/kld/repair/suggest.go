package repair

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"kld/pkg/addr"
	"kld/pkg/model"
)

const (
	maxSuggestions = 50
	// maxFormerRows bounds how far back a deleted resource is suggested.
	maxFormerRows = 10_000
)

// NotFound returns the error for an address that none of the versions holds, with what the caller may have meant.
func (s Service) NotFound(ctx context.Context, address addr.Instance, versions ...model.Snapshot) error {
	var numbers, suggestions []string
	for _, version := range versions {
		siblings, err := s.Store.InstancesOf(ctx, version, address.Resource.Block(), maxSuggestions)
		if err != nil {
			return err
		}
		for _, sibling := range siblings {
			if !slices.Contains(suggestions, sibling) {
				suggestions = append(suggestions, sibling)
			}
		}
		numbers = append(numbers, fmt.Sprint(version.Number))
	}
	missing := model.Errorf(model.NotFound, "resource_not_found", "%s is not in version %s of %s",
		address, strings.Join(slices.Compact(numbers), " or "), versions[0].StateName)
	last, err := s.Store.History(ctx, versions[0].StateID, address, math.MaxInt64, 1)
	if err != nil {
		return err
	}
	if len(last) > 0 && !last[0].Opaque {
		missing.Message += fmt.Sprintf("; it was last %s in version %d, as `kl query history` shows", map[bool]string{true: "deleted", false: "written"}[last[0].After == nil], last[0].Version)
		return missing
	}
	tense := "are"
	if len(suggestions) == 0 {
		if suggestions, err = s.Store.FormerInstancesOf(ctx, versions[0].StateID, address.Resource.Block(), maxSuggestions); err != nil {
			return err
		}
		tense = "were"
	}
	if len(suggestions) > 0 {
		missing.Suggestions = suggestions
		missing.Message += "; its exact addresses " + tense + " " + some(suggestions)
		return missing
	}
	head, err := s.Store.Head(ctx, versions[0].StateName)
	if err != nil {
		return err
	}
	graph, err := s.Graphs.Get(ctx, head)
	if err != nil {
		return err
	}
	former, err := s.Store.FormerBlocks(ctx, head.StateID, maxFormerRows)
	if err != nil {
		return err
	}
	if missing.Suggestions = nearest(slices.AppendSeq(former, graph.Addresses()), address.Resource.Block()); len(missing.Suggestions) > 0 {
		missing.Message += "; did you mean " + strings.Join(missing.Suggestions, " or ") + "?"
	}
	return missing
}

// nearest returns the blocks that are a few typing errors away, or have the same name in another module.
func nearest(blocks []addr.Block, wanted addr.Block) []string {
	const shown = 5
	maxEdits := min(3, 1+len(wanted.Local().String())/8)
	type candidate struct {
		name  string
		edits int
	}
	var found []candidate
	for _, block := range blocks {
		edits := maxEdits + 1
		if gap := len(block.String()) - len(wanted.String()); gap >= -maxEdits && gap <= maxEdits {
			edits = levenshtein.Distance(wanted.String(), block.String(), nil)
		}
		if block != wanted && (edits <= maxEdits || block.Local() == wanted.Local()) {
			found = append(found, candidate{block.String(), edits})
		}
	}
	slices.SortFunc(found, func(a, b candidate) int { return cmp.Or(a.edits-b.edits, strings.Compare(a.name, b.name)) })
	found = slices.Compact(found)
	var names []string
	for _, c := range found[:min(len(found), shown)] {
		names = append(names, c.name)
	}
	return names
}
