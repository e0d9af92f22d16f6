package store

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/statefile"
)

// commit is a version in the making, on a state that is locked.
type commit struct {
	rowWriter
	parent     model.Snapshot
	header     statefile.Header
	checkOrder []int32
	kind       model.VersionKind
	actor      string
	apply      *uuid.UUID
	lockID     string
	// note is added to the audit record.
	note string
}

func newCommit(tx pgx.Tx, parent model.Snapshot, kind model.VersionKind, actor string) *commit {
	return &commit{rowWriter: rowWriter{tx: tx, stateID: parent.StateID, version: parent.Number + 1}, parent: parent, kind: kind, actor: actor}
}

// replaceAll makes file the whole content of the version.
func (c *commit) replaceAll(ctx context.Context, file *statefile.File) error {
	c.header, c.checkOrder = file.Header, ranks(file.Checks)
	if err := c.syncResources(ctx, file.Resources, allResources); err != nil {
		return err
	}
	if err := c.syncEntries(ctx, outputEntry, file.Outputs, allEntries); err != nil {
		return err
	}
	return c.syncEntries(ctx, checkEntry, file.Checks, allEntries)
}

// inheritHeader gives a partial change its parent's header, with the next serial.
func (c *commit) inheritHeader(ctx context.Context) (err error) {
	if c.parent.Serial == math.MaxUint64 {
		return model.Errorf(model.Conflict, "serial_exhausted", "the serial of %s cannot rise; push the state with a lower one", c.parent.StateName)
	}
	if c.header, _, err = readHeader(ctx, c.tx, c.parent); err == nil {
		c.header = c.header.With(c.parent.Lineage, c.parent.Serial+1)
	}
	return err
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

func headerDigest(header statefile.Header, checkOrder []int32) digest {
	return digestOf(fmt.Sprint(checkOrder), header.JSON)
}

// repeatsParent reports whether the version would be the same file as its parent.
func (c *commit) repeatsParent(ctx context.Context) (same bool, err error) {
	if c.changed || !c.parent.Exists() {
		return false, nil
	}
	if c.header.Format == statefile.V4 && c.parent.Format == statefile.V4 {
		header, checkOrder, err := readHeader(ctx, c.tx, c.parent)
		return err == nil && header.Equal(c.header) && slices.Equal(checkOrder, c.checkOrder), err
	}
	sum := headerDigest(c.header, c.checkOrder)
	err = c.tx.QueryRow(ctx, `SELECT header_digest = $3 FROM kld.versions WHERE state_id = $1 AND version = $2`,
		c.stateID, c.parent.Number, sum[:]).Scan(&same)
	return same, err
}

// finish records the version, makes it the head, audits it and tells the other daemons.
func (c *commit) finish(ctx context.Context) (model.Snapshot, error) {
	id, inline, sum := uuid.New(), c.header.JSON, headerDigest(c.header, c.checkOrder)
	if c.header.Format != statefile.V4 {
		if err := writeBlob(ctx, c.tx, id, &statefile.File{Header: c.header}); err != nil {
			return model.Snapshot{}, err
		}
		inline = nil
	}
	size := c.parent.Plus(c.growth)
	batch := &pgx.Batch{}
	batch.Queue(`INSERT INTO kld.versions (state_id, version, commit_id, serial, lineage, format, kind, actor, apply_id, lock_id,
			instances, bytes, header_bytes, header_digest, header, check_order)
		VALUES ($1, $2::bigint, $3, $4, $5, $6, $7, $8, $9, nullif($10, ''), $11,
			$12::bigint + $13::bigint - coalesce((SELECT header_bytes FROM kld.versions WHERE state_id = $1 AND version = $2 - 1), 0),
			$13, $14, $15, $16)`,
		c.stateID, c.version, id, c.header.Serial, c.header.Lineage, c.header.Format, c.kind, c.actor, c.apply, c.lockID,
		size.Instances, size.Bytes, len(c.header.JSON), sum[:], inline, c.checkOrder)
	batch.Queue(`UPDATE kld.states SET head = $2, deleted = false WHERE id = $1`, c.stateID, c.version)
	batch.Queue(insertAudit, c.actor, "state."+string(c.kind), c.parent.Environment, c.parent.Name,
		strings.TrimSpace("version "+strconv.FormatInt(c.version, 10)+" "+c.note))
	batch.Queue(`SELECT pg_notify($1, $2)`, commitChannel, c.parent.String())
	if c.apply != nil {
		batch.Queue(`INSERT INTO kld.apply_events (apply_id, event, actor, version)
			SELECT id, 'saved', $3, $4 FROM kld.applies WHERE id = $1 AND state_id = $2`, c.apply, c.stateID, c.actor, c.version)
	}
	if err := c.tx.SendBatch(ctx, batch).Close(); err != nil {
		return model.Snapshot{}, err
	}
	tallyOf(c.tx).countCommits(c.kind, 1)
	return head(ctx, c.tx, c.parent.StateName)
}
