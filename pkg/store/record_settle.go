package store

// This file writes the settlement of an apply into the record, as far as it is still true.
//
// The binary frees its lock or its reservations before kl reports the outcome, so others may have been at work since.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// unsettled says why a settlement is left out. The apply has succeeded all the same.
type unsettled string

func (u unsettled) Error() string { return string(u) }

const (
	errEndedBefore     unsettled = "the apply had already ended"
	errNoRows          unsettled = "the state does not exist, or kld cannot see into it"
	errSaveKept        unsettled = "a save of the apply was kept and not merged"
	errUnknownPlan     unsettled = "kld no longer knows the version that the plan was made on"
	errOtherRecord     unsettled = "the record that the plan was made on is gone"
	errOthersWrote     unsettled = "someone else has written the state since the plan was made"
	errOtherFullApply  unsettled = "another full apply has begun and has not succeeded"
	othersWroteAddress           = "someone else has written %s since the plan was made"
)

// SettleApply is EndApply for a success, and also writes a settlement into the record.
// If that is no longer true it is left out, and the apply's Unsettled says why.
func (s *Store) SettleApply(
	ctx context.Context, name model.StateName, id uuid.UUID, actor string, resumes []uuid.UUID, settlement model.Settlement,
) (model.Apply, error) {
	if err := checkSettlement(settlement); err != nil {
		return model.Apply{}, err
	}

	var ended model.Apply
	err := s.changeApply(ctx, name, id, func(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply) (err error) {
		ended, err = endApply(ctx, tx, state, apply, model.Succeeded, actor, resumes)
		if err != nil || apply.Outcome == model.Succeeded {
			// A repeat of the request must not bring back what has been voided since.
			return err
		}

		if !apply.Outcome.Final() {
			if err := saveMarks(ctx, tx, state.StateID, &apply.ID, settlement); err != nil {
				return err
			}
		}

		err = settle(ctx, tx, state, apply, settlement)
		if reason, leftOut := errors.AsType[unsettled](err); leftOut {
			ended.Unsettled = string(reason)
			return nil
		}
		return err
	})
	return ended, err
}

// plannedVersion returns the version from which an apply's plan has seen everything.
func plannedVersion(state model.Snapshot, claim model.Claim) int64 {
	// A plan that saw no state has missed neither a deleted history nor the empty version of ensureTrunk.
	isEmptyTrunk := state.Kind == model.KindApply && state.Apply == nil
	if claim.Version == 0 && (!state.Exists() || isEmptyTrunk) {
		return state.Number
	}
	return claim.Version
}

// storedClaim returns the id, the mode and the reservations of an apply.
func storedClaim(ctx context.Context, tx pgx.Tx, id uuid.UUID) (claim model.Claim, err error) {
	claim.ID = id
	if err := tx.QueryRow(ctx, `SELECT mode FROM kld.applies WHERE id = $1`, id).Scan(&claim.Mode); err != nil {
		return claim, err
	}

	reserved, err := readReservations(ctx, tx, id)
	claim.Writes = reserved.writes
	claim.Reads = reserved.reads
	claim.Keys = reserved.keys
	return claim, err
}

// concludeFullApply lets the record count again if a full apply has succeeded, and drops it if not.
func concludeFullApply(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply, outcome model.Outcome) error {
	if apply.Mode != model.Full || !outcome.Final() {
		return nil
	}

	return changeRecord(ctx, tx, state, func(r *record) error {
		if !slices.Contains(r.awaits, apply.ID) {
			return nil
		}

		kept, err := hasKeptSave(ctx, tx, state, apply)
		if err != nil {
			return err
		}
		if kept || outcome != model.Succeeded {
			return errRecordUntrue
		}

		// All that it did is in its saves, and those have voided what they changed.
		r.awaits = slices.DeleteFunc(r.awaits, func(id uuid.UUID) bool { return id == apply.ID })
		return nil
	})
}

func hasKeptSave(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply) (kept bool, err error) {
	// The save of a full apply is kept under its lock, of which kld does not know whose it was.
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM kld.recoveries
		WHERE state_id = $1 AND (apply_id = $2 OR $3 AND lock_id <> '' AND created_at > $4))`,
		state.StateID, apply.ID, apply.Mode == model.Full, apply.StartedAt).Scan(&kept)
	return kept, err
}

// settle takes the apply as it was before its success was recorded.
func settle(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply, settlement model.Settlement) error {
	if apply.Outcome.Final() {
		return errEndedBefore
	}
	if !hasRows(state) {
		return errNoRows
	}

	kept, err := hasKeptSave(ctx, tx, state, apply)
	if err != nil {
		return err
	}
	if kept {
		return errSaveKept
	}

	claim, err := storedClaim(ctx, tx, apply.ID)
	if err != nil {
		return err
	}
	if err := requireStillTrue(ctx, tx, state, claim, settlement); err != nil {
		return err
	}

	entries, err := voidUnsound(ctx, tx, state.StateID, settlement.Fingerprints, model.VoidedByApply)
	if err != nil {
		return err
	}
	entries, err = voidContested(ctx, tx, state, apply, entries)
	if err != nil {
		return err
	}

	if settlement.Whole {
		return createRecord(ctx, tx, state, settlement, entries)
	}
	return amendRecord(ctx, tx, state, claim, settlement, entries)
}

// requireStillTrue checks that nobody else has written what a settlement rests on since its plan was made.
func requireStillTrue(ctx context.Context, tx pgx.Tx, state model.Snapshot, claim model.Claim, settlement model.Settlement) error {
	versions, err := versionsByOthers(ctx, tx, state, claim.ID)
	if err != nil || len(versions) == 0 {
		return err
	}
	if settlement.Whole || versions[0] == 1 {
		return errOthersWrote
	}

	// What is read is a unit here too: a block, with some keys.
	units := slices.Clone(settlement.Forget)
	for _, fingerprint := range settlement.Fingerprints {
		units = append(units, fingerprint.Unit)
		for _, read := range fingerprint.Reads {
			block, _ := read.From.Block()
			units = append(units, model.Unit{Symbol: block.Symbol(), Part: read.From})
		}
	}

	claimed := reachOf(claim.Writes.Plus(claim.Reads), claim.Keys)
	symbols := symbolsOf(units)
	matters := func(block addr.Block) bool {
		return symbols[block.Symbol()] || claimed.overlaps(model.Unit{Symbol: block.Symbol()})
	}

	writes, err := writesIn(ctx, tx, state.StateID, versions, matters)
	if err != nil {
		return err
	}

	for _, w := range writes {
		if claimed.overlaps(model.Unit{Symbol: w.symbol, Part: w.address}) {
			return unsettled(fmt.Sprintf(othersWroteAddress, w.symbol))
		}
	}

	index := indexWrites(writes)
	for _, unit := range units {
		if len(index.under(unit)) > 0 {
			return unsettled(fmt.Sprintf(othersWroteAddress, unit.Symbol))
		}
	}
	return nil
}

func symbolsOf(units []model.Unit) map[addr.Symbol]bool {
	symbols := map[addr.Symbol]bool{}
	for _, unit := range units {
		symbols[unit.Symbol] = true
	}
	return symbols
}

// versionsByOthers lists, oldest first, the versions since an apply's plan that are not the apply's own.
func versionsByOthers(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply uuid.UUID) ([]int64, error) {
	var (
		versions []int64
		known    bool
	)

	// Pruning takes the oldest versions first, so all are there if the plan's own is, or else the very first.
	err := tx.QueryRow(ctx, `
		SELECT ARRAY (SELECT version FROM kld.versions
				WHERE state_id = $1 AND version > a.planned_version AND apply_id IS DISTINCT FROM a.id ORDER BY version),
			a.planned_version IS NOT NULL
				AND EXISTS (SELECT FROM kld.versions WHERE state_id = $1 AND version = greatest(a.planned_version, 1))
		FROM kld.applies a WHERE a.id = $2`, state.StateID, apply).Scan(&versions, &known)
	if err == nil && !known {
		return nil, errUnknownPlan
	}
	return versions, err
}

// voidWhere returns a copy of entries in which some are void.
func voidWhere(entries []model.Fingerprint, reason model.Voided, untrue func(model.Unit) bool) []model.Fingerprint {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if untrue(entry.Unit) {
			entries[i] = model.Fingerprint{Unit: entry.Unit, Voided: reason}
		}
	}
	return entries
}

// voidUnsound voids the entries that hold a tainted or deposed object, which any plan would replace or destroy.
func voidUnsound(ctx context.Context, tx pgx.Tx, stateID int64, entries []model.Fingerprint, reason model.Voided) ([]model.Fingerprint, error) {
	instances, err := listInstances(ctx, tx, `
		SELECT r.address || i.index_key FROM kld.instances i, LATERAL (
			SELECT address FROM kld.resources
			WHERE state_id = $1 AND to_version IS NULL AND block = i.block AND module_key = i.module_key OFFSET 0) r
		WHERE i.state_id = $1 AND i.to_version IS NULL AND (i.tainted OR i.deposed <> '')`, stateID)
	if err != nil || len(instances) == 0 {
		return entries, err
	}

	unsound := itemIndex[item]{}
	for _, instance := range instances {
		unsound.add(instance, instance)
	}
	return voidWhere(entries, reason, func(unit model.Unit) bool { return len(unsound.under(unit)) > 0 }), nil
}

// selectRivals finds the applies that may have changed real objects without a save since apply number $2 began:
// those that began later and have not succeeded, and those that still run.
// An earlier full apply counts only until the state moves on, since the binary then refuses its plan.
const selectRivals = `
	SELECT id FROM kld.applies a WHERE state_id = $1 AND number > $2
		AND NOT EXISTS (SELECT FROM kld.apply_events WHERE apply_id = a.id AND event = 'succeeded' OFFSET 0)
	UNION
	SELECT a.id FROM kld.leases l, LATERAL (SELECT id, mode, base_version FROM kld.applies WHERE id = l.apply_id OFFSET 0) a
	WHERE l.state_id = $1 AND l.expires_at > clock_timestamp() AND (a.mode <> 'full' OR a.base_version = $3)`

// voidContested voids the entries that another apply has voided first, and that only its own success may write again.
func voidContested(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply model.Apply, entries []model.Fingerprint) ([]model.Fingerprint, error) {
	rivals, err := collect(ctx, tx, pgx.RowTo[uuid.UUID], selectRivals, state.StateID, apply.Number, state.Number)
	if err != nil {
		return nil, err
	}

	for _, rival := range rivals {
		claim, err := storedClaim(ctx, tx, rival)
		if err != nil {
			return nil, err
		}
		if claim.Mode == model.Full {
			return nil, errOtherFullApply
		}

		entries = voidWhere(entries, model.VoidedByApply, reachOf(claim.Writes, claim.Keys).overlaps)
	}
	return entries, nil
}

// amendRecord writes a settlement that is not whole, with the given entries in place of its fingerprints.
func amendRecord(
	ctx context.Context, tx pgx.Tx, state model.Snapshot, claim model.Claim, settlement model.Settlement, entries []model.Fingerprint,
) error {
	amended := false
	err := changeRecord(ctx, tx, state, func(r *record) error {
		if r.scheme != settlement.Scheme || !slices.Equal(r.salt, settlement.Salt) {
			return errOtherRecord
		}

		if err := r.remove(ctx, settlement.Forget); err != nil {
			return err
		}
		if err := r.put(ctx, entries); err != nil {
			return err
		}
		if err := r.removeNeedless(ctx, claim, entries); err != nil {
			return err
		}

		amended = true
		return nil
	})

	if err == nil && !amended {
		return errOtherRecord
	}
	return err
}
