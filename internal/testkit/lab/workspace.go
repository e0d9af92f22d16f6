package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Workspace is a root module whose backend is a state on a daemon.
type Workspace struct {
	Dir string
	Env []string
	// Binary is tofu or terraform, and Kl the lab's kl.
	Binary, Kl string
}

// NewWorkspace makes a directory that holds only backend.tf.
func (l *Lab) NewWorkspace(stateURL, binary string) (w *Workspace, err error) {
	w = &Workspace{}
	w.Binary, err = Tool(binary)
	if err != nil {
		return nil, err
	}
	w.Kl, err = l.Binary("kl")
	if err != nil {
		return nil, err
	}

	parent, err := os.MkdirTemp(l.Dir, "work-")
	if err != nil {
		return nil, err
	}
	w.Dir = filepath.Join(parent, "root")
	w.Env = append(l.Environment(), "KL_IAC_BIN="+w.Binary, "TF_HTTP_USERNAME=lab", "TF_HTTP_PASSWORD="+OperatorToken)
	return w, w.Write("backend.tf", Backend(stateURL))
}

// Backend returns a terraform block for a state.
func Backend(stateURL string) string {
	return fmt.Sprintf("terraform {\n  backend \"http\" {\n    address        = %q\n    lock_address   = %[1]q\n    unlock_address = %[1]q\n  }\n}\n", stateURL)
}

// Write writes a file, named relative to the root module.
func (w *Workspace) Write(name, text string) error {
	path := filepath.Join(w.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// Command returns a run of a program in the workspace.
func (w *Workspace) Command(program string, args ...string) Command {
	return Command{Path: program, Args: args, Dir: w.Dir, Env: w.Env}
}

// IaC runs tofu or terraform.
func (w *Workspace) IaC(ctx context.Context, args ...string) (string, error) {
	return w.Command(w.Binary, args...).Output(ctx)
}

// Run runs kl.
func (w *Workspace) Run(ctx context.Context, args ...string) (string, error) {
	return w.Command(w.Kl, args...).Output(ctx)
}

var changeHeading = regexp.MustCompile(`(?m)^ *# (\S+ (will|must) be .*)$`)

// ChangesIn lists, sorted, what the text of a plan says will happen.
func ChangesIn(plan string) (changes []string) {
	for _, match := range changeHeading.FindAllStringSubmatch(plan, -1) {
		changes = append(changes, match[1])
	}
	return slices.Sorted(slices.Values(changes))
}

// AnyBinary returns tofu or, if that is missing, terraform.
func AnyBinary() string {
	if _, err := Tool("tofu"); err != nil {
		return "terraform"
	}
	return "tofu"
}
