// Package engine runs the real tofu or terraform, and reads and edits what it produces.
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Product is one of the two programs that kl can drive.
type Product string

// The products, as they name themselves.
const (
	OpenTofu  Product = "OpenTofu"
	Terraform Product = "Terraform"
)

// Program returns the usual name of the product's program.
func (p Product) Program() string {
	if p == Terraform {
		return "terraform"
	}
	return "tofu"
}

// Binary is tofu or terraform, or a program that stands for one.
type Binary struct {
	// Path is absolute.
	Path string
	// Version is what the program itself said, since either is often linked under the other's name.
	Version Version
	// Direct is set if Path is known to be the binary itself, and not a wrapper or a version manager's shim.
	Direct bool
}

// Search says where a binary is wanted.
type Search struct {
	// Chdir is the -chdir option, or "". A version manager chooses by the directory.
	Chdir string
	// Preferred is taken if both products are installed.
	Preferred Product
	// Only rules out the other product's program, on the PATH and in KL_IAC_BIN. It goes by the name of the file.
	Only bool
}

// Find returns KL_IAC_BIN, or else tofu or terraform from the PATH. It passes over whatever leads back to kl.
// It never guesses: a program that does not tell its version is an error.
func Find(ctx context.Context, search Search) (Binary, error) {
	candidates, err := search.candidates()
	if err != nil {
		return Binary{}, err
	}

	for _, path := range candidates {
		binary, err := identify(ctx, path, search.Chdir)
		if !errors.Is(err, errIsKl) {
			return binary, err
		}
	}

	if search.Only {
		return Binary{}, fmt.Errorf("the real %s is not on the PATH; install it, or name it in KL_IAC_BIN", search.Preferred.Program())
	}
	return Binary{}, errors.New("neither tofu nor terraform is on the PATH; install one, or name it in KL_IAC_BIN")
}

// candidates lists the programs that may be the binary, best first.
func (s Search) candidates() ([]string, error) {
	preferred, other := OpenTofu, Terraform
	if s.Preferred == Terraform {
		preferred, other = Terraform, OpenTofu
	}

	var paths []string
	chosen := os.Getenv("KL_IAC_BIN")
	namesOther := strings.HasPrefix(filepath.Base(chosen), other.Program())
	if chosen != "" && (!s.Only || !namesOther) {
		path, err := lookPath(chosen)
		if err != nil {
			return nil, fmt.Errorf("KL_IAC_BIN is %q, which is not a program; correct or unset it", chosen)
		}
		paths = append(paths, path)
	}

	paths = append(paths, allOnPath(preferred.Program())...)
	if !s.Only {
		paths = append(paths, allOnPath(other.Program())...)
	}
	return paths, nil
}

// allOnPath returns every program of a name on the PATH. Like exec.LookPath, it trusts no relative directory.
func allOnPath(name string) []string {
	var paths []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil && filepath.IsAbs(dir) {
			paths = append(paths, path)
		}
	}
	return paths
}

func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// IsOpenTofu reports whether the binary is OpenTofu, whatever its file is called.
func (b Binary) IsOpenTofu() bool { return b.Version.Product == OpenTofu }

// Name returns the program's name, for messages.
func (b Binary) Name() string { return strings.TrimSuffix(filepath.Base(b.Path), ".exe") }
