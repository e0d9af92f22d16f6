package store

// This file stores and finds the entries of a record.
//
// A block under a for_each may have thousands of entries, and a hub thousands of readers, of which a write
// concerns few. Anchors and read tokens let an index find those few. Both are hashes, so what they find is
// only a candidate, which the caller then matches exactly. How they are computed is part of the stored format.

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"maps"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// anchor stands for one key of an address. Its upper half counts the steps up to that key, and its lower half hashes the key.
type anchor int64

// noAnchor is the anchor of an address without keys.
const noAnchor anchor = 0

func firstAnchorAt(step int) anchor { return anchor(step+1) << 32 }

func anchorAt(step int, key addr.Key) anchor {
	return firstAnchorAt(step) | anchor(crc32.ChecksumIEEE([]byte(key.String())))
}

// anchorOf returns the anchor under which a pattern is stored, which is that of its first key.
func anchorOf(pattern addr.Target) anchor {
	if !pattern.Keyed() {
		return noAnchor
	}

	keys := pattern.Keys()
	step := slices.IndexFunc(keys, func(key addr.Key) bool { return key.Kind() != addr.NoKey })
	return anchorAt(step, keys[step])
}

// anchorsCovering returns the anchors of all patterns that can match an instance with these keys.
func anchorsCovering(keys []addr.Key) []anchor {
	anchors := []anchor{noAnchor}
	for step, key := range keys {
		if key.Kind() != addr.NoKey {
			anchors = append(anchors, anchorAt(step, key))
		}
	}
	return anchors
}

// Beside an attribute's name, a read token may hold one of these.
const (
	// wholeObject finds the readers of a whole object, as in model.Input.
	wholeObject = ""
	// anyAttribute finds every reader, whatever it reads.
	anyAttribute = "*"
)

func readToken(stateID int64, block addr.Symbol, at anchor, attribute string) int64 {
	text := binary.BigEndian.AppendUint64(make([]byte, 0, 128), uint64(stateID))
	text = binary.BigEndian.AppendUint64(text, uint64(at))
	text = append(text, block.String()...)
	text = append(text, ' ')
	text = append(text, attribute...)

	hash := fnv.New64a()
	_, _ = hash.Write(text) // a hash cannot fail
	return int64(hash.Sum64())
}

// readTokens returns, sorted, the tokens under which a reader is found.
func readTokens(stateID int64, reads []model.Input) []int64 {
	tokens := make([]int64, 0, 2*len(reads))
	for _, read := range reads {
		block, _ := read.From.Block()
		at := anchorOf(read.From)
		tokens = append(tokens,
			readToken(stateID, block.Symbol(), at, read.Attribute),
			readToken(stateID, block.Symbol(), at, anyAttribute))
	}

	slices.Sort(tokens)
	return slices.Compact(tokens)
}

func unitID(unit model.Unit) []byte {
	id := digestOf(unit.Symbol.String(), []byte(unit.Part.String()))
	return id[:]
}

// fingerprintRow is the stored form of an entry.
type fingerprintRow struct {
	symbol, part, voided string
	digest               []byte
	// reads is nil where a query leaves them out.
	reads []byte
}

const fingerprintColumns = `symbol, part, voided, digest`

func (row fingerprintRow) parse() (model.Fingerprint, error) {
	entry := model.Fingerprint{Digest: row.digest, Voided: model.Voided(row.voided)}

	err := entry.Symbol.UnmarshalText([]byte(row.symbol))
	if err == nil && row.part != "" {
		err = entry.Part.UnmarshalText([]byte(row.part))
	}
	if err == nil && row.reads != nil {
		err = json.Unmarshal(row.reads, &entry.Reads)
	}
	if err == nil {
		err = checkFingerprint(entry)
	}

	if err != nil {
		return entry, fmt.Errorf("%w: %w", errRecordUntrue, err)
	}
	return entry, nil
}

func scanFingerprint(from pgx.CollectableRow) (model.Fingerprint, error) {
	var row fingerprintRow
	if err := from.Scan(&row.symbol, &row.part, &row.voided, &row.digest); err != nil {
		return model.Fingerprint{}, err
	}
	return row.parse()
}

func scanFingerprintWithReads(from pgx.CollectableRow) (model.Fingerprint, error) {
	var row fingerprintRow
	if err := from.Scan(&row.symbol, &row.part, &row.voided, &row.digest, &row.reads); err != nil {
		return model.Fingerprint{}, err
	}
	return row.parse()
}

func (r *record) entriesInBuckets(ctx context.Context, buckets []int) ([]model.Fingerprint, error) {
	return collect(ctx, r.tx, scanFingerprint, `SELECT f.* FROM unnest($2::smallint[]) k (bucket), LATERAL (
		SELECT `+fingerprintColumns+` FROM kld.fingerprints WHERE state_id = $1 AND bucket = k.bucket OFFSET 0) f`, r.stateID, buckets)
}

// entriesLeftByApplies returns the entries that an apply has voided and none has settled.
func (r *record) entriesLeftByApplies(ctx context.Context) ([]model.Fingerprint, error) {
	return collect(ctx, r.tx, scanFingerprint, `SELECT `+fingerprintColumns+` FROM kld.fingerprints WHERE state_id = $1 AND voided = 'apply'`, r.stateID)
}

// maxAnchorLookups is the most anchors of one symbol that are looked up. Past it, listing all its entries is cheaper.
const maxAnchorLookups = 500

// entrySearch names entries by their symbols and ranges of anchors. The ranges of a symbol must not overlap.
type entrySearch struct {
	symbols       []string
	firsts, lasts []int64
}

func (s *entrySearch) addRange(symbol addr.Symbol, first, last anchor) {
	s.symbols = append(s.symbols, symbol.String())
	s.firsts = append(s.firsts, int64(first))
	s.lasts = append(s.lasts, int64(last))
}

func (s *entrySearch) addAll(symbol addr.Symbol) { s.addRange(symbol, noAnchor, math.MaxInt64) }

func (s *entrySearch) addAnchors(symbol addr.Symbol, anchors map[anchor]bool) {
	if len(anchors) > maxAnchorLookups {
		s.addAll(symbol)
		return
	}

	for at := range anchors {
		s.addRange(symbol, at, at)
	}
}

// addKeysAt adds the entries of a symbol that may have one of some keys, or none, at one step.
func (s *entrySearch) addKeysAt(symbol addr.Symbol, step int, keys map[addr.Key]bool) {
	if len(keys) > maxAnchorLookups {
		s.addAll(symbol)
		return
	}

	anchors := map[anchor]bool{}
	for key := range keys {
		anchors[anchorAt(step, key)] = true
	}
	s.addAnchors(symbol, anchors)

	// An anchor at another step says nothing about this one.
	s.addRange(symbol, noAnchor, firstAnchorAt(step)-1)
	s.addRange(symbol, firstAnchorAt(step+1), math.MaxInt64)
}

func (r *record) find(ctx context.Context, search entrySearch) ([]model.Fingerprint, error) {
	if len(search.symbols) == 0 {
		return nil, nil
	}

	return collect(ctx, r.tx, scanFingerprint, `
		SELECT f.* FROM unnest($2::text[], $3::bigint[], $4::bigint[]) k (symbol, first, last), LATERAL (
			SELECT `+fingerprintColumns+` FROM kld.fingerprints
			WHERE state_id = $1 AND symbol = k.symbol AND anchor BETWEEN k.first AND k.last OFFSET 0) f`,
		r.stateID, search.symbols, search.firsts, search.lasts)
}

// tokensPerQuery is low because a GIN index spends time on each token for each row that it finds.
const tokensPerQuery = 200

// findReaders returns, with their Reads, the entries that have any of some read tokens. One may come more than once.
func (r *record) findReaders(ctx context.Context, tokens map[int64]bool) ([]model.Fingerprint, error) {
	if len(tokens) == 0 {
		return nil, nil
	}

	var readers []model.Fingerprint
	gather := func(rows pgx.Rows) (err error) {
		readers, err = pgx.AppendRows(readers, rows, scanFingerprintWithReads)
		return err
	}

	// A GIN index has only bitmap scans, which sessions turn off. "+ 0" rules out the indexes that begin with state_id.
	var batch pgx.Batch
	batch.Queue(`SET LOCAL enable_bitmapscan = on`)
	for some := range slices.Chunk(slices.Collect(maps.Keys(tokens)), tokensPerQuery) {
		batch.Queue(`SELECT `+fingerprintColumns+`, reads FROM kld.fingerprints WHERE state_id + 0 = $1 AND read_tokens && $2`,
			r.stateID, some).Query(gather)
	}
	batch.Queue(`SET LOCAL enable_bitmapscan = off`)

	err := r.tx.SendBatch(ctx, &batch).Close()
	return readers, err
}

// put stores entries, in place of any that their units have.
func (r *record) put(ctx context.Context, entries []model.Fingerprint) error {
	units := make([]model.Unit, len(entries))
	for i, entry := range entries {
		units[i] = entry.Unit
	}

	if err := r.remove(ctx, units); err != nil {
		return err
	}
	return r.insert(ctx, entries)
}

// remove deletes the entries of those units that have one.
func (r *record) remove(ctx context.Context, units []model.Unit) error {
	if len(units) == 0 {
		return nil
	}

	buckets := make([]int, len(units))
	ids := make([][]byte, len(units))
	for i, unit := range units {
		buckets[i] = unit.Bucket()
		ids[i] = unitID(unit)
	}

	removed, err := collect(ctx, r.tx, scanFingerprint, `
		DELETE FROM kld.fingerprints WHERE ctid = ANY (ARRAY (
			SELECT f.ctid FROM unnest($2::smallint[], $3::bytea[]) k (bucket, id), LATERAL (
				SELECT ctid FROM kld.fingerprints WHERE state_id = $1 AND bucket = k.bucket AND id = k.id OFFSET 0) f))
		RETURNING `+fingerprintColumns, r.stateID, buckets, ids)

	for _, entry := range removed {
		r.sums.toggle(entry)
	}
	return err
}

// insert stores entries for units that have none.
func (r *record) insert(ctx context.Context, entries []model.Fingerprint) error {
	if len(entries) == 0 {
		return nil
	}

	rowOf := func(i int) ([]any, error) {
		entry := entries[i]
		reads, err := json.Marshal(orEmpty(entry.Reads))
		return []any{
			r.stateID, int64(anchorOf(entry.Part)), entry.Bucket(), unitID(entry.Unit), entry.Symbol.String(), entry.Part.String(),
			orEmpty(entry.Digest), string(entry.Voided), reads, readTokens(r.stateID, entry.Reads),
		}, err
	}
	columns := []string{"state_id", "anchor", "bucket", "id", "symbol", "part", "digest", "voided", "reads", "read_tokens"}
	if _, err := r.tx.CopyFrom(ctx, pgx.Identifier{"kld", "fingerprints"}, columns, pgx.CopyFromSlice(len(entries), rowOf)); err != nil {
		return err
	}

	for _, entry := range entries {
		r.sums.toggle(entry)
	}
	return nil
}
