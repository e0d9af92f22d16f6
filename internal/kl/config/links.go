package config

import (
	"os"
	"path/filepath"
)

// Dirs are the absolute directories, with slashes, against which paths resolve.
type Dirs struct {
	// Root is the root module's directory, without symbolic links.
	Root string
	// Cwd is the value of path.cwd.
	Cwd string
}

// LinkChain returns each file that a symbolic link leads through, and the one that it leads to.
// It is empty for anything but a link.
func LinkChain(link string) (chain []string) {
	// The system gives up here too, and the binary then reports the loop.
	const maxLinks = 40

	for len(chain) < maxLinks {
		target, err := os.Readlink(link)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(WithRealDir(link), "..", target)
		}

		link = WithRealDir(target)
		chain = append(chain, link)
	}
	return chain
}

// WithRealDir follows the links above a file, but not the file's own. The file and its nearest directories need not exist.
func WithRealDir(file string) string {
	dir := filepath.Dir(file)
	if dir == file {
		return file
	}

	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		resolved = WithRealDir(dir)
	}
	return filepath.Join(resolved, filepath.Base(file))
}

// RelativePath returns the name by which kl knows a file or directory: relative to the
// root module, with slashes, and with the links to directories resolved. It need not exist.
func RelativePath(root, absolute string) string {
	resolved := WithRealDir(absolute)
	if info, err := os.Stat(absolute); err == nil && info.IsDir() {
		resolved = filepath.Dir(WithRealDir(filepath.Join(absolute, "any")))
	}

	relative, err := filepath.Rel(root, resolved)
	if err != nil {
		// It lies on another volume.
		return filepath.ToSlash(absolute)
	}
	return filepath.ToSlash(relative)
}
