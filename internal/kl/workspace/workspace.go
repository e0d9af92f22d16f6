// Package workspace reads how a root module is set up, once and as the binaries would: its directories,
// the backend that `init` recorded, and the options and variables of one invocation.
package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// Workspace is one root module on disk. Its paths are absolute.
type Workspace struct {
	// Cwd is where kl was started, as the shell spells it.
	Cwd string
	// Chdir is the -chdir option, or "".
	Chdir string
	// Root has its symbolic links resolved.
	Root    string
	DataDir string
	Backend Backend

	record record
}

// Open reads the workspace in the current directory, or in chdir.
func Open(chdir string) (*Workspace, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}

	w := &Workspace{Cwd: cwd, Chdir: chdir}
	w.Root, err = filepath.EvalSymlinks(cwd)
	if err == nil {
		w.Root, err = filepath.EvalSymlinks(w.Abs(chdir))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot enter the directory: %w", err)
	}
	w.DataDir = w.Abs(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"))

	w.record, err = readRecord(filepath.Join(w.DataDir, recordName))
	if err != nil {
		return nil, err
	}
	w.Backend, err = w.record.backend()
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Abs resolves a path that the user gave. As in the binaries, -chdir comes first.
func (w *Workspace) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(w.Root, path)
}

// LinkedCwd reports whether a plain run would see its directory through a symbolic link.
func (w *Workspace) LinkedCwd() bool { return w.Chdir == "" && w.Cwd != w.Root }

// RequireInitialised returns an error unless `init` has set up the HTTP backend here.
func (w *Workspace) RequireInitialised() error {
	switch w.Backend.Type {
	case "http":
		return nil
	case "":
		return fmt.Errorf(`%s has not been initialised with a backend; add a backend "http" block that points at kld, and run `+"`tofu init` or `terraform init`", w.Root)
	}
	return fmt.Errorf(`%s uses the %q backend; point a backend "http" block at kld, and run `+"`init -migrate-state`", w.Root, w.Backend.Type)
}
