package trace

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"kld/internal/kl/config/git"
	"kld/internal/kl/config/refgraph"
	"kld/internal/reason"
	"kld/internal/ui"
	"kld/pkg/addr"
	"kld/pkg/model"
)

// CheckVariableFiles warns if a plan's variable files are not those of the last apply, in any order. last may be nil.
func CheckVariableFiles(files []string, last *model.Precedent) []reason.Reason {
	sorted := func(names []string) []string { return slices.Sorted(slices.Values(names)) }
	if last == nil || slices.Equal(sorted(files), sorted(last.Source.VariableFiles)) {
		return nil
	}

	list := func(names []string) string { return cmp.Or(ui.Some(names, 10), "no variable file") }
	return []reason.Reason{{
		Code: reason.OtherVariableFiles,
		Message: fmt.Sprintf("warning: this plan loads %s, and the last apply on this state, by %s, loaded %s",
			list(files), last.Actor, list(last.Source.VariableFiles)),
		Remedy: "check -var-file and the state's name; if the change is meant, applying this plan makes these the usual files",
	}}
}

// historySearchTime bounds the search of git's history for blocks that a plan destroys.
const historySearchTime = 5 * time.Second

// CheckReversals warns once for each apply that a plan undoes, if the checkout at root lacks that apply's commit.
func CheckReversals(ctx context.Context, root string, graph *refgraph.Graph, reversals []model.Reversal) []reason.Reason {
	var applies []uuid.UUID
	byApply := map[uuid.UUID][]model.Reversal{}
	for _, reversal := range reversals {
		id := reversal.Undoes.Apply
		if byApply[id] == nil {
			applies = append(applies, id)
		}
		byApply[id] = append(byApply[id], reversal)
	}

	repo, hasRepo := git.Find(root)
	search, cancel := context.WithTimeout(ctx, historySearchTime)
	defer cancel()
	past := pastOfCheckout{repo: repo, graph: graph, held: map[string]bool{}}

	var warnings []reason.Reason
	for _, id := range applies {
		undone := byApply[id]
		commit := undone[0].Undoes.Source.Commit
		if commit == "" || hasRepo && repo.Contains(ctx, commit) {
			continue
		}

		// After a squash, every checkout lacks the commit that was applied. Deleting a block is
		// too common to warn of on that alone, so it counts only if the checkout never had the block.
		undone = slices.DeleteFunc(undone, func(reversal model.Reversal) bool {
			return reversal.Mark == model.Absent && (!hasRepo || !past.neverHeld(search, reversal.Unit))
		})
		if len(undone) > 0 {
			warnings = append(warnings, staleCheckout(graph, undone))
		}
	}
	return warnings
}

func staleCheckout(graph *refgraph.Graph, undone []model.Reversal) reason.Reason {
	names := make([]string, len(undone))
	for i, reversal := range undone {
		names[i] = reversal.Symbol.String()
		if _, isBlock := reversal.Part.Block(); isBlock {
			names[i] = reversal.Part.String()
		}
	}

	apply := undone[0].Undoes
	warning := reason.Reason{
		Code: reason.StaleCheckout,
		Message: fmt.Sprintf("warning: this plan undoes what %s applied to %s from the commit %s, which this checkout lacks",
			apply.Actor, ui.Some(names, 3), apply.Source.Checkout()),
		Remedy: "merge or rebase onto that commit; in a shallow clone, fetch the history",
	}
	if node := graph.Find(undone[0].Symbol); node != nil {
		warning.File, warning.Line = node.Position()
	}
	return warning
}

// pastOfCheckout searches the history of HEAD for declarations.
type pastOfCheckout struct {
	repo  git.Repo
	graph *refgraph.Graph
	// held remembers the answer for each pattern, since all blocks of a module share one.
	held map[string]bool
}

// neverHeld is true only if git has searched the whole history in vain for some part of a unit's address.
func (p pastOfCheckout) neverHeld(ctx context.Context, unit model.Unit) bool {
	for _, pattern := range patternsFor(p.graph, unit) {
		if _, known := p.held[pattern]; !known {
			p.held[pattern] = p.mayHaveHeld(ctx, pattern)
		}
		if !p.held[pattern] {
			return true
		}
	}
	return false
}

func (p pastOfCheckout) mayHaveHeld(ctx context.Context, pattern string) bool {
	isShallow, err := p.repo.IsShallow(ctx)
	if err != nil || isShallow {
		return true
	}

	held, err := p.repo.EverHeld(ctx, pattern)
	return err != nil || held
}

// patternsFor matches the text that would declare a unit which the configuration lacks:
// the header of its outermost missing block or, if none is missing, each of its keys.
func patternsFor(graph *refgraph.Graph, unit model.Unit) []string {
	if graph.Find(unit.Symbol) != nil {
		var patterns []string
		for _, key := range unit.Part.Keys() {
			if key.Kind() == addr.StringKeyKind {
				patterns = append(patterns, `(^|[^[:alnum:]_-])`+regexp.QuoteMeta(key.Text())+`($|[^[:alnum:]_-])`)
			}
		}
		return patterns
	}

	missing := unit.Symbol
	for module, _ := unit.Symbol.Split(); graph.Module(module) == nil; module, _ = module.Parent() {
		missing = module.Symbol()
	}

	// These are a type and a name, or else "module" or "output" and a name.
	words := strings.Split(missing.String(), ".")
	words = words[max(0, len(words)-2):]
	return []string{strings.Join(words, `"?[[:space:]]+"?`) + `["[:space:]]`}
}
