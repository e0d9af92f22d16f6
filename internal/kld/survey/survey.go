// Package survey finds orphans: the blocks that a state holds and a configuration does not declare.
// Its Finder also tells whether a state holds anything at a given address.
//
// kl describes a configuration as a list of module sources, each given once however often
// it is called. A source is known by its index in that list, and the root module's is 0.
package survey

import (
	"iter"
	"slices"

	"kld/internal/api"
	"kld/pkg/addr"
)

const (
	rootSource = 0
	// noSource is the source of a module that the configuration does not call.
	noSource = -1
)

// declaration is a block, without a module path, in the source that declares it.
type declaration struct {
	source int
	block  addr.Block
}

// Orphans returns, sorted, the stored blocks that modules does not declare.
// modules comes from a client, so a call may name a source that does not exist. Such a source declares nothing.
func Orphans(stored iter.Seq[addr.Block], modules []api.DeclaredModule) []addr.Block {
	declared := map[declaration]bool{}
	for source, module := range modules {
		for _, block := range module.Blocks {
			declared[declaration{source: source, block: block}] = true
		}
	}

	sources := sourceFinder{modules: modules, known: map[addr.Module]int{{}: rootSource}}

	orphans := []addr.Block{}
	for block := range stored {
		if !declared[declaration{source: sources.of(block.Module()), block: block.Local()}] {
			orphans = append(orphans, block)
		}
	}

	slices.SortFunc(orphans, addr.Block.Compare)
	return orphans
}

// sourceFinder follows module calls from the root, and remembers where each path has led.
type sourceFinder struct {
	modules []api.DeclaredModule
	known   map[addr.Module]int
}

func (f sourceFinder) of(path addr.Module) int {
	if source, ok := f.known[path]; ok {
		return source
	}

	parent, call := path.Parent()
	caller := f.of(parent)

	source := noSource
	if caller >= 0 && caller < len(f.modules) {
		if called, ok := f.modules[caller].Calls[call]; ok {
			source = called
		}
	}

	f.known[path] = source
	return source
}

// OrphanOutputs returns the stored root outputs that are not declared. It may change both lists.
func OrphanOutputs(stored, declared []string) []string {
	slices.Sort(declared)

	return slices.DeleteFunc(stored, func(name string) bool {
		_, found := slices.BinarySearch(declared, name)
		return found
	})
}

// Symbols returns the symbols whose origins tell which files some orphans came from. They include
// the module calls above each block, since removing a call orphans all that is inside it.
func Symbols(blocks []addr.Block, outputs []string) []addr.Symbol {
	var symbols []addr.Symbol

	for _, block := range blocks {
		symbols = append(symbols, block.Symbol())
		for module := block.Module(); !module.IsRoot(); module, _ = module.Parent() {
			symbols = append(symbols, module.Symbol())
		}
	}

	for _, name := range outputs {
		symbols = append(symbols, addr.Module{}.Symbol("output", name))
	}

	return symbols
}
