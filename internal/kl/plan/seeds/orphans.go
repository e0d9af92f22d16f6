package seeds

import (
	"fmt"
	"path"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// claim says that the orphans at or below an address belong to the selection.
type claim struct {
	target   addr.Target
	relation string
}

// selectOrphans decides of each orphan whether it is the selection's, and so is to be destroyed.
func (s *sower) selectOrphans() {
	origins := s.newOriginIndex()
	var guessed []addr.Block

	for _, orphan := range s.Stored.Orphans {
		aliases, _ := s.Pending.Aliases(orphan, refgraph.Onward)
		destination := s.declaredAmong(aliases)

		relation := s.claimOn(orphan, aliases, origins)
		if relation == "" && destination == nil {
			var isGuess bool
			missing := MissingPart(s.graph, orphan)
			relation, isGuess = origins.judge(missing, s.graph.Nearest(orphan.Module()))

			s.found.UnknownOrigin[orphan] = len(origins.files[missing]) == 0
			if isGuess {
				guessed = append(guessed, orphan)
			}
		}

		switch {
		case relation != "":
			s.found.Seeds = append(s.found.Seeds, scope.Seed{Orphan: orphan, Role: scope.Selected, Cause: because(orphan, relation)})
		case destination == nil:
			s.found.LeftOut = append(s.found.LeftOut, orphan)
		case s.best[destination] == scope.Selected && len(s.Paths.List) == 1:
			// A missing file whose blocks have all moved on is no typing error.
			s.used[s.Paths.List[0].Name] = true
		}
	}

	for _, name := range s.Stored.OrphanOutputs {
		symbol := config.OutputSymbol(name)
		relation := goneRelation
		if !s.Edits {
			relation, _ = origins.judge(symbol, s.graph.Root)
		}
		if relation != "" {
			s.found.Seeds = append(s.found.Seeds, scope.Seed{OrphanOutput: name, Role: scope.Selected, Cause: because(symbol, relation)})
		}
	}

	if len(guessed) > 0 {
		s.note(reason.Reason{
			Code:    reason.OrphanUnknownOrigin,
			Message: fmt.Sprintf("no file declares %s, and neither kld nor git knows which did; it is taken as the selection's", some(guessed)),
			Remedy:  "run `kl provenance record` before deleting blocks, or refuse such plans with --strict",
		})
	}
}

const goneRelation = "is gone from the configuration"

func (s *sower) declaredAmong(blocks []addr.Block) *refgraph.Node {
	for _, block := range blocks {
		if node := s.graph.Declaring(block); node != nil {
			return node
		}
	}
	return nil
}

// MissingPart returns the symbol of an orphan, or that of the outermost call above it that is gone too.
func MissingPart(graph *refgraph.Graph, orphan addr.Block) addr.Symbol {
	symbol := orphan.Symbol()
	for module := orphan.Module(); graph.Module(module) == nil; module, _ = module.Parent() {
		symbol = module.Symbol()
	}
	return symbol
}

// claimOn returns why an orphan surely belongs to the selection, or "".
func (s *sower) claimOn(orphan addr.Block, aliases []addr.Block, origins *originIndex) string {
	if s.Edits {
		return goneRelation
	}

	for _, claimed := range s.claims {
		if claimed.target.Covers(orphan) || slices.ContainsFunc(aliases, claimed.target.Covers) {
			return claimed.relation
		}
	}

	// Whichever file of the module it came from is selected. The root is different: its state may be the wrong one.
	owner := s.graph.Nearest(orphan.Module())
	if owner.Call != nil && s.Paths.HasDir(owner.Source.Path) {
		return "was declared in " + owner.Source.Path
	}

	for _, symbol := range []addr.Symbol{orphan.Symbol(), MissingPart(s.graph, orphan)} {
		if file := origins.selectedFile(symbol); file != "" {
			return "was declared in " + file
		}
	}
	return ""
}

// originIndex answers where a symbol came from.
type originIndex struct {
	*sower
	files map[addr.Symbol][]string
	// inGit holds the symbols whose newest mention in git has been seen.
	inGit    map[addr.Symbol]bool
	searched bool
}

func (s *sower) newOriginIndex() *originIndex {
	index := &originIndex{sower: s, files: map[addr.Symbol][]string{}, inGit: map[addr.Symbol]bool{}}
	for _, origin := range slices.Concat(s.Stored.Origins, s.Git.Former) {
		index.add(origin)
	}
	for _, origin := range s.Git.Former {
		index.inGit[origin.Symbol] = true
	}
	return index
}

func (x *originIndex) add(origin model.Origin) {
	x.files[origin.Symbol] = append(x.files[origin.Symbol], origin.File)
}

// search adds the newest mention of each symbol in recent commits.
func (x *originIndex) search() {
	if x.searched || x.Git.Search == nil {
		return
	}
	x.searched = true

	for _, origin := range x.Git.Search() {
		if !x.inGit[origin.Symbol] {
			x.inGit[origin.Symbol] = true
			x.add(origin)
		}
	}
}

// selectedFile returns a selected file that is known to have declared a symbol, or "".
func (x *originIndex) selectedFile(symbol addr.Symbol) string {
	for _, file := range x.files[symbol] {
		if x.Paths.Has(file) {
			return file
		}
	}
	return ""
}

// judge returns why a symbol that its module no longer declares belongs to the selection, or "".
func (x *originIndex) judge(symbol addr.Symbol, owner *refgraph.Module) (relation string, isGuess bool) {
	candidates := slices.DeleteFunc(slices.Clone(x.Paths.List), func(selected Path) bool {
		if config.IsConfigFile(selected.Name) {
			return path.Dir(selected.Name) != owner.Source.Path
		}
		return !selected.IsDir || !contains(selected.Name, owner.Source.Path)
	})

	// What kld was told may be older than the last time that the block changed files.
	if x.selectedFile(symbol) == "" && len(candidates) > 0 {
		x.search()
	}
	if file := x.selectedFile(symbol); file != "" {
		x.used[file] = true
		return "was declared in " + file, false
	}
	if len(x.files[symbol]) > 0 || len(candidates) == 0 {
		return "", false
	}

	for _, candidate := range candidates {
		if candidate.Missing && !config.IsOverrideFile(candidate.Name) {
			x.used[candidate.Name] = true
		}
	}
	return "is declared nowhere, and its origin is unknown", true
}
