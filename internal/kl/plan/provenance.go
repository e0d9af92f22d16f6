package plan

import (
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// originsOf returns the records of a declaration whose removal could matter:
// what the state stores, and what would change other blocks by its absence.
func originsOf(decl *config.Decl, module addr.Module) (origins []model.Origin) {
	overridden := slices.ContainsFunc(decl.Pieces, func(piece *config.Piece) bool { return piece.File.Override })
	stored := len(decl.Blocks) > 0 || decl.Kind == config.Output && module.IsRoot() || decl.Conditions
	if decl.Symbol == (addr.Symbol{}) || !stored && !overridden && decl.Kind != config.Call && decl.Kind != config.Provider {
		return nil
	}
	symbols := []addr.Symbol{decl.Symbol}
	if decl.Kind == config.Check {
		for _, block := range decl.Blocks {
			symbols = append(symbols, block.Symbol())
		}
	}
	var source string
	// Any other source may hold credentials, and is assumed to have changed anyway.
	if config.IsLocalSource(decl.ModuleSource) {
		source = decl.ModuleSource
	} else if decl.Kind == config.Call {
		source = "remote"
	}
	for _, symbol := range symbols {
		for _, piece := range decl.Pieces {
			origins = append(origins, model.Origin{Symbol: symbol.Under(module), File: piece.File.Path, Source: source})
		}
	}
	return origins
}

// Provenance returns the origins of a whole configuration.
func Provenance(graph *refgraph.Graph) (provenance model.Provenance) {
	for _, module := range graph.Modules {
		for _, node := range module.Nodes {
			provenance.Origins = append(provenance.Origins, originsOf(node.Decl, module.Path)...)
		}
	}
	return provenance
}
