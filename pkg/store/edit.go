package store

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// Edit is a repair that was worked out on one version of a state.
type Edit struct {
	// Base is that version. The edit is refused if what it touches has changed since, or with Exact, if anything has.
	Base  model.Snapshot
	Exact bool
	Kind  model.VersionKind
	Actor string
	Note  string
	// Whole makes Content, header and all, the entire state.
	Whole bool
	// Otherwise these change. Content holds the outputs that are not removed.
	Resources []ResourceEdit
	Outputs   []string
	Content   *statefile.File
	// Settles is a recovery that the edit merges.
	Settles *uuid.UUID
}

// ResourceEdit replaces some objects of a resource with others. Objects in neither side stay.
// A resource that is left without any is removed.
type ResourceEdit struct {
	Before, After statefile.Resource
}

// Edit commits a repair as a new version, unless a lock or a reservation is in the way.
func (s *Store) Edit(ctx context.Context, edit Edit) (written model.Snapshot, err error) {
	err = s.change(ctx, edit.Base.StateName, func(ctx context.Context, tx pgx.Tx, parent model.Snapshot) error {
		if err := edit.requireCurrent(ctx, tx, parent); err != nil {
			return err
		}
		c := newCommit(tx, parent, edit.Kind, edit.Actor)
		c.note = edit.Note
		apply := c.editParts
		if edit.Whole {
			apply = c.editWhole
		}
		if err := apply(ctx, edit); err != nil {
			return err
		}
		if edit.Settles != nil {
			if err := settleRecovery(ctx, tx, parent, *edit.Settles); err != nil {
				return err
			}
		}
		written, err = c.finish(ctx)
		return err
	})
	return written, err
}

func (e Edit) touched() slice.Selection {
	touched := slice.Selection{Outputs: e.Outputs}
	for _, resource := range e.Resources {
		touched.Blocks = append(touched.Blocks, resource.After.Addr.Block())
	}
	return touched
}

func (e Edit) requireCurrent(ctx context.Context, q querier, parent model.Snapshot) error {
	if parent.Commit == e.Base.Commit && parent.Deleted == e.Base.Deleted {
		return nil
	}
	moved := model.Errorf(model.Conflict, model.CodeMoved, "%s has moved on from version %d to %d; preview again", parent.StateName, e.Base.Number, parent.Number)
	if e.Exact || e.Whole || !parent.Exists() || parent.Lineage != e.Base.Lineage || parent.Format != e.Base.Format {
		return moved
	}
	if _, _, err := readHeader(ctx, q, e.Base); err != nil {
		return err
	}
	changed, err := firstDifference(ctx, q, parent.StateID, e.Base.Number, parent.Number, e.touched())
	if err == nil && changed != "" {
		return moved
	}
	return err
}

func (c *commit) editWhole(ctx context.Context, edit Edit) error {
	if err := requireTurn(ctx, c.tx, c.parent, ""); err != nil {
		return err
	}
	return c.replaceAll(ctx, edit.Content)
}

func (c *commit) editParts(ctx context.Context, edit Edit) error {
	if err := requireFree(ctx, c.tx, c.parent, uuid.Nil, edit.touched(), slice.Selection{}); err != nil {
		return err
	}
	if err := c.inheritHeader(ctx); err != nil {
		return err
	}
	for _, resource := range edit.Resources {
		if err := c.editResource(ctx, resource); err != nil {
			return err
		}
	}
	return c.syncNamedEntries(ctx, outputEntry, edit.Content.Outputs, edit.Outputs)
}

// editResource works out the new row from the old one and the difference, so its cost does not follow the number of instances.
func (w *rowWriter) editResource(ctx context.Context, edit ResourceEdit) error {
	const sameResource = `state_id = $1 AND to_version IS NULL AND block = $2 AND module_key = $3`
	var (
		block, key     = edit.After.Addr.Block().String(), moduleKey(edit.After.Addr)
		row            = resourceRow{Resource: edit.After}
		oldSum         = make([]byte, len(row.sum))
		oldSize        statefile.Size
		slots, deposed []string
	)
	err := w.tx.QueryRow(ctx, `UPDATE kld.resources SET to_version = $4 WHERE `+sameResource+` RETURNING digest, instances, bytes, dependencies`,
		w.stateID, block, key, w.version).Scan(&oldSum, &oldSize.Instances, &oldSize.Bytes, &row.dependencies)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	for _, object := range edit.Before.Objects {
		slots, deposed = append(slots, slot(object.Key)), append(deposed, object.Deposed)
	}
	stored, err := w.live(ctx, `SELECT i.* FROM unnest($4::text[], $5::text[]) k (slot, deposed),
		LATERAL (SELECT digest, ctid FROM kld.instances WHERE `+sameResource+` AND slot = k.slot AND deposed = k.deposed OFFSET 0) i`, block, key, slots, deposed)
	if err != nil {
		return err
	}
	if err := w.syncObjects(ctx, []resourceRow{row}, stored); err != nil {
		return err
	}
	row.sum = digest(oldSum).plus(resourceDigest(edit.Before)).plus(resourceDigest(edit.After))
	if row.size, w.growth = oldSize.Minus(edit.Before.Size()).Plus(edit.After.Size()), w.growth.Minus(oldSize); row.size.Instances == 0 {
		return nil
	}
	after := texts(edit.After.Dependencies())
	row.dependencies = slices.Compact(slices.Sorted(slices.Values(append(after, row.dependencies...))))
	// Only when an edge goes must the other instances be asked whether they still have it.
	if slices.ContainsFunc(texts(edit.Before.Dependencies()), func(edge string) bool { return !slices.Contains(after, edge) }) {
		objects, err := collect(ctx, w.tx, func(r pgx.CollectableRow) (object statefile.Object, err error) {
			err = r.Scan(&object.Body)
			return object, err
		}, `SELECT body FROM kld.instances WHERE `+sameResource, w.stateID, block, key)
		if err != nil {
			return err
		}
		row.dependencies = texts(statefile.Resource{Addr: row.Addr, Objects: objects}.Dependencies())
	}
	w.growth = w.growth.Plus(row.size)
	return w.copy(ctx, "resources", resourceColumns, w.resourceRows([]resourceRow{row}))
}
