package store

import (
	"context"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// InstanceFilter narrows a listing. Empty fields match everything.
type InstanceFilter struct {
	Type string
	// Module matches the instances at or below it. A missing key stands for every key.
	Module addr.ModuleInstance
	// Provider matches a provider's type, the end of its source, or its whole address; ".alias" may follow.
	Provider string
	// Pattern matches the whole address, with * for any text.
	Pattern string
	// ID matches the "id" attribute through an index.
	ID string
	// Match sees each object that passes the other filters.
	Match func(statefile.Object) bool
}

// Position is a place in a listing. The zero Position is before the first instance.
type Position struct {
	Block, Module, Slot string
}

// Listed is an instance and its place.
type Listed struct {
	model.InstanceSummary
	Position Position
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// modulePattern is a regular expression for the addresses below a module's instances.
func modulePattern(module addr.ModuleInstance) string {
	var pattern string
	for ; !module.Module().IsRoot(); module = module.Parent() {
		call := strings.TrimPrefix(strings.TrimPrefix(module.String(), module.Parent().String()), ".")
		if strings.HasSuffix(call, "]") {
			pattern = regexp.QuoteMeta(call) + `\.` + pattern
		} else {
			pattern = regexp.QuoteMeta(call) + `(\[(\d+|"([^"\\]|\\.)*")\])?\.` + pattern
		}
	}
	return "^" + pattern
}

// Instances lists instances after a position, in the order of their addresses.
func (s *Store) Instances(ctx context.Context, state model.Snapshot, filter InstanceFilter, after Position, limit int) (found []Listed, err error) {
	batchSize := limit
	if filter.Match != nil {
		batchSize = max(limit, 2000)
	}
	err = s.bulkSnapshot(ctx, func(ctx context.Context, tx pgx.Tx) error {
		atHead, err := isHead(ctx, tx, state)
		for scanned := batchSize; err == nil && scanned == batchSize && len(found) < limit; {
			scanned = 0
			err = scanInstances(ctx, tx, state, atHead, filter, after, batchSize, func(item Listed, body []byte) {
				scanned++
				repeated := len(found) > 0 && found[len(found)-1].Position == item.Position
				if after = item.Position; !repeated && len(found) < limit && (filter.Match == nil || filter.Match(statefile.Object{Body: body})) {
					found = append(found, item)
				}
			})
		}
		return err
	})
	return found, err
}

func scanInstances(ctx context.Context, tx pgx.Tx, state model.Snapshot, atHead bool, filter InstanceFilter, after Position, limit int, visit func(Listed, []byte)) error {
	// Either side may drive the join: resources usually, instances when their id is known.
	const sameResource = `(i.block, i.module_key) = (r.block, r.module_key)`
	from := `(SELECT * FROM ` + rowsOf("resources", atHead) + ` r WHERE (block, module_key) >= ($3, $4) AND $6 = '' ORDER BY block, module_key OFFSET 0) r
		CROSS JOIN LATERAL (SELECT * FROM ` + rowsOf("instances", atHead) + ` i WHERE ` + sameResource + `
			AND slot >= CASE WHEN (r.block, r.module_key) = ($3, $4) THEN $5 ELSE '' END ORDER BY slot, deposed OFFSET 0) i`
	// That nested loop is in order already, and sorting again would read each resource to its end.
	var order string
	if filter.ID != "" {
		order = `ORDER BY r.block, r.module_key, i.slot, i.deposed`
		from = `(SELECT * FROM kld.instances_at($1, $2) WHERE object_id = $6 OFFSET 0) i`
		if atHead {
			from = `(SELECT * FROM kld.instances WHERE to_version IS NULL AND object_id <> '' AND object_id = $6 AND state_id + 0 = $1 OFFSET 0) i`
		}
		from += ` CROSS JOIN LATERAL (SELECT * FROM kld.resources_at($1, $2) r WHERE ` + sameResource + ` OFFSET 0) r`
	}
	rows, _ := tx.Query(ctx, `SELECT r.block, r.module_key, i.slot, r.address || i.index_key, r.type, p.provider,
			i.tainted, i.deposed, i.from_version, CASE WHEN $12 THEN i.body END
		FROM `+from+` CROSS JOIN LATERAL (SELECT coalesce(nullif(i.provider, ''), r.provider) AS provider) p
		WHERE (r.block, r.module_key, i.slot) > ($3, $4, $5) AND $7 IN ('', r.type)
			AND ($8 = '' OR starts_with(r.block, $8 || '.') AND r.address ~ $14)
			AND ($9 = '' OR $9 = p.provider OR '/' || translate(replace(p.provider, '["', '/'), '"]', '') || '.' LIKE $10
				OR replace(p.provider, 'provider.', '/') || '.' LIKE $10)
			AND ($11 = '' OR r.address || i.index_key LIKE $11 OR r.address LIKE $11)
		`+order+` LIMIT $13`,
		state.StateID, state.Number, after.Block, after.Module, after.Slot, objectID(filter.ID), filter.Type, filter.Module.Module().String(),
		filter.Provider, "%/"+likeEscaper.Replace(filter.Provider)+".%", strings.ReplaceAll(likeEscaper.Replace(filter.Pattern), "*", "%"),
		filter.Match != nil, limit, modulePattern(filter.Module))
	var (
		item    Listed
		address string
		body    []byte
	)
	return each(rows, func() (err error) {
		if item.Address, err = addr.ParseInstance(address); err == nil {
			visit(item, body)
		}
		return err
	}, &item.Position.Block, &item.Position.Module, &item.Position.Slot, &address, &item.Type, &item.Provider,
		&item.Tainted, &item.Deposed, &item.Since, &body)
}

// ReadInstance returns the objects of one instance in a version, the current one first, and its resource's provider.
func (s *Store) ReadInstance(ctx context.Context, state model.Snapshot, instance addr.Instance) (objects []statefile.Object, provider string, err error) {
	objects, err = list(ctx, s, func(row pgx.CollectableRow) (statefile.Object, error) {
		object := statefile.Object{Key: instance.Key}
		err := row.Scan(&object.Deposed, &object.Body, &provider)
		return object, err
	}, `SELECT i.deposed, i.body, coalesce(nullif(i.provider, ''), r.provider)
		FROM kld.instances_at($1, $2) i, kld.resources_at($1, $2) r
		WHERE (i.block, i.module_key, i.slot) = ($3, $4, $5) AND (r.block, r.module_key) = ($3, $4) ORDER BY i.deposed`,
		state.StateID, state.Number, instance.Resource.Block().String(), moduleKey(instance.Resource), slot(instance.Key))
	return objects, provider, err
}

// FormerInstancesOf lists some addresses that a block's instances have ever had.
func (s *Store) FormerInstancesOf(ctx context.Context, stateID int64, block addr.Block, limit int) ([]string, error) {
	const past = ` WHERE state_id = $1 AND block = $2 AND to_version IS NOT NULL`
	return list(ctx, s, pgx.RowTo[string], `SELECT (SELECT address FROM kld.resources`+past+` AND module_key = i.module_key LIMIT 1) || index_key
		FROM (SELECT DISTINCT module_key, slot, index_key FROM kld.instances`+past+` ORDER BY 1, 2 LIMIT $3) i`, stateID, block.String(), limit)
}

// InstancesOf lists some addresses of a block's instances in a version, for suggestions.
func (s *Store) InstancesOf(ctx context.Context, state model.Snapshot, block addr.Block, limit int) ([]string, error) {
	return list(ctx, s, pgx.RowTo[string], `SELECT r.address || i.index_key
		FROM (SELECT * FROM kld.resources_at($1, $2) WHERE block = $3 LIMIT $4) r CROSS JOIN LATERAL (
			SELECT DISTINCT slot, index_key FROM kld.instances_at($1, $2) WHERE block = $3 AND module_key = r.module_key ORDER BY slot LIMIT $4) i
		ORDER BY r.module_key, i.slot LIMIT $4`, state.StateID, state.Number, block.String(), limit)
}
