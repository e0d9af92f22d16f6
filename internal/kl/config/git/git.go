// Package git asks git which files have changed, what they held before, and which it cannot see.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Repo is a git checkout. Paths going in and out are absolute.
type Repo struct {
	top string
}

// Find returns the nearest checkout that holds a directory, if any.
func Find(dir string) (repo Repo, found bool) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return Repo{top: dir}, true
		}
		if dir == filepath.Dir(dir) {
			return Repo{}, false
		}
	}
}

func (r Repo) git(ctx context.Context, input string, args ...string) ([]byte, error) {
	// git hands the setting on when it asks a submodule for its status, which could otherwise leave out new files.
	options := []string{"--literal-pathspecs", "--no-optional-locks", "-c", "status.showUntrackedFiles=normal"}

	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = r.top
	cmd.Stdin = strings.NewReader(input)

	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	}
	return out, err
}

// fields splits what git prints under -z.
func fields(out []byte) []string {
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// ForkPoint returns the commit at which the checkout left a branch, so that later commits on that branch do not count as changes.
func (r Repo) ForkPoint(ctx context.Context, ref string) (string, error) {
	out, err := r.git(ctx, "", "merge-base", "--end-of-options", ref, "HEAD")
	if err != nil {
		return "", fmt.Errorf("%q is not a commit that shares history with this checkout; in a shallow clone, fetch it with more history first (%w)", ref, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// ChangedSince lists the files that differ from a commit, with deleted and untracked ones. A submodule is one path.
func (r Repo) ChangedSince(ctx context.Context, commit string) ([]string, error) {
	// The option outranks each of the settings with which a checkout can hide its submodules.
	changed, err := r.git(ctx, "", "diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", commit, "--")
	if err != nil {
		return nil, err
	}
	untracked, err := r.git(ctx, "", "ls-files", "--others", "--exclude-standard", "-z")
	if err != nil {
		return nil, err
	}

	var files []string
	for _, name := range append(fields(changed), fields(untracked)...) {
		files = append(files, filepath.Join(r.top, name))
	}
	return files, nil
}
