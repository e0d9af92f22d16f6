package store

// This file voids the entries of a record that a write or the start of an apply makes untrue.

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
)

// maxNewParts is the most void entries that one write adds for a block. Past it, one entry stands for the whole block.
const maxNewParts = 100

// voids gathers the units whose entries become void, with the reason.
type voids map[model.Unit]model.Voided

// add voids an entry. One that is void keeps its reason, unless that is only something upstream.
func (v voids) add(entry model.Fingerprint, reason model.Voided) {
	if entry.Voided == "" || entry.Voided == model.VoidedByUpstream && reason != model.VoidedByUpstream {
		v[entry.Unit] = reason
	}
}

func (v voids) entries() []model.Fingerprint {
	entries := make([]model.Fingerprint, 0, len(v))
	for unit, reason := range v {
		entries = append(entries, model.Fingerprint{Unit: unit, Voided: reason})
	}
	return entries
}

// keepRecordTrue carries the parent's record over to the version in the making, whose rows have been written.
func (c *commit) keepRecordTrue(ctx context.Context, id uuid.UUID) error {
	return changeRecord(ctx, c.tx, c.parent, func(r *record) error {
		if c.header.Format != statefile.V4 || c.header.Lineage != c.parent.Lineage {
			return errRecordUntrue
		}

		reason := model.VoidedByWrite
		if c.apply != nil {
			reason = model.VoidedByApply
		}

		r.commit = id
		return r.voidWritten(ctx, c.version, reason)
	})
}

// voidWritten voids what the newest version has written, and the readers of that.
func (r *record) voidWritten(ctx context.Context, version int64, reason model.Voided) error {
	everyBlock := func(addr.Block) bool { return true }
	writes, err := writesIn(ctx, r.tx, r.stateID, []int64{version}, everyBlock)
	if err != nil {
		return err
	}
	if err := compareObjects(ctx, r.tx, writes); err != nil {
		return err
	}

	index := indexWrites(writes)
	voided := voids{}

	// Readers come first, so that an entry which is also written itself ends up with that reason.
	readers, err := r.findReaders(ctx, r.tokensOfReaders(writes))
	if err != nil {
		return err
	}
	for _, reader := range readers {
		if readsChange(reader, index) {
			voided.add(reader, model.VoidedByUpstream)
		}
	}

	candidates, err := r.find(ctx, searchCovering(writes))
	if err != nil {
		return err
	}
	covered := map[*write]bool{}
	for _, entry := range candidates {
		for _, w := range index.under(entry.Unit) {
			covered[w] = true
			voided.add(entry, reason)
		}
	}

	// Without an entry, kl would not hear of a key that another checkout has added.
	// What has been removed needs none: if a configuration declares it, the missing entry selects it.
	uncovered := slices.DeleteFunc(writes, func(w *write) bool { return covered[w] || !w.present })
	for _, unit := range unitsFor(uncovered) {
		voided[unit] = reason
	}

	return r.put(ctx, voided.entries())
}

func (r *record) tokensOfReaders(writes []*write) map[int64]bool {
	tokens := map[int64]bool{}
	for _, w := range writes {
		var attributes []string
		switch {
		case w.attributes.all:
			attributes = []string{anyAttribute}
		case len(w.attributes.names) > 0:
			attributes = append([]string{wholeObject}, w.attributes.names...)
		}

		for _, at := range anchorsCovering(w.keys) {
			for _, attribute := range attributes {
				tokens[readToken(r.stateID, w.symbol, at, attribute)] = true
			}
		}
	}
	return tokens
}

func readsChange(reader model.Fingerprint, writes itemIndex[*write]) bool {
	for _, read := range reader.Reads {
		for _, w := range writes.readBy(read) {
			if w.attributes.reaches(read.Attribute) {
				return true
			}
		}
	}
	return false
}

// searchCovering names the entries that may cover some writes.
func searchCovering(writes []*write) entrySearch {
	anchors := map[addr.Symbol]map[anchor]bool{}
	for _, w := range writes {
		if anchors[w.symbol] == nil {
			anchors[w.symbol] = map[anchor]bool{}
		}
		for _, at := range anchorsCovering(w.keys) {
			anchors[w.symbol][at] = true
		}
	}

	var search entrySearch
	for symbol := range anchors {
		search.addAnchors(symbol, anchors[symbol])
	}
	return search
}

// unitsFor returns units that cover some writes.
func unitsFor(writes []*write) []model.Unit {
	parts := map[addr.Symbol]map[addr.Target]bool{}
	for _, w := range writes {
		if parts[w.symbol] == nil {
			parts[w.symbol] = map[addr.Target]bool{}
		}
		parts[w.symbol][partOf(w.item)] = true
	}

	var units []model.Unit
	for symbol := range parts {
		if len(parts[symbol]) > maxNewParts {
			units = append(units, model.Unit{Symbol: symbol})
			continue
		}
		for part := range parts[symbol] {
			units = append(units, model.Unit{Symbol: symbol, Part: part})
		}
	}
	return units
}

// partOf returns an item's address with only its for_each keys, or zero if it has none.
func partOf(it item) addr.Target {
	keys := make([]addr.Key, len(it.keys))
	for step, key := range it.keys {
		if key.Kind() == addr.StringKeyKind {
			keys[step] = key
		}
	}

	part := it.address.WithKeys(keys)
	if !part.Keyed() {
		return addr.Target{}
	}
	return part
}

// voidFirst prepares the record for an apply that is about to be inserted.
// An apply may change the real objects and die before it saves, so its saves alone would void too little.
func voidFirst(ctx context.Context, tx pgx.Tx, state model.Snapshot, claim model.Claim) error {
	return changeRecord(ctx, tx, state, func(r *record) error {
		r.lastApply = &claim.ID
		return r.voidClaimed(ctx, claim)
	})
}

// voidAgain is voidFirst for an apply that takes up an expired lease. Others may have settled its part meanwhile.
func voidAgain(ctx context.Context, tx pgx.Tx, state model.Snapshot, apply uuid.UUID) error {
	return changeRecord(ctx, tx, state, func(r *record) error {
		claim, err := storedClaim(ctx, tx, apply)
		if err != nil {
			return err
		}
		return r.voidClaimed(ctx, claim)
	})
}

func (r *record) voidClaimed(ctx context.Context, claim model.Claim) error {
	// A full apply may change anything. Until it has succeeded, its saves need not show all that it did.
	if claim.Mode == model.Full {
		r.awaits = append(r.awaits, claim.ID)
		return nil
	}

	writable := reachOf(claim.Writes, claim.Keys)
	candidates, err := r.find(ctx, writable.search())
	if err != nil {
		return err
	}

	voided := voids{}
	for _, entry := range candidates {
		if writable.overlaps(entry.Unit) {
			voided.add(entry, model.VoidedByApply)
		}
	}
	return r.put(ctx, voided.entries())
}

// reach is the part of a state that a claim covers. For each block and output, it has
// the keys that stay at each step of the address, up to the last that is narrowed.
type reach map[addr.Symbol][]slice.KeySet

func reachOf(selection slice.Selection, keys slice.Keys) reach {
	covered := reach{}
	for _, name := range selection.Outputs {
		covered[outputSymbol(name)] = nil
	}

	index := keys.Index()
	for _, block := range selection.Blocks {
		filter := index.Filter(block)

		sets := filter.Calls
		if filter.Own != nil {
			sets = make([]slice.KeySet, len(block.Target().Keys()))
			copy(sets, filter.Calls)
			sets[len(sets)-1] = filter.Own
		}
		covered[block.Symbol()] = sets
	}
	return covered
}

// overlaps reports whether a unit can hold anything within reach.
func (r reach) overlaps(unit model.Unit) bool {
	sets, claimed := r[unit.Symbol]
	if len(sets) == 0 {
		return claimed
	}

	keys := unit.Part.Keys()
	for step := range min(len(keys), len(sets)) {
		if keys[step].Kind() != addr.NoKey && !sets[step].Holds(keys[step]) {
			return false
		}
	}
	return true
}

// search names the entries that may overlap r.
func (r reach) search() entrySearch {
	var search entrySearch
	for _, symbol := range slices.SortedFunc(maps.Keys(r), addr.Symbol.Compare) {
		step := slices.IndexFunc(r[symbol], func(set slice.KeySet) bool { return set != nil })
		if step < 0 {
			search.addAll(symbol)
		} else {
			search.addKeysAt(symbol, step, r[symbol][step])
		}
	}
	return search
}
