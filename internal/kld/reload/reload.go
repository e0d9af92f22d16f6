// Package reload keeps a value in step with the files that it comes from.
package reload

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"kld/internal/textfile"
)

// interval is the least time between two looks at the files.
const interval = 250 * time.Millisecond

// Value is parsed from files, and parsed again when Get finds that they have changed. It is safe for concurrent use.
// Files that cannot be read or parsed, as in the middle of a rotation, leave the last good value in force.
type Value[T any] struct {
	paths []string
	parse func(contents ...[]byte) (T, error)

	mu    sync.Mutex
	value T
	// contents is what the files held at the last look, whether or not it parsed.
	contents [][]byte
	checked  time.Time
}

// New reads the files once. parse gets their contents in the order of paths, and must not change them.
func New[T any](parse func(contents ...[]byte) (T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse}
	return v, v.load()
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

func (v *Value[T]) load() error {
	contents := make([][]byte, len(v.paths))
	for i, path := range v.paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		contents[i] = textfile.Decode(data)
	}

	// Contents that do not parse are remembered too, so that they are reported only once.
	if slices.EqualFunc(contents, v.contents, bytes.Equal) {
		return nil
	}
	v.contents = contents

	value, err := v.parse(contents...)
	if err != nil {
		return err
	}
	v.value = value
	return nil
}
