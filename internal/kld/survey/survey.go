// Package survey finds the blocks that a state holds and a configuration does not declare.
package survey

import (
	"iter"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
)

const undeclared = -1

// Orphans returns, sorted, the stored blocks that modules does not declare. modules[0] is the root.
func Orphans(stored iter.Seq[addr.Block], modules []api.DeclaredModule) []addr.Block {
	type declaration struct {
		module int
		block  addr.Block
	}
	declared := map[declaration]bool{}
	for i, module := range modules {
		for _, block := range module.Blocks {
			declared[declaration{i, block}] = true
		}
	}
	sources := map[addr.Module]int{{}: 0}
	var sourceOf func(addr.Module) int
	sourceOf = func(path addr.Module) int {
		if source, known := sources[path]; known {
			return source
		}
		parent, call := path.Parent()
		source := undeclared
		if caller := sourceOf(parent); caller >= 0 && caller < len(modules) {
			if called, ok := modules[caller].Calls[call]; ok {
				source = called
			}
		}
		sources[path] = source
		return source
	}
	orphans := []addr.Block{}
	for block := range stored {
		if !declared[declaration{sourceOf(block.Module()), block.Local()}] {
			orphans = append(orphans, block)
		}
	}
	slices.SortFunc(orphans, addr.Block.Compare)
	return orphans
}

// Enclosing returns the symbols of a block and of each module call above it, innermost first.
func Enclosing(block addr.Block) []addr.Symbol {
	symbols := []addr.Symbol{block.Symbol()}
	for module := block.Module(); !module.IsRoot(); module, _ = module.Parent() {
		symbols = append(symbols, module.Symbol())
	}
	return symbols
}
