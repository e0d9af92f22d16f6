package planfile

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
)

// ReadFiles holds the digest of each file that a plan's expressions read, by its path from the root module.
//
// The binary reads them again during the apply. If one has changed by then, the state
// may get a value that the plan's fingerprints do not tell of.
type ReadFiles map[string]string

// Add notes the present content of a file.
func (r ReadFiles) Add(root, name string) { r[name] = digestOf(root, name) }

// Changed returns a file whose content is no longer what was noted, or "".
func (r ReadFiles) Changed(root string) string {
	for name, digest := range r {
		if digestOf(root, name) != digest {
			return name
		}
	}
	return ""
}

// digestOf is empty for all but a regular file. A pipe could be read only once.
func digestOf(root, name string) string {
	path := filepath.FromSlash(name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}

	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return ""
	}

	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
