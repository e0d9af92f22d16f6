//go:build unix

package cachedir

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"kld/internal/testkit/must"
)

func open(t *testing.T) Dir {
	t.Setenv("KL_CACHE_DIR", t.TempDir())
	return must.Get(Open("test"))(t)
}

func holds(cache Dir, key string) bool {
	_, found := cache.Get(key)
	return found
}

func TestACacheIsMadePrivate(t *testing.T) {
	cache := open(t)
	must.OK(t, os.Chmod(cache.Path, 0o777))
	must.Get(Open("test"))(t)
	must.OK(t, cache.Put("key", nil))

	must.Equal(t, must.Get(os.Stat(cache.Path))(t).Mode().Perm(), 0o700)
	must.Equal(t, must.Get(os.Stat(cache.pathOf("key")))(t).Mode().Perm(), 0o600)
}

func TestAFileInPlaceOfTheCacheIsReported(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must.OK(t, os.WriteFile(file, nil, 0o600))
	t.Setenv("KL_CACHE_DIR", file)

	_, err := Open("test")
	must.Fail(t, err, "KL_CACHE_DIR", file)
}

func TestADamagedEntryIsMissing(t *testing.T) {
	cache := open(t)
	must.OK(t, cache.Put("key", []byte("content")))
	must.OK(t, cache.Put("other", []byte("content")))
	whole := must.Get(os.ReadFile(cache.pathOf("key")))(t)

	for name, damaged := range map[string][]byte{
		"empty":       nil,
		"cut short":   whole[:len(whole)-1],
		"altered":     bytes.Replace(whole, []byte("content"), []byte("contest"), 1),
		"another key": must.Get(os.ReadFile(cache.pathOf("other")))(t),
	} {
		must.OK(t, os.WriteFile(cache.pathOf("key"), damaged, 0o600))
		if holds(cache, "key") {
			t.Errorf("%s: the entry was believed", name)
		}
	}
}

func TestReadersSeeWholeEntriesWhileOthersWrite(t *testing.T) {
	cache := open(t)
	must.OK(t, cache.Put("key", bytes.Repeat([]byte{0}, 1<<16)))

	var group sync.WaitGroup
	for writer := range byte(4) {
		group.Go(func() {
			for range 20 {
				err := cache.Put("key", bytes.Repeat([]byte{writer}, 1<<16))
				content, found := cache.Get("key")
				if err != nil || !found || bytes.Count(content, content[:1]) != 1<<16 {
					t.Errorf("put: %v; found: %v", err, found)
				}
			}
		})
	}
	group.Wait()
}

func TestTrimKeepsWhatWasUsedLast(t *testing.T) {
	cache := open(t)
	for key, age := range map[string]time.Duration{"new": 2, "middle": 3, "read again": 4, "stale": 100} {
		must.OK(t, cache.Put(key, make([]byte, 1000)))
		then := time.Now().Add(-age * time.Hour)
		must.OK(t, os.Chtimes(cache.pathOf(key), then, then))
	}
	must.Equal(t, holds(cache, "read again"), true)

	cache.Trim(Limits{Bytes: 1 << 20, Unused: 50 * time.Hour})
	must.Equal(t, len(must.Get(os.ReadDir(cache.Path))(t)), 3)

	cache.Trim(Limits{Bytes: 2500, Unused: 50 * time.Hour})
	must.Equal(t, []bool{holds(cache, "read again"), holds(cache, "new"), holds(cache, "middle")}, []bool{true, true, false})
}
