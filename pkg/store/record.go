package store

// The record holds a fingerprint for each unit of a configuration, as an apply last settled it.
// kl plans only what differs from it, so a fingerprint that outlives its truth would hide a change.
// Whenever kld is in doubt it voids an entry or drops the whole record, which only makes kl plan more.
//
// This file opens, compares and replaces a record. record_void.go keeps it true through writes
// and applies, and record_settle.go adds what an apply has settled.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/model"
	"kld/pkg/statefile"
)

// errRecordUntrue says that a record is damaged, or cannot be kept true. It never fails a request.
var errRecordUntrue = errors.New("the record cannot be trusted")

// bucketSums has the form of model.BucketSums.
type bucketSums []byte

const bucketSumsSize = 8 * model.Buckets

func (s bucketSums) of(bucket int) uint64 { return binary.BigEndian.Uint64(s[8*bucket:]) }

// toggle adds an entry to its bucket's sum, or takes it out again.
func (s bucketSums) toggle(entry model.Fingerprint) {
	bucket := entry.Bucket()
	binary.BigEndian.PutUint64(s[8*bucket:], s.of(bucket)^entry.Sum())
}

// record is a row of kld.records, within a transaction.
type record struct {
	tx      pgx.Tx
	stateID int64

	scheme    int
	salt      []byte
	commit    uuid.UUID
	lastApply *uuid.UUID
	awaits    []uuid.UUID
	sums      bucketSums

	// current is set if the record has been kept true up to the state's head and its newest apply.
	current bool
}

const selectNewestApply = `SELECT id FROM kld.applies WHERE state_id = $1 ORDER BY number DESC LIMIT 1`

// openRecord returns the record of a state at its head, or nil if it has none.
func openRecord(ctx context.Context, tx pgx.Tx, state model.Snapshot) (*record, error) {
	r := &record{tx: tx, stateID: state.StateID}

	var knowsApplies bool
	err := tx.QueryRow(ctx, `
		SELECT scheme, salt, commit_id, last_apply, awaits, sums, last_apply IS NOT DISTINCT FROM (`+selectNewestApply+`)
		FROM kld.records WHERE state_id = $1`, state.StateID,
	).Scan(&r.scheme, &r.salt, &r.commit, &r.lastApply, &r.awaits, (*[]byte)(&r.sums), &knowsApplies)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	r.current = hasRows(state) && r.commit == state.Commit && knowsApplies && len(r.sums) == bucketSumsSize
	return r, nil
}

// hasRows reports whether a state exists and kld can see into it. No other state has a record.
func hasRows(state model.Snapshot) bool { return state.Exists() && state.Format == statefile.V4 }

func (r *record) save(ctx context.Context) error {
	_, err := r.tx.Exec(ctx, `
		INSERT INTO kld.records (state_id, scheme, salt, commit_id, last_apply, awaits, sums) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (state_id) DO UPDATE SET commit_id = $4, last_apply = $5, awaits = $6, sums = $7`,
		r.stateID, r.scheme, r.salt, r.commit, r.lastApply, orEmpty(r.awaits), []byte(r.sums))
	return err
}

// changeRecord runs do on the record of a locked state, if it has one, and saves it.
// It drops a record that is not current, or for which do returns errRecordUntrue.
func changeRecord(ctx context.Context, tx pgx.Tx, state model.Snapshot, do func(*record) error) error {
	r, err := openRecord(ctx, tx, state)
	if err != nil || r == nil {
		return err
	}
	if !r.current {
		return dropRecord(ctx, tx, state.StateID)
	}

	err = do(r)
	if errors.Is(err, errRecordUntrue) {
		return dropRecord(ctx, tx, state.StateID)
	}
	if err != nil {
		return err
	}
	return r.save(ctx)
}

// dropStaleRecord removes a record that can never count again.
func dropStaleRecord(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
	return changeRecord(ctx, tx, state, func(*record) error { return nil })
}

func dropRecord(ctx context.Context, tx pgx.Tx, stateID int64) error {
	_, err := tx.Exec(ctx, `WITH entries AS (DELETE FROM kld.fingerprints WHERE state_id = $1)
		DELETE FROM kld.records WHERE state_id = $1`, stateID)
	return err
}

// RecordComparison says where a record differs from the fingerprints of a configuration.
type RecordComparison struct {
	// Head is the version of which the rest is true. It is zero if the state does not exist.
	Head   model.Version
	Exists bool
	Salt   []byte
	// Differing lists the buckets whose sums differ, and Entries all that those hold, without their Reads.
	Differing []int
	Entries   []model.Fingerprint
}

// CompareRecord compares a state's record with sums from model.BucketSums. Without sums, it only looks for the record.
// A record that is stale, damaged, of another scheme or waiting for a full apply does not exist.
func (s *Store) CompareRecord(ctx context.Context, name model.StateName, scheme int, sums []byte) (RecordComparison, error) {
	if len(sums) != 0 && len(sums) != bucketSumsSize {
		return RecordComparison{}, model.Errorf(model.Invalid, "invalid_parameter",
			`"buckets" has %d bytes, and must have %d or none`, len(sums), bucketSumsSize)
	}

	var comparison RecordComparison
	err := s.read(ctx, func(ctx context.Context, tx pgx.Tx) error {
		state, err := head(ctx, tx, name)
		if err != nil || !state.Exists() {
			return err
		}
		comparison.Head = state.Version

		r, err := openRecord(ctx, tx, state)
		if err != nil || r == nil || !r.current || r.scheme != scheme || len(r.awaits) > 0 {
			return err
		}

		differing, entries, err := r.difference(ctx, sums)
		if errors.Is(err, errRecordUntrue) {
			return nil
		}

		comparison = RecordComparison{Head: state.Version, Exists: true, Salt: r.salt, Differing: differing, Entries: entries}
		return err
	})
	return comparison, err
}

// difference returns the buckets whose sums are not the given ones, and their entries.
func (r *record) difference(ctx context.Context, sums bucketSums) (differing []int, entries []model.Fingerprint, err error) {
	for bucket := range len(sums) / 8 {
		if sums.of(bucket) != r.sums.of(bucket) {
			differing = append(differing, bucket)
		}
	}
	if len(differing) == 0 {
		return nil, nil, nil
	}

	entries, err = r.entriesInBuckets(ctx, differing)
	if err != nil {
		return nil, nil, err
	}

	// Taking the entries out of their buckets must leave those empty, and the others alone.
	left, expected := slices.Clone(r.sums), slices.Clone(r.sums)
	for _, entry := range entries {
		left.toggle(entry)
	}
	for _, bucket := range differing {
		clear(expected[8*bucket:][:8])
	}
	if !slices.Equal(left, expected) {
		return nil, nil, errRecordUntrue
	}

	return differing, entries, nil
}

// ReplaceRecord makes a settlement the whole record of a state, on the actor's word that it is true of the given commit.
// It is refused if that is no longer the head, or if anyone is at work on the state.
func (s *Store) ReplaceRecord(ctx context.Context, name model.StateName, settlement model.Settlement, commit uuid.UUID, actor string) error {
	if err := checkSettlement(settlement); err != nil {
		return err
	}

	return s.change(ctx, name, func(ctx context.Context, tx pgx.Tx, state model.Snapshot) error {
		if err := requireAtRest(ctx, tx, state, commit); err != nil {
			return err
		}

		entries, err := voidUnsound(ctx, tx, state.StateID, settlement.Fingerprints, model.VoidedByWrite)
		if err != nil {
			return err
		}
		if err := createRecord(ctx, tx, state, settlement, entries); err != nil {
			return err
		}
		if err := saveMarks(ctx, tx, state.StateID, nil, settlement); err != nil {
			return err
		}

		return audit(ctx, tx, actor, "record.replace", name, fmt.Sprintf("%d fingerprints at version %d", len(entries), state.Number))
	})
}

// requireAtRest checks that a state can have a record, that commit is its head, and that nobody is about to change it.
func requireAtRest(ctx context.Context, tx pgx.Tx, state model.Snapshot, commit uuid.UUID) error {
	if err := state.RequireExists(); err != nil {
		return err
	}
	if err := state.RequireRows(); err != nil {
		return err
	}
	if state.Commit != commit {
		return model.Errorf(model.Conflict, model.CodeMoved,
			"%s has moved on to version %d since the fingerprints were made; try again", state.StateName, state.Number)
	}

	if err := requireTurn(ctx, tx, state, ""); err != nil {
		return err
	}

	// What is still running is a full apply, whose binary has yet to take the lock.
	running, err := runningApplies(ctx, tx, state.StateID)
	if err != nil || len(running) == 0 {
		return err
	}
	return model.Errorf(model.Locked, model.CodeReserved,
		"the full apply %s of %s is running on %s; wait for it, or end it with `kl applies abort %[1]s`",
		running[0].ID, running[0].Actor, state.StateName)
}

// createRecord replaces any record of a locked state with one that has a settlement's scheme and salt, and the given entries.
func createRecord(ctx context.Context, tx pgx.Tx, state model.Snapshot, settlement model.Settlement, entries []model.Fingerprint) error {
	if err := dropRecord(ctx, tx, state.StateID); err != nil {
		return err
	}

	r := &record{
		tx:      tx,
		stateID: state.StateID,
		scheme:  settlement.Scheme,
		salt:    settlement.Salt,
		commit:  state.Commit,
		sums:    make(bucketSums, bucketSumsSize),
	}
	if err := tx.QueryRow(ctx, `SELECT (`+selectNewestApply+`)`, state.StateID).Scan(&r.lastApply); err != nil {
		return err
	}

	if err := r.insert(ctx, entries); err != nil {
		return err
	}
	return r.save(ctx)
}
