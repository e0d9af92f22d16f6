package store

// The saves of an apply add void entries for new instances, after its plan was made. If the plan divides a block into
// other units than those, it cannot know to forget them, and they would select the block again. This file removes them.
//
// Removing a void entry is safe if other entries cover its instances. A configuration that has its unit then
// finds no entry, and plans it just the same.

import (
	"context"
	"maps"
	"slices"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// removeNeedless removes the void entries that an apply has left behind and that tell nothing any more.
func (r *record) removeNeedless(ctx context.Context, claim model.Claim, settled []model.Fingerprint) error {
	leftovers, err := r.leftoversOf(ctx, claim, settled)
	if err != nil || len(leftovers) == 0 {
		return err
	}

	// Most lie within a settled unit, which takes no look at the instances.
	index := itemIndex[model.Unit]{}
	for unit := range leftovers {
		index.add(item{symbol: unit.Symbol, keys: unit.Part.Keys()}, unit)
	}

	var needless []model.Unit
	for _, entry := range settled {
		for _, unit := range index.under(entry.Unit) {
			needless = append(needless, unit)
			delete(leftovers, unit)
		}
	}

	uncovered, err := r.instancesCoveredOnlyBy(ctx, leftovers)
	if err != nil {
		return err
	}
	for unit := range leftovers {
		if len(uncovered.under(unit)) == 0 {
			needless = append(needless, unit)
		}
	}

	return r.remove(ctx, needless)
}

// leftoversOf returns the units of blocks that an apply has voided and has not settled.
func (r *record) leftoversOf(ctx context.Context, claim model.Claim, settled []model.Fingerprint) (map[model.Unit]bool, error) {
	entries, err := r.entriesLeftByApplies(ctx)
	if err != nil || len(entries) == 0 {
		return nil, err
	}

	// An output has no parts, so its entry is always the one that a plan settles.
	claim.Writes.Outputs = nil
	written := reachOf(claim.Writes, claim.Keys)

	// A full apply reserves nothing, so the blocks that it settles stand for those that it wrote.
	if claim.Mode == model.Full {
		for _, entry := range settled {
			written[entry.Symbol] = nil
		}
	}

	leftovers := map[model.Unit]bool{}
	for _, entry := range entries {
		if written.overlaps(entry.Unit) {
			leftovers[entry.Unit] = true
		}
	}
	for _, entry := range settled {
		delete(leftovers, entry.Unit)
	}
	return leftovers, nil
}

// instancesCoveredOnlyBy returns the instances of some units' blocks that no other entry covers.
func (r *record) instancesCoveredOnlyBy(ctx context.Context, units map[model.Unit]bool) (itemIndex[addr.Target], error) {
	if len(units) == 0 {
		return nil, nil
	}

	var search entrySearch
	for symbol := range symbolsOf(slices.Collect(maps.Keys(units))) {
		search.addAll(symbol)
	}

	entries, err := r.find(ctx, search)
	if err != nil {
		return nil, err
	}

	instances, err := listInstances(ctx, r.tx, `
		SELECT r.address || i.index_key FROM unnest($2::text[]) k (block),
			LATERAL (SELECT address, module_key FROM kld.resources WHERE state_id = $1 AND to_version IS NULL AND block = k.block OFFSET 0) r,
			LATERAL (SELECT index_key FROM kld.instances
				WHERE state_id = $1 AND to_version IS NULL AND block = k.block AND module_key = r.module_key OFFSET 0) i`,
		r.stateID, search.symbols)
	if err != nil {
		return nil, err
	}

	all := itemIndex[addr.Target]{}
	for _, instance := range instances {
		all.add(instance, instance.address)
	}

	covered := map[addr.Target]bool{}
	for _, entry := range entries {
		if units[entry.Unit] {
			continue
		}
		for _, address := range all.under(entry.Unit) {
			covered[address] = true
		}
	}

	uncovered := itemIndex[addr.Target]{}
	for _, instance := range instances {
		if !covered[instance.address] {
			uncovered.add(instance, instance.address)
		}
	}
	return uncovered, nil
}
