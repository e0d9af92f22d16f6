package config

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"sync"
	"time"

	"kld/internal/kl/cachedir"
)

// cacheLimits bound the summaries on disk. They take about a third of the room of their files.
var cacheLimits = cachedir.Limits{Bytes: 512 << 20, Unused: 30 * 24 * time.Hour}

// OpenCache returns the cache for a Loader, or nil if there can be none. kl then parses every file.
func OpenCache() *cachedir.Dir {
	dir, err := cachedir.Open("summaries")
	if err != nil || build() == "" {
		return nil
	}
	return &dir
}

// build tells this kl from any other, whose summaries may differ. It is empty if the program cannot be found.
var build = sync.OnceValue(func() string {
	program, err := os.Executable()
	if err != nil {
		return ""
	}

	info, err := os.Stat(program)
	if err != nil {
		return ""
	}
	return fmt.Sprint(program, info.Size(), info.ModTime().UnixNano())
})

// summaryCache holds the summaries of one directory. They are one entry on
// disk, because thousands of small ones would take as long to read as to make.
type summaryCache struct {
	dir *cachedir.Dir
	key string
	// stored is what the disk had, and is not changed.
	stored map[summaryKey]*summary

	mu      sync.Mutex
	current map[summaryKey]*summary
	missed  bool
}

// summaryKey has the name since two files may have one content, and a summary's pieces belong to one file.
type summaryKey struct {
	Name    string
	Content Digest
}

func (l Loader) openCache(absolute string) *summaryCache {
	cache := &summaryCache{dir: l.Cache, key: build() + "\x00" + absolute, current: map[summaryKey]*summary{}}
	if cache.dir == nil {
		return cache
	}

	entry, found := cache.dir.Get(cache.key)
	if found && gob.NewDecoder(bytes.NewReader(entry)).Decode(&cache.stored) != nil {
		cache.stored = nil
	}
	return cache
}

// summaryOf returns the summary of a text, and parses that only if it must. It is safe for concurrent use.
func (c *summaryCache) summaryOf(name string, content Digest, text []byte, as format) *summary {
	key := summaryKey{Name: name, Content: content}
	found, hit := c.stored[key]
	if !hit {
		found = summarise(text, as)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.current[key] = found
	c.missed = c.missed || !hit
	return found
}

// save stores the summaries that were asked for, if any was new. A failure only costs the next run time.
func (c *summaryCache) save() {
	if c.dir == nil || !c.missed {
		return
	}

	var entry bytes.Buffer
	if gob.NewEncoder(&entry).Encode(c.current) == nil {
		_ = c.dir.Put(c.key, entry.Bytes())
	}

	// Only a directory that is new to the cache adds an entry.
	if c.stored == nil {
		trimOnce.Do(func() { c.dir.Trim(cacheLimits) })
	}
}

var trimOnce sync.Once
