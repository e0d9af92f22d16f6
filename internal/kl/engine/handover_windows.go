package engine

import (
	"fmt"
	"os"
	"os/exec"
)

// HandOver runs the binary with kl's streams and environment, and ends kl with its exit code. The console sends
// Ctrl-C to both. It returns only if the binary cannot be started. Nothing that was deferred will run.
func (b Binary) HandOver(args []string) error {
	cmd := exec.Command(b.Path, args...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr

	err := cmd.Run()
	if cmd.ProcessState != nil {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return fmt.Errorf("cannot run %s: %w", b.Path, err)
}
