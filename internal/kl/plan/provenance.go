package plan

import (
	"context"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Recorded counts what Record has told kld.
type Recorded struct {
	Origins      int `json:"origins"`
	Fingerprints int `json:"fingerprints,omitempty"`
}

// Record tells kld which file declares what, and which outputs of other states they take.
// With converged, it also writes the record, on the user's word that a full plan is empty.
func (p Planner) Record(ctx context.Context, converged bool) (Recorded, error) {
	analysis, err := p.analyse()
	if err != nil {
		return Recorded{}, err
	}
	if analysis.Unreadable {
		return Recorded{}, &Refusal{Reason: *analysis.Fallback, Because: "nothing was recorded, since kl cannot read the configuration"}
	}

	provenance := provenanceOf(analysis.Graph)
	recorded := Recorded{Origins: len(provenance.Origins)}

	if converged {
		recorded.Fingerprints, err = p.recordConverged(ctx, analysis)
		if err != nil {
			return Recorded{}, err
		}
	}

	if err := p.State.RecordOutputUses(ctx, outputUses(analysis, false)); err != nil {
		return Recorded{}, err
	}
	return recorded, p.State.RecordOrigins(ctx, provenance)
}

// provenanceOf returns the origins of a whole configuration.
func provenanceOf(graph *refgraph.Graph) model.Provenance {
	var provenance model.Provenance
	for _, module := range graph.Modules {
		for _, node := range module.Nodes {
			provenance.Origins = append(provenance.Origins, originsOf(node.Decl, module.Path)...)
		}
	}
	return provenance
}

// originsOf returns the files of a declaration, if its removal could matter.
func originsOf(decl *config.Decl, module addr.Module) []model.Origin {
	if !isMissedWhenGone(decl, module) {
		return nil
	}

	symbols := []addr.Symbol{decl.Symbol}
	if decl.Kind == config.Check {
		for _, block := range decl.Blocks {
			symbols = append(symbols, block.Symbol())
		}
	}

	var source string
	if decl.Kind == config.Call {
		// Any other source may hold credentials, and is assumed to have changed anyway.
		source = decl.Constant("source")
		if !config.IsLocalSource(source) {
			source = "remote"
		}
	}

	var origins []model.Origin
	for _, symbol := range symbols {
		for _, piece := range decl.Pieces {
			origins = append(origins, model.Origin{Symbol: symbol.Under(module), File: piece.File().Path, Source: source})
		}
	}
	return origins
}

// isMissedWhenGone is true of what the state stores, and of what would change other blocks by its absence.
func isMissedWhenGone(decl *config.Decl, module addr.Module) bool {
	isStored := len(decl.Blocks) > 0 || decl.Kind == config.Output && module.IsRoot() || decl.Conditions
	isOverridden := slices.ContainsFunc(decl.Pieces, func(piece *config.Piece) bool { return piece.File().Override })

	return decl.Symbol != addr.Symbol{} && (isStored || isOverridden || decl.Kind == config.Call || decl.Kind == config.Provider)
}
