package store

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/statefile"
)

// commit is a version in the making, on a state whose row is locked.
//
// Its maker writes rows through the rowWriter, gives it a header with replaceAll or inheritHeader,
// and calls finish. Every version comes about in this way.
type commit struct {
	rowWriter
	parent model.Snapshot

	header statefile.Header
	// checkOrder is the order of the check results in the file, as ranks returns it.
	checkOrder []int32

	kind   model.VersionKind
	actor  string
	apply  *uuid.UUID
	lockID string
	// note is added to the audit record.
	note string
}

func newCommit(tx pgx.Tx, parent model.Snapshot, kind model.VersionKind, actor string) *commit {
	return &commit{
		rowWriter: rowWriter{tx: tx, stateID: parent.StateID, version: parent.Number + 1},
		parent:    parent,
		kind:      kind,
		actor:     actor,
	}
}

// replaceAll makes file the whole content of the version.
func (c *commit) replaceAll(ctx context.Context, file *statefile.File) error {
	c.header = file.Header
	c.checkOrder = ranks(file.Checks)

	if err := c.syncResources(ctx, file.Resources, allResources()); err != nil {
		return err
	}
	if err := c.syncAllEntries(ctx, outputEntry, file.Outputs); err != nil {
		return err
	}
	return c.syncAllEntries(ctx, checkEntry, file.Checks)
}

// inheritHeader gives a partial change its parent's header, with the next serial.
func (c *commit) inheritHeader(ctx context.Context) error {
	if c.parent.Serial == math.MaxUint64 {
		return model.Errorf(model.Conflict, "serial_exhausted",
			"the serial of %s cannot rise; push the state with a lower one", c.parent.StateName)
	}

	header, _, err := readHeader(ctx, c.tx, c.parent)
	if err != nil {
		return err
	}
	c.header = header.With(c.parent.Lineage, c.parent.Serial+1)
	return nil
}

// ranks returns where each entry stands when sorted by name, or nil if they are sorted.
// The binaries shuffle check results on every write; this keeps their rows from being rewritten.
func ranks(entries []statefile.Entry) []int32 {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	if slices.IsSorted(names) {
		return nil
	}

	slices.Sort(names)
	order := make([]int32, len(entries))
	for i, entry := range entries {
		rank, _ := slices.BinarySearch(names, entry.Name)
		order[i] = int32(rank)
	}
	return order
}

// repeatsParent reports whether the version would be the same file as its parent.
func (c *commit) repeatsParent(ctx context.Context) (bool, error) {
	if c.changed || !c.parent.Exists() {
		return false, nil
	}

	if c.header.Format == statefile.V4 && c.parent.Format == statefile.V4 {
		header, checkOrder, err := readHeader(ctx, c.tx, c.parent)
		if err != nil {
			return false, err
		}
		return header.Equal(c.header) && slices.Equal(checkOrder, c.checkOrder), nil
	}

	// The header of a file that is kept whole is the entire file, so its digest stands in for it.
	var same bool
	sum := headerDigest(c.header, c.checkOrder)
	err := c.tx.QueryRow(ctx, `SELECT header_digest = $3 FROM kld.versions WHERE state_id = $1 AND version = $2`,
		c.stateID, c.parent.Number, sum[:]).Scan(&same)
	return same, err
}

// The size of a version includes its header. @bytes still includes the parent's, which is taken out here.
const insertVersion = `
	INSERT INTO kld.versions (
		state_id, version, commit_id, serial, lineage, format,
		kind, actor, apply_id, lock_id, instances,
		bytes,
		header_bytes, header_digest, header, check_order)
	VALUES (
		@state_id, @version::bigint, @commit_id, @serial, @lineage, @format,
		@kind, @actor, @apply_id, nullif(@lock_id, ''), @instances,
		@bytes::bigint + @header_bytes::bigint
			- coalesce((SELECT header_bytes FROM kld.versions WHERE state_id = @state_id AND version = @version - 1), 0),
		@header_bytes, @header_digest, @header, @check_order)`

// finish records the version, makes it the head, audits it and tells the other daemons.
// It returns the new head. Nobody sees or hears of it until the transaction commits.
func (c *commit) finish(ctx context.Context) (model.Snapshot, error) {
	commitID := uuid.New()
	if err := c.keepRecordTrue(ctx, commitID); err != nil {
		return model.Snapshot{}, err
	}

	inlineHeader := c.header.JSON
	if c.header.Format != statefile.V4 {
		// Such a file is all header, and may be too large for one value.
		inlineHeader = nil
		if err := writeBlob(ctx, c.tx, commitID, &statefile.File{Header: c.header}); err != nil {
			return model.Snapshot{}, err
		}
	}

	source, err := describeSource(ctx, c.tx, c.stateID, c.apply)
	if err != nil {
		return model.Snapshot{}, err
	}

	size := c.parent.Plus(c.growth)
	sum := headerDigest(c.header, c.checkOrder)
	detail := strings.TrimSpace(fmt.Sprintf("version %d %s", c.version, c.note)) + source

	var batch pgx.Batch
	batch.Queue(insertVersion, pgx.StrictNamedArgs{
		"state_id":      c.stateID,
		"version":       c.version,
		"commit_id":     commitID,
		"serial":        c.header.Serial,
		"lineage":       c.header.Lineage,
		"format":        c.header.Format,
		"kind":          c.kind,
		"actor":         c.actor,
		"apply_id":      c.apply,
		"lock_id":       c.lockID,
		"instances":     size.Instances,
		"bytes":         size.Bytes,
		"header_bytes":  len(c.header.JSON),
		"header_digest": sum[:],
		"header":        inlineHeader,
		"check_order":   c.checkOrder,
	})
	batch.Queue(`UPDATE kld.states SET head = $2, deleted = false WHERE id = $1`, c.stateID, c.version)
	batch.Queue(insertAudit, c.actor, "state."+string(c.kind), c.parent.Environment, c.parent.Name, detail)
	batch.Queue(`SELECT pg_notify($1, $2)`, commitChannel, c.parent.String())
	if c.apply != nil {
		// A writer may name any apply. One that is not of this state gets no event.
		batch.Queue(`
			INSERT INTO kld.apply_events (apply_id, event, actor, version)
			SELECT id, 'saved', $3, $4 FROM kld.applies WHERE id = $1 AND state_id = $2`,
			c.apply, c.stateID, c.actor, c.version)
	}
	if err := c.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return model.Snapshot{}, err
	}

	tallyOf(c.tx).countCommits(c.kind, 1)
	return head(ctx, c.tx, c.parent.StateName)
}
