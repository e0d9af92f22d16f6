package config

import (
	"os"
	"path/filepath"
	"strings"
)

// LinkChain returns each file that a symbolic link leads through, and the one that it leads to.
func LinkChain(link string) (chain []string) {
	const maxLinks = 40
	for len(chain) < maxLinks {
		target, err := os.Readlink(link)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(withRealDir(link), "..", target)
		}
		link = withRealDir(target)
		chain = append(chain, link)
	}
	return chain
}

// withRealDir follows the links above a file, but not the file's own.
func withRealDir(file string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(file)); err == nil {
		return filepath.Join(dir, filepath.Base(file))
	}
	return file
}

// Aliases returns the other paths that symbolic links give a mention, as far as its path is known and exists.
func (m Mention) Aliases() (aliases []Mention) {
	known, _, _ := strings.Cut(m.pattern, unknown)
	if m.Static() {
		for _, target := range LinkChain(known) {
			aliases = append(aliases, Mention{m.Function, filepath.ToSlash(target)})
		}
	}
	// A file that has been deleted is still reached through the links above it.
	for slash := strings.LastIndex(known, "/"); slash > 0; slash = strings.LastIndex(known[:slash], "/") {
		if dir, err := filepath.EvalSymlinks(known[:slash]); err == nil {
			if dir = filepath.ToSlash(dir); dir != known[:slash] {
				aliases = append(aliases, Mention{m.Function, dir + m.pattern[slash:]})
			}
			break
		}
	}
	return aliases
}
