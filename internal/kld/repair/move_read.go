package repair

// This file reads what a move concerns of its two states, in a few queries however much that is.

import (
	"cmp"
	"context"
	"slices"

	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

const (
	// movedInstanceBytes is the memory for one instance that moves, apart from its JSON.
	movedInstanceBytes = 2048
	// copiesOfAddress counts the text of an address in memory, and its copies in the statements that write it.
	copiesOfAddress = 4
)

func (s Service) readMove(ctx context.Context, order MoveOrder, source, target model.Snapshot, relocations []relocation) (movePlan, error) {
	index := indexRelocations(relocations)
	p := movePlan{relocations: relocations, memory: s.memory}

	var err error
	p.source, err = s.readSource(ctx, source, relocations, index)
	if err != nil {
		return movePlan{}, err
	}
	p.moves, err = s.listMoves(ctx, p.source, target.StateName, relocations, index)
	if err != nil {
		return movePlan{}, err
	}
	p.target, err = s.readTarget(ctx, target, p.moves)
	if err != nil {
		return movePlan{}, err
	}

	p.source.part.Checks, err = s.readChecks(ctx, source, order.Addresses)
	if err != nil {
		return movePlan{}, err
	}
	p.checks = divideChecks(p.source.part.Checks, index)

	if target.Exists() {
		p.target.part.Checks, err = s.readChecks(ctx, target, p.checks.destinations())
	}
	return p, err
}

func (s Service) readSource(ctx context.Context, head model.Snapshot, relocations []relocation, index relocationIndex) (moveEnd, error) {
	graph, err := s.Graphs.Get(ctx, head)
	if err != nil {
		return moveEnd{}, err
	}
	resources, instances := selectForMove(graph, relocations, index)

	size, err := s.Store.ResourceSize(ctx, head, resources)
	if err != nil {
		return moveEnd{}, err
	}
	instanceBytes, err := s.Store.InstanceBytes(ctx, head, instances)
	if err != nil {
		return moveEnd{}, err
	}

	// The rest of a resource stays, and its row is worked out from the old bodies. So those are kept beside the new ones.
	// The allocator rounds each body up, by an eighth at most.
	bytes := size.Bytes + 2*instanceBytes
	if err := s.memory.take(bytes+bytes/8+movedInstanceBytes*(size.Instances+int64(len(instances))), 0); err != nil {
		return moveEnd{}, err
	}

	part, err := s.Store.ReadResources(ctx, head, resources)
	if err != nil {
		return moveEnd{}, err
	}
	rest, err := s.Store.ReadInstances(ctx, head, instances)
	if err != nil {
		return moveEnd{}, err
	}

	part.Resources = append(part.Resources, rest.Resources...)
	part.Sort()
	return moveEnd{head: head, part: part, graph: graph}, nil
}

// selectForMove returns the resources that relocations take whole, and the instances that they name of any others.
func selectForMove(graph *closure.Graph, relocations []relocation, index relocationIndex) (resources []addr.Resource, instances []addr.Instance) {
	var wide []addr.Target
	for _, r := range relocations {
		if r.takesWholeResources() {
			wide = append(wide, r.from)
		}
	}

	isTakenWhole := func(resource addr.Resource) bool {
		for r := range index.taking(addr.Instance{Resource: resource}) {
			if r.takesWholeResources() {
				return true
			}
		}
		return false
	}

	for resource := range resourcesAround(graph, wide) {
		if isTakenWhole(resource) {
			resources = append(resources, resource)
		}
	}
	for _, r := range relocations {
		instance, isResource := r.from.Instance()
		if isResource && !r.everyKey && !isTakenWhole(instance.Resource) {
			instances = append(instances, instance)
		}
	}

	// In the order of the index, each lookup finds the pages of the last one at hand.
	slices.SortFunc(resources, addr.Resource.Compare)
	return resources, instances
}

func (r relocation) takesWholeResources() bool {
	_, isResource := r.from.Block()
	return !isResource || r.everyKey
}

// listMoves lists each instance that the relocations take once, sorted. It is an error if one of them takes nothing.
func (s Service) listMoves(ctx context.Context, source moveEnd, target model.StateName, relocations []relocation, index relocationIndex) ([]move, error) {
	moves := make([]move, 0, source.part.Size().Instances)
	isUsed := map[*relocation]bool{}

	for _, resource := range source.part.Resources {
		for i, object := range resource.Objects {
			// A deposed object goes with its instance.
			if i > 0 && object.Key == resource.Objects[i-1].Key {
				continue
			}

			m, isTaken, err := moveBy(index, addr.Instance{Resource: resource.Addr, Key: object.Key}, isUsed)
			if err != nil {
				return nil, err
			}
			if !isTaken {
				continue
			}

			moves = append(moves, m)
			if err := s.memory.takeLittle(copiesOfAddress * int64(len(m.to.String()))); err != nil {
				return nil, err
			}
		}
	}

	for _, named := range relocations {
		// The index has only the first of equal relocations.
		isUnused := func(r *relocation) bool { return !isUsed[r] }
		if slices.ContainsFunc(index[named.from.String()], isUnused) {
			return nil, cmp.Or(s.requireNotMoved(ctx, source.head, target, named.from), s.nothingUnder(ctx, source.head, named.from))
		}
	}
	return moves, requireDistinctDestinations(moves)
}

// moveBy returns the move of an instance, and marks the relocations that take it as used. They must agree on where it goes.
// The move is that of the shortest address, since only that knows all of the module that is renamed.
func moveBy(index relocationIndex, instance addr.Instance, isUsed map[*relocation]bool) (first move, isTaken bool, err error) {
	for r := range index.taking(instance) {
		isUsed[r] = true

		m, err := r.moveOf(instance)
		switch {
		case err != nil:
			return move{}, false, err
		case !isTaken:
			first = m
			isTaken = true
		case m.to != first.to:
			return move{}, false, model.Errorf(model.Invalid, "invalid_request", "%s cannot move both to %s and to %s", instance, first.to, m.to)
		}
	}
	return first, isTaken, nil
}

func requireDistinctDestinations(moves []move) error {
	// Without a new address, no two can meet.
	if !slices.ContainsFunc(moves, func(m move) bool { return m.from != m.to }) {
		return nil
	}

	earlier := make(map[addr.Instance]int, len(moves))
	for i, m := range moves {
		if other, isTaken := earlier[m.to]; isTaken {
			return model.Errorf(model.Conflict, "address_taken", "%s and %s cannot both move to %s", moves[other].from, m.from, m.to)
		}
		earlier[m.to] = i
	}
	return nil
}

// requireNotMoved explains a missing address to whoever repeats a move, as after a reply that was lost.
func (s Service) requireNotMoved(ctx context.Context, source model.Snapshot, target model.StateName, address addr.Target) error {
	recent, err := s.movesAfter(ctx, source, 0)
	if err != nil {
		return err
	}

	for _, logged := range recent {
		if !logged.Incoming && logged.Other == target && slices.Contains(logged.Addresses, address.String()) {
			return model.Errorf(model.NotFound, "resource_not_found", "%s is no longer in %s: version %d has moved it to %s already",
				address, source.StateName, logged.Version, target)
		}
	}
	return nil
}

func (s Service) readTarget(ctx context.Context, head model.Snapshot, moves []move) (moveEnd, error) {
	if !head.Exists() {
		return moveEnd{head: head, part: &statefile.File{}, graph: new(closure.Builder).Graph()}, nil
	}

	graph, err := s.Graphs.Get(ctx, head)
	if err != nil {
		return moveEnd{}, err
	}

	// Most moves bring blocks that are new to the target, and those need no lookup.
	var destinations []addr.Instance
	for _, m := range moves {
		for range graph.Resources(m.to.Resource.Block().Target()) {
			destinations = append(destinations, m.to)
			break
		}
	}

	bytes, err := s.Store.InstanceBytes(ctx, head, destinations)
	if err != nil {
		return moveEnd{}, err
	}
	if err := s.memory.take(copiesOfPart*bytes, 0); err != nil {
		return moveEnd{}, err
	}

	part, err := s.Store.ReadInstances(ctx, head, destinations)
	return moveEnd{head: head, part: part, graph: graph}, err
}

func (s Service) readChecks(ctx context.Context, head model.Snapshot, of []addr.Target) (results []statefile.Entry, err error) {
	err = s.memory.forList(ctx, func(ctx context.Context) error {
		results, err = s.Store.ReadChecks(ctx, head, of)
		return err
	})
	return results, err
}
