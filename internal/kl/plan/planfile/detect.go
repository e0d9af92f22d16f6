package planfile

import (
	"archive/zip"
	"io/fs"
	"os"
)

// Is reports whether a path names a saved plan of kl, as opposed to one of the binary or anything else.
func Is(path string) bool {
	// Opening a pipe would wait for its writer, and take what the binary is to read.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}

	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer func() { _ = archive.Close() }()

	_, err = fs.Stat(archive, manifestName)
	return err == nil
}
