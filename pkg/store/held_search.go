package store

// This file finds the module instances that keys hold without visiting their siblings. A resource's
// module_key is the address of its module instance, so all that lies in one is a range of the index.

import (
	"context"
	"maps"
	"slices"

	"kld/pkg/addr"
	"kld/pkg/slice"
)

const (
	// afterPrefix sorts after any character of an address, so a prefix and it end the range of that prefix.
	afterPrefix = "\U0010FFFF"
	// maxPrefix is how much of a module_key is sure to be left as it is by clip.
	maxPrefix = 390

	// Blocks times keys, at several depths, can be far more than a state holds. So a search looks in at
	// most maxRanges ranges, or minRanges for each block. Past that it reads wider ones, and filters them.
	maxRanges = 200_000
	minRanges = 16
)

// moduleSearch closes in on the module instances of one block that keys hold, one call at a time.
type moduleSearch struct {
	block  addr.Block
	filter slice.Filter
	// calls are the names of the module calls around the block, outermost first.
	calls []string
	// within are module instances, depth calls deep, below which lies all that the keys hold.
	within []addr.ModuleInstance
	depth  int
}

func newModuleSearch(block addr.Block, filter slice.Filter) *moduleSearch {
	var calls []string
	for module := block.Module(); !module.IsRoot(); {
		var call string
		module, call = module.Parent()
		calls = append(calls, call)
	}
	slices.Reverse(calls)

	root := addr.ModuleInstance{}
	return &moduleSearch{block: block, filter: filter, calls: calls, within: []addr.ModuleInstance{root}}
}

// descend moves on to instances of the next call, unless one's address is too long to mark a range.
func (s *moduleSearch) descend(children []addr.ModuleInstance) {
	tooLong := func(child addr.ModuleInstance) bool { return len(child.String()) > maxPrefix }
	if !slices.ContainsFunc(children, tooLong) {
		s.within = children
		s.depth++
	}
}

// descendByKeys moves on to the instances of the next call that the keys name, unless those are more than most.
func (s *moduleSearch) descendByKeys(most int) {
	keys := s.filter.Calls[s.depth]
	if len(s.within)*len(keys) > most {
		return
	}

	var children []addr.ModuleInstance
	for _, parent := range s.within {
		for key := range keys {
			children = append(children, parent.Child(s.calls[s.depth], key))
		}
	}
	s.descend(children)
}

// searchModules returns a finished search for each block. What it finds may still hold more than the keys do.
func searchModules(ctx context.Context, q querier, stateID int64, blocks []addr.Block, index slice.Index) (map[addr.Block]*moduleSearch, error) {
	searches := make(map[addr.Block]*moduleSearch, len(blocks))
	deepest := 0
	for _, block := range blocks {
		filter := index.Filter(block)
		searches[block] = newModuleSearch(block, filter)
		deepest = max(deepest, len(filter.Calls))
	}

	for depth := range deepest {
		// A call that is not narrowed may have any keys, or none. Only the rows can tell.
		var open []*moduleSearch

		for _, search := range searches {
			switch {
			case search.depth < depth || depth >= len(search.filter.Calls):
			case search.filter.Calls[depth] == nil:
				open = append(open, search)
			default:
				search.descendByKeys(max(minRanges, maxRanges/len(searches)))
			}
		}

		if err := descendByRows(ctx, q, stateID, open); err != nil {
			return nil, err
		}
	}
	return searches, nil
}

// selectCallInstances gives a resource from each instance of a call, in any version. Having found
// one, it skips the rest of that instance: a slash sorts right after the dot that follows its key.
// The pattern matches a key, or nothing. Where clip has cut the key, the walk goes row by row.
const selectCallInstances = `
	WITH RECURSIVE walk (block, call, passed, address) AS (
		SELECT block COLLATE "C", call COLLATE "C", call COLLATE "C", NULL::text COLLATE "C"
		FROM unnest($2::text[], $3::text[]) k (block, call)
		UNION ALL
		SELECT w.block, w.call, greatest(next.module_key, w.call || substring(
				substr(next.module_key, length(w.call) + 1) FROM '^(?:\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\])?') || '/'),
			next.address
		FROM walk w, LATERAL (
			(SELECT module_key, address FROM kld.resources
				WHERE state_id = $1 AND to_version IS NULL AND block = w.block
					AND module_key > w.passed AND module_key < w.call || $4
				ORDER BY module_key LIMIT 1)
			UNION ALL
			(SELECT module_key, address FROM kld.resources
				WHERE state_id = $1 AND to_version IS NOT NULL AND block = w.block
					AND module_key > w.passed AND module_key < w.call || $4
				ORDER BY module_key LIMIT 1)
			ORDER BY module_key LIMIT 1) next)
	SELECT address FROM walk WHERE address IS NOT NULL`

// descendByRows moves each search on to all the instances that its next call has in the database.
func descendByRows(ctx context.Context, q querier, stateID int64, searches []*moduleSearch) error {
	var blocks, calls []string
	asked := map[addr.Block]*moduleSearch{}

	for _, search := range searches {
		var keyless []string
		for _, parent := range search.within {
			keyless = append(keyless, parent.Child(search.calls[search.depth], addr.Key{}).String())
		}
		if slices.ContainsFunc(keyless, func(call string) bool { return len(call) > maxPrefix }) {
			continue
		}

		asked[search.block] = search
		calls = append(calls, keyless...)
		blocks = append(blocks, slices.Repeat([]string{search.block.String()}, len(keyless))...)
	}
	if len(calls) == 0 {
		return nil
	}

	children := map[addr.Block]map[addr.ModuleInstance]bool{}
	for block := range asked {
		children[block] = map[addr.ModuleInstance]bool{}
	}

	var address string
	rows := query(ctx, q, selectCallInstances, stateID, blocks, calls, afterPrefix)
	err := each(rows, []any{&address}, func() error {
		resource, err := addr.ParseResource(address)
		if err != nil {
			return err
		}

		search := asked[resource.Block()]
		child := resource.Module()
		for range len(search.calls) - search.depth - 1 {
			child = child.Parent()
		}
		children[search.block][child] = true
		return nil
	})
	if err != nil {
		return err
	}

	for block, search := range asked {
		search.descend(slices.Collect(maps.Keys(children[block])))
	}
	return nil
}
