// Package installed finds the provider packages that `init` has installed, and makes the checks on
// them that the binary leaves out for a provider which it has not started itself.
package installed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// LockFile is the name of the dependency lock file in a root module.
const LockFile = ".terraform.lock.hcl"

// Address is a provider's full source address, such as registry.opentofu.org/hashicorp/aws.
type Address string

// Type returns the last part of the address, such as aws.
func (a Address) Type() string { return path.Base(string(a)) }

// Package is the version of a provider that the lock file selects.
type Package struct {
	Address Address
	Version string
	// Hashes are the checksums that the lock file allows.
	Hashes []string
	// Dir is where `init` puts the package. It may be a link, or missing.
	Dir string
}

// Locked returns the packages in a root module's lock file. With no lock file there are none.
func Locked(root, dataDir string) ([]Package, error) {
	text, err := os.ReadFile(filepath.Join(root, LockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return parseLockFile(text, dataDir)
}

func parseLockFile(text []byte, dataDir string) ([]Package, error) {
	file, problems := hclsyntax.ParseConfig(text, LockFile, hcl.InitialPos)
	if problems.HasErrors() {
		return nil, problems
	}

	var locks struct {
		Providers []struct {
			Address string   `hcl:"address,label"`
			Version string   `hcl:"version"`
			Hashes  []string `hcl:"hashes,optional"`
			Rest    hcl.Body `hcl:",remain"`
		} `hcl:"provider,block"`
		Rest hcl.Body `hcl:",remain"`
	}
	problems = gohcl.DecodeBody(file.Body, nil, &locks)
	if problems.HasErrors() {
		return nil, problems
	}

	var packages []Package
	for _, lock := range locks.Providers {
		// Host, namespace, type and version become a path, which must stay inside the data directory.
		place := lock.Address + "/" + lock.Version
		if strings.Count(place, "/") != 3 || !fs.ValidPath(place) {
			return nil, fmt.Errorf("%s: %q at version %q is not a provider", LockFile, lock.Address, lock.Version)
		}

		packages = append(packages, Package{
			Address: Address(lock.Address),
			Version: lock.Version,
			Hashes:  lock.Hashes,
			Dir:     filepath.Join(dataDir, "providers", filepath.FromSlash(place), runtime.GOOS+"_"+runtime.GOARCH),
		})
	}
	return packages, nil
}

// Program returns the file that the binary would run: the first that is named after the provider.
func (p Package) Program() (string, error) {
	entries, err := os.ReadDir(p.Dir)
	if err != nil {
		return "", fmt.Errorf("%s %s is not installed: %w", p.Address, p.Version, err)
	}

	for _, entry := range entries {
		rest, named := strings.CutPrefix(entry.Name(), "terraform-provider-"+p.Address.Type())
		if named && !entry.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Join(p.Dir, entry.Name()), nil
		}
	}
	return "", fmt.Errorf("%s holds no program for %s", p.Dir, p.Address)
}
