// Package reload keeps a value in step with the files that it comes from.
package reload

import (
	"log/slog"
	"os"
	"sync"
	"time"

	"kld/internal/textfile"
)

const interval = 250 * time.Millisecond

// Value is parsed from files, and again when they are used after a pause.
// Files that cannot be read or parsed, as in the middle of a rotation, leave the last good value in force.
type Value[T any] struct {
	paths []string
	parse func(contents ...[]byte) (T, error)

	mu      sync.Mutex
	value   T
	read    string
	checked time.Time
}

// New reads the files once.
func New[T any](parse func(contents ...[]byte) (T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse, read: "\x00never"}
	return v, v.load()
}

func (v *Value[T]) load() error {
	contents, joined := make([][]byte, len(v.paths)), ""
	for i, path := range v.paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		contents[i], joined = textfile.Decode(data), joined+string(data)
	}
	if joined == v.read {
		return nil
	}
	v.read = joined
	value, err := v.parse(contents...)
	if err == nil {
		v.value = value
	}
	return err
}

// Get returns the current value.
func (v *Value[T]) Get() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	if time.Since(v.checked) > interval {
		v.checked = time.Now()
		if err := v.load(); err != nil {
			slog.Warn("a changed file was not loaded; its earlier content stays in force", "files", v.paths, "error", err)
		}
	}
	return v.value
}
