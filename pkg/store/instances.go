package store

import (
	"context"
	"maps"
	"math"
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
	// Target matches a module, a resource or an instance through an index. A missing key at its end stands for
	// every key. For a module, Target takes the place of Module.
	Target addr.Target
	// Provider matches a provider's type, the end of its source, or its whole address; ".alias" may follow.
	Provider string
	// Pattern matches the whole address, with * for any text.
	Pattern string
	// ID matches the "id" attribute through an index.
	ID string
	// Match sees each object that passes the other filters. Only the object's Body is set.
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

// matchBatch is the least number of objects to fetch at a time for a filter's Match, which may reject most.
const matchBatch = 2000

// Instances lists instances after a position, in the order of their addresses.
// An instance with several objects is listed once, for the first that passes the filter.
func (s *Store) Instances(ctx context.Context, state model.Snapshot, filter InstanceFilter, after Position, limit int) (found []Listed, err error) {
	batchSize := limit
	if filter.Match != nil {
		batchSize = max(limit, matchBatch)
	}

	consider := func(item Listed, body []byte) error {
		listedAlready := len(found) > 0 && found[len(found)-1].Position == item.Position
		if listedAlready || len(found) == limit {
			return nil
		}
		if filter.Match != nil && !filter.Match(statefile.Object{Body: body}) {
			// The driver looks at the context only when it has no more rows at hand.
			return ctx.Err()
		}

		found = append(found, item)
		return allowanceOf(ctx).keep(2*len(item.Address.String()) + len(item.Provider))
	}

	err = s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		scan, err := beginScan(ctx, tx, state)
		if err != nil {
			return err
		}

		for len(found) < limit {
			scanned := 0
			err := scanListing(queryListing(ctx, tx, scan, filter, after, batchSize), func(item Listed, body []byte) error {
				scanned++
				after = item.Position
				return consider(item, body)
			})
			if err != nil || scanned < batchSize {
				return err
			}
		}
		return nil
	})
	return found, err
}

// listingConditions apply an InstanceFilter to a resource "r", its object "i" and their provider "p".
//
// A provider's address is provider["host/namespace/type"].alias, or provider.type.alias in an older
// state. Either is rewritten so that a '/' comes before the type and a '.' after it, which lets one
// pattern match whole words only.
const listingConditions = `
	(r.block, r.module_key, i.slot) > (@after_block, @after_module, @after_slot)
	AND @type IN ('', r.type)
	AND (@module = '' OR starts_with(r.block, @module || '.') AND r.address ~ @module_regexp)
	AND (@provider = ''
		OR @provider = p.provider
		OR '/' || translate(replace(p.provider, '["', '/'), '"]', '') || '.' LIKE @provider_pattern
		OR replace(p.provider, 'provider.', '/') || '.' LIKE @provider_pattern)
	AND (@pattern = '' OR r.address || i.index_key LIKE @pattern OR r.address LIKE @pattern)`

// likeEscaper makes text stand for itself in a LIKE pattern.
var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// queryListing selects up to limit objects for scanListing. It applies all of the filter but Match.
func queryListing(ctx context.Context, tx pgx.Tx, scan versionScan, filter InstanceFilter, after Position, limit int) pgx.Rows {
	narrowed := narrowTo(filter.Target)
	if !narrowed.module.Module().IsRoot() {
		filter.Module = narrowed.module
	}

	// Bodies pass through memory one at a time, so each need only fit the allowance by itself.
	maxBody := int64(math.MaxInt32)
	if allowed := allowanceOf(ctx); allowed != nil {
		maxBody = allowed.limit
	}

	args := scan.args()
	maps.Copy(args, narrowed.args)
	maps.Copy(args, pgx.StrictNamedArgs{
		"after_block":      after.Block,
		"after_module":     after.Module,
		"after_slot":       after.Slot,
		"type":             filter.Type,
		"module":           filter.Module.Module().String(),
		"module_regexp":    moduleRegexp(filter.Module),
		"provider":         filter.Provider,
		"provider_pattern": "%/" + likeEscaper.Replace(filter.Provider) + ".%",
		"pattern":          strings.ReplaceAll(likeEscaper.Replace(filter.Pattern), "*", "%"),
		"with_body":        filter.Match != nil,
		"max_body":         maxBody,
		"limit":            limit,
	})

	// The join from the resources is in order already, and sorting it again would read each resource to its end.
	from := joinFromResources(scan, narrowed)
	order := ""
	if filter.ID != "" {
		from = joinFromObjectID(scan, narrowed)
		order = `ORDER BY r.block, r.module_key, i.slot, i.deposed`
		args["object_id"] = objectID(filter.ID)
	}

	return query(ctx, tx, `
		SELECT r.block, r.module_key, i.slot,
			r.address || i.index_key, r.type, p.provider,
			i.tainted, i.deposed, i.from_version,
			CASE WHEN @with_body THEN octet_length(i.body) ELSE 0 END,
			CASE WHEN @with_body AND octet_length(i.body) <= @max_body::bigint THEN i.body END
		FROM `+from+`
		CROSS JOIN LATERAL (SELECT coalesce(nullif(i.provider, ''), r.provider) AS provider) p
		WHERE `+listingConditions+`
		`+order+` LIMIT @limit`,
		args)
}

// narrowing holds the conditions for a filter's Target. They belong inside the fences, where an index can serve them.
type narrowing struct {
	// resources is for "r" and objects for "i". Each is empty, or starts with AND.
	resources string
	objects   string
	args      pgx.StrictNamedArgs
	// module is set if the target is a module. The conditions leave its keys unchecked.
	module addr.ModuleInstance
}

func narrowTo(target addr.Target) narrowing {
	if target == (addr.Target{}) {
		return narrowing{}
	}

	instance, isResource := target.Instance()
	if !isResource {
		module, _ := addr.ParseModuleInstance(target.String()) // the text is canonical
		path := target.Module().String()

		// Blocks are ordered by their bytes, and '/' follows '.'.
		return narrowing{
			resources: ` AND r.block > @first_block AND r.block < @end_block`,
			args:      pgx.StrictNamedArgs{"first_block": path + ".", "end_block": path + "/"},
			module:    module,
		}
	}

	narrowed := narrowing{
		resources: ` AND r.block = @target_block AND r.module_key = @target_module`,
		args:      pgx.StrictNamedArgs{"target_block": instance.Resource.Block().String(), "target_module": moduleKey(instance.Resource)},
	}
	if instance.Key.Kind() != addr.NoKey {
		narrowed.objects = ` AND slot = @target_slot`
		narrowed.args["target_slot"] = slot(instance.Key)
	}
	return narrowed
}

// joinFromResources walks the resources "r" from the position on, and the objects "i" of each.
// The fences make it a nested loop, which keeps the order of both and can stop at the limit.
func joinFromResources(scan versionScan, narrowed narrowing) string {
	return `(
			SELECT * FROM ` + scan.rowsOf("resources") + ` r
			WHERE (block, module_key) >= (@after_block, @after_module)` + narrowed.resources + `
			ORDER BY block, module_key
			OFFSET 0) r
		CROSS JOIN LATERAL (
			SELECT * FROM ` + scan.rowsOf("instances") + ` i
			WHERE (i.block, i.module_key) = (r.block, r.module_key)` + narrowed.objects + `
				AND slot >= CASE WHEN (r.block, r.module_key) = (@after_block, @after_module) THEN @after_slot ELSE '' END
			ORDER BY slot, deposed
			OFFSET 0) i`
}

// joinFromObjectID finds the objects "i" with an id, and then, fenced, the resource "r" of each.
func joinFromObjectID(scan versionScan, narrowed narrowing) string {
	objects := `SELECT * FROM kld.instances_at(@state_id, @version) WHERE object_id = @object_id`
	if scan.atHead {
		// Only live rows are in the index of ids. The first two conditions repeat its
		// predicate, and "+ 0" rules out the index of the state's rows.
		objects = `
			SELECT * FROM kld.instances
			WHERE to_version IS NULL AND object_id <> '' AND object_id = @object_id AND state_id + 0 = @state_id`
	}

	return `(` + objects + narrowed.objects + ` OFFSET 0) i
		CROSS JOIN LATERAL (
			SELECT * FROM kld.resources_at(@state_id, @version) r
			WHERE (i.block, i.module_key) = (r.block, r.module_key)` + narrowed.resources + `
			OFFSET 0) r`
}

// scanListing visits the rows of queryListing. Its targets are laid out like the columns there.
func scanListing(rows pgx.Rows, visit func(item Listed, body []byte) error) error {
	var (
		item    Listed
		address string
		size    int64
		body    []byte
	)
	targets := []any{
		&item.Position.Block, &item.Position.Module, &item.Position.Slot,
		&address, &item.Type, &item.Provider,
		&item.Tainted, &item.Deposed, &item.Since,
		&size, &body,
	}

	return each(rows, targets, func() (err error) {
		if size > 0 && body == nil {
			return &AllowanceError{Bytes: size}
		}

		item.Address, err = addr.ParseInstance(address)
		if err != nil {
			return err
		}
		return visit(item, body)
	})
}

// moduleRegexp matches the addresses below a module instance. A call without a key matches any key.
func moduleRegexp(module addr.ModuleInstance) string {
	const anyKey = `(\[(\d+|"([^"\\]|\\.)*")\])?`

	var pattern string
	for ; !module.Module().IsRoot(); module = module.Parent() {
		lastCall := strings.TrimPrefix(module.String(), module.Parent().String())
		lastCall = strings.TrimPrefix(lastCall, ".")

		step := regexp.QuoteMeta(lastCall)
		if !strings.HasSuffix(lastCall, "]") {
			step += anyKey
		}
		pattern = step + `\.` + pattern
	}
	return "^" + pattern
}

// ReadInstance returns the objects of one instance in a version, the current one first, and its provider.
// An instance that the version does not hold has no objects.
func (s *Store) ReadInstance(ctx context.Context, state model.Snapshot, instance addr.Instance) (objects []statefile.Object, provider string, err error) {
	scanObject := func(row pgx.CollectableRow) (statefile.Object, error) {
		object := statefile.Object{Key: instance.Key}
		err := row.Scan(&object.Deposed, &object.Body, &provider)
		return object, err
	}

	objects, err = list(ctx, s, scanObject, `
		SELECT i.deposed, i.body, coalesce(nullif(i.provider, ''), r.provider)
		FROM kld.instances_at($1, $2) i, kld.resources_at($1, $2) r
		WHERE (i.block, i.module_key, i.slot) = ($3, $4, $5) AND (r.block, r.module_key) = ($3, $4)
		ORDER BY i.deposed`,
		state.StateID, state.Number, instance.Resource.Block().String(), moduleKey(instance.Resource), slot(instance.Key))
	return objects, provider, err
}
