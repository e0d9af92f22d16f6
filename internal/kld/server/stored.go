package server

// This file holds what a request would have kld store to the limits of package api.

import (
	"cmp"
	"fmt"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/slice"
)

// checkLength refuses a text of more than limit bytes. what begins the message.
func checkLength(what, text string, limit int) error {
	if len(text) <= limit {
		return nil
	}
	return model.Errorf(model.Invalid, "too_long", "%s has %d bytes, and the limit is %d: %.40q", what, len(text), limit, text)
}

// checkCount refuses a list of more than limit items. what names them.
func checkCount(what string, count, limit int) error {
	if count <= limit {
		return nil
	}
	return model.Errorf(model.Invalid, "too_long", "there are %d %s, and the limit is %d", count, what, limit)
}

// checkEach returns the first error that check has for an item.
func checkEach[Item any](items []Item, check func(Item) error) error {
	for _, item := range items {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}

func checkBlock(block addr.Block) error {
	return checkLength("the address of a block", block.String(), api.MaxName)
}

func checkSymbol(symbol addr.Symbol) error {
	return checkLength("the address of a declaration", symbol.String(), api.MaxSymbol)
}

func checkKeyed(address fmt.Stringer) error {
	return checkLength("an address with its keys", address.String(), api.MaxAddress)
}

func checkInstance(instance addr.Instance) error {
	return cmp.Or(checkBlock(instance.Resource.Block()), checkKeyed(instance))
}

func checkStoredApply(begin api.BeginApply) error {
	reserved := begin.Writes.Plus(begin.Reads)
	checkOutput := func(name string) error { return checkLength("the name of an output", name, api.MaxName) }
	checkMove := func(move model.Move) error { return cmp.Or(checkInstance(move.From), checkInstance(move.To)) }

	return cmp.Or(
		checkLength(`"who"`, begin.Who, api.MaxWho),
		checkScope(begin.Scope),
		checkEach(reserved.Blocks, checkBlock),
		checkEach(reserved.Outputs, checkOutput),
		checkEach(begin.Checks, checkSymbol),
		checkEach(begin.Keys, checkNarrowing),
		checkEach(begin.Moves, checkMove),
	)
}

func checkScope(scope []string) error {
	total := 0
	for _, item := range scope {
		if err := checkLength("an item of the apply's scope", item, api.MaxScopeItem); err != nil {
			return err
		}
		total += len(item)
	}

	return checkCount("bytes in the apply's scope", total, api.MaxScope)
}

func checkNarrowing(narrowing slice.Narrowing) error {
	checkKey := func(key string) error { return checkLength("a key", key, api.MaxAddress) }

	return cmp.Or(
		checkLength("the address of a block", narrowing.Of.String(), api.MaxName),
		checkEach(narrowing.Keys, checkKey),
	)
}

func checkStoredOrigin(origin model.Origin) error {
	return cmp.Or(
		checkSymbol(origin.Symbol),
		checkLength("the file of an origin", origin.File, api.MaxOriginFile),
		checkLength("the source of an origin", origin.Source, api.MaxOriginSource),
	)
}

// checkStoredFingerprint leaves the symbol and the digest to the store.
func checkStoredFingerprint(fingerprint model.Fingerprint) error {
	checkInput := func(input model.Input) error {
		return cmp.Or(checkKeyed(input.From), checkLength("the name of an attribute", input.Attribute, api.MaxName))
	}

	return cmp.Or(
		checkKeyed(fingerprint.Part),
		checkCount("inputs of one fingerprint", len(fingerprint.Reads), api.MaxReads),
		checkEach(fingerprint.Reads, checkInput),
	)
}

func checkStoredDrift(report model.DriftReport) error {
	checkPath := func(path string) error { return checkLength("a path of a finding", path, api.MaxDriftPath) }
	checkFinding := func(finding model.Finding) error {
		return cmp.Or(
			checkInstance(finding.Address),
			checkCount("paths in one finding", len(finding.Attributes), api.MaxDriftPaths),
			checkEach(finding.Attributes, checkPath),
		)
	}

	return cmp.Or(
		checkEach(slices.Concat(report.Checked, report.Mended, report.Failed), checkInstance),
		checkEach(report.Findings, checkFinding),
	)
}
