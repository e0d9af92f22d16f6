package git

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// RecentCommits is how far back Recent looks.
const RecentCommits = 200

// Past is an earlier content of a file.
type Past struct {
	Path string
	Text []byte
	// IsLink is set if the file was a symbolic link. Text is then its target's, and may be of another time.
	IsLink bool
}

// rawFormat makes git print ":mode mode old new status" and then the path, for each file that was changed or deleted.
var rawFormat = []string{"--raw", "--no-abbrev", "--no-renames", "--diff-filter=MDT", "-z"}

// Before returns what the wanted files held at a commit, where that differs from now.
func (r Repo) Before(ctx context.Context, commit string, wanted func(path string) bool) ([]Past, error) {
	return r.past(ctx, wanted, slices.Concat([]string{"diff"}, rawFormat, []string{commit, "--"}))
}

// Recent returns what the wanted files held before each of the RecentCommits, newest first.
func (r Repo) Recent(ctx context.Context, wanted func(path string) bool) ([]Past, error) {
	log := []string{"log", "-n", strconv.Itoa(RecentCommits), "--format=", "--no-show-signature"}
	return r.past(ctx, wanted, slices.Concat(log, rawFormat))
}

func (r Repo) past(ctx context.Context, wanted func(string) bool, args []string) ([]Past, error) {
	out, err := r.git(ctx, "", args...)
	if err != nil {
		return nil, err
	}

	var (
		found []Past
		blobs []string
	)
	for change := range slices.Chunk(fields(out), 2) {
		described := strings.Fields(change[0])
		if len(change) != 2 || len(described) != 5 {
			continue
		}

		if path := filepath.Join(r.top, change[1]); wanted(path) {
			found = append(found, Past{Path: path, IsLink: described[0] == ":120000"})
			blobs = append(blobs, described[2])
		}
	}
	if len(found) == 0 {
		return nil, nil
	}

	if err := r.readBlobs(ctx, blobs, found); err != nil {
		return nil, err
	}
	readLinks(found)
	return found, nil
}

// readBlobs fills in the text of each file from the blob at the same position.
func (r Repo) readBlobs(ctx context.Context, blobs []string, files []Past) error {
	out, err := r.git(ctx, strings.Join(blobs, "\n")+"\n", "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return err
	}

	for i := range files {
		var header []byte
		header, out, _ = bytes.Cut(out, []byte("\n"))

		// A missing object has only its header.
		size, err := strconv.Atoi(string(header))
		if err == nil && size < len(out) {
			files[i].Text = out[:size]
			out = out[size+1:]
		}
	}
	return nil
}

// readLinks replaces the text of each link, which is a path, with the earlier text of that file or else its present one.
func readLinks(past []Past) {
	for i, link := range past {
		if !link.IsLink {
			continue
		}

		target := filepath.Join(filepath.Dir(link.Path), string(link.Text))
		earlier := slices.IndexFunc(past, func(file Past) bool { return file.Path == target && !file.IsLink })
		if earlier >= 0 {
			past[i].Text = past[earlier].Text
		} else {
			past[i].Text, _ = os.ReadFile(target) // a target that is gone is no evidence
		}
	}
}
