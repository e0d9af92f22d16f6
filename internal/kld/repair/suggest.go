package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"

	"kld/pkg/addr"
	"kld/pkg/model"
)

const (
	// maxSiblings is the most instances of one block that are looked up in one version.
	maxSiblings = 50
	// maxSimilar is the most blocks with a similar name that are suggested.
	maxSimilar = 5
	// maxFormerRows bounds how far back a deleted block is looked for among the similar names.
	maxFormerRows = 10_000
)

// NotFound returns the error for an address that none of the versions holds. The versions, of which
// there must be one at least, are of one state. The error has the first of these hints that applies:
// when the instance last changed, which instances its block has or had, or which blocks have a similar name.
func (s Service) NotFound(ctx context.Context, address addr.Instance, versions ...model.Snapshot) error {
	var numbers []string
	for _, version := range versions {
		numbers = append(numbers, strconv.FormatInt(version.Number, 10))
	}
	missing := model.Errorf(model.NotFound, "resource_not_found", "%s is not in version %s of %s",
		address, strings.Join(slices.Compact(numbers), " or "), versions[0].StateName)

	hint, suggestions, err := s.hintFor(ctx, address, versions)
	if err != nil {
		return err
	}

	if hint != "" {
		missing.Message += "; " + hint
		missing.Suggestions = suggestions
	}
	return missing
}

func (s Service) hintFor(ctx context.Context, address addr.Instance, versions []model.Snapshot) (hint string, suggestions []string, err error) {
	state := versions[0]
	block := address.Resource.Block()

	last, found, err := s.lastEvent(ctx, state, address)
	if err != nil {
		return "", nil, err
	}
	if found && !last.Opaque {
		verb := "written"
		if last.After == nil {
			verb = "deleted"
		}
		return fmt.Sprintf("it was last %s in version %d, as `kl query history` shows", verb, last.Version), nil, nil
	}

	siblings, err := s.instancesOf(ctx, block, versions)
	if err != nil || len(siblings) > 0 {
		return "its exact addresses are " + someSiblings(siblings), siblings, err
	}

	former, err := s.Store.FormerInstancesOf(ctx, state.StateID, block, maxSiblings)
	if err != nil || len(former) > 0 {
		return "its exact addresses were " + someSiblings(former), former, err
	}

	similar, err := s.similarBlocks(ctx, state.StateName, block)
	if err != nil || len(similar) == 0 {
		return "", nil, err
	}
	return "did you mean " + strings.Join(similar, " or ") + "?", similar, nil
}

// someSiblings does not let the count in a list that was cut short pass for the whole.
func someSiblings(addresses []string) string {
	if len(addresses) >= maxSiblings {
		return some(addresses) + " at least"
	}
	return some(addresses)
}

// instancesOf returns the addresses that a block has in any of the versions.
func (s Service) instancesOf(ctx context.Context, block addr.Block, versions []model.Snapshot) ([]string, error) {
	var all []string

	for _, version := range versions {
		addresses, err := s.Store.InstancesOf(ctx, version, block, maxSiblings)
		if err != nil {
			return nil, err
		}

		for _, address := range addresses {
			if !slices.Contains(all, address) {
				all = append(all, address)
			}
		}
	}

	return all, nil
}

// similarBlocks looks among the blocks of the head, and those that were deleted lately.
func (s Service) similarBlocks(ctx context.Context, name model.StateName, wanted addr.Block) ([]string, error) {
	head, err := s.Store.Head(ctx, name)
	if err != nil {
		return nil, err
	}

	graph, err := s.Graphs.Get(ctx, head)
	if err != nil {
		return nil, err
	}

	former, err := s.Store.FormerBlocks(ctx, head.StateID, maxFormerRows)
	if err != nil {
		return nil, err
	}

	return nearest(slices.AppendSeq(former, graph.Addresses()), wanted), nil
}

// nearest returns the blocks that are a few typing errors away, or have the same name in another module, the closest first.
func nearest(blocks []addr.Block, wanted addr.Block) []string {
	type candidate struct {
		name  string
		edits int
	}

	// A short name is allowed fewer errors, or every other short name would be near it.
	maxEdits := min(3, 1+len(wanted.Local().String())/8)

	var found []candidate
	for _, block := range blocks {
		if block == wanted {
			continue
		}

		// The distance is costly, and is at least the difference in length.
		edits := maxEdits + 1
		gap := len(block.String()) - len(wanted.String())
		if -maxEdits <= gap && gap <= maxEdits {
			edits = levenshtein.Distance(wanted.String(), block.String(), nil)
		}

		if edits <= maxEdits || block.Local() == wanted.Local() {
			found = append(found, candidate{name: block.String(), edits: edits})
		}
	}

	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.edits, b.edits), strings.Compare(a.name, b.name))
	})
	found = slices.Compact(found)

	var names []string
	for _, c := range found[:min(len(found), maxSimilar)] {
		names = append(names, c.name)
	}
	return names
}
