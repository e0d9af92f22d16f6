package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// KeySearch asks whether any of some resources, all of one block, has an instance with a key.
type KeySearch struct {
	Resources []addr.Resource
	Key       addr.Key
}

// instancePlace is how the table of instances names one.
type instancePlace struct {
	Block     string
	ModuleKey string
	Slot      string
}

// FindKeys answers each search on one version. A deposed object counts as an instance.
func (s *Store) FindKeys(ctx context.Context, state model.Snapshot, searches []KeySearch) ([]bool, error) {
	held, err := s.placesFor(ctx, state, searches)
	if err != nil {
		return nil, err
	}

	type keyInBlock struct{ block, slot string }
	holders := map[keyInBlock]map[string]bool{}
	for _, place := range held {
		key := keyInBlock{block: place.Block, slot: place.Slot}
		if holders[key] == nil {
			holders[key] = map[string]bool{}
		}
		holders[key][place.ModuleKey] = true
	}

	found := make([]bool, len(searches))
	for i, search := range searches {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(search.Resources) == 0 {
			continue
		}

		moduleKeys := holders[keyInBlock{block: search.Resources[0].Block().String(), slot: slot(search.Key)}]
		holds := func(resource addr.Resource) bool { return moduleKeys[moduleKey(resource)] }
		found[i] = len(moduleKeys) > 0 && slices.ContainsFunc(search.Resources, holds)
	}
	return found, nil
}

// placesFor returns the instances that the searches may be after. A search in one resource is one look-up.
// For a search in several, the block is listed once, since look-ups would multiply searches by resources.
func (s *Store) placesFor(ctx context.Context, state model.Snapshot, searches []KeySearch) ([]instancePlace, error) {
	var blocks, moduleKeys, slots, wholeBlocks []string
	for _, search := range searches {
		switch {
		case len(search.Resources) == 1:
			blocks = append(blocks, search.Resources[0].Block().String())
			moduleKeys = append(moduleKeys, moduleKey(search.Resources[0]))
			slots = append(slots, slot(search.Key))
		case len(search.Resources) > 1:
			wholeBlocks = append(wholeBlocks, search.Resources[0].Block().String())
		}
	}
	if len(blocks)+len(wholeBlocks) == 0 {
		return nil, nil
	}

	var (
		places []instancePlace
		batch  pgx.Batch
	)
	batch.Queue(`
		SELECT k.* FROM unnest($3::text[], $4::text[], $5::text[]) k (block, module_key, slot), LATERAL (
			SELECT FROM kld.instances_at($1, $2) WHERE block = k.block AND module_key = k.module_key AND slot = k.slot LIMIT 1) i
		UNION ALL
		SELECT i.* FROM (SELECT DISTINCT unnest($6::text[]) AS block) k, LATERAL (
			SELECT block, module_key, slot FROM kld.instances_at($1, $2) WHERE block = k.block OFFSET 0) i`,
		state.StateID, state.Number, blocks, moduleKeys, slots, wholeBlocks,
	).Query(func(rows pgx.Rows) (err error) {
		places, err = pgx.CollectRows(rows, counted(ctx, pgx.RowToStructByPos[instancePlace]))
		return err
	})

	// Last, so that it proves that the version was not pruned meanwhile.
	batch.Queue(selectHeader, state.StateID, state.Number, state.Commit).QueryRow(func(row pgx.Row) error {
		_, _, err := scanHeader(row, state)
		return err
	})

	err := s.sendBatch(ctx, &batch)
	return places, err
}
