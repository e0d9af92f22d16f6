package installed

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/dirhash"

	"kld/internal/kl/cachedir"
)

// Verify returns the package's checksum, or an error if the lock file does not allow it.
// As in the binaries, a lock without checksums allows any package.
func (p Package) Verify(cache cachedir.Dir) (checksum string, err error) {
	dir, err := filepath.EvalSymlinks(p.Dir)
	if err == nil {
		checksum, err = checksumOf(dir, cache)
	}
	if err != nil {
		return "", fmt.Errorf("the package of %s %s cannot be read: %w", p.Address, p.Version, err)
	}

	if len(p.Hashes) > 0 && !slices.Contains(p.Hashes, checksum) {
		return "", fmt.Errorf("the package of %s %s matches no checksum in %s", p.Address, p.Version, LockFile)
	}
	return checksum, nil
}

// settleTime is the coarsest step of a file system's clock. A file that was changed more recently
// could be changed again without a trace in its times, so its checksum is not remembered.
const settleTime = 2 * time.Second

// checksumOf reads a package only if its files are not the very ones that were read before.
func checksumOf(dir string, cache cachedir.Dir) (string, error) {
	started := time.Now()
	before, lastChange, err := identify(dir)
	if err != nil {
		return "", err
	}

	key := "checksum\n" + before
	remembered, found := cache.Get(key)
	if found {
		return string(remembered), nil
	}

	checksum, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	if err != nil {
		return "", err
	}

	after, _, err := identify(dir)
	if err == nil && after == before && started.Sub(lastChange) > settleTime {
		_ = cache.Put(key, []byte(checksum)) // without it, the next run reads the package again
	}
	return checksum, err
}

// identify returns a text that changes whenever a file of a package does, and the time of the last change.
func identify(dir string) (identity string, lastChange time.Time, err error) {
	names, err := dirhash.DirFiles(dir, "")
	if err != nil {
		return "", time.Time{}, err
	}

	var lines strings.Builder
	for _, name := range names {
		path := filepath.Join(dir, name)
		file, err := identifyFile(path)
		if err != nil {
			return "", time.Time{}, fmt.Errorf("%s: %w", path, err)
		}

		fmt.Fprintf(&lines, "%q %d %d %d %d\n", path, file.device, file.inode, file.size, file.changed.UnixNano())
		if file.changed.After(lastChange) {
			lastChange = file.changed
		}
	}
	return lines.String(), lastChange, nil
}

type fileIdentity struct {
	device, inode uint64
	size          int64
	// changed is the time of the last change of any kind, which unlike the time of modification cannot be set back.
	changed time.Time
}
