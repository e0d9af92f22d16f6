package scope

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/reason"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// Request is what the user selected, and what is known about its past.
type Request struct {
	Paths   Paths
	Targets []addr.Target
	Dirs    config.Dirs
	// VarFiles are the variable files that the binary loads, in its order, relative to the root module.
	VarFiles []string
	// Destroy selects the blocks in the files, not what their values reach.
	Destroy bool
	// Former is what edited files declared before, by git. Earlier holds their texts, by name.
	Former  []model.Origin
	Earlier map[string][]byte
	Stored  Stored
}

// Select fills the scope with a selection and what it depends on.
// A *reason.Reason says that the selection's reach cannot be shown; the scope then holds what could.
func (s *Scope) Select(r Request) error {
	defer s.settle()
	s.noteUndeclared(r.Stored.Orphans)
	used := s.selectDeclarations(r)
	s.selectFormer(r, used)
	s.selectTouched(r)
	targetErr := s.selectTargets(r)
	s.selectOrphans(r, used)
	var fallback error
	readers := newFileReaders(s.Graph, r)
	var ignored []string
	anyMatters := len(r.Targets) > 0
	for _, selected := range r.Paths.List {
		matters, err := s.selectOther(r, selected, readers, used)
		if _, isReason := errors.AsType[*reason.Reason](err); err != nil && !isReason {
			return err
		}
		anyMatters = anyMatters || matters || selected.Incidental || r.Earlier[selected.Name] != nil
		if fallback = cmp.Or(fallback, err); !matters && err == nil && !selected.Implied {
			ignored = append(ignored, selected.Name)
		}
	}
	// Beside others, a missing file is as likely to have been renamed or emptied into them as mistyped.
	if len(ignored) > 0 && !anyMatters {
		return fmt.Errorf("%s does not exist, and nothing in the state is known to come from it; check the name", ignored[0])
	}
	if len(ignored) > 0 {
		s.Reasons = append(s.Reasons, reason.Reason{Code: reason.FileIgnored, File: ignored[0], Remedy: "check the name, and select what reads it with --target, if anything does",
			Message: fmt.Sprintf("neither the configuration nor the state is known to use %d of the selected files, such as this one", len(ignored))})
	}
	return cmp.Or(targetErr, fallback)
}

// usedFiles holds the selected files that are, or were, part of the configuration.
type usedFiles map[string]bool

func (s *Scope) selectTargets(r Request) error {
	for _, target := range r.Targets {
		keyless := target.Module().Target()
		if block, ok := target.Block(); ok {
			keyless = block.Target()
		}
		if node := s.nodeOf(keyless); node != nil {
			// Nothing says which of a module's files were edited.
			if s.choose(node, "is a target", !r.Destroy); node.Opens != nil && !r.Destroy {
				s.follow(node, s.nodes[node], false)
			}
		} else if s.chooseTarget(keyless, "is a target"); !r.Stored.Unknown && !slices.ContainsFunc(r.Stored.Orphans, target.Covers) {
			return fmt.Errorf("%s is neither in the configuration nor in the state; `kl query resources` lists the addresses", target)
		}
		if target.Keyed() && r.Destroy {
			return fmt.Errorf("a scoped destroy takes whole blocks, and %s names only some instances; edit count or for_each instead", target)
		}
		if target.Keyed() {
			s.note(reason.WholeBlock, s.nodeOf(keyless), "", "%s is planned with all other instances of %s", target, keyless)
		}
	}
	return nil
}
