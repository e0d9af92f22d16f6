package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/internal/model"
	"kld/pkg/addr"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// Edit is a repair that was worked out on one version of a state.
type Edit struct {
	// Base is that version. The edit is refused if it is no longer the head.
	Base  model.Snapshot
	Kind  model.VersionKind
	Actor string
	Note  string
	// Whole makes Content, header and all, the entire state.
	Whole bool
	// Otherwise these are replaced by what Content holds, or removed.
	Resources []addr.Resource
	Outputs   []string
	Content   *statefile.File
	// Settles is a recovery that the edit merges.
	Settles *uuid.UUID
}

// Edit commits a repair as a new version, unless a lock or a reservation is in the way.
func (s *Store) Edit(ctx context.Context, edit Edit) (written model.Snapshot, err error) {
	err = s.change(ctx, edit.Base.StateName, func(ctx context.Context, tx pgx.Tx, parent model.Snapshot) error {
		if parent.Commit != edit.Base.Commit || parent.Deleted != edit.Base.Deleted {
			return model.Errorf(model.Conflict, model.CodeMoved, "%s has moved on from version %d to %d; preview again", parent.StateName, edit.Base.Number, parent.Number)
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

func (c *commit) editWhole(ctx context.Context, edit Edit) error {
	if err := requireTurn(ctx, c.tx, c.parent, ""); err != nil {
		return err
	}
	return c.replaceAll(ctx, edit.Content)
}

func (c *commit) editParts(ctx context.Context, edit Edit) error {
	touched := slice.Selection{Outputs: edit.Outputs}
	for _, resource := range edit.Resources {
		touched.Blocks = append(touched.Blocks, resource.Block())
	}
	if err := requireFree(ctx, c.tx, c.parent, uuid.Nil, touched, slice.Selection{}); err != nil {
		return err
	}
	if err := c.inheritHeader(ctx); err != nil {
		return err
	}
	blocks, moduleKeys := resourceKeys(edit.Resources)
	if err := c.syncResources(ctx, edit.Content.Resources, namedResources, blocks, moduleKeys); err != nil {
		return err
	}
	return c.syncNamedEntries(ctx, outputEntry, edit.Content.Outputs, edit.Outputs)
}
