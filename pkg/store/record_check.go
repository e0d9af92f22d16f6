package store

// This file checks what is to go into a record, and what has been stored in one.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"kld/pkg/addr"
	"kld/pkg/model"
)

// These limits are in bytes.
const (
	maxSalt   = 64
	maxDigest = 64
	// maxSymbol fits an index, and lies above the longest address that a state may hold.
	maxSymbol = 2000
)

func checkSettlement(settlement model.Settlement) error {
	invalid := func(format string, args ...any) error {
		return model.Errorf(model.Invalid, "invalid_settlement", "the settlement is not valid: "+format, args...)
	}

	if len(settlement.Salt) == 0 || len(settlement.Salt) > maxSalt {
		return invalid("its salt must have 1 to %d bytes", maxSalt)
	}

	seen := make(map[model.Unit]bool, len(settlement.Fingerprints))
	for _, fingerprint := range settlement.Fingerprints {
		if err := checkFingerprint(fingerprint); err != nil {
			return invalid("the fingerprint of %.200q %v", fingerprint.Symbol, err)
		}
		if seen[fingerprint.Unit] {
			return invalid("it has two fingerprints for the same part of %.200q", fingerprint.Symbol)
		}
		seen[fingerprint.Unit] = true
	}
	return nil
}

// checkFingerprint returns an error that continues a sentence about the fingerprint.
func checkFingerprint(fingerprint model.Fingerprint) error {
	if length := len(fingerprint.Symbol.String()); length == 0 || length > maxSymbol {
		return fmt.Errorf("needs a symbol of 1 to %d bytes", maxSymbol)
	}
	if !isPartOf(fingerprint.Part, fingerprint.Symbol) {
		return errors.New("has a part that names neither its block nor a module around it")
	}

	switch fingerprint.Voided {
	case "":
		if len(fingerprint.Digest) == 0 || len(fingerprint.Digest) > maxDigest {
			return fmt.Errorf("needs a digest of 1 to %d bytes", maxDigest)
		}
	case model.VoidedByApply, model.VoidedByWrite, model.VoidedByUpstream:
		if len(fingerprint.Digest) > 0 {
			return errors.New("is void, but has a digest")
		}
	default:
		return errors.New("is void for an unknown reason")
	}

	for _, read := range fingerprint.Reads {
		if _, isBlock := read.From.Block(); !isBlock {
			return errors.New("reads from something that is not a block")
		}
	}
	return nil
}

func isPartOf(part addr.Target, symbol addr.Symbol) bool {
	if block, isBlock := part.Block(); isBlock {
		return block.Symbol() == symbol
	}
	if part.Module().IsRoot() {
		return true
	}

	module, _ := symbol.Split()
	return part.Module().Contains(module)
}

// checkRecord returns the first problems of a state's record. One that is merely stale has none.
func checkRecord(ctx context.Context, tx pgx.Tx, state model.Snapshot) ([]string, error) {
	r, err := openRecord(ctx, tx, state)
	if err != nil || r == nil {
		return nil, err
	}

	var problems []string
	report := func(format string, args ...any) {
		if len(problems) < maxProblems {
			problems = append(problems, "the record is damaged, and a full apply replaces it: "+fmt.Sprintf(format, args...))
		}
	}

	var (
		row    fingerprintRow
		at     int64
		bucket int
		id     []byte
		tokens []int64
	)
	sums := make(bucketSums, bucketSumsSize)

	rows := query(ctx, tx, `SELECT `+fingerprintColumns+`, reads, anchor, bucket, id, read_tokens FROM kld.fingerprints WHERE state_id = $1`, state.StateID)
	err = each(rows, []any{&row.symbol, &row.part, &row.voided, &row.digest, &row.reads, &at, &bucket, &id, &tokens}, func() error {
		entry, problem := row.parse()
		placed := anchor(at) == anchorOf(entry.Part) && bucket == entry.Bucket() && bytes.Equal(id, unitID(entry.Unit))

		switch {
		case problem != nil:
			report("an entry of %.200q cannot be read", row.symbol)
		case !placed || !slices.Equal(tokens, readTokens(state.StateID, entry.Reads)):
			report("an entry of %.200q does not match the columns by which it is found", row.symbol)
		}

		sums.toggle(entry)
		return nil
	})

	if !slices.Equal(sums, r.sums) {
		report("its sums do not match its entries")
	}
	return problems, err
}
