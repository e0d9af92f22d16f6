package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// Summary is the head of a state, with counts of what is going on there.
type Summary struct {
	// Head has its Source.
	Head   model.Snapshot
	Locked bool
	// Applies are those that are running, and KeptSaves those that wait for a decision.
	Applies   int64
	KeptSaves int64
	Drifted   int64
}

// activityColumns gives Locked, Applies and KeptSaves of the state "s".
const activityColumns = `
	EXISTS (SELECT FROM kld.locks WHERE state_id = s.id AND released_at IS NULL OFFSET 0),
	(SELECT count(*) FROM kld.leases WHERE state_id = s.id AND expires_at > now()),
	(SELECT count(*) FROM kld.recoveries WHERE state_id = s.id AND settled_at IS NULL)`

// UnwrittenSummaries is Summaries for the states that have no version, in no order. Each Head holds only its name.
func (s *Store) UnwrittenSummaries(ctx context.Context, environments []string) ([]Summary, error) {
	scan := func(row pgx.CollectableRow) (summary Summary, err error) {
		err = row.Scan(&summary.Head.Environment, &summary.Head.Name, &summary.Locked, &summary.Applies, &summary.KeptSaves)
		return summary, err
	}

	return list(ctx, s, scan, `
		SELECT s.environment, s.name, `+activityColumns+`
		FROM kld.states s
		WHERE s.head = 0 AND ($1::text[] IS NULL OR s.environment = ANY ($1))`,
		environments)
}

// Summaries describes every state that has a version, deleted or not, in the order of their names.
// With nil for environments it covers all. Its cost does not depend on the size of the states.
func (s *Store) Summaries(ctx context.Context, environments []string) ([]Summary, error) {
	scan := func(row pgx.CollectableRow) (summary Summary, err error) {
		targets := append(snapshotTargets(&summary.Head),
			&summary.Head.Source, &summary.Locked, &summary.Applies, &summary.KeptSaves, &summary.Drifted)
		err = row.Scan(targets...)
		summary.Head.CreatedAt = summary.Head.CreatedAt.UTC()
		return summary, err
	}

	// The fence makes one lookup of each state's head.
	return list(ctx, s, scan, `
		SELECT `+snapshotColumns+`, `+sourceOfVersion+`, `+activityColumns+`,
			(SELECT count(*) FROM `+strings.ReplaceAll(liveFindings, "$1", "s.id")+`)
		FROM kld.states s
		CROSS JOIN LATERAL (SELECT * FROM kld.versions WHERE state_id = s.id AND version = s.head OFFSET 0) v
		WHERE $1::text[] IS NULL OR s.environment = ANY ($1)
		ORDER BY s.environment, s.name`,
		environments)
}

// VersionTimes returns when some versions were written. It leaves out those that have been pruned.
func (s *Store) VersionTimes(ctx context.Context, stateID int64, versions []int64) (map[int64]time.Time, error) {
	type written struct {
		Version   int64
		CreatedAt time.Time
	}
	found, err := list(ctx, s, pgx.RowToStructByName[written], `
		SELECT version, created_at FROM kld.versions WHERE state_id = $1 AND version = ANY ($2)`,
		stateID, orEmpty(versions))

	times := make(map[int64]time.Time, len(found))
	for _, version := range found {
		times[version.Version] = version.CreatedAt.UTC()
	}
	return times, err
}

// DriftedResources counts the drifted instances of each resource that has any.
func (s *Store) DriftedResources(ctx context.Context, stateID int64) (map[addr.Resource]int64, error) {
	type group struct {
		Address  string
		Findings int64
	}
	groups, err := list(ctx, s, pgx.RowToStructByName[group], `
		SELECT min(f.address) AS address, count(*) AS findings FROM `+liveFindings+` GROUP BY f.block, f.module_key`,
		stateID)
	if err != nil {
		return nil, err
	}

	counts := make(map[addr.Resource]int64, len(groups))
	for _, group := range groups {
		instance, err := addr.ParseInstance(group.Address)
		if err != nil {
			return nil, err
		}
		counts[instance.Resource] = group.Findings
	}
	return counts, nil
}

// FindingsAt returns the finding of one instance, in a list that is empty if it is not known to have drifted.
func (s *Store) FindingsAt(ctx context.Context, stateID int64, instance addr.Instance) ([]model.Finding, error) {
	scan := func(row pgx.CollectableRow) (model.Finding, error) {
		finding := model.Finding{Address: instance}
		err := row.Scan(&finding.Change, &finding.Attributes)
		return finding, err
	}

	key := driftKeyOf(instance)
	return list(ctx, s, scan, `SELECT change, attributes FROM `+liveFindings+` AND (f.block, f.module_key, f.slot) = ($2, $3, $4)`,
		stateID, key.Block, key.ModuleKey, key.Slot)
}

// AuditReveal records that someone is about to be shown a value that is otherwise masked.
func (s *Store) AuditReveal(ctx context.Context, actor string, state model.StateName, detail string) error {
	return s.write(ctx, func(ctx context.Context, tx pgx.Tx) error {
		return audit(ctx, tx, actor, "value.reveal", state, storable(detail))
	})
}
