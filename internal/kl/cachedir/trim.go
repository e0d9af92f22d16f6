package cachedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Limits bound a cache.
type Limits struct {
	// Bytes is the most that its entries may hold together.
	Bytes int64
	// Unused is how long an entry is kept after its last use.
	Unused time.Duration
}

// Trim removes the entries that were used longest ago, until the cache is within its limits.
// It looks at every entry, so call it once after a run has put something. What it cannot remove, it leaves.
func (d Dir) Trim(limits Limits) {
	entries, _ := os.ReadDir(d.Path) // what cannot be listed cannot be trimmed

	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })

	var total int64
	for _, file := range files {
		total += file.Size()
		if total > limits.Bytes || time.Since(file.ModTime()) > limits.Unused {
			_ = os.Remove(filepath.Join(d.Path, file.Name()))
		}
	}
}
