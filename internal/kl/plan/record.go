package plan

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"path/filepath"
	"slices"

	"kld/internal/api"
	"kld/internal/kl/config"
	"kld/internal/kl/config/fingerprint"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/planfile"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// prints are the fingerprints of a whole configuration, for a record with one salt.
type prints struct {
	salt    []byte
	entries []fingerprint.Entry
}

func (p Planner) takePrints(ctx context.Context, analysis *Analysis, salt []byte) *prints {
	tools := fingerprint.Tools{
		Binary:       p.Binary.Version.String(),
		Providers:    analysis.Locked,
		StateVersion: func(address string) (string, bool) { return p.stateVersion(ctx, address) },
	}

	return &prints{salt: salt, entries: fingerprint.Of(analysis.Values, tools, salt)}
}

// bucketSums takes the entries a few at a time, since the record's form of them is several times their size.
func (p *prints) bucketSums() []byte {
	sums := model.BucketSums(nil)
	var batch []model.Fingerprint

	for entries := range slices.Chunk(p.entries, 1024) {
		batch = batch[:0]
		for i := range entries {
			batch = append(batch, entries[i].Fingerprint())
		}
		subtle.XORBytes(sums, sums, model.BucketSums(batch))
	}
	return sums
}

// compareRecord finds how the configuration differs from the record. Both results are nil if that has gone meanwhile.
func (p Planner) compareRecord(ctx context.Context, analysis *Analysis, salt []byte) (*prints, *seeds.Record, error) {
	taken := p.takePrints(ctx, analysis, salt)

	reply, err := p.State.CompareRecord(ctx, api.RecordRequest{Scheme: fingerprint.Scheme, Buckets: taken.bucketSums()})
	if err != nil || !reply.Exists {
		return nil, nil, err
	}
	if string(reply.Salt) != string(salt) {
		// A full apply has just replaced it.
		return p.compareRecord(ctx, analysis, reply.Salt)
	}
	return taken, seeds.CompareRecord(analysis.Graph, taken.entries, reply.Entries, reply.Differing), nil
}

// settlement returns the fingerprints of the places that an apply settles, each with what it reads.
func (p *prints) settlement(settles func(refgraph.Place) bool) *model.Settlement {
	settlement := &model.Settlement{Scheme: fingerprint.Scheme, Salt: p.salt}

	var tracer fingerprint.Tracer
	for i, entry := range p.entries {
		if settles(entry.Place) {
			settled := p.entries[i].Fingerprint()
			settled.Reads = tracer.Inputs(entry.Place)
			settlement.Fingerprints = append(settlement.Fingerprints, settled)
		}
	}
	return settlement
}

// wholeSettlement returns a new record for all of a configuration.
func (p Planner) wholeSettlement(ctx context.Context, analysis *Analysis) *model.Settlement {
	taken := p.takePrints(ctx, analysis, []byte(rand.Text()))

	settlement := taken.settlement(func(refgraph.Place) bool { return true })
	settlement.Whole = true
	return settlement
}

// scopedSettlement returns what an apply of a scope adds to the record, or nil if there is none.
//
// A block that was only needed, and that the apply does not write, keeps the fingerprint that it has:
// the state does not get whatever the binary would have tidied in it.
func (work *job) scopedSettlement(planned *scope.Scope, written map[addr.Block]bool) *model.Settlement {
	taken := work.evidence.prints
	if taken == nil || !work.settles() {
		return nil
	}

	settlement := taken.settlement(func(place refgraph.Place) bool {
		role := planned.Role(place.Node)
		isWritten := role > 0 && place.Node.IsStoredResource() && written[place.Node.Blocks()[0]]
		return (role >= scope.Reached || isWritten) && planned.Covers(place)
	})

	outputs := planned.Selection().Outputs
	for _, stray := range work.evidence.Record.Strays {
		if stray.IsSettledBy(planned, work.evidence.Stored, outputs) {
			settlement.Forget = append(settlement.Forget, stray.Unit)
		}
	}
	return settlement
}

// readFiles notes the files that the expressions of some declarations read.
func (p Planner) readFiles(analysis *Analysis, nodes []*refgraph.Node) planfile.ReadFiles {
	files := planfile.ReadFiles{}

	for read := range readsOf(analysis, nodes) {
		if read.ByProvider() || read.IsPattern() {
			continue
		}
		if name := config.RelativePath(p.Workspace.Root, filepath.FromSlash(read.Path)); files[name] == "" {
			files.Add(p.Workspace.Root, name)
		}
	}
	return files
}

// recordConverged writes the record on the user's word that a full plan is empty. It returns the number of fingerprints.
func (p Planner) recordConverged(ctx context.Context, analysis *Analysis) (int, error) {
	if analysis.Fallback != nil {
		return 0, &Refusal{Reason: *analysis.Fallback, Because: "refused: kl can keep a record only of a configuration that it can slice"}
	}

	// An orphan would be found by every plan anyway, but it shows that the word is mistaken.
	survey, err := p.State.Survey(ctx, surveyRequest(analysis.Graph, seeds.Paths{}))
	if err != nil {
		return 0, err
	}
	if len(survey.Orphans) > 0 {
		return 0, fmt.Errorf("the state holds %s, which no file declares, so a full plan is not empty; check the checkout and the state's name", survey.Orphans[0])
	}

	settlement := p.wholeSettlement(ctx, analysis)
	p.addMarks(analysis, settlement)
	err = p.State.ReplaceRecord(ctx, api.ReplaceRecord{Settlement: *settlement, Commit: survey.Head.Commit})
	return len(settlement.Fingerprints), err
}
