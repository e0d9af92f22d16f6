// Package privatefile writes files that hold secrets.
package privatefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write makes a file that only its owner can read. An earlier file is replaced only if write succeeds.
func Write(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
