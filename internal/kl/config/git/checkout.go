package git

import (
	"context"
	"path/filepath"
	"strings"
)

// Status says what is checked out.
type Status struct {
	// Commit is empty before the first commit, and Branch if HEAD is detached.
	Commit, Branch string
	// Modified is set if a tracked file differs from the commit.
	Modified  bool
	Untracked []string
}

// Status reads the status of the whole checkout.
func (r Repo) Status(ctx context.Context) (Status, error) {
	out, err := r.git(ctx, "", "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all", "-z")
	if err != nil {
		return Status{}, err
	}

	var status Status
	for _, entry := range fields(out) {
		kind, rest, _ := strings.Cut(entry, " ")
		header, value, _ := strings.Cut(rest, " ")

		switch {
		case kind == "?":
			status.Untracked = append(status.Untracked, filepath.Join(r.top, rest))
		case kind != "#":
			status.Modified = true
		case header == "branch.oid" && value != "(initial)":
			status.Commit = value
		case header == "branch.head" && value != "(detached)":
			status.Branch = value
		}
	}
	return status, nil
}

// Holds reports whether a path lies in the checkout.
func (r Repo) Holds(path string) bool {
	return strings.HasPrefix(path, r.top+string(filepath.Separator))
}

// Contains reports whether a commit is HEAD or comes before it. It is false of one that git cannot find.
func (r Repo) Contains(ctx context.Context, commit string) bool {
	_, err := r.git(ctx, "", "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
	return err == nil
}

// IsShallow reports whether the checkout lacks the start of its history.
func (r Repo) IsShallow(ctx context.Context) (bool, error) {
	out, err := r.git(ctx, "", "rev-parse", "--is-shallow-repository")
	return strings.TrimSpace(string(out)) == "true", err
}

// EverHeld reports whether any commit up to HEAD has added or removed a line that matches a POSIX extended expression.
func (r Repo) EverHeld(ctx context.Context, pattern string) (bool, error) {
	out, err := r.git(ctx, "", "log", "-n", "1", "--format=%H", "--no-show-signature", "--no-textconv", "--no-renames", "--root", "-G"+pattern, "HEAD", "--")
	return len(out) > 0, err
}
