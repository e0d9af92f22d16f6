package repair

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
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

	var (
		hint        string
		suggestions []string
	)
	err := s.memory.forList(ctx, func(ctx context.Context) (err error) {
		hint, suggestions, err = s.hintFor(ctx, address, versions)
		return err
	})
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

	last, found, err := s.lastClearEvent(ctx, state, address)
	if err != nil {
		return "", nil, err
	}
	if found {
		verb := "written"
		if last.After == 0 {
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

// lastClearEvent finds the newest change to an instance without reading it. It finds none
// if kld cannot see inside that version or the one before, where the instance only seems to come or go.
func (s Service) lastClearEvent(ctx context.Context, state model.Snapshot, address addr.Instance) (event store.EventSize, found bool, err error) {
	events, err := s.Store.HistorySizes(ctx, state.StateID, address, math.MaxInt64, 1)
	if err != nil || len(events) == 0 {
		return event, false, err
	}

	versions, err := s.Store.Versions(ctx, state.StateID, events[0].Version+1, 2)
	isOpaque := func(version model.Snapshot) bool { return version.Format != statefile.V4 }
	return events[0], !slices.ContainsFunc(versions, isOpaque), err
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

	// The graph is the cache's memory, and others may be waiting for it.
	graph, err := s.Graphs.Get(store.WithAllowance(ctx, math.MaxInt64), head)
	if err != nil {
		return nil, err
	}

	former, err := s.Store.FormerBlocks(ctx, head.StateID, maxFormerRows)
	if err != nil {
		return nil, err
	}

	return nearest(ctx, wanted, slices.Values(former), graph.Addresses())
}

// nearest returns the blocks that are a few typing errors away, or have the same name in another module, the closest first.
func nearest(ctx context.Context, wanted addr.Block, lists ...iter.Seq[addr.Block]) ([]string, error) {
	type candidate struct {
		name  string
		edits int
	}

	// A short name is allowed fewer errors, or every other short name would be near it.
	maxEdits := min(3, 1+len(wanted.Local().String())/8)

	closer := func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.edits, b.edits), strings.Compare(a.name, b.name))
	}

	var best []candidate
	for _, blocks := range lists {
		for block := range blocks {
			if err := ctx.Err(); err != nil {
				return nil, err
			}

			edits := editsBetween(wanted.String(), block.String(), maxEdits)
			if block == wanted || edits > maxEdits && block.Local() != wanted.Local() {
				continue
			}

			best = append(best, candidate{name: block.String(), edits: edits})
			slices.SortFunc(best, closer)
			best = slices.Compact(best)
			best = best[:min(len(best), maxSimilar)]
		}
	}

	var names []string
	for _, c := range best {
		names = append(names, c.name)
	}
	return names, nil
}

// editsBetween returns the Levenshtein distance, or limit+1 if it is more. For a small limit its time is linear.
// The library's distance takes the square of a name's length, and panics on some names if it is given a bound.
func editsBetween(a, b string, limit int) int {
	for a != "" && b != "" {
		_, size := utf8.DecodeRuneInString(a)
		if !strings.HasPrefix(b, a[:size]) {
			break
		}
		a = a[size:]
		b = b[size:]
	}

	switch {
	case a == b:
		return 0
	case a == "" || b == "":
		return min(limit+1, utf8.RuneCountInString(a+b))
	case limit == 0:
		return 1
	}

	// The first character was replaced, removed or added.
	_, sizeInA := utf8.DecodeRuneInString(a)
	_, sizeInB := utf8.DecodeRuneInString(b)
	return 1 + min(editsBetween(a[sizeInA:], b[sizeInB:], limit-1), editsBetween(a[sizeInA:], b, limit-1), editsBetween(a, b[sizeInB:], limit-1))
}
