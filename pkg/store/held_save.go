package store

// This file writes a save over the instances that keys hold, and leaves their siblings alone.

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// resourceChanges is what a delta does to the resources of the head.
type resourceChanges struct {
	// The rows of whole blocks, and the single rows in replaced, give way to wanted.
	blocks   []addr.Block
	replaced []heldResource
	wanted   []statefile.Resource
	// edits change the rows that also hold instances outside the keys, or may come to.
	edits []ResourceEdit
}

// changesOf works out a delta against the head without writing, so that a save which it refuses can still be kept.
func changesOf(ctx context.Context, q querier, head model.Snapshot, delta slice.Delta) (resourceChanges, error) {
	index := delta.Keys.Index()
	whole, narrowed := index.Split(delta.Blocks)
	if len(narrowed) == 0 {
		return resourceChanges{blocks: whole, wanted: delta.Content.Resources}, nil
	}

	stored, err := findHeld(ctx, q, head.StateID, head.Number, narrowed, index)
	if err != nil {
		return resourceChanges{}, err
	}

	changes := resourceChanges{blocks: whole}
	shared := map[addr.Resource]bool{}

	for _, row := range stored {
		if row.keys == nil {
			changes.replaced = append(changes.replaced, row)
			continue
		}
		shared[row.address] = true

		saved, found := delta.Content.Find(row.address)
		if !found {
			saved = statefile.Resource{Addr: row.address, Header: row.header}
		}
		if resourceDigest(saved) == row.heldDigest() {
			continue
		}

		edit, err := editOf(ctx, q, head, row, saved)
		if err != nil {
			return resourceChanges{}, err
		}
		changes.edits = append(changes.edits, edit)
	}

	changes.wanted = slices.DeleteFunc(slices.Clone(delta.Content.Resources), func(saved statefile.Resource) bool { return shared[saved.Addr] })
	return changes, nil
}

// heldDigest is the digest that the resource would have without the instances that the keys leave out.
func (r heldResource) heldDigest() digest {
	sum := resourceDigest(statefile.Resource{Header: r.header})
	for _, object := range r.objects {
		sum = sum.xor(object.sum)
	}
	return sum
}

// editOf returns the edit that replaces the held objects of a row with those that were saved.
func editOf(ctx context.Context, q querier, head model.Snapshot, row heldResource, saved statefile.Resource) (ResourceEdit, error) {
	// The provider stands either in the header or in each instance. Moving it would mean rewriting the siblings.
	hasSiblings := row.size.Instances > int64(len(row.objects))
	providerMoves := (sharedProvider(row.header) == "") != (sharedProvider(saved.Header) == "")
	if hasSiblings && providerMoves {
		return ResourceEdit{}, model.Errorf(model.Conflict, "outside_reservation",
			"the save changes how %s records its provider, which would change instances that the apply did not reserve", row.address)
	}

	var ranges slotRanges
	ranges.addHeld(row)

	scanObject := func(found pgx.CollectableRow) (statefile.Object, error) {
		var body []byte
		if err := found.Scan(&body); err != nil {
			return statefile.Object{}, err
		}
		return statefile.ParseObject(body)
	}
	objects, err := collect(ctx, q, scanObject, `SELECT found.body`+fromSlotRanges, append([]any{head.StateID, head.Number}, ranges.args()...)...)
	slices.SortFunc(objects, statefile.Object.Compare)

	before := statefile.Resource{Addr: row.address, Header: row.header, Objects: objects}
	return ResourceEdit{Before: before, After: saved}, err
}

// scope is the rows that give way, with one fenced lookup for each block and each single row.
func (c resourceChanges) scope() rowScope {
	var blocks, moduleKeys []string
	for _, row := range c.replaced {
		blocks = append(blocks, row.address.Block().String())
		moduleKeys = append(moduleKeys, moduleKey(row.address))
	}

	scope := resourcesOf(c.blocks)
	scope.sql += `
		UNION ALL
		SELECT r.* FROM unnest($3::text[], $4::text[]) k (block, module_key),
		LATERAL (` + selectLiveResources + ` AND block = k.block AND module_key = k.module_key OFFSET 0) r`
	scope.args = append(scope.args, blocks, moduleKeys)
	return scope
}

func (w *rowWriter) changeResources(ctx context.Context, changes resourceChanges) error {
	err := w.syncResources(ctx, changes.wanted, changes.scope())
	if err != nil {
		return err
	}

	for _, edit := range changes.edits {
		if err := w.editResource(ctx, edit); err != nil {
			return err
		}
		w.changed = true
	}
	return nil
}

// selectChecksWithin gives the check results that the names $2 stand for in syncNamedEntries, with their bodies.
const selectChecksWithin = `
	SELECT e.* FROM unnest($2::text[]) k (name), LATERAL (
		SELECT name, body FROM kld.entries
		WHERE state_id = $1 AND to_version IS NULL AND kind = 'check' AND name = k.name
		UNION ALL
		SELECT name, body FROM kld.entries
		WHERE state_id = $1 AND to_version IS NULL AND kind = 'check' AND name > k.name || '.' AND name < k.name || '/'
		OFFSET 0) e`

// changeChecks replaces the check results that a delta names. One row holds the results of all keys, so with keys it is merged.
func (w *rowWriter) changeChecks(ctx context.Context, delta slice.Delta) error {
	wanted := delta.Content.Checks

	if len(delta.Keys) > 0 {
		stored, err := collect(ctx, w.tx, scanEntry, selectChecksWithin, w.stateID, delta.Checks)
		if err != nil {
			return err
		}
		wanted = delta.MergeChecks(stored)
	}

	return w.syncNamedEntries(ctx, checkEntry, wanted, delta.Checks)
}
