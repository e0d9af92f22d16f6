package git

import (
	"context"
	"path/filepath"
	"strings"
)

// View knows the files whose edits ChangedSince would show.
type View struct {
	repo Repo
	// listed holds the visible paths of the checkout, and of each one inside it that has been asked about.
	listed map[Repo]map[string]bool
	// nearest remembers the checkout of each directory.
	nearest map[string]Repo
}

// View returns a view of the checkout. It runs git when it is first asked.
func (r Repo) View() *View {
	return &View{repo: r, listed: map[Repo]map[string]bool{}, nearest: map[string]Repo{}}
}

// Sees reports whether git would show an edit to a file. It would not for one that
// it ignores, that it is told to assume unchanged, or that lies outside the checkout.
func (v *View) Sees(ctx context.Context, file string) (bool, error) {
	if !strings.HasPrefix(file, v.repo.top+string(filepath.Separator)) {
		return false, nil
	}

	dir := filepath.Dir(file)
	if _, known := v.nearest[dir]; !known {
		v.nearest[dir], _ = Find(dir) // at the latest, it finds the view's own
	}
	repo := v.nearest[dir]

	visible, err := v.visibleIn(ctx, repo)
	if err != nil || !visible[file] || repo == v.repo {
		return visible[file], err
	}

	// An edit in a submodule shows as one to the submodule, if that is itself visible.
	// A submodule's own settings can hide those inside it, and no option outranks them.
	if outer, _ := Find(filepath.Dir(repo.top)); outer != v.repo {
		return false, nil
	}
	return v.Sees(ctx, repo.top)
}

func (v *View) visibleIn(ctx context.Context, repo Repo) (map[string]bool, error) {
	if visible, known := v.listed[repo]; known {
		return visible, nil
	}

	out, err := repo.git(ctx, "", "ls-files", "-v", "--cached", "--others", "--exclude-standard", "-z")
	if err != nil {
		return nil, err
	}

	visible := map[string]bool{}
	for _, entry := range fields(out) {
		// H is tracked, M unmerged and ? untracked. Any other tag says that git does not look at the file.
		tag, name, _ := strings.Cut(entry, " ")
		if tag == "H" || tag == "M" || tag == "?" {
			visible[filepath.Join(repo.top, name)] = true
		}
	}

	v.listed[repo] = visible
	return visible, nil
}

// Ignores reports whether git would ignore a file of that name, which need not exist.
// It says no where git cannot tell, as beyond a link.
func (v *View) Ignores(ctx context.Context, file string) bool {
	repo, inCheckout := Find(filepath.Dir(file))
	if !inCheckout {
		return false
	}

	// The command takes names as they are, and refuses the option that says so.
	_, err := repo.git(ctx, "", "--no-literal-pathspecs", "check-ignore", "--quiet", "--", file)
	return err == nil
}
