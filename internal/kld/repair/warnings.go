package repair

import (
	"context"
	"fmt"
	"slices"

	"kld/internal/api"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// maxTwins is the most instances with one id that are looked up.
const maxTwins = 100

// maxWarningBytes is the most text in the warnings of one repair. Further warnings are counted.
const maxWarningBytes = 4 << 20

// twinFinder returns up to maxTwins instances of the head that have a type and an id.
type twinFinder func(resourceType, id string) ([]addr.Instance, error)

// warningsFor says what may surprise whoever applies some steps to the head. The list is never nil.
func (s Service) warningsFor(ctx context.Context, head model.Snapshot, steps []step) ([]string, error) {
	graph, err := s.Graphs.Get(ctx, head)
	if err != nil {
		return nil, err
	}

	findTwins := func(resourceType, id string) ([]addr.Instance, error) {
		filter := store.InstanceFilter{ID: id, Type: resourceType}
		twins, err := s.Store.Instances(ctx, head, filter, store.Position{}, maxTwins)

		addresses := make([]addr.Instance, len(twins))
		for i, twin := range twins {
			addresses[i] = twin.Address
		}
		return addresses, err
	}

	return inspect(ctx, graph, findTwins, steps)
}

// inspect checks steps against the graph of the head.
func inspect(ctx context.Context, graph *closure.Graph, findTwins twinFinder, steps []step) ([]string, error) {
	in := newInspector(graph, findTwins, steps)

	listed := mostImportant(steps)
	for _, s := range listed {
		if err := ctx.Err(); err != nil {
			return nil, err
		}

		switch s.action() {
		case api.NoOp:
			continue
		case api.Remove:
			in.checkDependents(s)
		default:
			in.checkDependencies(s)
			in.checkProvider(s)
			if err := in.checkIdentity(s); err != nil {
				return nil, err
			}
		}
		in.checkDeposed(s)
	}

	// The warnings about limits are always given.
	in.warningBytes = 0
	if in.unlistedWarnings > 0 {
		in.warn("%s more warnings are left out, since the limit is 4 MiB of them", ui.Count(in.unlistedWarnings))
	}
	if in.tooManyTwins {
		in.warn("%d or more instances share an id, and only that many were compared", maxTwins)
	}
	if unlisted := len(steps) - len(listed); unlisted > 0 {
		in.warn("only the instances that are listed were checked for warnings, and not the other %s", ui.Count(unlisted))
	}

	return in.warnings, nil
}

// inspector holds what the checks of one repair share.
type inspector struct {
	graph     *closure.Graph
	findTwins twinFinder

	// These sum up all steps, listed or not.
	steps map[addr.Instance]step
	// remaining are the blocks in which some step leaves an instance.
	remaining map[addr.Block]bool
	// emptied are the resources from which the steps remove every object.
	emptied map[addr.Resource]bool

	// dependentsChecked keeps the removal of many instances of one block to one warning.
	dependentsChecked map[addr.Block]bool
	// emptiedBlocks remembers the answers of empties, each of which takes as long as its block is large.
	emptiedBlocks map[addr.Block]bool
	tooManyTwins  bool

	warnings         []string
	warningBytes     int
	unlistedWarnings int
}

func newInspector(graph *closure.Graph, findTwins twinFinder, steps []step) *inspector {
	in := &inspector{
		graph:             graph,
		findTwins:         findTwins,
		steps:             map[addr.Instance]step{},
		remaining:         map[addr.Block]bool{},
		emptied:           map[addr.Resource]bool{},
		dependentsChecked: map[addr.Block]bool{},
		emptiedBlocks:     map[addr.Block]bool{},
		warnings:          []string{},
	}

	removedObjects := map[addr.Resource]int{}
	for _, s := range steps {
		resource := s.address.Resource
		in.steps[s.address] = s

		if s.to.exists() {
			in.remaining[resource.Block()] = true
			continue
		}

		removedObjects[resource] += len(s.from.objects)
		in.emptied[resource] = removedObjects[resource] >= max(len(s.from.resource.Objects), 1)
	}

	return in
}

func (in *inspector) warn(format string, args ...any) {
	if in.warningBytes >= maxWarningBytes {
		in.unlistedWarnings++
		return
	}

	warning := fmt.Sprintf(format, args...)
	in.warnings = append(in.warnings, warning)
	in.warningBytes += len(warning)
}

// empties reports whether the steps remove every instance of a block, in all instances of its module.
func (in *inspector) empties(block addr.Block) bool {
	if in.remaining[block] {
		return false
	}

	emptied, isKnown := in.emptiedBlocks[block]
	if !isKnown {
		stored, _ := in.graph.Block(block)
		emptied = !slices.ContainsFunc(stored.Resources, func(resource addr.Resource) bool { return !in.emptied[resource] })
		in.emptiedBlocks[block] = emptied
	}
	return emptied
}

// checkDependents warns if something that stays depends on an instance that is removed.
func (in *inspector) checkDependents(s step) {
	block := s.address.Resource.Block()
	if in.dependentsChecked[block] {
		return
	}
	in.dependentsChecked[block] = true

	direct := in.graph.Closure(closure.Query{From: []addr.Target{block.Target()}, Direction: closure.Dependents, Depth: 1})

	var dependents []string
	for _, member := range direct.Members {
		if member.Block != block && !in.empties(member.Block) {
			dependents = append(dependents, member.Block.String())
		}
	}

	if len(dependents) > 0 {
		slices.Sort(dependents)
		in.warn("%s is removed, but has dependents: %s", s.address, some(dependents))
	}
}

// checkDependencies warns if an instance comes back without something that it depends on.
func (in *inspector) checkDependencies(s step) {
	restored := statefile.Resource{Addr: s.address.Resource, Objects: s.to.objects}

	var gone []string
	for _, dependency := range restored.Dependencies() {
		// A whole module and an ephemeral resource have no entry of their own in a state.
		block, isBlock := dependency.Block()
		if !isBlock || block.Mode() == addr.Ephemeral || in.remaining[block] {
			continue
		}

		_, exists := in.graph.Block(block)
		if !exists || in.empties(block) {
			gone = append(gone, block.String())
		}
	}

	if len(gone) > 0 {
		in.warn("%s depends on what is no longer in the state: %s", s.address, some(gone))
	}
}

// checkProvider warns if an instance comes from a time of another provider or schema version.
func (in *inspector) checkProvider(s step) {
	// An instance that the head lacks is compared with its siblings.
	now := s.from
	if !now.exists() {
		now.objects = now.resource.Objects
	}
	if !now.exists() {
		return
	}

	if s.to.provider() != now.provider() {
		in.warn("%s had the provider %s, and its resource now has %s; a provider goes back only with all instances of its resource",
			s.address, s.to.provider(), now.provider())
	}

	oldSchema := s.to.facts().SchemaVersion
	newSchema := now.facts().SchemaVersion
	if oldSchema != newSchema {
		in.warn("%s had schema version %d, and its resource now has %d", s.address, oldSchema, newSchema)
	}
}

// checkIdentity warns if a step makes the state forget a real object, or manage one from two addresses.
func (in *inspector) checkIdentity(s step) error {
	mode, resourceType, _ := s.address.Resource.Block().Parts()
	id := s.to.facts().ID
	if mode != addr.Managed || id == "" {
		return nil
	}

	if s.from.exists() {
		if s.from.facts().ID == id {
			return nil
		}
		in.warn("%s now records another object, with a different id, which the state will no longer track", s.address)
	}

	twins, err := in.findTwins(resourceType, id)
	if err != nil {
		return err
	}
	if len(twins) >= maxTwins {
		in.tooManyTwins = true
	}

	// A twin that this repair changes too, as when a move is undone, is not in the way.
	var staying []addr.Instance
	for _, twin := range twins {
		other, touched := in.steps[twin]
		if !touched || other.action() == api.NoOp {
			staying = append(staying, twin)
		}
	}

	if len(staying) > 0 {
		in.warn("%s has the same id as %s: two addresses would manage one object", s.address, some(staying))
	}
	return nil
}

// checkDeposed warns of each deposed object that a step drops or brings back.
func (in *inspector) checkDeposed(s step) {
	// Both are sorted.
	now := s.from.deposedKeys()
	then := s.to.deposedKeys()

	for _, key := range now {
		if _, stays := slices.BinarySearch(then, key); !stays {
			in.warn("%s loses the record of its deposed object %s, which may still exist", s.address, key)
		}
	}

	for _, key := range then {
		if _, isThere := slices.BinarySearch(now, key); !isThere {
			in.warn("%s regains the deposed object %s, which the next apply will destroy", s.address, key)
		}
	}
}
