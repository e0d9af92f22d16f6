package seeds

import (
	"bytes"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/fingerprint"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Record is how a configuration differs from the record of what was last applied.
type Record struct {
	// Strays are the recorded units that the configuration does not have, such as a key that is gone.
	Strays []Stray

	// stale holds the units that must be planned, and staleIn finds them by node.
	stale   []staleUnit
	staleIn map[*refgraph.Node][]staleUnit
}

// Stray is a recorded unit, and its place in the configuration. That has no Node if its declaration is gone.
type Stray struct {
	Unit  model.Unit
	Place refgraph.Place
}

type staleUnit struct {
	place refgraph.Place
	// why completes a sentence about it.
	why string
	// hasOtherInputs is set if it reads other values than it did.
	hasOtherInputs bool
	// isOnlyRestless is set if its fingerprint is as recorded, and hasOnlyOtherFiles if it differs in files or states alone.
	isOnlyRestless, hasOnlyOtherFiles bool
}

// CompareRecord finds the units that differ. recorded holds all entries
// of the record in some buckets. Those in the other buckets are known to be the same.
func CompareRecord(graph *refgraph.Graph, entries []fingerprint.Entry, recorded []model.Fingerprint, buckets []int) *Record {
	unmatched := make(map[model.Unit]model.Fingerprint, len(recorded))
	for _, stored := range recorded {
		unmatched[stored.Unit] = stored
	}

	var differs [model.Buckets]bool
	for _, bucket := range buckets {
		differs[bucket%model.Buckets] = true
	}

	record := &Record{staleIn: map[*refgraph.Node][]staleUnit{}}
	for i := range entries {
		entry := &entries[i]
		stored, isRecorded := model.Fingerprint{Digest: entry.Digest[:]}, true

		if len(buckets) > 0 {
			if unit := fingerprint.UnitOf(entry.Place); differs[unit.Bucket()] {
				stored, isRecorded = unmatched[unit]
				delete(unmatched, unit)
			}
		}

		switch {
		case !isRecorded:
			record.add(staleUnit{place: entry.Place, why: "is new"})
		case !bytes.Equal(stored.Digest, entry.Digest[:]):
			record.add(differenceOf(entry, stored))
		case entry.Restless != "":
			record.add(staleUnit{place: entry.Place, why: string(entry.Restless), isOnlyRestless: true})
		}
	}

	for _, stored := range recorded {
		if _, isStray := unmatched[stored.Unit]; isStray {
			record.addStray(graph, stored)
		}
	}
	return record
}

func (r *Record) add(stale staleUnit) {
	r.stale = append(r.stale, stale)
	r.staleIn[stale.place.Node] = append(r.staleIn[stale.place.Node], stale)
}

func (r *Record) addStray(graph *refgraph.Graph, stored model.Fingerprint) {
	stray := Stray{Unit: stored.Unit}

	node := graph.Find(stored.Symbol)
	if node != nil && node.ShowsInPlan() {
		stray.Place = refgraph.Place{Node: node, Keys: refgraph.KeysOf(stored.Part)}

		why := "was edited"
		switch {
		case stored.Voided == model.VoidedByWrite:
			why = whyVoid[stored.Voided]
		case stray.Place.Keys != refgraph.Keys{}:
			why = goneRelation
		}
		r.add(staleUnit{place: stray.Place, why: why})
	}
	r.Strays = append(r.Strays, stray)
}

var whyVoid = map[model.Voided]string{
	model.VoidedByApply:    "was left unsettled by an apply",
	model.VoidedByWrite:    "was written by someone else",
	model.VoidedByUpstream: "reads something that was written by someone else",
}

func differenceOf(present *fingerprint.Entry, stored model.Fingerprint) staleUnit {
	place := present.Place
	if why, isVoid := whyVoid[stored.Voided]; isVoid {
		return staleUnit{place: place, why: why, hasOtherInputs: true}
	}

	difference := fingerprint.Compare(stored.Digest, present.Digest[:])
	stale := staleUnit{place: place, hasOtherInputs: difference.Values || difference.Files}
	stale.hasOnlyOtherFiles = difference == fingerprint.Difference{Files: true}

	switch {
	case difference.Text:
		stale.why = "was edited"
	case difference.Files:
		stale.why = "reads a file or a state that has changed"
	case difference.Values:
		stale.why = "reads a variable or another value that has changed"
	default:
		stale.why = "has another version of its provider or of the binary"
	}
	return stale
}

// under returns the stale units that lie under a place, or that it lies under.
func (r *Record) under(place refgraph.Place) []staleUnit {
	if place.Keys == (refgraph.Keys{}) {
		return r.staleIn[place.Node]
	}

	var found []staleUnit
	for _, stale := range r.staleIn[place.Node] {
		switch {
		case place.Keys.Covers(stale.place.Keys):
			found = append(found, stale)
		case stale.place.Keys.Overlaps(place.Keys):
			stale.place = place
			found = append(found, stale)
		}
	}
	return found
}

// selectEdits selects all that differs from the record. Orphans follow in selectOrphans.
func (s *sower) selectEdits() {
	if !s.Edits {
		return
	}

	for _, stale := range s.Record.stale {
		s.sow(stale.place, scope.Selected, because(stale.place, stale.why+s.whyWhole(stale.place)))
	}

	for _, move := range s.graph.Moves {
		s.chooseEnds(move.Node)
	}
	s.selectErrors()
}

// whyWhole ends the cause of a seed that stands for several instances, which kl cannot tell apart.
func (s *sower) whyWhole(place refgraph.Place) string {
	for level, node := range place.Node.Levels() {
		_, hasKey := place.Keys.At(level)

		switch {
		case hasKey || node.Decl.Repetition() == nil:
		case !node.Decl.HasForEach():
			return " (every index, since a count cannot be planned in part)"
		case !s.Values.KnowsKeys(node):
			return " (every key, since the keys are not known before a plan)"
		}
	}
	return ""
}

// IsSettledBy reports whether a stray can be forgotten once a scope has been applied: the
// state then holds nothing for it, or nothing that the configuration's own units do not cover.
func (s Stray) IsSettledBy(planned *scope.Scope, stored Stored, orphanOutputs []string) bool {
	if s.Place.Node != nil {
		return planned.Role(s.Place.Node) >= scope.Reached && planned.Covers(s.Place)
	}

	isOutput := func(name string) bool { return config.OutputSymbol(name) == s.Unit.Symbol }
	if slices.ContainsFunc(stored.OrphanOutputs, isOutput) {
		return slices.ContainsFunc(orphanOutputs, isOutput)
	}

	position, isOrphan := slices.BinarySearchFunc(stored.Orphans, s.Unit.Symbol, func(orphan addr.Block, symbol addr.Symbol) int {
		return orphan.Symbol().Compare(symbol)
	})
	return !isOrphan || planned.Why(stored.Orphans[position]) != nil
}
