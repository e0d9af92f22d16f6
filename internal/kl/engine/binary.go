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
}

// Find returns KL_IAC_BIN, or else tofu or terraform from the PATH.
// It never guesses: a program that does not tell its version is an error.
func Find(ctx context.Context, search Search) (Binary, error) {
	chosen := os.Getenv("KL_IAC_BIN")
	if chosen != "" {
		path, err := lookPath(chosen)
		if err != nil {
			return Binary{}, fmt.Errorf("KL_IAC_BIN is %q, which is not a program; correct or unset it", chosen)
		}
		return identify(ctx, path, search.Chdir)
	}

	names := []string{"tofu", "terraform"}
	if search.Preferred == Terraform {
		names = []string{"terraform", "tofu"}
	}
	for _, name := range names {
		path, err := lookPath(name)
		if err == nil {
			return identify(ctx, path, search.Chdir)
		}
	}
	return Binary{}, errors.New("neither tofu nor terraform is on the PATH; install one, or name it in KL_IAC_BIN")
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
