package scopetest

import (
	"maps"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/fingerprint"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/kl/plan/seeds"
	"kld/internal/testkit/configtest"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// selection returns what a script selects. applied are the files before its edits.
func (s *script) selection(applied configtest.Files) seeds.Selection {
	var paths []seeds.Path

	for _, name := range s.selected {
		var inside []seeds.Path
		for _, file := range slices.Sorted(maps.Keys(s.files)) {
			if strings.HasPrefix(file, name+"/") {
				inside = append(inside, seeds.Path{Name: file, Incidental: true, Implied: true})
			}
		}

		_, isFile := s.files[name]
		paths = append(paths, seeds.Path{Name: name, IsDir: inside != nil, Missing: !isFile && inside == nil})
		paths = append(paths, inside...)
	}

	for _, name := range s.changedSince(applied) {
		_, exists := s.files[name]
		paths = append(paths, seeds.Path{Name: name, Incidental: true, OnlyEdits: true, Missing: !exists})
	}
	return seeds.Selection{Edits: s.isBare(), Paths: seeds.NewPaths(paths), Targets: s.targets, Destroy: s.destroy}
}

// changedSince returns the files that git would list, if the script asks it.
func (s *script) changedSince(applied configtest.Files) []string {
	if !s.changed {
		return nil
	}
	names := slices.Sorted(maps.Keys(applied.With(s.files)))
	return slices.DeleteFunc(names, func(name string) bool { return applied[name] == s.files[name] })
}

// evidence returns what kld and git would tell of the edited configuration.
func (s *script) evidence(appliedFiles configtest.Files, applied, edited *configtest.Config) (seeds.Evidence, scope.Basis) {
	blocks := s.storedBlocks(applied.Graph)
	pending, finished := refgraph.SortMoves(edited.Graph.Moves, func(from addr.Target) bool { return slices.ContainsFunc(blocks, from.Covers) })

	found := seeds.Evidence{Values: edited.Values, VarFiles: edited.VarFiles, Locked: edited.Locked, Pending: pending}
	found.Stored.Unfinished = s.unfinished
	found.Stored.Orphans = slices.DeleteFunc(slices.Clone(blocks), func(block addr.Block) bool { return edited.Graph.Declaring(block) != nil })
	for _, node := range applied.Graph.Root.Nodes {
		if node.IsRootOutput() && edited.Graph.Root.Lookup(node.Decl.Symbol) == nil {
			found.Stored.OrphanOutputs = append(found.Stored.OrphanOutputs, node.Decl.Name)
		}
	}

	origins := originsIn(applied.Graph)
	if s.hasOrigins {
		found.Stored.Origins = origins
	}
	if s.hasRecord {
		found.Record = s.compareRecord(applied, edited)
	}

	found.Git.Earlier = map[string][]byte{}
	for _, name := range s.changedSince(appliedFiles) {
		if text, existed := appliedFiles[name]; existed {
			found.Git.Earlier[name] = []byte(text)
		}
	}
	found.Git.Former = slices.DeleteFunc(slices.Clone(origins), func(origin model.Origin) bool { return found.Git.Earlier[origin.File] == nil })

	basis := scope.Basis{Graph: edited.Graph, Orphans: found.Stored.Orphans, Pending: pending, Finished: finished, KnowsKeys: edited.Values.KnowsKeys}
	return found, basis
}

// storedBlocks returns, sorted, what the state holds.
func (s *script) storedBlocks(applied *refgraph.Graph) []addr.Block {
	blocks := slices.Clone(s.stored)
	for _, module := range applied.Modules {
		for _, node := range module.Nodes {
			blocks = append(blocks, node.Blocks()...)
		}
	}

	slices.SortFunc(blocks, addr.Block.Compare)
	return blocks
}

func originsIn(graph *refgraph.Graph) []model.Origin {
	var origins []model.Origin
	for _, module := range graph.Modules {
		for _, node := range module.Nodes {
			isOverridden := len(node.Decl.Pieces) > 1
			if !node.ShowsInPlan() && !node.Is(config.Call) && !node.Is(config.Provider) && !isOverridden {
				continue
			}

			symbol, _ := node.Symbol()
			for _, piece := range node.Decl.Pieces {
				origins = append(origins, model.Origin{Symbol: symbol, File: piece.File().Path, Source: node.Decl.Constant("source")})
			}
		}
	}
	return origins
}

func (s *script) compareRecord(applied, edited *configtest.Config) *seeds.Record {
	var recorded []model.Fingerprint
	for _, entry := range fingerprintsOf(applied) {
		stored := entry.Fingerprint()
		if why, isVoid := s.void[stored.Symbol]; isVoid {
			stored = model.Fingerprint{Unit: stored.Unit, Voided: why}
		}
		recorded = append(recorded, stored)
	}

	everyBucket := make([]int, model.Buckets)
	for i := range everyBucket {
		everyBucket[i] = i
	}

	return seeds.CompareRecord(edited.Graph, fingerprintsOf(edited), recorded, everyBucket)
}

func fingerprintsOf(loaded *configtest.Config) []fingerprint.Entry {
	return fingerprint.Of(loaded.Values, fingerprint.Tools{Providers: loaded.Locked}, []byte("salt"))
}
