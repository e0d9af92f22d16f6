// Package git asks git which files have changed, and what they held before.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Repo is a git checkout. Paths going in and out are absolute.
type Repo struct {
	top string
}

// Find returns the checkout that holds dir, if any.
func Find(dir string) (Repo, bool) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return Repo{dir}, true
		}
		if dir == filepath.Dir(dir) {
			return Repo{}, false
		}
	}
}

func (r Repo) git(ctx context.Context, input string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs", "--no-optional-locks"}, args...)...)
	cmd.Dir, cmd.Stdin = r.top, strings.NewReader(input)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	}
	return out, err
}

// ForkPoint returns the commit at which the checkout left a branch, so that later commits on that branch do not count as changes.
func (r Repo) ForkPoint(ctx context.Context, ref string) (string, error) {
	out, err := r.git(ctx, "", "merge-base", "--end-of-options", ref, "HEAD")
	if err != nil {
		return "", fmt.Errorf("%q is not a commit that shares history with this checkout; in a shallow clone, fetch it with more history first (%w)", ref, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// ChangedSince lists the files that differ from a commit, with deleted and untracked ones.
func (r Repo) ChangedSince(ctx context.Context, commit string) (files []string, err error) {
	for _, args := range [][]string{{"diff", "--name-only", "--no-renames", "-z", commit, "--"}, {"ls-files", "--others", "--exclude-standard", "-z"}} {
		out, err := r.git(ctx, "", args...)
		if err != nil {
			return nil, err
		}
		for _, name := range fields(out) {
			files = append(files, filepath.Join(r.top, name))
		}
	}
	return files, nil
}

func fields(out []byte) []string {
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// Past is an earlier content of a file.
type Past struct {
	Path string
	Text []byte
	// IsLink is set if the file was a symbolic link. Text is then its target's, and may be of another time.
	IsLink bool
}

var rawFormat = []string{"--raw", "--no-abbrev", "--no-renames", "--diff-filter=MDT", "-z"}

// Before returns what the wanted files held at a commit, where that differs from now.
func (r Repo) Before(ctx context.Context, commit string, wanted func(path string) bool) ([]Past, error) {
	return r.past(ctx, wanted, slices.Concat([]string{"diff"}, rawFormat, []string{commit, "--"}))
}

// Recent returns what the wanted files held before each of the last commits, newest first.
func (r Repo) Recent(ctx context.Context, wanted func(path string) bool) ([]Past, error) {
	return r.past(ctx, wanted, slices.Concat([]string{"log", "-n", "200", "--format=", "--no-show-signature"}, rawFormat))
}

func (r Repo) past(ctx context.Context, wanted func(string) bool, args []string) (found []Past, err error) {
	const maxFiles = 2000
	out, err := r.git(ctx, "", args...)
	if err != nil {
		return nil, err
	}
	var blobs strings.Builder
	// Each change is ":mode mode old new status", then its path.
	for change := range slices.Chunk(fields(out), 2) {
		if meta := strings.Fields(change[0]); len(change) == 2 && len(meta) == 5 && len(found) < maxFiles && wanted(filepath.Join(r.top, change[1])) {
			found = append(found, Past{Path: filepath.Join(r.top, change[1]), IsLink: meta[0] == ":120000"})
			blobs.WriteString(meta[2] + "\n")
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	if out, err = r.git(ctx, blobs.String(), "cat-file", "--batch=%(objectsize)"); err != nil {
		return nil, err
	}
	for i := range found {
		var header []byte
		header, out, _ = bytes.Cut(out, []byte("\n"))
		// A missing object has only its header.
		if size, err := strconv.Atoi(string(header)); err == nil && size < len(out) {
			found[i].Text, out = out[:size], out[size+1:]
		}
	}
	readLinks(found)
	return found, nil
}

// readLinks replaces the text of each link, which is a path, with the earlier text of that file or else its present one.
func readLinks(past []Past) {
	for i, link := range past {
		if !link.IsLink {
			continue
		}
		target := filepath.Join(filepath.Dir(link.Path), string(link.Text))
		if j := slices.IndexFunc(past, func(file Past) bool { return file.Path == target && !file.IsLink }); j >= 0 {
			past[i].Text = past[j].Text
		} else {
			past[i].Text, _ = os.ReadFile(target) // a target that is gone is no evidence
		}
	}
}
