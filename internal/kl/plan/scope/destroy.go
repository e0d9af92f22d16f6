package scope

import (
	"maps"
	"slices"

	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
)

// CloseForDestroy returns the scope of a destroy. It dooms the selected resources and all that depends on
// them. The rest of the scope is only needed in order to evaluate those. Changes among the findings do not count.
func CloseForDestroy(basis Basis, seeds []Seed, findings Findings) *Scope {
	findings.Changes = nil
	d := &destroyer{closer: newCloser(basis, findings), passed: placeSet{}}
	d.doomed = map[addr.Block][]refgraph.Keys{}
	d.plant(seeds)

	for _, seed := range seeds {
		// A selected data source alone dooms nothing that reads it.
		switch {
		case seed.Role != Selected:
		case seed.Place.Node != nil && seed.Place.Node.IsResource(addr.Managed):
			d.doom(seed.Place.Node.Blocks()[0], seed.Place.Keys, seed.Cause)
		case seed.Orphan != (addr.Block{}) && seed.Orphan.Mode() == addr.Managed:
			d.doom(seed.Orphan, refgraph.Keys{}, seed.Cause)
		}
	}
	d.settle()

	if len(d.dependents) > 0 {
		d.note(reason.DestroyDependents, d.Graph.Declaring(d.dependents[0]), "remove their references first if they should stay",
			"destroying the selection also destroys its dependents: %s", some(d.dependents))
	}
	return d.Scope
}

type destroyer struct {
	*closer
	// passed are the places whose dependents have been doomed.
	passed placeSet
	// dependents are the managed resources that are doomed without being selected.
	dependents []addr.Block
}

func (d *destroyer) doom(block addr.Block, keys refgraph.Keys, cause *Cause) {
	if d.dooms(block, keys) {
		return
	}
	isFirst := d.doomed[block] == nil
	d.doomed[block] = append(d.doomed[block], keys)

	place := refgraph.Place{Node: d.Graph.Declaring(block), Keys: keys}
	if place.Node == nil {
		d.wantWhole(block, Reached, cause)
	} else {
		d.includePlace(place, Reached, cause)
	}

	isSelected := d.Role(place.Node) == Selected || place.Node == nil && d.blocks[block].role == Selected
	if isFirst && !isSelected && block.Mode() == addr.Managed {
		d.dependents = append(d.dependents, block)
	}

	d.doomAliases(block, cause)
	if place.Node != nil {
		d.doomReaders(place, cause)
	}

	if isFirst {
		for _, dependent := range d.unexplainedDependents(block) {
			d.doom(dependent, refgraph.Keys{}, &Cause{Subject: dependent, Relation: "is recorded as depending on", From: cause})
		}
	}
}

// doomAliases dooms the addresses that a block is about to be moved to, and those that are about to be moved to it.
func (d *destroyer) doomAliases(block addr.Block, cause *Cause) {
	onward, _ := d.Pending.Aliases(block, refgraph.Onward)
	all, _ := d.Pending.Aliases(block, refgraph.BothWays)

	for _, alias := range all {
		theirs, _ := d.Pending.Aliases(alias, refgraph.Onward)
		becomesIt := d.Graph.Declaring(alias) == nil && slices.Contains(theirs, block)

		if slices.Contains(onward, alias) || becomesIt {
			why := &Cause{Subject: alias, Relation: "is moved to or from", From: cause}
			d.wantWhole(alias, Selected, why)
			d.doom(alias, refgraph.Keys{}, why)
		}
	}
}

func (d *destroyer) doomReaders(place refgraph.Place, cause *Cause) {
	if !d.passed.add(place) {
		return
	}

	for _, edge := range place.Node.Readers {
		reader, reads := place.Reader(edge)
		depends := &Cause{Subject: reader, Relation: "depends on", From: cause}

		switch {
		case !reads:
		case reader.Node.IsStoredResource():
			d.doom(reader.Node.Blocks()[0], reader.Keys, depends)
		case reader.Node.IsRootOutput():
			d.includePlace(reader, Needed, depends)
		default:
			d.doomReaders(reader, cause)
		}
	}
}

func (s *Scope) dooms(block addr.Block, keys refgraph.Keys) bool {
	return slices.ContainsFunc(s.doomed[block], func(doomed refgraph.Keys) bool { return doomed.Covers(keys) })
}

// Dooms reports whether a scoped destroy is to remove an instance.
func (s *Scope) Dooms(instance addr.Instance) bool {
	return s.dooms(instance.Resource.Block(), refgraph.KeysOf(instance.Target()))
}

// Doomed returns, sorted, the blocks of which a scoped destroy removes any instance.
func (s *Scope) Doomed() []addr.Block {
	return slices.SortedFunc(maps.Keys(s.doomed), addr.Block.Compare)
}

// DoomsWhole reports whether a scoped destroy removes every instance of a block.
func (s *Scope) DoomsWhole(block addr.Block) bool { return s.dooms(block, refgraph.Keys{}) }
