package store

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// Edit is a repair that was worked out on one version of a state.
type Edit struct {
	// Base is that version. The edit is refused if what it touches has changed since.
	Base model.Snapshot
	// Exact refuses the edit if anything has changed since Base.
	Exact bool

	Kind  model.VersionKind
	Actor string
	// Note is added to the audit record.
	Note string

	// Whole makes Content, header and all, the entire state.
	Whole bool
	// Resources and Outputs are what changes unless Whole is set.
	Resources []ResourceEdit
	Outputs   []string
	// Content then holds the new value of each of Outputs. One that it lacks is removed.
	Content *statefile.File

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
		perform := c.editParts
		if edit.Whole {
			perform = c.editWhole
		}
		if err := perform(ctx, edit); err != nil {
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

// keys returns the narrowest keys that hold all that an edit changes.
func (e Edit) keys() slice.Keys {
	var changed []addr.Instance

	for _, edit := range e.Resources {
		address := edit.After.Addr

		// Without a key, an instance stands for all that share the header.
		if edit.Before.Header != nil && !slices.Equal(edit.Before.Header, edit.After.Header) && len(edit.After.Objects) > 0 {
			changed = append(changed, addr.Instance{Resource: address})
			continue
		}

		sums := map[addr.Key]digest{}
		for _, object := range slices.Concat(edit.Before.Objects, edit.After.Objects) {
			sums[object.Key] = sums[object.Key].xor(objectDigest(address, object))
		}
		for key, sum := range sums {
			if sum != (digest{}) {
				changed = append(changed, addr.Instance{Resource: address, Key: key})
			}
		}
	}

	return slice.KeysOf(changed)
}

// requireCurrent checks that the edit means on parent what it meant on its base.
func (e Edit) requireCurrent(ctx context.Context, q querier, parent model.Snapshot) error {
	if parent.Commit == e.Base.Commit && parent.Deleted == e.Base.Deleted {
		return nil
	}

	moved := model.Errorf(model.Conflict, model.CodeMoved,
		"%s has moved on from version %d to %d; preview again", parent.StateName, e.Base.Number, parent.Number)
	replaced := !parent.Exists() || parent.Lineage != e.Base.Lineage || parent.Format != e.Base.Format
	if e.Exact || e.Whole || replaced {
		return moved
	}

	// A comparison with a base that has been pruned, or lost in a restore, would prove nothing.
	if err := requireStored(ctx, q, e.Base); err != nil {
		return err
	}
	changed, err := firstDifference(ctx, q, parent.StateID, e.Base.Number, parent.Number, e.touched())
	if err != nil {
		return err
	}
	if changed != "" {
		return moved
	}
	return nil
}

func (c *commit) editWhole(ctx context.Context, edit Edit) error {
	if err := requireTurn(ctx, c.tx, c.parent, noLock); err != nil {
		return err
	}
	return c.replaceAll(ctx, edit.Content)
}

func (c *commit) editParts(ctx context.Context, edit Edit) error {
	if err := requireFree(ctx, c.tx, c.parent, uuid.Nil, reservations{writes: edit.touched(), keys: edit.keys()}); err != nil {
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

// liveInResource matches the live rows of one resource, in kld.resources or kld.instances.
const liveInResource = `state_id = $1 AND to_version IS NULL AND block = $2 AND module_key = $3`

// editResource works out the new row from the old one and the difference, so its cost does not
// follow the number of instances.
func (w *rowWriter) editResource(ctx context.Context, edit ResourceEdit) error {
	old, err := w.endResource(ctx, edit.After.Addr)
	if err != nil {
		return err
	}
	w.growth = w.growth.Minus(old.Size)

	row := resourceRow{
		Resource: edit.After,
		digest:   digest(old.Digest).xor(resourceDigest(edit.Before)).xor(resourceDigest(edit.After)),
		size:     old.Minus(edit.Before.Size()).Plus(edit.After.Size()),
	}
	stale, err := w.live(ctx, objectsOf(row.Addr, edit.Before.Objects))
	if err != nil {
		return err
	}
	if err := w.syncObjects(ctx, []resourceRow{row}, stale); err != nil {
		return err
	}
	if row.size.Instances == 0 {
		return nil
	}

	row.dependencies, err = w.dependenciesAfter(ctx, edit, old.Dependencies)
	if err != nil {
		return err
	}
	w.growth = w.growth.Plus(row.size)
	return w.addResources(ctx, []resourceRow{row})
}

// endedResource is what the row of a resource said about all its objects together.
type endedResource struct {
	Digest       []byte
	Dependencies []string
	statefile.Size
}

// endResource ends the row of one resource. A resource without a row counts as an empty one.
func (w *rowWriter) endResource(ctx context.Context, resource addr.Resource) (endedResource, error) {
	ended, err := one[endedResource](ctx, w.tx, `
		UPDATE kld.resources SET to_version = $4 WHERE `+liveInResource+`
		RETURNING digest, instances, bytes, dependencies`,
		w.stateID, resource.Block().String(), moduleKey(resource), w.version)
	if errors.Is(err, pgx.ErrNoRows) {
		return endedResource{Digest: make([]byte, len(digest{}))}, nil
	}
	return ended, err
}

// objectsOf is the scope of some objects of a resource, with one fenced lookup for each.
func objectsOf(resource addr.Resource, objects []statefile.Object) rowScope {
	var slots, deposed []string
	for _, object := range objects {
		slots = append(slots, slot(object.Key))
		deposed = append(deposed, object.Deposed)
	}

	return rowScope{
		sql: `
			SELECT i.* FROM unnest($4::text[], $5::text[]) k (slot, deposed),
			LATERAL (
				SELECT digest, ctid FROM kld.instances
				WHERE ` + liveInResource + ` AND slot = k.slot AND deposed = k.deposed
				OFFSET 0) i`,
		args: []any{resource.Block().String(), moduleKey(resource), slots, deposed},
	}
}

// dependenciesAfter returns the dependencies of a whole resource, whose objects have just been edited.
func (w *rowWriter) dependenciesAfter(ctx context.Context, edit ResourceEdit, old []string) ([]string, error) {
	before := texts(edit.Before.Dependencies())
	after := texts(edit.After.Dependencies())
	lost := slices.DeleteFunc(before, func(dependency string) bool { return slices.Contains(after, dependency) })

	// Only if one is lost must the other instances be asked whether they still have it.
	// They nearly always share their dependencies, so a few of them can answer for all.
	const few = 10
	if len(lost) > 0 {
		sampled, err := w.liveDependencies(ctx, edit.After.Addr, few)
		if err != nil {
			return nil, err
		}
		lost = slices.DeleteFunc(lost, func(dependency string) bool { return slices.Contains(sampled, dependency) })
	}

	if len(lost) > 0 {
		return w.liveDependencies(ctx, edit.After.Addr, math.MaxInt64)
	}
	return distinct(slices.Concat(old, after)), nil
}

// liveDependencies returns the dependencies of the live objects of a resource, of which it reads at most limit.
func (w *rowWriter) liveDependencies(ctx context.Context, resource addr.Resource, limit int64) ([]string, error) {
	objects, err := collect(ctx, w.tx, pgx.RowToStructByNameLax[statefile.Object],
		`SELECT body FROM kld.instances WHERE `+liveInResource+` LIMIT $4`,
		w.stateID, resource.Block().String(), moduleKey(resource), limit)
	if err != nil {
		return nil, err
	}
	return texts(statefile.Resource{Addr: resource, Objects: objects}.Dependencies()), nil
}
