package plan

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/git"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/plan/scope"
)

// selection is what the user named, as files.
type selection struct {
	paths []scope.Path
	repo  git.Repo
	// base is the commit that edits are measured from, or "" outside a checkout.
	base string
}

func (r *run) relative(absolute string) string {
	return config.RelativePath(r.Workspace.Root, absolute)
}

func (r *run) resolveSelection(ctx context.Context) (s selection, err error) {
	var inCheckout bool
	if s.repo, inCheckout = git.Find(r.Workspace.Root); inCheckout {
		s.base = "HEAD"
	}
	for _, file := range r.Files {
		if err := s.add(r, r.Workspace.Abs(file), false); err != nil {
			return s, err
		}
	}
	if r.ChangedSince != "" {
		if !inCheckout {
			return s, errors.New("--changed-since needs a git checkout, and this directory is in none")
		}
		if err := s.addChanged(ctx, r); err != nil {
			return s, err
		}
	}
	// A .tofu file that appears or goes also switches its twin off or on.
	for _, path := range s.paths {
		if twin := config.Shadowed(path.Name); twin != "" && r.Binary.IsOpenTofu() {
			s.paths = append(s.paths, scope.Path{Name: twin, Incidental: true, Implied: true})
		}
	}
	return s, nil
}

// add selects a path that the user named, or one that git shows to have changed. To git, a submodule is one path.
func (s *selection) add(r *run, absolute string, changed bool) error {
	info, err := os.Stat(absolute)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	isDir := err == nil && info.IsDir()
	s.paths = append(s.paths, scope.Path{Name: r.relative(absolute), Incidental: changed, OnlyEdits: changed, Missing: err != nil, IsDir: isDir})
	if isDir {
		return s.addTree(r, absolute)
	}
	return nil
}

// linksIn returns the configuration files that are symbolic links, by their targets.
func linksIn(graph *refgraph.Graph) map[string][]string {
	links, seen := map[string][]string{}, map[*config.Source]bool{}
	for _, module := range graph.Modules {
		if seen[module.Source] {
			continue
		}
		seen[module.Source] = true
		for _, file := range module.Source.Files {
			for _, target := range file.Targets {
				links[target] = append(links[target], file.Path)
			}
		}
	}
	return links
}

// withLinks adds the links whose targets are selected.
func withLinks(selected []scope.Path, links map[string][]string) scope.Paths {
	paths := scope.NewPaths(selected)
	for _, target := range slices.Sorted(maps.Keys(links)) {
		for _, link := range links[target] {
			if paths.Has(target) {
				selected = append(selected, scope.Path{Name: link, Incidental: true, Implied: true})
			}
		}
	}
	return scope.NewPaths(selected)
}

// addTree lists the data and variable files of a directory. Its configuration files are selected with it.
func (s *selection) addTree(r *run, dir string) error {
	return filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform" || filepath.Clean(path) == r.Workspace.DataDir):
			return fs.SkipDir
		case !entry.IsDir() && !config.IsConfigFile(entry.Name()):
			s.paths = append(s.paths, scope.Path{Name: r.relative(path), Incidental: true, Implied: true})
		}
		return nil
	})
}

func (s *selection) addChanged(ctx context.Context, r *run) (err error) {
	if s.base, err = s.repo.ForkPoint(ctx, r.ChangedSince); err != nil {
		return err
	}
	files, err := s.repo.ChangedSince(ctx, s.base)
	for _, file := range files {
		if !strings.HasPrefix(file, r.Workspace.DataDir+string(filepath.Separator)) {
			err = errors.Join(err, s.add(r, file, true))
		}
	}
	return err
}

// varFiles returns the variable files that the binary will load, in its order.
func (r *run) varFiles() (files []string) {
	for _, source := range r.Invocation.Variables {
		if source.IsFile() {
			files = append(files, r.relative(source.Path))
		}
	}
	return files
}
