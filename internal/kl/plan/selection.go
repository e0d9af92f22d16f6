package plan

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"kld/internal/kl/config"
	"kld/internal/kl/config/git"
	"kld/internal/kl/engine"
	"kld/internal/kl/plan/seeds"
	"kld/internal/kl/workspace"
	"kld/internal/reason"
)

// selection is what the user named, as files.
type selection struct {
	workspace *workspace.Workspace
	// installedDir is the data directory, with its links resolved.
	installedDir string
	paths        []seeds.Path

	repo git.Repo
	// base is the commit that edits are measured from. It is "" outside a checkout, and when nothing is selected.
	base string
	// byGit is set if git has chosen the paths.
	byGit bool
}

// resolveSelection lists the paths of -f and --changed-since.
func (p Planner) resolveSelection(ctx context.Context, options Options) (*selection, error) {
	selected := &selection{workspace: p.Workspace, byGit: options.ChangedSince != ""}
	if !options.Selects() {
		return selected, nil
	}

	selected.installedDir = p.Workspace.Abs(selected.relative(p.Workspace.DataDir))

	repo, inCheckout := git.Find(p.Workspace.Root)
	if inCheckout {
		selected.repo = repo
		selected.base = "HEAD"
	}

	for _, file := range options.Files {
		if err := selected.add(p.Workspace.Abs(file), seeds.Path{}); err != nil {
			return nil, err
		}
	}

	if selected.byGit {
		if !inCheckout {
			return nil, errors.New("--changed-since needs a git checkout, and this directory is in none")
		}
		if err := selected.addChanged(ctx, options.ChangedSince); err != nil {
			return nil, err
		}
	}

	// A .tofu file that appears or goes also switches its twin off or on.
	for _, path := range selected.paths {
		if twin := config.Shadowed(path.Name); twin != "" && p.Binary.Version.Product == engine.OpenTofu {
			selected.paths = append(selected.paths, seeds.Path{Name: twin, Incidental: true, Implied: true})
		}
	}
	return selected, nil
}

func (s *selection) relative(absolute string) string {
	return config.RelativePath(s.workspace.Root, absolute)
}

// add selects a path in the way that another describes.
func (s *selection) add(absolute string, how seeds.Path) error {
	info, err := os.Stat(absolute)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	how.Name = s.relative(absolute)
	how.Missing = err != nil
	how.IsDir = err == nil && info.IsDir()
	s.paths = append(s.paths, how)

	if how.IsDir {
		return s.addTree(absolute, how.OnlyEdits)
	}
	return nil
}

// addTree lists the files of a directory, since any may be read as data.
func (s *selection) addTree(dir string, onlyEdits bool) error {
	// The trailing separator makes the walk enter a link to a directory.
	return filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform" || filepath.Clean(path) == s.workspace.DataDir):
			return fs.SkipDir
		case !entry.IsDir():
			s.paths = append(s.paths, seeds.Path{Name: s.relative(path), Incidental: true, Implied: true, OnlyEdits: onlyEdits})
		}
		return nil
	})
}

// complete adds the paths that only the configuration can tell of, and returns them all.
func (s *selection) complete(ctx context.Context, analysis *Analysis) (seeds.Paths, []reason.Reason, error) {
	list := slices.Clone(s.paths)

	var notes []reason.Reason
	if s.byGit {
		unseen, err := s.unseenByGit(ctx, analysis)
		if err != nil {
			return seeds.Paths{}, nil, err
		}
		for _, name := range unseen {
			list = append(list, seeds.Path{Name: name, Incidental: true, Implied: true, OnlyEdits: true})
		}
		notes = noteUnseen(unseen)
	}

	named := seeds.NewPaths(list)
	links := analysis.links()
	for _, target := range slices.Sorted(maps.Keys(links)) {
		if !named.Has(target) {
			continue
		}
		for _, link := range links[target] {
			list = append(list, seeds.Path{Name: link, Incidental: true, Implied: true})
		}
	}
	return seeds.NewPaths(list), notes, nil
}
