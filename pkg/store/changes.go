package store

// Two versions are compared in two steps: the first lists where their rows differ, with the
// sizes of those rows, and the second reads as many of them as the caller has room for.

import (
	"context"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// ChangedInstance is an instance that two versions hold in different rows, or that only one holds.
type ChangedInstance struct {
	Position
	// Bytes is its size in both versions together, with the header of its resource.
	Bytes int64
}

// ChangedOutput is the same for a root output.
type ChangedOutput struct {
	Name  string
	Bytes int64
}

// changedResources are those of the block k.block that have different rows in the versions @older and @newer.
// If the header differs, as it does when the provider has changed, that concerns all instances.
const changedResources = `
	SELECT block, module_key, count(DISTINCT header) > 1 AS header_differs,
		sum(octet_length(header) + octet_length(address)) AS bytes
	FROM (
		SELECT * FROM kld.resources_at(@state_id, @older) WHERE block = k.block AND to_version <= @newer
		UNION ALL
		SELECT * FROM kld.resources_at(@state_id, @newer) WHERE block = k.block AND from_version > @older) either
	WHERE module_key >= CASE WHEN k.block = @after_block THEN @after_module ELSE '' END
	GROUP BY block, module_key
	ORDER BY module_key`

// changedSlots selects the first slots that have changed in a resource "r", among either its live or its past rows.
func changedSlots(liveOrPast string) string {
	const (
		inOlder = `(from_version <= @older AND coalesce(to_version > @older, true))`
		inNewer = `(from_version <= @newer AND coalesce(to_version > @newer, true))`
	)

	return `(
		SELECT DISTINCT slot FROM kld.instances
		WHERE state_id = @state_id AND block = r.block AND module_key = r.module_key AND ` + liveOrPast + `
			AND slot >= CASE WHEN (r.block, r.module_key) = (@after_block, @after_module) THEN @after_slot ELSE '' END
			AND (block, module_key, slot) <> (@after_block, @after_module, @after_slot)
			AND (` + inOlder + ` <> ` + inNewer + ` OR r.header_differs AND ` + inOlder + `)
		ORDER BY slot LIMIT @limit)`
}

// bytesOfSlot measures the instance in the slot "i" of a resource "r".
func bytesOfSlot(version string) string {
	return `(
		SELECT coalesce(sum(octet_length(body)), 0) FROM kld.instances_at(@state_id, ` + version + `)
		WHERE block = r.block AND module_key = r.module_key AND slot = i.slot)`
}

// The fences make this a nested loop, which keeps the order of the blocks and can stop at the limit.
var selectChangedInstances = `
	SELECT r.block, r.module_key AS module, i.slot, (r.bytes + ` + bytesOfSlot("@older") + ` + ` + bytesOfSlot("@newer") + `)::bigint AS bytes
	FROM unnest(@blocks::text[]) k (block),
	LATERAL (` + changedResources + ` OFFSET 0) r,
	LATERAL (` + changedSlots(`to_version IS NULL`) + ` UNION ` + changedSlots(`to_version > @older`) + ` ORDER BY slot OFFSET 0) i
	LIMIT @limit`

// ChangedInstances lists the instances of some blocks that were touched between two versions, which may come in
// either order. The blocks are sorted as by ChangedBlocks, and the position lies in or before the first of them.
func (s *Store) ChangedInstances(ctx context.Context, a, b model.Snapshot, blocks []addr.Block, after Position, limit int) ([]ChangedInstance, error) {
	return list(ctx, s, pgx.RowToStructByName[ChangedInstance], selectChangedInstances, pgx.StrictNamedArgs{
		"state_id":     a.StateID,
		"older":        min(a.Number, b.Number),
		"newer":        max(a.Number, b.Number),
		"blocks":       texts(blocks),
		"after_block":  after.Block,
		"after_module": after.Module,
		"after_slot":   after.Slot,
		"limit":        limit,
	})
}

// ChangedOutputs lists, sorted, the root outputs after a name that were touched between two versions.
// A nil name lies before the first.
func (s *Store) ChangedOutputs(ctx context.Context, a, b model.Snapshot, after *string, limit int) ([]ChangedOutput, error) {
	return list(ctx, s, pgx.RowToStructByName[ChangedOutput], `
		SELECT name, sum(octet_length(body)) AS bytes
		FROM (
			SELECT name, body FROM kld.entries_at($1, $2) WHERE kind = 'output' AND to_version <= $3
			UNION ALL
			SELECT name, body FROM kld.entries_at($1, $3) WHERE kind = 'output' AND from_version > $2) either
		WHERE $4::text IS NULL OR name > $4
		GROUP BY name
		ORDER BY name LIMIT $5`,
		a.StateID, min(a.Number, b.Number), max(a.Number, b.Number), after, limit)
}

// ReadChanged returns what a version holds of some instances and outputs, and nothing else.
func (s *Store) ReadChanged(ctx context.Context, state model.Snapshot, instances []ChangedInstance, outputs []ChangedOutput) (*statefile.File, error) {
	var ranges slotRanges
	for _, instance := range instances {
		ranges.blocks = append(ranges.blocks, instance.Block)
		ranges.moduleKeys = append(ranges.moduleKeys, instance.Module)
		ranges.firsts = append(ranges.firsts, instance.Slot)
		ranges.lasts = append(ranges.lasts, instance.Slot)
	}

	var names []string
	for _, output := range outputs {
		names = append(names, output.Name)
	}

	return s.readPart(ctx, state, names, partQueries{
		resources: selectResourcesOfRanges,
		objects:   `SELECT found.block, found.module_key, found.body ` + fromSlotRanges,
		args:      ranges.args(),
	})
}
