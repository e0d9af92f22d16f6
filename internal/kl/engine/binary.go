// Package engine runs the real tofu or terraform.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Binary is tofu or terraform.
type Binary struct {
	Path string
	// Version returns the first line of its version, such as "OpenTofu v1.11.5".
	Version func() string
}

// Find returns KL_IAC_BIN, else tofu, else terraform.
func Find() (Binary, error) {
	names, missing := []string{"tofu", "terraform"}, errors.New("neither tofu nor terraform is on the PATH; install one, or name it in KL_IAC_BIN")
	if chosen := os.Getenv("KL_IAC_BIN"); chosen != "" {
		names, missing = []string{chosen}, fmt.Errorf("KL_IAC_BIN is %q, which is not a program; correct or unset it", chosen)
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			path, err = filepath.Abs(path)
			return Binary{path, sync.OnceValue(func() string { return versionOf(path) })}, err
		}
	}
	return Binary{}, missing
}

func versionOf(path string) string {
	cmd := exec.Command(path, "version")
	cmd.Dir, cmd.Env = os.TempDir(), append(os.Environ(), "CHECKPOINT_DISABLE=1")
	said, _ := cmd.Output() // no output, no version
	for line := range strings.Lines(string(said)) {
		if strings.HasPrefix(line, "OpenTofu v") || strings.HasPrefix(line, "Terraform v") {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// IsOpenTofu asks the binary, since either is often linked under the other's name.
func (b Binary) IsOpenTofu() bool { return strings.HasPrefix(b.Version(), "OpenTofu") }

// Name returns the program's name, for messages.
func (b Binary) Name() string { return strings.TrimSuffix(filepath.Base(b.Path), ".exe") }

// Run is one run of the binary.
type Run struct {
	// Chdir is passed as -chdir, which unlike a working directory leaves path.cwd alone.
	Chdir string
	Args  []string
	// Env is laid over the environment. An empty value removes the variable.
	Env            map[string]string
	Stdout, Stderr io.Writer
}

// Run runs the binary to its end and returns its exit code.
//
// When ctx ends the binary is interrupted exactly once, and then left to save
// its state: a second interrupt would abort that. It has a process group of
// its own, so that a terminal's Ctrl-C does not reach it as well.
func (b Binary) Run(ctx context.Context, run Run) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	args := run.Args
	if run.Chdir != "" {
		args = append([]string{"-chdir=" + run.Chdir}, args...)
	}
	cmd := exec.Command(b.Path, args...)
	cmd.Stdout, cmd.Stderr = run.Stdout, run.Stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := run.Env[name]
		// Providers and provisioners have no business with kl's token.
		return replaced || name == "KL_TOKEN"
	})
	for name, value := range run.Env {
		if value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	// Without this, a plan ends with advice to apply a file that is about to be removed.
	cmd.Env = append(cmd.Env, "TF_IN_AUTOMATION=1")
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { interrupt(cmd.Process) })()
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	} else if err != nil {
		return 0, fmt.Errorf("%s did not finish: %w", b.Name(), err)
	}
	return 0, nil
}

// ShowJSON returns the JSON form of a saved plan.
func (b Binary) ShowJSON(ctx context.Context, run Run, planFile string) ([]byte, error) {
	var out, said bytes.Buffer
	run.Args, run.Stdout, run.Stderr = []string{"show", "-json", "-no-color", planFile}, &out, &said
	// Options meant for plans and applies would break this command.
	run.Env = maps.Clone(run.Env)
	run.Env["TF_CLI_ARGS"], run.Env["TF_CLI_ARGS_show"] = "", ""
	code, err := b.Run(ctx, run)
	if err == nil && code != 0 {
		err = cmp.Or(ctx.Err(), fmt.Errorf("`%s show` failed: %s", b.Name(), said.String()))
	}
	// A warning about the CLI configuration comes first, on standard output.
	return bytes.TrimSpace(out.Bytes()[max(0, bytes.Index(out.Bytes(), []byte(`{"format_version"`))):]), err
}
