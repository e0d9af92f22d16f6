package store

// This file writes a move of instances from one state to another. state_move_log.go reads what such moves leave behind.

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// StateMove takes instances out of one state and puts them into another.
type StateMove struct {
	// ID makes the move happen once at most.
	ID    uuid.UUID
	Actor string

	// If the Base of Target does not exist, the move starts that state afresh, with a lineage of its own.
	Source, Target MoveSide
	// Instances has the address of each instance in the source and in the target.
	Instances []model.Move

	// MaxBytes and MaxObjects bound the target, as they bound a file that is written whole.
	MaxBytes, MaxObjects int64
	// Report is kept for [Store.FindStateMove]. It must hold no value of a state.
	Report []byte
}

// MoveSide is what a move does to one of its states.
type MoveSide struct {
	// Base, Exact and Note are as in [Edit].
	Base  model.Snapshot
	Exact bool
	Note  string

	// Addresses are what the move names, as this state spells it.
	Addresses []addr.Target
	// Resources are as in [Edit], except that an After without objects removes the whole resource.
	// The objects of its Before then need no bodies.
	Resources []ResourceEdit
	// ChecksAfter replace ChecksBefore, which are check results of Base.
	ChecksBefore, ChecksAfter []statefile.Entry
}

// MoveBetweenStates gives both states a new version in one transaction, and returns those.
// It is refused if either is locked or has a scoped apply running, whatever that has reserved.
func (s *Store) MoveBetweenStates(ctx context.Context, move StateMove) (source, target model.Snapshot, err error) {
	sourceName := move.Source.Base.StateName
	targetName := move.Target.Base.StateName

	err = s.changeBoth(ctx, sourceName, targetName, func(ctx context.Context, tx pgx.Tx, oldSource, oldTarget model.Snapshot) error {
		if err := move.Source.requireWritable(ctx, tx, oldSource); err != nil {
			return err
		}
		if err := move.Target.requireWritable(ctx, tx, oldTarget); err != nil {
			return err
		}
		if err := move.requireRoom(ctx, tx, oldTarget); err != nil {
			return err
		}

		target, err = move.writeTarget(ctx, tx, oldSource, oldTarget)
		if err != nil {
			return err
		}

		// A finding counts only while its instance is live, so this comes before the source is written.
		if err := carryFindings(ctx, tx, oldSource, target, move.Instances); err != nil {
			return err
		}

		source, err = move.writeSource(ctx, tx, oldSource)
		if err != nil {
			return err
		}
		return move.log(ctx, tx, source, target)
	})
	return source, target, err
}

// CheckStateMove returns the error that the size of the target would give a move. It changes nothing.
func (s *Store) CheckStateMove(ctx context.Context, move StateMove) error {
	return s.patiently(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		return move.requireRoom(ctx, conn, move.Target.Base)
	})
}

func (side MoveSide) requireWritable(ctx context.Context, q querier, parent model.Snapshot) error {
	// This comes first, so that a repeated request which its twin has overtaken is not refused for a later lock.
	edit := Edit{Base: side.Base, Exact: side.Exact, Resources: side.Resources}
	if err := edit.requireCurrent(ctx, q, parent); err != nil {
		return err
	}
	return requireTurn(ctx, q, parent, noLock)
}

// requireRoom keeps a move from making a state that could never be written again.
func (m StateMove) requireRoom(ctx context.Context, q querier, target model.Snapshot) error {
	var (
		size statefile.Size
		// others are the resources, outputs and check results, which count as objects beside the instances.
		others int64
	)

	if target.Exists() {
		size = target.Size
		err := q.QueryRow(ctx, `
			SELECT (SELECT count(*) FROM kld.resources_at($1, $2)) + (SELECT count(*) FROM kld.entries_at($1, $2))`,
			target.StateID, target.Number).Scan(&others)
		if err != nil {
			return err
		}
	}

	before := statefile.File{Checks: m.Target.ChecksBefore}
	after := statefile.File{Checks: m.Target.ChecksAfter}
	for _, resource := range m.Target.Resources {
		after.Resources = append(after.Resources, resource.After)
		if resource.Before.Header != nil {
			before.Resources = append(before.Resources, resource.Before)
		}
	}
	size = size.Minus(before.Size()).Plus(after.Size())
	others += int64(len(after.Resources) + len(after.Checks) - len(before.Resources) - len(before.Checks))

	switch {
	case size.Bytes > m.MaxBytes:
		return model.Errorf(model.TooLarge, "too_large", "%s would grow to %s, and --max-body allows a state %s",
			target.StateName, humanize.IBytes(uint64(size.Bytes)), humanize.IBytes(uint64(m.MaxBytes)))
	case size.Instances+others > m.MaxObjects:
		return model.Errorf(model.TooLarge, "too_large", "%s would grow to %d resources, instances and outputs, and --max-objects allows a state %d",
			target.StateName, size.Instances+others, m.MaxObjects)
	}
	return nil
}

func (m StateMove) writeSource(ctx context.Context, tx pgx.Tx, parent model.Snapshot) (model.Snapshot, error) {
	c := newCommit(tx, parent, model.KindMove, m.Actor)
	if err := c.inheritHeader(ctx); err != nil {
		return model.Snapshot{}, err
	}
	return c.finishMove(ctx, m.Source)
}

func (m StateMove) writeTarget(ctx context.Context, tx pgx.Tx, source, parent model.Snapshot) (model.Snapshot, error) {
	c := newCommit(tx, parent, model.KindMove, m.Actor)

	var err error
	if parent.Exists() {
		err = c.inheritHeader(ctx)
	} else {
		err = c.startAfresh(ctx, source)
	}
	if err != nil {
		return model.Snapshot{}, err
	}
	return c.finishMove(ctx, m.Target)
}

// startAfresh makes the version an empty state with a new lineage, and the terraform_version of another.
func (c *commit) startAfresh(ctx context.Context, like model.Snapshot) error {
	other, _, err := readHeader(ctx, c.tx, like)
	if err != nil {
		return err
	}

	// A plan that was saved against no state has the serial 0, and only a higher one makes the binaries refuse it.
	header := statefile.NewHeader(uuid.NewString(), 1).WrittenBy(other)

	// This ends the rows of a deleted state, which are still live.
	return c.replaceAll(ctx, &statefile.File{Header: header})
}

// finishMove writes one side of a move into a version that has its header.
func (c *commit) finishMove(ctx context.Context, side MoveSide) (model.Snapshot, error) {
	c.note = side.Note

	if err := c.moveResources(ctx, side.Resources); err != nil {
		return model.Snapshot{}, err
	}
	if err := c.replaceChecks(ctx, side.ChecksBefore, side.ChecksAfter); err != nil {
		return model.Snapshot{}, err
	}
	return c.finish(ctx)
}

// moveResources writes the resources that come or go whole in a few statements, however many they are.
func (w *rowWriter) moveResources(ctx context.Context, edits []ResourceEdit) error {
	var (
		added                      []statefile.Resource
		goneBlocks, goneModuleKeys []string
	)

	for _, edit := range edits {
		switch {
		case edit.Before.Header == nil:
			added = append(added, edit.After)
		case len(edit.After.Objects) == 0:
			goneBlocks = append(goneBlocks, edit.After.Addr.Block().String())
			goneModuleKeys = append(goneModuleKeys, moduleKey(edit.After.Addr))
		default:
			if err := w.editResource(ctx, edit); err != nil {
				return err
			}
		}
	}

	// One fenced lookup for each resource.
	return w.syncResources(ctx, added, rowScope{
		sql: `
			SELECT r.* FROM unnest($2::text[], $3::text[]) k (block, module_key),
			LATERAL (` + selectLiveResources + ` AND block = k.block AND module_key = k.module_key OFFSET 0) r`,
		args: []any{goneBlocks, goneModuleKeys},
	})
}

// replaceChecks refuses if the results under the names of either list are no longer just those of before.
func (c *commit) replaceChecks(ctx context.Context, before, after []statefile.Entry) error {
	var names []string
	for _, entry := range slices.Concat(before, after) {
		names = append(names, entry.Name)
	}
	if len(names) == 0 {
		return nil
	}

	scope := rowScope{sql: selectNamedEntries, args: []any{checkEntry, distinct(names)}}
	stored, err := c.live(ctx, scope)
	if err != nil {
		return err
	}

	isGone := func(entry statefile.Entry) bool { return !stored.spare(entryDigest(checkEntry, entry)) }
	if len(stored) != len(before) || slices.ContainsFunc(before, isGone) {
		return model.Errorf(model.Conflict, model.CodeMoved, "the check results of %s have changed; preview again", c.parent.StateName)
	}
	return c.syncEntries(ctx, checkEntry, after, scope)
}

// ReadChecks returns the check results of a version that belong to some blocks or lie within some modules. Keys are ignored.
func (s *Store) ReadChecks(ctx context.Context, state model.Snapshot, of []addr.Target) ([]statefile.Entry, error) {
	names := make([]string, len(of))
	for i, target := range of {
		names[i] = target.Keyless().String()
	}

	// Each name is one fenced lookup, with the range of selectEntriesWithin.
	return list(ctx, s, scanEntry, `
		SELECT DISTINCT ON (e.name) e.name, e.body FROM unnest($3::text[]) k (name), LATERAL (
			SELECT name, body FROM kld.entries_at($1, $2) WHERE kind = 'check' AND name = k.name
			UNION ALL
			SELECT name, body FROM kld.entries_at($1, $2) WHERE kind = 'check' AND name > k.name || '.' AND name < k.name || '/'
			OFFSET 0) e
		ORDER BY e.name`,
		state.StateID, state.Number, distinct(names))
}

// carryFindings gives the target what is known about the drift of the instances that it has just gained.
// The times of their checks stay behind, so the target's next check takes them first.
func carryFindings(ctx context.Context, tx pgx.Tx, source, target model.Snapshot, moves []model.Move) error {
	drifted, err := collect(ctx, tx, pgx.RowTo[string], `SELECT address FROM `+liveFindings, source.StateID)
	if err != nil || len(drifted) == 0 {
		return err
	}

	destinations := make(map[string]*addr.Instance, len(moves))
	for i := range moves {
		destinations[moves[i].From.String()] = &moves[i].To
	}

	var batch pgx.Batch
	for _, address := range drifted {
		to, isMoved := destinations[address]
		if !isMoved {
			continue
		}
		from, err := addr.ParseInstance(address)
		if err != nil {
			return err
		}

		// The conflict is with a finding about an earlier object at that address, which no longer counts.
		old := driftKeyOf(from)
		key := driftKeyOf(*to)
		batch.Queue(`
			INSERT INTO kld.drift_findings (state_id, block, module_key, slot, address, version, change, attributes, found_at)
			SELECT $5, $6, $7, $8, $9, $10, change, attributes, found_at
			FROM kld.drift_findings WHERE (state_id, block, module_key, slot) = ($1, $2, $3, $4)
			ON CONFLICT (state_id, block, module_key, slot) DO UPDATE
			SET version = excluded.version, change = excluded.change, attributes = excluded.attributes, found_at = excluded.found_at`,
			source.StateID, old.Block, old.ModuleKey, old.Slot,
			target.StateID, key.Block, key.ModuleKey, key.Slot, to.String(), target.Number)
	}
	if batch.Len() == 0 {
		return nil
	}

	if err := lockDrift(ctx, tx, target.StateID); err != nil {
		return err
	}
	return tx.SendBatch(ctx, &batch).Close()
}
