// Package cachedir keeps kl's caches on disk. Each cache is a directory that only its user can enter,
// and holds one file for each entry.
//
// Any number of kl processes may share a cache without locks: an entry appears whole or not at all,
// and one that is damaged reads as missing. A cache is only ever a shortcut, so anything in it may be
// deleted at any time.
package cachedir

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Dir is one cache.
type Dir struct {
	Path string
}

// Root returns the directory that holds every cache: KL_CACHE_DIR, or kl in the user's cache directory.
func Root() (string, error) {
	chosen := os.Getenv("KL_CACHE_DIR")
	if chosen != "" {
		return filepath.Abs(chosen)
	}

	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no directory for caches; set KL_CACHE_DIR: %w", err)
	}
	return filepath.Join(base, "kl"), nil
}

// Open returns the cache with a name, and creates it if need be. It refuses one that belongs to another user.
func Open(name string) (Dir, error) {
	root, err := Root()
	if err != nil {
		return Dir{}, err
	}

	path := filepath.Join(root, name)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return Dir{}, fmt.Errorf("the cache cannot be created; set KL_CACHE_DIR to a directory of your own: %w", err)
	}

	info, err := os.Stat(path)
	if err != nil {
		return Dir{}, err
	}
	if !ownedByUser(info) {
		return Dir{}, fmt.Errorf("the cache %s belongs to another user; set KL_CACHE_DIR to a directory of your own", path)
	}

	// A CI system that restores a cache often leaves it open to all.
	if info.Mode().Perm() != 0o700 {
		if err := os.Chmod(path, 0o700); err != nil {
			return Dir{}, err
		}
	}
	return Dir{Path: path}, nil
}

// Get returns the content that was put under a key, and counts as a use of it.
// An entry that is damaged, or that another user wrote, is missing.
func (d Dir) Get(key string) (content []byte, found bool) {
	path := d.pathOf(key)
	file, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()

	info, err := file.Stat()
	if err != nil || !ownedByUser(info) || info.Size() < sha256.Size {
		return nil, false
	}

	stored := make([]byte, info.Size())
	if _, err := io.ReadFull(file, stored); err != nil {
		return nil, false
	}
	content = stored[sha256.Size:]
	if !bytes.Equal(stored[:sha256.Size], checksum(key, content)) {
		return nil, false
	}

	// Trim goes by the time of modification, since many file systems keep no time of access.
	if time.Since(info.ModTime()) > useResolution {
		now := time.Now()
		_ = os.Chtimes(path, now, now)
	}
	return content, true
}

// useResolution is how exactly an entry's last use is known. It spares most reads a write.
const useResolution = time.Hour

// Put stores content under a key, which may be any text. It does not wait for the disk:
// what a crash tears, Get finds by its checksum.
func (d Dir) Put(key string, content []byte) error {
	file, err := os.CreateTemp(d.Path, "partial-")
	if err != nil {
		return err
	}

	_, checksumErr := file.Write(checksum(key, content))
	_, contentErr := file.Write(content)
	err = errors.Join(checksumErr, contentErr, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), d.pathOf(key))
	}

	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

func (d Dir) pathOf(key string) string {
	digest := sha256.Sum256([]byte(key))
	return filepath.Join(d.Path, hex.EncodeToString(digest[:]))
}

// checksum covers the key too, so that a file under the wrong name is not believed.
func checksum(key string, content []byte) []byte {
	keyDigest := sha256.Sum256([]byte(key))

	hash := sha256.New()
	hash.Write(keyDigest[:])
	hash.Write(content)
	return hash.Sum(nil)
}
