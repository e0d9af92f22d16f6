package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/internal/kl/plan/seeds"
	"kld/internal/reason"
	"kld/internal/ui"
)

// addChanged selects what git shows to differ from where the checkout left a ref. To git, a submodule is one path.
func (s *selection) addChanged(ctx context.Context, ref string) error {
	var err error
	s.base, err = s.repo.ForkPoint(ctx, ref)
	if err != nil {
		return err
	}

	files, err := s.repo.ChangedSince(ctx, s.base)
	if err != nil {
		return err
	}

	for _, file := range files {
		if s.isInstalled(file) {
			continue
		}
		if err := s.add(file, seeds.Path{Incidental: true, OnlyEdits: true}); err != nil {
			return err
		}
	}
	return nil
}

// isInstalled reports whether `init` has put a file there. Its call says which version it is.
func (s *selection) isInstalled(absolute string) bool {
	return strings.HasPrefix(absolute, s.installedDir+string(filepath.Separator))
}

// unseenByGit returns the inputs of the configuration whose edits git would not show:
// those that it ignores, is told to assume unchanged, or that lie outside the checkout.
func (s *selection) unseenByGit(ctx context.Context, analysis *Analysis) ([]string, error) {
	view := s.repo.View()
	var unseen []string

	for _, input := range s.inputsOf(analysis) {
		// A file that git ignores may have been deleted unseen. Any other that is missing is either in the diff, or never was.
		info, err := os.Stat(input)
		mayBeDeleted := errors.Is(err, fs.ErrNotExist) && input != s.workspace.Abs(config.LockFile) && view.Ignores(ctx, input)
		if !mayBeDeleted && (err != nil || !info.Mode().IsRegular()) {
			continue
		}

		seen, err := view.Sees(ctx, input)
		if err != nil {
			return nil, err
		}
		if !seen {
			unseen = append(unseen, s.relative(input))
		}
	}

	own := analysis.Graph.Root.Source.Files
	isSeen := func(file *config.File) bool { return !slices.Contains(unseen, file.Path) }
	if len(own) > 0 && !slices.ContainsFunc(own, isSeen) {
		return nil, fmt.Errorf("git ignores %s, so --changed-since cannot see its edits; plan with no selection, which needs no git", s.workspace.Root)
	}
	return unseen, nil
}

// inputsOf returns, sorted and absolute, the files that a configuration is known to be made from. Some may not exist.
func (s *selection) inputsOf(analysis *Analysis) []string {
	names := []string{config.LockFile}
	for _, source := range analysis.sources() {
		for _, file := range source.Files {
			names = append(append(names, file.Path), file.Targets...)
		}
	}
	for _, file := range analysis.VarFiles {
		names = append(append(names, file.Path), file.Targets...)
	}

	var inputs []string
	for _, name := range names {
		inputs = append(inputs, s.workspace.Abs(name))
	}
	for read := range readsOf(analysis, analysis.nodes()) {
		for _, file := range filesBehind(read, analysis.Values) {
			inputs = append(append(inputs, config.WithRealDir(file)), config.LinkChain(file)...)
		}
	}

	slices.Sort(inputs)
	return slices.DeleteFunc(slices.Compact(inputs), s.isInstalled)
}

// readsOf returns the reads of some declarations that can change a plan.
func readsOf(analysis *Analysis, nodes []*refgraph.Node) map[values.FileRead]bool {
	reads := map[values.FileRead]bool{}
	for _, node := range nodes {
		for _, reader := range analysis.Values.ReadersIn(node) {
			for _, read := range reader.Files {
				// A provider's own paths are those of credentials.
				isNoInput := read.ByProvider() && (node.IsProvider() || reader.Item.NamesOwnFile())
				if read.Known() && !read.Transient && !isNoInput {
					reads[read] = true
				}
			}
		}
	}
	return reads
}

func filesBehind(read values.FileRead, evaluator *values.Evaluator) []string {
	if read.IsPattern() {
		return evaluator.Glob(read.Path)
	}
	return []string{filepath.FromSlash(read.Path)}
}

func noteUnseen(unseen []string) []reason.Reason {
	if len(unseen) == 0 {
		return nil
	}
	return []reason.Reason{{
		Code: reason.UnseenByGit, File: unseen[0],
		Message: fmt.Sprintf("git cannot tell whether %s of the configuration changed, such as this one, so all are selected", ui.Plural(len(unseen), "input")),
		Remedy:  "commit them, or plan with no selection, which needs no git",
	}}
}
