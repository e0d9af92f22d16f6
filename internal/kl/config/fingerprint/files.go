package fingerprint

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kld/internal/kl/config"
	"kld/internal/kl/config/refgraph"
	"kld/internal/kl/config/values"
	"kld/pkg/addr"
)

// MaxFilesInDir is the size of the largest directory that kl digests for a provider.
// Whatever is given a larger one is planned every time.
const MaxFilesInDir = 20_000

// addFiles adds the files that an item reads, and returns the uses of its templates.
func (d *digester) addFiles(to *accumulator, item *config.Item, node *refgraph.Node, where values.Context) config.Uses {
	if !item.Uses.Any(config.UsesFiles | config.UsesPathArgument) {
		return 0
	}

	// All the instances of a count are one unit, and each may read another file.
	contexts := []values.Context{where}
	if node.Is(config.Resource) && where.Each == nil && item.Name != "for_each" {
		contexts = where.ContextsOf(node, item)
	}

	var inTemplates config.Uses
	for _, context := range contexts {
		effects := context.Effects(item)
		inTemplates |= effects.InTemplates

		for _, read := range effects.Files {
			if counts(read, node) && (!read.ByProvider() || !item.NamesOwnFile()) {
				content := d.file(read)
				to.files = combine(to.files, content.files)
				to.unsettle(content.restless)
			}
		}
	}
	return inTemplates
}

// counts leaves out the reads that are no part of a fingerprint.
func counts(read values.FileRead, node *refgraph.Node) bool {
	switch {
	case read.Transient:
		// It changes no plan, and is often a key.
		return false
	case !read.ByProvider():
		return true
	case node.IsProvider():
		// A provider is given the paths of credentials, which differ from job to job.
		return false
	}

	// Resources are often given a path that another has just made. Few read it while they are planned.
	return read.Known() || !node.IsResource(addr.Managed)
}

// file digests what a read finds. Paths are left out, so that the digest is the same in every checkout.
func (d *digester) file(read values.FileRead) sum {
	if found, seen := d.files[read]; seen {
		return found
	}

	var found sum
	content, err := d.contentOf(read)
	if err != nil {
		found.restless = byUnknownFile
	} else {
		found.files = content
	}

	d.files[read] = found
	return found
}

var (
	errCannotDigest = errors.New("kl cannot tell what this reads")
	absent          = config.DigestOf([]byte("absent"))
	present         = config.DigestOf([]byte("present"))
)

func (d *digester) contentOf(read values.FileRead) (config.Digest, error) {
	if !read.Known() {
		return config.Digest{}, errCannotDigest
	}
	if read.IsPattern() {
		return d.namesMatching(read.Path), nil
	}

	info, err := os.Stat(read.Path)
	switch {
	case err != nil && read.ByProvider():
		// Most of what might be a path is none.
		return config.Digest{}, nil
	case err != nil:
		return absent, nil //nolint:nilerr // that a file cannot be read is part of the fingerprint
	case read.Function == "fileexists":
		return present, nil
	case info.Mode().IsRegular():
		return digestFile(read.Path)
	case info.IsDir() && read.MayBeDir:
		return digestDir(read.Path)
	case info.IsDir(), read.ByProvider():
		return config.Digest{}, nil
	}

	// A pipe or a device.
	return config.Digest{}, errCannotDigest
}

func (d *digester) namesMatching(pattern string) config.Digest {
	var names accumulator
	names.addText("matches")

	for _, match := range d.evaluator.Glob(pattern) {
		if relative, err := filepath.Rel(d.evaluator.Dirs.Root, match); err == nil {
			match = filepath.ToSlash(relative)
		}
		names.addText(match)
	}
	return names.total().values
}

func digestFile(path string) (config.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return config.Digest{}, err
	}
	defer func() { _ = file.Close() }()

	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return config.Digest{}, err
	}
	return config.DigestOf(hash.Sum(nil)), nil
}

func digestDir(dir string) (config.Digest, error) {
	var all accumulator
	all.addText("directory")
	filesLeft := MaxFilesInDir

	// The trailing separator makes the walk enter a link to a directory.
	top := dir + string(filepath.Separator)
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform"):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}

		filesLeft--
		info, err := os.Stat(path)
		if err != nil || filesLeft < 0 || !info.Mode().IsRegular() {
			return errCannotDigest
		}

		content, err := digestFile(path)
		all.addText(strings.TrimPrefix(filepath.ToSlash(path), dir))
		all.addDigest(content)
		return err
	})
	return all.total().values, err
}
