// Package privatefile writes files that hold secrets.
package privatefile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write makes a file that only its owner can read. An earlier file is replaced only if write succeeds.
// A link is followed, and a device or a pipe is written to as it is.
func Write(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return writeInPlace(path, write)
	}

	// Renaming over a link would replace the link, and leave its target as it was.
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		path = target
	}

	return replace(path, write)
}

func writeInPlace(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// replace writes a temporary file, which is private from its start, and renames it to path.
func replace(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// The user has never heard of the temporary name.
		return &fs.PathError{Op: "create", Path: path, Err: failure.Err}
	}
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()

	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
