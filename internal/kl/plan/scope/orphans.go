package scope

import (
	"maps"
	"path"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Stored is what the state holds that the configuration does not declare.
type Stored struct {
	// Unknown is set when kld cannot see inside the state.
	Unknown bool
	Orphans []addr.Block
	Outputs []string
	// Origins are kld's records.
	Origins []model.Origin
	// Search looks through git's history, newest first. It is slow the first time, and nil outside a checkout.
	Search func() []model.Origin
}

// claim says that orphans at or below an address belong to the selection.
type claim struct {
	target   addr.Target
	relation string
}

type orphans struct {
	undeclared    []addr.Block
	undeclaredIn  map[addr.Module][]addr.Block
	claimed       []claim
	unknownOrigin map[addr.Block]bool
	leftOut       []addr.Block
	orphanOutputs map[string]*Cause
	// vanished are symbols that a selected file used to declare, and none does now.
	vanished []addr.Symbol
}

// originIndex answers where a symbol came from.
type originIndex struct {
	request Request
	files   map[addr.Symbol][]string
	// inGit holds the symbols whose newest mention in git has been seen.
	inGit map[addr.Symbol]bool
}

func (x *originIndex) add(origins []model.Origin) {
	for _, origin := range origins {
		x.files[origin.Symbol] = append(x.files[origin.Symbol], origin.File)
	}
}

func (x *originIndex) addNewest(origins []model.Origin) {
	for _, origin := range origins {
		if !x.inGit[origin.Symbol] {
			x.inGit[origin.Symbol] = true
			x.add([]model.Origin{origin})
		}
	}
}

// selectedFile returns a selected file that is known to have declared a symbol, or "".
func (x *originIndex) selectedFile(symbol addr.Symbol) string {
	for _, file := range x.files[symbol] {
		if x.request.Paths.Has(file) {
			return file
		}
	}
	return ""
}

// judge returns why a symbol that the owner no longer declares belongs to the selection, or "".
func (x *originIndex) judge(symbol addr.Symbol, owner *refgraph.Module, used usedFiles) (relation string, guessed bool) {
	candidates := slices.DeleteFunc(slices.Clone(x.request.Paths.List), func(p Path) bool {
		if config.IsConfigFile(p.Name) {
			return path.Dir(p.Name) != owner.Source.Path
		}
		return !p.IsDir || !contains(p.Name, owner.Source.Path)
	})
	// A record may be older than the last time that the block changed files.
	if x.selectedFile(symbol) == "" && len(candidates) > 0 && x.request.Stored.Search != nil {
		x.addNewest(x.request.Stored.Search())
		x.request.Stored.Search = nil
	}
	if file := x.selectedFile(symbol); file != "" {
		used[file] = true
		return "was declared in " + file, false
	}
	if len(x.files[symbol]) > 0 || len(candidates) == 0 {
		return "", false
	}
	for _, candidate := range candidates {
		used[candidate.Name] = used[candidate.Name] || candidate.Missing && !config.IsOverrideFile(candidate.Name)
	}
	return "is declared nowhere, and its origin is unknown", true
}

func (s *Scope) noteUndeclared(blocks []addr.Block) {
	s.undeclared, s.undeclaredIn = blocks, map[addr.Module][]addr.Block{}
	for _, block := range blocks {
		s.undeclaredIn[block.Module()] = append(s.undeclaredIn[block.Module()], block)
	}
}

func (s *Scope) selectOrphans(r Request, used usedFiles) {
	index := &originIndex{request: r, files: map[addr.Symbol][]string{}, inGit: map[addr.Symbol]bool{}}
	index.add(r.Stored.Origins)
	index.add(r.Former)
	index.addNewest(r.Former)
	s.unknownOrigin, s.orphanOutputs = map[addr.Block]bool{}, map[string]*Cause{}
	s.settle()
	var guessed []addr.Block
	for _, orphan := range r.Stored.Orphans {
		aliases, _ := s.Graph.Aliases(orphan, true)
		movesOn := slices.ContainsFunc(aliases, func(alias addr.Block) bool { return s.Graph.Declaring(alias) != nil })
		relation, isGuess := s.claimOn(orphan, aliases, index), false
		if relation == "" && !movesOn && !s.selectedBlocks[orphan] {
			relation, isGuess = index.judge(s.missingPart(orphan), s.Graph.Nearest(orphan.Module()), used)
			s.unknownOrigin[orphan] = len(index.files[s.missingPart(orphan)]) == 0
		}
		switch {
		case relation != "":
			s.selectedBlocks[orphan] = true
			s.want(orphan, &Cause{Subject: orphan, Relation: relation})
		case !movesOn:
			s.leftOut = append(s.leftOut, orphan)
		case s.Selected(orphan) && len(r.Paths.List) == 1:
			// A missing file whose blocks have all moved on is no typing error.
			used[r.Paths.List[0].Name] = true
		}
		if isGuess {
			guessed = append(guessed, orphan)
		}
	}
	for _, name := range r.Stored.Outputs {
		if relation, _ := index.judge(config.OutputSymbol(name), s.Graph.Root, used); relation != "" {
			s.orphanOutputs[name] = &Cause{Subject: config.OutputSymbol(name), Relation: relation}
		}
	}
	if len(guessed) > 0 {
		s.note(reason.OrphanUnknownOrigin, nil, "run `kl provenance record` before deleting blocks, or refuse such plans with --strict",
			"no file declares %s, and neither kld nor git knows which did; it is taken as the selection's", some(guessed))
	}
}

// wantOrphansWithin serves a module whose source may have changed with a value, so that anything may be gone from it.
func (s *Scope) wantOrphansWithin(module *refgraph.Module, call *Cause) {
	for _, orphan := range s.undeclared {
		if module.Path.Contains(orphan.Module()) {
			delete(s.unknownOrigin, orphan)
			s.selectedBlocks[orphan] = true
			s.want(orphan, &Cause{orphan, "was in", call})
		}
	}
}

// missingPart returns the block, or the outermost call above it that is gone too.
func (s *Scope) missingPart(orphan addr.Block) addr.Symbol {
	symbol := orphan.Symbol()
	for module := orphan.Module(); s.Graph.Module(module) == nil; module, _ = module.Parent() {
		symbol = module.Symbol()
	}
	return symbol
}

func (s *Scope) claimOn(orphan addr.Block, aliases []addr.Block, index *originIndex) string {
	for _, c := range s.claimed {
		if c.target.Covers(orphan) || slices.ContainsFunc(aliases, c.target.Covers) {
			return c.relation
		}
	}
	// Whichever file of the module it came from is selected. The root is different: its state may be the wrong one.
	if owner := s.Graph.Nearest(orphan.Module()); owner.Call != nil && index.request.Paths.HasDir(owner.Source.Path) {
		return "was declared in " + owner.Source.Path
	}
	for _, symbol := range []addr.Symbol{orphan.Symbol(), s.missingPart(orphan)} {
		if file := index.selectedFile(symbol); file != "" {
			return "was declared in " + file
		}
	}
	return ""
}

// LeftOut returns the orphans of other files that nothing has pulled in. They must stay out of the slice, or they would be destroyed.
func (s *Scope) LeftOut() []addr.Block {
	return slices.DeleteFunc(slices.Clone(s.leftOut), func(block addr.Block) bool { return s.blocks[block] != nil })
}

// ReportLeftOut notes those orphans among the scope's reasons.
func (s *Scope) ReportLeftOut() {
	if left := s.LeftOut(); len(left) > 0 {
		s.note(reason.OrphanLeftOut, nil, "select the file that it came from, or name it with --target", "no file declares %s, which is not the selection's and is left alone", some(left))
	}
}

// UnknownOrigin reports whether a block is an orphan that nobody has claimed, and whose file nobody knows.
func (s *Scope) UnknownOrigin(block addr.Block) bool { return s.unknownOrigin[block] }

// Vanished returns the symbols that will be gone from both configuration and state once the scope is applied.
func (s *Scope) Vanished() []addr.Symbol {
	gone := map[addr.Symbol]bool{}
	for _, symbol := range s.vanished {
		gone[symbol] = true
	}
	for name := range s.orphanOutputs {
		gone[config.OutputSymbol(name)] = true
	}
	for _, orphan := range s.undeclared {
		gone[orphan.Symbol()], gone[s.missingPart(orphan)] = true, true
	}
	for _, orphan := range s.undeclared {
		if s.blocks[orphan] == nil {
			delete(gone, orphan.Symbol())
			delete(gone, s.missingPart(orphan))
		}
	}
	return slices.SortedFunc(maps.Keys(gone), addr.Symbol.Compare)
}
