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

// inspector finds what may surprise whoever applies a set of steps to the head.
type inspector struct {
	Service
	head  model.Snapshot
	graph *closure.Graph
	steps map[addr.Instance]step
	// leaving counts the objects that each resource loses for good, and had those that were read of it.
	leaving, had map[addr.Resource]int
	restored     map[addr.Block]bool
	// removed counts the instances that leave each block.
	removed  map[addr.Block]int
	warnings []string
}

func (s Service) warningsFor(ctx context.Context, head model.Snapshot, steps []step) ([]string, error) {
	graph, err := s.Graphs.Get(ctx, head)
	if err != nil {
		return nil, err
	}
	in := inspector{s, head, graph, map[addr.Instance]step{}, map[addr.Resource]int{}, map[addr.Resource]int{}, map[addr.Block]bool{}, map[addr.Block]int{}, []string{}}
	for _, step := range steps {
		if in.steps[step.address] = step; step.to.exists() {
			in.restored[step.address.Resource.Block()] = true
		} else {
			in.leaving[step.address.Resource] += len(step.from.objects)
			in.had[step.address.Resource] = len(step.from.resource.Objects)
		}
	}
	for _, step := range mostImportant(steps) {
		switch step.action() {
		case api.NoOp:
			continue
		case api.Remove:
			in.checkDependents(step)
		default:
			in.checkDependencies(step)
			in.checkProvider(step)
			if err := in.checkIdentity(ctx, step); err != nil {
				return nil, err
			}
		}
		in.checkDeposed(step)
	}
	return in.warnings, nil
}

func (in *inspector) warn(format string, args ...any) {
	in.warnings = append(in.warnings, fmt.Sprintf(format, args...))
}

func some(names []string) string { return ui.Some(names, 10) }

func (in *inspector) checkDependents(s step) {
	block := s.address.Resource.Block()
	if in.removed[block]++; in.removed[block] > 1 {
		return
	}
	var names []string
	for _, member := range in.graph.Closure(closure.Query{From: []addr.Target{block.Target()}, Direction: closure.Dependents, Depth: 1}).Members {
		if member.Block != block && !in.empties(member.Block) {
			names = append(names, member.Block.String())
		}
	}
	if slices.Sort(names); len(names) > 0 {
		in.warn("%s is removed, but has dependents: %s", s.address, some(names))
	}
}

func (in *inspector) checkDependencies(s step) {
	var gone []string
	for _, dependency := range (statefile.Resource{Addr: s.address.Resource, Objects: s.to.objects}).Dependencies() {
		block, isBlock := dependency.Block()
		if !isBlock || block.Mode() == addr.Ephemeral || in.restored[block] {
			continue
		}
		if _, exists := in.graph.Block(block); !exists || in.empties(block) {
			gone = append(gone, block.String())
		}
	}
	if len(gone) > 0 {
		in.warn("%s depends on what is no longer in the state: %s", s.address, some(gone))
	}
}

// empties reports whether the steps remove every instance of a block.
func (in *inspector) empties(block addr.Block) bool {
	stored, _ := in.graph.Block(block)
	return !in.restored[block] && !slices.ContainsFunc(stored.Resources, func(r addr.Resource) bool { return in.leaving[r] < max(in.had[r], 1) })
}

func (in *inspector) checkProvider(s step) {
	// An instance that comes back is compared with its siblings.
	now := s.from
	if !now.exists() {
		now.objects = now.resource.Objects
	}
	if !now.exists() {
		return
	}
	if was, is := s.to.provider(), now.provider(); was != is {
		in.warn("%s had the provider %s, and its resource now has %s; a provider goes back only with all instances of its resource", s.address, was, is)
	}
	if was, is := s.to.objects[0].Facts().SchemaVersion, now.objects[0].Facts().SchemaVersion; was != is {
		in.warn("%s had schema version %d, and its resource now has %d", s.address, was, is)
	}
}

func (in *inspector) checkIdentity(ctx context.Context, s step) error {
	mode, resourceType, _ := s.address.Resource.Block().Parts()
	id := s.to.objects[0].Facts().ID
	if mode != addr.Managed || id == "" {
		return nil
	}
	if s.from.exists() {
		if s.from.objects[0].Facts().ID == id {
			return nil
		}
		in.warn("%s now records another object, with a different id, which the state will no longer track", s.address)
	}
	twins, err := in.Store.Instances(ctx, in.head, store.InstanceFilter{ID: id, Type: resourceType}, store.Position{}, 100)
	var names []string
	for _, twin := range twins {
		if other, touched := in.steps[twin.Address]; !touched || other.action() == api.NoOp {
			names = append(names, twin.Address.String())
		}
	}
	if len(names) > 0 {
		in.warn("%s has the same id as %s: two addresses would manage one object", s.address, some(names))
	}
	return err
}

func (in *inspector) checkDeposed(s step) {
	now, then := s.from.deposedKeys(), s.to.deposedKeys()
	for _, key := range now {
		if !slices.Contains(then, key) {
			in.warn("%s loses the record of its deposed object %s, which may still exist", s.address, key)
		}
	}
	for _, key := range then {
		if !slices.Contains(now, key) {
			in.warn("%s regains the deposed object %s, which the next apply will destroy", s.address, key)
		}
	}
}
