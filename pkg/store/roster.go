package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// Roster lists the instances of one resource, without their values. The lists run in parallel, in the order of the keys.
type Roster struct {
	Resource addr.Resource
	// Keys are as they are written in an address, with their brackets.
	Keys []string
	// Since is the version that last wrote each instance.
	Since   []int64
	Tainted []bool
}

// selectRosters gives a row for each resource "r" of the subquery that takes the place of %s, at the version $3.
// The objects of one instance are taken together, and a resource that has none gets NULLs.
const selectRosters = `
	SELECT r.address, roster.* FROM (%s) r
	CROSS JOIN LATERAL (
		SELECT array_agg(index_key ORDER BY slot), array_agg(since ORDER BY slot), array_agg(tainted ORDER BY slot)
		FROM (
			SELECT slot, min(index_key) AS index_key, max(from_version) AS since, bool_or(tainted AND deposed = '') AS tainted
			FROM kld.instances_at($1, $3)
			WHERE block = r.block AND module_key = r.module_key
			GROUP BY slot) i) roster`

// Rosters returns, as of the version to, the rosters of the resources that were touched since from.
// One that is gone has no keys. If from is the zero Snapshot or is not in the past of to, as after
// a restore or a prune, it returns the rosters of all resources, and whole is set.
func (s *Store) Rosters(ctx context.Context, from, to model.Snapshot) (rosters []Roster, whole bool, err error) {
	// "> 1" admits the two partial indexes that are made for this.
	const touched = `
		SELECT block, module_key, address FROM kld.resources
		WHERE state_id = $1 AND from_version > 1 AND from_version > $2 AND from_version <= $3
		UNION
		SELECT block, module_key, address FROM kld.resources
		WHERE state_id = $1 AND to_version > 1 AND to_version > $2 AND to_version <= $3`
	const all = `SELECT block, module_key, address FROM kld.resources_at($1, $3) WHERE from_version > $2`

	err = s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := requireStored(ctx, tx, to); err != nil {
			return err
		}

		var follows bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.versions WHERE state_id = $1 AND version = $2 AND commit_id = $3)`,
			to.StateID, from.Number, from.Commit).Scan(&follows)
		if err != nil {
			return err
		}

		whole = !follows || from.Number > to.Number
		if whole {
			rosters, err = collect(ctx, tx, scanRoster, fmt.Sprintf(selectRosters, all), to.StateID, 0, to.Number)
		} else {
			rosters, err = collect(ctx, tx, scanRoster, fmt.Sprintf(selectRosters, touched), to.StateID, from.Number, to.Number)
		}
		return err
	})
	return rosters, whole, err
}

func scanRoster(row pgx.CollectableRow) (roster Roster, err error) {
	var address string
	if err := row.Scan(&address, &roster.Keys, &roster.Since, &roster.Tainted); err != nil {
		return roster, err
	}

	roster.Resource, err = addr.ParseResource(address)
	return roster, err
}

// Owner is an instance that records a cloud object.
type Owner struct {
	State   model.StateName
	Address addr.Instance
	Since   int64
}

// Owners returns up to limit instances whose "id" is the given one, from the heads of all states
// in some environments. With nil for environments it covers all.
func (s *Store) Owners(ctx context.Context, environments []string, id string, limit int) ([]Owner, error) {
	scan := func(row pgx.CollectableRow) (owner Owner, err error) {
		var address string
		if err := row.Scan(&owner.State.Environment, &owner.State.Name, &address, &owner.Since); err != nil {
			return owner, err
		}

		owner.Address, err = addr.ParseInstance(address)
		return owner, err
	}

	// The first two conditions repeat the predicate of the index of ids, and the fences make it start there.
	return list(ctx, s, scan, `
		SELECT s.environment, s.name, r.address || i.index_key, i.from_version
		FROM (SELECT * FROM kld.instances WHERE to_version IS NULL AND object_id <> '' AND object_id = $2 OFFSET 0) i
		CROSS JOIN LATERAL (SELECT * FROM kld.states WHERE id = i.state_id OFFSET 0) s
		CROSS JOIN LATERAL (
			SELECT address FROM kld.resources
			WHERE state_id = i.state_id AND to_version IS NULL AND block = i.block AND module_key = i.module_key
			OFFSET 0) r
		WHERE NOT s.deleted AND ($1::text[] IS NULL OR s.environment = ANY ($1))
		LIMIT $3`,
		environments, objectID(id), limit)
}
